"""The server's decisions and evaluations, against each stand-in."""

from tests.decisions.schemas import route
from tests.examples.support import ENTRY, cases_of, evaluate, score
from tests.providers.stand_ins import Anthropic, OpenAI
from tests.providers.support import against

PROMPT = {
    "type": "prompt",
    "template": "Rate this: {{message}}",
    "config": {"max_tokens": 200, "top_k": 40},
    "outputSchema": {
        "type": "object",
        "properties": {"stars": {"type": "integer", "minimum": 1, "maximum": 5}, "why": {"type": "string"}},
        "required": ["stars"],
    },
}
DECISION = {"schema": "support/route", "inputs": {"message": "I was charged twice"}}


@against()
def test_a_prompt_is_evaluated_and_what_was_left_out_is_named(world, api, stand_in, provider):
    version = world.publish("route", PROMPT)
    api.post(f"{ENTRY}/examples", json={"examples": [{"inputs": {"message": text}} for text in "abc"]})
    evaluation = evaluate(api, version.number)
    assert score(evaluation["candidate"]) == (3, 3)
    left_out = [side["leftOut"] for case in cases_of(api, evaluation) for side in case["sides"]]
    assert left_out == [[] if isinstance(stand_in, Anthropic) else ["top_k"]] * 3


@against(Anthropic)
def test_a_limit_that_the_provider_was_only_told_of_is_still_checked(world, api, provider):
    stars = {"type": "integer", "maximum": 2}
    schema = PROMPT["outputSchema"] | {"properties": {"stars": stars}}
    version = world.publish("route", PROMPT | {"outputSchema": schema})
    api.post(f"{ENTRY}/examples", json={"examples": [{"inputs": {"message": "a"}}]})
    assert score(evaluate(api, version.number)["candidate"]) == (0, 1)


@against(OpenAI)
def test_a_decision_names_an_exhausted_quota(world, api, stand_in, provider):
    world.publish("route", route())
    decided = api.post("/decisions", json=DECISION).json()
    assert (decided["decision"], "usage" in decided) == ("billing", False)
    stand_in.has_credit = False
    failed = api.post("/decisions", json=DECISION)
    assert (failed.status_code, failed.json()["code"]) == (502, "provider_quota_exhausted")
