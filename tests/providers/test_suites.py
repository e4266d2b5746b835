"""`imprint eval` against each stand-in: the example's agent calls a tool and a delegate, and then answers."""

import json

import pytest

from tests.evaluation.support import Workspace, as_worker, case
from tests.providers.stand_ins import Gemini, OpenAI, OpenAIReasoning, Refusal
from tests.providers.support import against, recipe

LOOP = {
    "tools": {"lookup_order": {"result": {"charges": 2}}},
    "expect": {"calls": ["lookup_order", "check_policy"], "output": {"action": "refund"}},
}


@pytest.fixture
def project(tmp_path, stand_in, provider):
    workspace = Workspace(tmp_path / "project")
    workspace.write("providers.toml", f"{recipe(stand_in)}input_price = 1\noutput_price = 2\n")
    # Some models refuse a temperature, and one that a node sets is never dropped.
    for node in ("support.node.ael", "policy.node.ael"):
        workspace.edit(node, "temperature = 0, ", "")
    return workspace


@against()
def test_a_tool_loop_runs_live(project, stand_in):
    project.live_suite([case(live="main", **LOOP)], repeats=3)
    outcome = project.eval()
    assert (outcome.status, len(stand_in.accepted)) == (0, 3 * 4), outcome.text
    assert "skip_thought" not in json.dumps(stand_in.accepted)


@against()
def test_a_tool_loop_is_recorded_without_signatures_and_replays(project, stand_in):
    project.suite([case(recording="recordings/loop.json", **LOOP)])
    recorded = project.eval("--record")
    assert recorded.status == 0, recorded.text
    kept = (project.root / "recordings/loop.json").read_text() + recorded.text
    assert not [word for word in ("sealed-", "extra_content", "nothing around it") if word in kept]
    assert (project.eval().status, len(stand_in.accepted)) == (0, 4)


@against()
def test_a_budget_caps_the_answer(project, stand_in):
    project.edit("support.node.ael", "max_tokens = 120", "")
    project.live_suite([case(live="main", **LOOP)], {"tokens": 2000})
    assert project.eval().status == 0
    caps = [request.get("max_tokens") or request["max_completion_tokens"] for request in stand_in.accepted]
    assert 1000 < caps[-1] < caps[0] < 2000


@against(Gemini)
def test_signatures_go_back_for_a_worker_too(project, stand_in):
    worker = project.program("worker", (project.root / "worker.py").read_text())
    project.live_suite([case(live="main", **LOOP)])
    outcome = project.eval(*as_worker(worker))
    assert (outcome.status, stand_in.refused) == (0, []), outcome.text
    assert json.dumps(stand_in.accepted[-1]).count("sealed-") == 2


@against(OpenAIReasoning, Gemini)
@pytest.mark.parametrize("how", [{"live": "main"}, {"recording": "recordings/cut.json"}])
def test_a_reply_that_was_cut_off_is_the_first_reason(project, stand_in, how):
    project.edit("support.node.ael", "max_tokens = 120", "max_tokens = 10")
    project.live_suite([case(**how)])
    outcome = project.eval(*(["--record"] if "recording" in how else []))
    assert (outcome.case["error"], len(stand_in.accepted)) == ("invalid_output", 1)
    assert outcome.reasons.index("cut off at its limit on tokens") < outcome.reasons.index("wrote nothing")


@against(OpenAI)
@pytest.mark.parametrize("status", [400, 402, 403])
def test_no_explanation_is_shown_that_could_quote_a_private_prompt(project, stand_in, monkeypatch, status):
    def check(request):
        raise Refusal(f"Cannot take: {request['messages'][0]['content'][:9]}", status)

    stand_in.check = check
    monkeypatch.setenv("RULES", "Zanzibar is never refunded.")
    project.edit("support.node.ael", 'file = "prompts/support.md"', 'env = "RULES"')
    project.live_suite([case(live="main")])
    outcome = project.eval()
    assert (f"HTTP {status}" in outcome.reasons, "Zanzibar" in outcome.text) == (True, False)
