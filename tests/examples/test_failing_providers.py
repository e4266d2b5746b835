"""What a provider's failures do to a run's score, its spending and its end."""

import asyncio
import json
from collections import Counter

import pytest

from imprint_core.evaluation import runner
from imprint_core.evaluation.budget import Budget
from imprint_core.evaluation.exchange import Outage
from registry.evaluations import running
from tests.decisions.fake_provider import Raw, by_shared_words, chat_reply
from tests.examples.support import add, cases_of, evaluate, open_draft, score
from tests.examples.test_evaluations import KIND, with_judge
from tests.support.world import prompt

PAGE = Raw(body=b"<html>Back soon</html>")
HANG_UP = Raw(body=lambda connection: connection.sendall(b'{"choi'), headers={"Content-Length": 500})


def broken_off(**choice):
    reply = chat_reply("PLE")
    reply["choices"][0] |= choice
    return reply


def text_of(request):
    return request["messages"][-1]["content"]


@pytest.mark.parametrize("of_judge", [False, True])
@pytest.mark.parametrize(
    "failure",
    [
        PAGE,
        HANG_UP,
        Raw(body=b""),
        {"choices": []},
        broken_off(finish_reason="error"),
        broken_off(finish_reason="abort"),
        broken_off(error={"code": 502, "message": "The upstream went away."}),
    ],
)
def test_a_drop_out_that_says_200_changes_no_score(api, model, replies, failure, of_judge):
    replies(contains="PLEASE", rubrics=[KIND])
    asked = Counter()

    def drops_out(request):
        asked[text := text_of(request)] += 1
        is_hit = "parcel 1" in text and ("answer" in text) == of_judge
        return failure if is_hit and asked[text] <= 4 else with_judge(request)

    model.says(drops_out)
    found = evaluate(api, "production")
    assert (found["status"], score(found["candidate"])) == ("done", (20, 20))


@pytest.mark.parametrize(("failure", "wait"), [(PAGE, "GARBLED_SECONDS"), (Raw(500), "STRAGGLING_SECONDS")])
def test_a_request_that_never_works_leaves_the_others_their_verdict(
    api, model, replies, monkeypatch, failure, wait
):
    monkeypatch.setattr(running, wait, 0)
    model.says(lambda request: failure if text_of(request) == "Now: parcel 3" else by_shared_words(request))
    found = evaluate(api, open_draft(api, prompt("Now: {{message}}")))
    assert (found["status"], found["verdict"], found["candidate"]["unanswered"]) == ("done", "worse", 1)
    assert (score(found["baseline"]), found["baseline"]["reused"]) == ((20, 20), 0)


def test_a_run_goes_on_while_calls_get_through_though_no_case_has_ended(
    api, model, replies, monkeypatch, providers_file
):
    providers_file.write_text(model.table(more="concurrency = 1"))
    monkeypatch.setattr(runner, "PATIENCE_SECONDS", 0)
    replies(rubrics=[KIND])
    model.says(*[with_judge, *[Raw(429)] * 3] * 20, with_judge)
    assert score(evaluate(api, "production")["candidate"]) == (20, 20)


def test_a_run_pauses_for_as_long_as_the_provider_asks(monkeypatch):
    pauses, outage = [], Outage()
    outage.pause, failures = 3600, [outage]

    async def sleep(seconds):
        pauses.append(round(seconds))

    async def work(_):
        if failures:
            raise failures.pop()

    monkeypatch.setattr(asyncio, "sleep", sleep)
    asyncio.run(runner.run_all([1], work, 1, Budget({})))
    assert pauses == [runner.LONGEST_ASKED_PAUSE]


@pytest.mark.parametrize(
    "reply",
    [
        chat_reply(None, refusal="No."),
        chat_reply(None),
        chat_reply("PLEASE") | {"usage": {"prompt_tokens": 0, "completion_tokens": 0}},
        chat_reply("PLEASE") | {"usage": {"prompt_tokens": 10**30, "completion_tokens": 1}},
        chat_reply("PLEASE")
        | {"usage": {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 10**30}},
    ],
)
def test_calls_without_a_usable_count_still_reach_the_budget(api, model, replies, reply):
    model.says(reply)
    found = evaluate(api, "production", budget={"tokens": 100})
    assert (found["status"], "limit on tokens" in found["reason"]) == ("stopped", True)
    assert 50 < found["spent"]["tokens"] < 120


def test_the_call_that_passes_the_budget_shows_in_what_was_spent(api, model, replies):
    found = evaluate(api, "production", budget={"tokens": 25})
    assert (found["status"], found["finished"], found["spent"]["tokens"]) == ("stopped", 0, 32)


def test_providers_that_differ_only_in_a_header_share_no_answer(api, model, replies, providers_file):
    tables = (model.table(name, more=f'headers = {{ X-Route = "{name}" }}') for name in ("main", "other"))
    providers_file.write_text("".join(tables))
    evaluate(api, "1.0.0", baseline={"version": "1.0.0", "provider": "other"})
    assert Counter(each["headers"]["X-Route"] for each in model.requests) == {"main": 20, "other": 20}


@pytest.mark.parametrize("text", ["\ud800", "\0", '{"a": "\\ud800"}', '{"a": "\\u0000"}', "[" * 100_000])
def test_no_text_of_a_model_or_a_judge_breaks_a_run(api, model, replies, text):
    replies(rubrics=[KIND], not_contains="never")
    verdict = json.dumps({"reasoning": text, "score": 9})
    model.says(lambda request: chat_reply(verdict if len(request["messages"]) == 2 else text))
    found = evaluate(api, "production")
    assert (found["status"], len(cases_of(api, found))) == ("done", 20)


def test_a_reply_that_would_take_too_long_to_check_fails_by_name(api, world, model):
    schema = {"type": "array", "items": {"enum": list(range(5000))}}
    world.publish("route", prompt("{{message}}", outputSchema=schema))
    add(api, {json.dumps([1] * 5000): None, "[1]": None})
    long, short = (case["sides"][0] for case in cases_of(api, evaluate(api, "latest")))
    assert (long["status"], "too many values" in long["reasons"][0]) == ("failed", True)
    assert short["status"] == "passed"
