"""Content survives the trip through the editor's form."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from imprint_client.canonical import canonical_bytes
from registry.content.inputs import type_of
from registry.content.validation import seal, without_empty_fields
from registry.web.sheets import from_sheet, to_sheet, typing_problems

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
    return from_sheet(json.loads(json.dumps(to_sheet(content, kind))))


@settings(max_examples=150)
@given(prompts)
def test_valid_content_keeps_its_fingerprint_and_needs_no_other_fields(content):
    sealed = seal(content)
    assert to_sheet(sealed.content, "prompt")["otherFields"] == ""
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
    sheet = to_sheet({"template": "Hi"}, "prompt") | {"config": '{"model": ', "otherFields": "{oops"}
    assert to_sheet(from_sheet(sheet), "prompt") == sheet
    assert [problem["path"] for problem in typing_problems(sheet)] == ["config", "otherFields"]


def test_two_inputs_with_one_name_are_both_kept():
    rows = [{"name": "a", "type": "string", "description": text} for text in ("First", "Second")]
    sheet = to_sheet({}, "decision") | {"inputs": rows}
    assert to_sheet(from_sheet(sheet), "decision")["inputs"] == rows
    assert [problem["path"] for problem in typing_problems(sheet)] == ["inputs[1].name"]
