"""Content survives the trip through the editor's form."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imprint_client.canonical import canonical_bytes
from imprint_client.input_types import type_of
from imprint_client.templates import render
from imprint_core.content.validation import problems, seal, without_empty_fields
from registry.web.form_state import from_content, to_content, typing_problems, typing_warnings
from tests.pages.scenery import WORKED
from tests.support.world import prompt

texts = st.text(st.characters(exclude_characters="\0", codec="utf-8"), max_size=8) | st.sampled_from(
    ["1", "true", '"quoted"', "[]", "null", "a\r\nb", " ", "10", "2"]
)
scalars = texts | st.none() | st.booleans() | st.integers(-(2**53) + 1, 2**53 - 1) | st.floats(-1e15, 1e15)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


@st.composite
def declarations(draw):
    declared = draw(st.fixed_dictionaries({}, optional={"default": values, "description": texts}))
    kind = type_of(declared.get("default", ""))
    kind = "string" if kind == "null" else kind
    return declared | draw(st.sampled_from([{}, {"type": kind}, {"type": [kind]}, {"type": [kind, "null"]}]))


prompts = st.fixed_dictionaries(
    {"type": st.just("prompt"), "template": texts.map("x{}".format)},
    optional={
        "inputs": st.dictionaries(st.sampled_from(["a", "größe", "b"]), declarations()),
        "config": st.dictionaries(texts, values, max_size=3),
        "outputSchema": st.dictionaries(texts, st.just({}), max_size=4).map(
            lambda each: {"properties": each}
        ),
    },
)


def through_the_form(content, kind="prompt"):
    return to_content(json.loads(json.dumps(from_content(content, kind))))


@settings(max_examples=150)
@given(prompts)
def test_valid_content_keeps_its_fingerprint_and_needs_no_other_fields(content):
    sealed = seal(content)
    assert from_content(sealed.content, "prompt")["otherFields"] == ""
    assert seal(through_the_form(sealed.content)).content_hash == sealed.content_hash


FIELDS = [
    "template",
    "messages",
    "inputs",
    "literal",
    "config",
    "tools",
    "kind",
    "options",
    "otherFields",
    "x",
]


@settings(max_examples=300)
@given(st.dictionaries(st.sampled_from(FIELDS), values), st.sampled_from(["prompt", "decision"]))
def test_any_draft_opens_and_keeps_every_value(fields, kind):
    kept = through_the_form(fields, kind)
    for name, value in without_empty_fields(fields).items():
        if name != "otherFields" and "otherFields" not in fields and not isinstance(value, str):
            assert canonical_bytes(without_empty_fields(kept).get(name, value and None)) == canonical_bytes(
                value
            )


def test_json_that_does_not_parse_is_kept_as_typed():
    state = from_content({"template": "Hi"}, "prompt") | {"config": '{"model": ', "otherFields": "{oops"}
    assert from_content(to_content(state), "prompt") == state
    assert [problem["path"] for problem in typing_problems(state)] == ["config", "otherFields"]


def test_two_inputs_with_one_name_are_both_kept():
    rows = [{"name": "a", "type": "string", "description": text} for text in ("First", "Second")]
    state = from_content({}, "decision") | {"inputs": rows}
    assert from_content(to_content(state), "decision")["inputs"] == rows
    assert [problem["path"] for problem in typing_problems(state)] == ["inputs[1].name"]


def default_of(typed, kind="", before=None):
    """The default that the form gives when `typed` replaces the one that it was opened with."""
    declared = {} if before is None else {"default": before}
    state = from_content({"template": "{{a}}", "inputs": {"a": declared}}, "prompt")
    state["inputs"][0] |= {"type": kind, "default": typed}
    return to_content(state)["inputs"]["a"]["default"]


@pytest.mark.parametrize("kind", ["", "string", '["string", "number", "null"]'])
@pytest.mark.parametrize(
    "typed",
    ["19.90", "1e3", "1.0", "-0", " 12 ", "12", "true", "null", '"quoted"', '{"a":1}', "[1,2]", "\\n"],
)
def test_a_default_is_rendered_as_it_was_typed_wherever_text_is_allowed(typed, kind):
    assert default_of(typed, kind) == typed
    edited = seal(prompt("{{a}}", inputs={"a": {"default": default_of(typed, kind, before=5)}}))
    assert render(json.loads(edited.data), {}) == typed


def test_a_default_that_is_no_text_keeps_its_type():
    assert default_of("13", before=12) == 13
    assert default_of("19.90", "number") == 19.9
    assert default_of("", "array") is None
    optional = prompt("{{a}}", inputs={"a": {"type": "string", "default": None}})
    assert from_content(optional, "prompt")["otherFields"] == "" and through_the_form(optional) == optional
    state = from_content({"messages": [{"placeholder": "history"}]}, "prompt")
    state["inputs"] = [{"name": "history", "default": "[]"}]
    assert to_content(state)["inputs"]["history"]["default"] == []


def test_a_number_that_will_read_differently_is_pointed_out():
    rows = [
        {"name": name, "type": "number", "default": text} for name, text in (("a", "19.90"), ("b", "0.5"))
    ]
    [warning] = typing_warnings(from_content({}, "prompt") | {"inputs": rows})
    assert warning["path"] == "inputs.a.default" and "19.9:" in warning["message"]


@pytest.mark.parametrize("number", ["0.12345678901234567890", "1e-400"])
def test_no_digit_in_a_json_box_is_rounded_away(number):
    state = from_content({"template": "Hi"}, "prompt") | {"config": f'{{"a": {number}}}'}
    assert to_content(state)["config"] == state["config"]
    assert "would be rounded" in typing_problems(state)[0]["message"]
    assert typing_problems(state | {"config": f'{{"a": "{number}", "b": 1.50, "c": 1E2}}'}) == []


def test_the_box_of_other_fields_never_overrules_what_is_typed_in_the_form():
    odd = [{"role": "user", "content": "From the API", "cache": True}]
    state = from_content({"messages": odd}, "prompt")
    assert (state["messages"], to_content(state)["messages"]) == ([], odd)
    state["messages"] = [{"role": "user", "content": "Typed"}]
    assert from_content(to_content(state), "prompt") == state
    assert "holds messages too" in typing_problems(state)[0]["message"]


CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}


@pytest.mark.parametrize("said", [{}, {"content": None}, {"content": ""}, {"content": "Hm."}])
def test_parts_tool_calls_and_schemas_have_their_places_in_the_form(said):
    content = WORKED | {
        "messages": [*WORKED["messages"], {"role": "assistant", "tool_calls": [CALL], **said}]
    }
    assert from_content(content, "prompt")["otherFields"] == ""
    assert through_the_form(content) == content


@pytest.mark.parametrize("part", [{"type": "audio", "audio": {"data": [1]}}, {"a.b": "c", "a": "d"}, 3, {}])
def test_a_part_that_the_form_cannot_hold_is_kept(part):
    content = {"type": "prompt", "messages": [{"role": "user", "content": [part]}]}
    assert through_the_form(content) == content


@pytest.mark.parametrize("schema", ['{"enum": ', "[]", '{"default": 1}', '{"type": "array"}'])
def test_a_schema_that_cannot_be_used_is_kept_as_typed_and_cannot_be_published(schema):
    rows = [{"name": "a", "type": "string", "schema": schema}]
    state = from_content({"template": "{{a}}"}, "prompt") | {"inputs": rows}
    assert from_content(to_content(state), "prompt") == state
    assert [problem["path"] for problem in typing_problems(state)] == ["inputs[0].schema"]
    assert problems(to_content(state))
