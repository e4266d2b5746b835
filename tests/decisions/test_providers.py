import asyncio
import json
import os
import threading
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openai.types import Decision, DecisionCreateParams
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import TypeAdapter

from imprint_client.errors import Conflict, Invalid
from imprint_core import providers
from imprint_core.content.models import load
from imprint_core.providers import Provider, ProviderFailure, Usage
from tests.decisions.fake_provider import Raw, chat_reply
from tests.decisions.schemas import MOOD, URGENT, route
from tests.support.server import free_port

MESSAGE = {"message": "I was charged twice"}
KEY = "sk-planted-0123456789abcdef"


def decide(fake, schema=None, protocol="openai-chat", **settings):
    provider = Provider(name="main", protocol=protocol, model="fake", **{"url": fake.url} | settings)
    return asyncio.run(providers.decide(provider, load(schema or route()), MESSAGE))


def failure(fake, *arguments, **settings):
    with pytest.raises(ProviderFailure) as caught:
        decide(fake, *arguments, **settings)
    return caught.value


def check_against(shape, value):
    """The SDK's own type accepts the value, and knows every field of it."""
    adapter = TypeAdapter(shape)

    def read(part):
        # Lists are checked only as they are read.
        if isinstance(part, dict):
            return {key: read(held) for key, held in part.items()}
        return [read(held) for held in part] if hasattr(part, "__next__") or isinstance(part, list) else part

    assert read(adapter.validate_python(value)) == value


