"""Each recipe of the manual, against a stand-in for its provider."""

import json

import httpx
import pytest

from imprint_client import schemas
from imprint_core.providers import Usage, is_outage, needs_operator
from tests.decisions.schemas import MOOD, URGENT, route
from tests.providers.stand_ins import (
    GREETING,
    KEY,
    Anthropic,
    Azure,
    Gateway,
    Gemini,
    Gemini2,
    OldAzure,
    OpenAI,
    OpenAIReasoning,
)
from tests.providers.support import QUESTION, against, chat, decide, failure

TICKET = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "properties": {
        "summary": {"type": "string", "minLength": 1, "maxLength": 80, "description": "In one line."},
        "minimum": {"type": "integer", "minimum": 1, "maximum": 5},
        "tags": {"type": "array", "items": {"enum": ["late", "lost"]}, "minItems": 2, "maxItems": 3},
        "customer": {"$ref": "#/$defs/customer"},
        "amount": {"oneOf": [{"type": "number", "exclusiveMinimum": 0}, {"type": "null"}]},
        "note": {"type": ["string", "null"], "format": "regex", "default": None},
    },
    "required": ["summary", "minimum", "tags", "customer", "amount"],
    "$defs": {"customer": {"properties": {"name": {"type": "string"}}, "required": ["name"]}},
}
OUTPUT_SCHEMAS = {
    "ticket": TICKET,
    "list": {"type": "array", "items": {"type": "string"}, "minItems": 2},
    "any object": {"type": "object", "required": ["found"]},
    "map": {"type": "object", "additionalProperties": {"type": "integer"}, "minProperties": 1},
    "any value": {"type": "object", "properties": {"value": {}}, "required": ["value"]},
    "tree": {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#"}}}},
}
LOOKUP = {
    "name": "lookup",
    "parameters": {"properties": {"order": {"type": "string"}}, "required": ["order"]},
}
CLOCK = {"name": "clock", "description": "Tells the time."}
WORKED = [
    *QUESTION,
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "one", "type": "function", "function": {"name": "lookup", "arguments": "{}"}}],
    },
    {"role": "tool", "tool_call_id": "one", "content": "Sent on Monday."},
]


def loose(schema):
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema, "strict": False}}


@pytest.mark.parametrize(
    ("stand_in", "sent", "status"),
    [
        (OpenAI, {"response_format": loose(OUTPUT_SCHEMAS["list"])}, 400),
        (OpenAI, {"tools": [{"type": "function", "function": LOOKUP}]}, 400),
        (OpenAIReasoning, {"max_tokens": 100}, 400),
        (OpenAIReasoning, {"temperature": 0}, 400),
        (OpenAIReasoning, {"logprobs": True}, 403),
        (Azure, {}, 401),
        (OldAzure, {}, 401),
        (Gateway, {}, 403),
        (Anthropic, {"response_format": loose(TICKET)}, 400),
        (Gemini, {"messages": WORKED}, 400),
        (
            Gemini2,
            {"response_format": loose(TICKET), "tools": [{"type": "function", "function": CLOCK}]},
            400,
        ),
    ],
    indirect=["stand_in"],
)
def test_each_stand_in_refuses_what_the_first_release_sent(stand_in, sent, status):
    body, headers = {"model": "any", "messages": QUESTION, **sent}, {"Authorization": f"Bearer {KEY}"}
    answer = httpx.post(stand_in.origin + stand_in.path, json=body, headers=headers, trust_env=False)
    assert answer.status_code == status


@against()
def test_a_plain_chat_takes_one_request(stand_in, provider):
    reply = chat(provider)
    assert (reply.text, reply.finish_reason, reply.model) == (GREETING, "stop", "fake-1")
    assert (len(stand_in.accepted), stand_in.refused) == (1, [])


@against()
@pytest.mark.parametrize(
    "asked", [{}, {"tools": [LOOKUP, CLOCK]}, {"output_schema": TICKET}, {"most_tokens": 9}]
)
def test_a_streamed_reply_is_the_same(stand_in, provider, asked):
    pieces = []
    streamed = chat(provider, on_text=pieces.append, **asked)
    assert stand_in.accepted[-1]["stream"] is True
    whole = chat(provider, **asked)
    assert vars(streamed) | {"signature": bool(streamed.signature)} == vars(whole) | {
        "signature": bool(whole.signature)
    }
    assert (whole.text or "") in "".join(pieces)
    assert len(pieces) > 1 or not whole.text


@against()
@pytest.mark.parametrize("schema", [route(), URGENT, MOOD, route(**{f"team{n}": "" for n in range(30)})])
def test_only_the_first_decision_meets_a_refusal(stand_in, provider, schema):
    first = decide(provider, schema)
    assert first.decision in ("billing", True, "calm", "team0")
    has_letters = len(schema.get("options", ())) <= 20
    assert (first.probabilities is not None) == (stand_in.gives_logprobs and has_letters)
    stand_in.accepted, stand_in.refused = [], []
    assert decide(provider, schema) == first
    assert (len(stand_in.accepted), stand_in.refused) == (1, [])
    assert stand_in.accepted[0].get("temperature") == (
        None if type(stand_in) in (OpenAIReasoning, Anthropic) else 0
    )


@against()
@pytest.mark.parametrize("tools", [(), [LOOKUP]], ids=["alone", "with tools"])
@pytest.mark.parametrize("name", OUTPUT_SCHEMAS)
def test_an_output_schema_works_as_people_write_it(stand_in, provider, name, tools):
    schema = OUTPUT_SCHEMAS[name]
    written = json.dumps([schema, WORKED])
    reply = chat(provider, WORKED, output_schema=schema, tools=tools)
    assert schemas.validator(schema).is_valid(json.loads(reply.text))
    assert json.dumps([schema, WORKED]) == written
    stand_in.refused.clear()
    assert chat(provider, WORKED, output_schema=schema, tools=tools) == reply
    assert not stand_in.refused


@against(Anthropic)
def test_a_strict_copy_keeps_optional_fields_and_tells_of_limits(stand_in, provider):
    chat(provider, output_schema=OUTPUT_SCHEMAS["tree"])
    assert "response_format" not in stand_in.accepted[0]
    chat(provider, output_schema=TICKET)
    sent = stand_in.accepted[1]["response_format"]["json_schema"]["schema"]
    assert (sent["required"], [*sent["properties"]]) == (TICKET["required"], [*TICKET["properties"]])
    assert sent["properties"]["summary"] == {
        "type": "string",
        "description": 'In one line. It must also meet {"minLength": 1, "maxLength": 80}.',
    }


@against(Anthropic)
def test_an_empty_reply_is_left_out_of_the_request_to_repair_it(stand_in, provider):
    chat(provider, [*QUESTION, {"role": "assistant", "content": ""}, *QUESTION])
    assert stand_in.accepted[0]["messages"] == QUESTION * 2


@against(Gemini2)
def test_a_schema_that_is_refused_beside_tools_is_still_sent_without_them(stand_in, provider):
    chat(
        provider, [{"role": "system", "content": "Be brief."}, *QUESTION], output_schema=TICKET, tools=[CLOCK]
    )
    chat(provider, output_schema=TICKET)
    beside, alone = stand_in.accepted
    assert [message["role"] for message in beside["messages"]] == ["system", "user"]
    assert beside["messages"][0]["content"].startswith("Be brief.\n\n")
    assert (alone["messages"], alone["response_format"]) == (QUESTION, loose(TICKET))


@against()
@pytest.mark.parametrize("tool", [LOOKUP, CLOCK, CLOCK | {"parameters": {}}])
def test_a_tool_is_called(provider, tool):
    (call,) = chat(provider, tools=[tool]).tool_calls
    assert (call.name, json.loads(call.arguments)) == (
        tool["name"],
        {"order": "Yes"} if tool is LOOKUP else {},
    )