def openai_answer(**answer):
    usage = {"input_tokens": 9, "output_tokens": 0, "total_tokens": 9}
    details = {
        "input_tokens_details": {"cache_write_tokens": 0, "cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    body = {"model": "fake-1", "answers": [{"name": "decision", **answer}], "usage": usage | details}
    Decision.model_validate(body)
    return body


def system_one_answer(**answer):
    return {
        "model": "fake-1",
        "answers": {"decision": answer},
        "usage": {"input_tokens": 9, "output_tokens": 0},
    }


def test_letters_give_probabilities_among_the_options(fake):
    reply = chat_reply("B", {"B": 0.5, " B": 0.1, "The": 0.2, "A": 0.2})
    ChatCompletion.model_validate(reply)
    fake.says(reply)
    answer = decide(fake)
    assert (answer.decision, answer.model) == ("delivery", "fake-1")
    assert answer.probabilities == {"billing": 0.25, "delivery": 0.75}
    assert answer.confidence == 0.5
    assert fake.requests[0]["path"] == "/v1/chat/completions"
    check_against(CompletionCreateParamsNonStreaming, fake.requests[0]["body"])


def test_yes_or_no_and_score_by_letter(fake):
    fake.says(chat_reply("B", {"B": 0.8, "A": 0.2}))
    assert decide(fake, URGENT).decision is False
    mood = decide(fake, MOOD)
    assert (mood.decision, mood.score, mood.probabilities["furious"]) == ("annoyed", 0.8, 0)


@pytest.mark.parametrize("text", ["B", " B\n", "**B**", "B.", "B) delivery"])
def test_probabilities_are_not_invented(fake, text):
    fake.says(chat_reply(text))
    answer = decide(fake)
    assert (answer.decision, answer.probabilities, answer.confidence) == ("delivery", None, None)


@pytest.mark.parametrize(
    ("letters", "confidence"),
    [({"A": 0.3, "The": 0.6}, None), ({"A": 0.6}, None), ({"A": 0.2, "B": 0.01}, None), ({"A": 0.99}, 1)],
)
def test_a_small_share_is_not_scaled_up_to_a_certainty(fake, letters, confidence):
    fake.says(chat_reply("A", letters))
    answer = decide(fake)
    assert (answer.decision, answer.confidence) == ("billing", confidence)


@pytest.mark.parametrize("text", ["A parcel is", "I cannot help", "I'm sorry", "Z", "", None])
def test_text_that_only_starts_like_a_letter_is_no_answer(fake, text):
    fake.says(chat_reply(text))
    assert failure(fake, route(**{f"team{n}": "" for n in range(12)})).code == "invalid_answer"


@pytest.mark.parametrize("first", [chat_reply("The answer"), Raw(400, {"error": {"message": "no logprobs"}})])
def test_an_enum_is_asked_for_when_a_letter_fails(fake, first):
    fake.says(first, chat_reply('{"answer": "no"}'))
    answer = decide(fake, URGENT)
    assert (answer.decision, answer.probabilities) == (False, None)
    second = fake.requests[1]["body"]
    assert second["response_format"]["json_schema"]["schema"]["properties"]["answer"]["enum"] == ["yes", "no"]
    check_against(CompletionCreateParamsNonStreaming, second)


def test_more_than_twenty_options_go_straight_to_an_enum(fake):
    fake.says(chat_reply('{"answer": "team200"}'))
    assert decide(fake, route(**{f"team{n}": "" for n in range(255)})).decision == "team200"
    assert len(fake.requests) == 1


def test_openai_decisions(fake):
    shares = [{"value": "billing", "probability": 0.9}, {"value": "delivery", "probability": 0.1}]
    levels = [
        {"label": label, "value": n, "probability": p}
        for n, (label, p) in enumerate([("calm", 0.1), ("annoyed", 0.1), ("furious", 0.8)])
    ]
    fake.says(
        openai_answer(type="choice", choice="billing", confidence=0.77, probabilities=shares),
        openai_answer(type="predicate", probability=0.25),
        openai_answer(type="score", score=1.7, confidence=0.6, probabilities=levels),
        openai_answer(type="refusal"),
    )
    chosen, urgent, mood = (decide(fake, schema, "openai-decisions") for schema in (route(), URGENT, MOOD))
    assert (chosen.decision, chosen.confidence) == ("billing", 0.77)
    assert (urgent.decision, urgent.probabilities, urgent.confidence) == (
        False,
        {"true": 0.25, "false": 0.75},
        0.5,
    )
    assert (mood.decision, mood.score) == ("furious", 1.7)
    assert failure(fake, route(), "openai-decisions").code == "provider_refused"
    for request in fake.requests:
        assert request["path"] == "/v1/decisions"
        check_against(DecisionCreateParams, request["body"])


def test_system_one(fake):
    fake.says(
        system_one_answer(
            type="choice", choice="billing", confidence=0.8, probabilities={"billing": 0.9, "delivery": 0.1}
        ),
        system_one_answer(type="noul", noul=0.98),
        system_one_answer(
            type="score", score=1.7, confidence=0.9, legend={}, probabilities={"0": 0.1, "1": 0.1, "2": 0.8}
        ),
    )
    answers = [decide(fake, schema, "system-one") for schema in (route(), URGENT, MOOD)]
    assert [answer.decision for answer in answers] == ["billing", True, "furious"]
    assert answers[2].score == 1.7
    assert fake.requests[0]["path"] == "/v1/systemone"
    assert fake.requests[0]["body"]["state"] == MESSAGE
    assert [request["body"]["questions"]["decision"].get("criteria") for request in fake.requests] == [
        {"billing": "charged refund invoice", "delivery": "parcel late lost"},
        None,
        ["calm: thanks", "annoyed", "furious"],
    ]


@pytest.mark.parametrize(
    ("tail", "path"),
    [("", "/v1/systemone"), ("/v1/", "/v1/systemone"), ("/v1/decisions?a=1", "/v1/decisions?a=1")],
)
def test_the_url_may_name_the_endpoint(fake, tail, path):
    fake.says(system_one_answer(type="noul", noul=1))
    decide(fake, URGENT, "system-one", url=fake.url.removesuffix("/v1") + tail)
    assert fake.requests[0]["path"] == path


@pytest.mark.parametrize(
    "answer",
    [
        {"type": "choice", "choice": "legal"},
        {"type": "choice", "choice": True},
        {"type": "choice", "choice": "billing", "probabilities": {"billing": 0.1, "delivery": 0.9}},
        {"type": "choice", "choice": "billing", "probabilities": {"billing": 0.9, "legal": 0.1}},
        {"type": "choice", "choice": "billing", "probabilities": {"billing": 0.9, "delivery": 0.9}},
        {"type": "choice", "choice": "billing", "probabilities": {"billing": float("nan")}},
        {"type": "choice", "choice": "billing", "confidence": 7},
        {"type": "noul", "noul": 1},
    ],
)
def test_an_answer_outside_the_schema_is_never_a_decision(fake, answer):
    fake.says(system_one_answer(**answer))
    assert failure(fake, route(), "system-one").code == "invalid_answer"


FIELDS = st.sampled_from(["answers", "choices", "decision", "message", "content", "type", "choice", "model"])
JUNK = st.recursive(
    st.none() | st.booleans() | st.floats() | st.sampled_from(["choice", "score", "refusal", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=3),
)


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(JUNK, st.sampled_from(["openai-chat", "openai-decisions", "system-one"]))
def test_nonsense_of_any_shape_is_a_failure(fake, body, protocol):
    fake.says(Raw(body=body))
    assert failure(fake, route(), protocol).code in ("invalid_answer", "provider_refused")


@pytest.mark.parametrize(
    ("reply", "code", "attempts"),
    [
        (Raw(500), "provider_error", 3),
        (Raw(404, {"error": "no such model"}), "provider_error", 1),
        (Raw(429), "provider_rate_limited", 3),
        (Raw(429, headers={"Retry-After": "3600"}), "provider_rate_limited", 1),
        (Raw(503, headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), "provider_error", 1),
        (Raw(307, headers={"Location": "/elsewhere"}), "provider_error", 1),
        (Raw(401, {"error": {"message": f"Incorrect key {KEY}"}}), "provider_denied", 1),
        (Raw(402, {"error": {"message": "The key ****cdef has no credit"}}), "provider_quota_exhausted", 1),
        (Raw(body=b"<html>"), "invalid_answer", 1),
        (Raw(body=b"[" * 100_000), "invalid_answer", 1),
        (Raw(body=b" " * 9 * 2**20), "invalid_answer", 1),
        (chat_reply(None, refusal="No."), "provider_refused", 1),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_failures_have_a_code_bounded_retries_and_no_key(fake, monkeypatch, reply, code, attempts):
    monkeypatch.setenv("PLANTED", KEY)
    fake.says(reply)
    error = failure(fake, key_env="PLANTED")
    assert (error.status, error.code, len(fake.requests)) == (502, code, attempts)
    assert fake.requests[0]["headers"]["Authorization"] == f"Bearer {KEY}"
    assert "cdef" not in json.dumps(error.as_json())


def test_a_retry_waits_as_long_as_it_was_told_to(fake):
    fake.says(Raw(429, headers={"Retry-After": "0.3"}), chat_reply("A"))
    started = time.monotonic()
    assert decide(fake).decision == "billing"
    assert time.monotonic() - started >= 0.3


def test_slow_down_and_keyless_providers(fake):
    fake.says(fake.hang)
    slow = failure(fake, timeout=0.05)
    assert (slow.status, slow.code) == (504, "provider_timeout")
    down = failure(fake, url=f"http://127.0.0.1:{free_port()}/v1?token=planted")
    assert down.code == "provider_unreachable"
    assert "planted" not in down.message
    assert failure(fake, key_env="IMPRINT_TEST_UNSET").code == "provider_key_missing"


def test_chat_gives_text_tool_calls_usage_and_cost(fake):
    call = {"id": "c1", "type": "function", "function": {"name": "lookup", "arguments": '{"id": 7}'}}
    fake.says(chat_reply(None, tool_calls=[call]))
    provider = Provider(
        name="main", protocol="openai-chat", model="fake", url=fake.url, input_price=2, output_price=10
    )
    asked = providers.chat(
        provider,
        [{"role": "user", "content": "Order 7?"}],
        tools=[{"name": "lookup", "parameters": {"type": "object"}}],
        output_schema={"type": "object"},
        parameters={"temperature": 0, "model": "dearer", "stream": True},
    )
    reply = asyncio.run(asked)
    assert (reply.text, [vars(each) for each in reply.tool_calls]) == (
        None,
        [{"id": call["id"], **call["function"]}],
    )
    assert (reply.usage, provider.cost(reply.usage)) == (Usage(30, 2), 0.00008)
    sent = fake.requests[0]["body"]
    assert (sent["model"], "stream" in sent) == ("fake", False)
    check_against(CompletionCreateParamsNonStreaming, sent)


@pytest.mark.parametrize("schema", [URGENT, MOOD])
def test_the_local_model_refuses_kinds_that_it_does_not_serve(fake, schema):
    with pytest.raises(Conflict, match=schema["kind"]):
        decide(fake, schema, "local")


def test_a_call_that_waits_for_the_local_model_times_out_and_is_dropped(fake, monkeypatch):
    started, free = [], threading.Event()
    monkeypatch.setattr(providers.local, "_shares", lambda *_: started.append(1))
    providers.local._worker.submit(free.wait, 30)
    assert failure(fake, None, "local", timeout=0.05).code == "provider_timeout"
    free.set()
    assert providers.local._worker.submit(len, started).result() == 0


@pytest.mark.skipif(
    "IMPRINT_TEST_CHAT_URL" not in os.environ, reason="set IMPRINT_TEST_CHAT_URL to a chat server"
)
@pytest.mark.parametrize("logprobs", [True, False])
@pytest.mark.parametrize("schema", [route(), URGENT, MOOD], ids=lambda schema: schema["kind"])
def test_a_real_chat_server(fake, schema, logprobs):
    answer = decide(fake, schema, url=os.environ["IMPRINT_TEST_CHAT_URL"], logprobs=logprobs, timeout=120)
    assert providers.answers.outcome_text(answer.decision) in load(schema).outcomes
    assert answer.model


def test_a_providers_file_reads_the_same_with_a_bom_and_crlf(fake, tmp_path):
    path = tmp_path / "providers.toml"
    assert providers.load_providers(path) == {}
    path.write_bytes(
        b"\xef\xbb\xbf" + fake.table(more='organizations = ["Acme "]').replace("\n", "\r\n").encode()
    )
    assert providers.load_providers(path) == {
        "main": Provider(
            name="main", protocol="openai-chat", model="fake", url=fake.url, organizations=("acme",)
        )
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[providers.a", "Expected"),
        ('[provider.a]\nprotocol = "local"', "[providers.NAME]"),
        ('[providers.a]\nprotocol = "openai"', "one of openai-chat"),
        ('[providers.a]\nprotocol = "system-one"', "needs url"),
        (f'[providers.a]\nprotocol = "local"\nkey = "{KEY}"', "use key_env"),
        (f'[providers.a]\nprotocol = "local"\nkey_env = "{KEY}"', "not the key"),
        (f'[providers.a]\nurl = "http://user:{KEY}@127.0.0.1/v1"', "no user name or password"),
        ('[providers.a]\nprotocol = "local"\ntimeout = 0', "above 0"),
    ],
)
def test_a_wrong_providers_file_names_the_cause(tmp_path, text, cause):
    path = tmp_path / "providers.toml"
    path.write_text(text)
    with pytest.raises(Invalid) as caught:
        providers.load_providers(path)
    assert cause in caught.value.message
    assert KEY not in caught.value.message