@against()
@pytest.mark.parametrize(
    ("parameters", "cap", "sent"),
    [
        ({}, 50, 50),
        ({"max_tokens": 500}, 50, 50),
        ({"max_tokens": 40}, 50, 40),
        ({"max_tokens": -1}, 50, 50),
        ({"max_tokens": 40}, None, 40),
        ({"max_completion_tokens": 500}, 50, 50),
    ],
)
def test_a_limit_goes_under_the_name_that_is_taken(stand_in, provider, parameters, cap, sent):
    for _ in range(2):
        assert chat(provider, parameters=parameters, most_tokens=cap).text == GREETING
    assert [value for name, value in stand_in.accepted[1].items() if name.startswith("max_")] == [sent]
    assert len(stand_in.refused) <= 1


@against(OpenAI)
def test_a_cap_that_is_too_high_is_dropped_but_a_limit_of_the_user_is_not(stand_in, provider):
    assert chat(provider, most_tokens=50_000).text == GREETING
    chat(provider, most_tokens=50)
    assert [request.get("max_tokens") for request in stand_in.accepted] == [None, 50]
    assert "too large" in failure(chat, provider, parameters={"max_tokens": 50_000}).message


@against(OpenAIReasoning, Gemini)
@pytest.mark.parametrize("cap", [1, 10])
def test_a_model_that_spends_its_limit_on_thinking_is_cut_off(provider, cap):
    reply = chat(provider, most_tokens=cap)
    assert (reply.text, reply.finish_reason) == ("", "length")


@against(OpenAI, Gemini)
def test_optional_parameters_are_left_out_and_named(stand_in, provider):
    for _ in range(2):
        reply = chat(provider, optional={"top_k": 40, "min_p": 0.1, "top_p": 0.5})
        assert (reply.left_out, stand_in.accepted[-1]["top_p"]) == (("top_k", "min_p"), 0.5)
    assert len(stand_in.refused) == 2
    assert "top_k" in failure(chat, provider, parameters={"top_k": 40}, optional={"top_k": 40}).message


@against(OpenAIReasoning)
@pytest.mark.parametrize("name", ["temperature", "logprobs"])
def test_a_parameter_of_the_user_is_never_dropped(stand_in, provider, name):
    decide(provider)
    stand_in.accepted.clear()
    error = failure(chat, provider, parameters={name: {"temperature": 0, "logprobs": True}[name]})
    assert (error.code, name in error.message, stand_in.accepted) == ("provider_error", True, [])
    assert not needs_operator(error)


@against(Gemini)
def test_thinking_counts_as_output(provider):
    assert chat(provider).usage == decide(provider).usage == Usage(30, 22)


@against()
@pytest.mark.parametrize("call", [chat, decide])
def test_an_exhausted_quota_is_not_tried_again(stand_in, provider, call):
    stand_in.has_credit = False
    error = failure(call, provider)
    assert (error.code, len(stand_in.refused)) == ("provider_quota_exhausted", 1)
    assert stand_in.no_credit().error["message"] in error.message
    assert (needs_operator(error), is_outage(error)) == (True, False)


@against()
def test_a_wrong_secret_is_denied_and_never_shown(stand_in, provider, monkeypatch):
    for variable in provider.secret_variables:
        with monkeypatch.context() as patch:
            patch.setenv(variable, "sk-proj-AnotherKey0000wxyz")
            error = failure(decide, provider)
            assert (error.code, "wxyz" in repr(error)) == ("provider_denied", False)
            patch.delenv(variable)
            assert failure(decide, provider).code == "provider_key_missing"
    assert len(stand_in.refused) == len(provider.secret_variables)


@against(Azure)
def test_a_filtered_prompt_is_a_refusal(provider):
    assert (
        failure(chat, provider, [{"role": "user", "content": "forbidden words"}]).code == "provider_refused"
    )
