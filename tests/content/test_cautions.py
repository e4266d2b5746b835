import pytest
from hypothesis import given
from hypothesis import strategies as st

from imprint_core.content.cautions import cautions, unusable
from imprint_core.content.validation import problems
from tests.support.world import choice, prompt

INPUTS = {"message": {"type": "string"}}


def chat(*texts):
    return {"type": "prompt", "messages": [{"role": "user", "content": text} for text in texts]}


def schema(*values, **fields):
    options = [{"value": value} for value in values or ("billing", "delivery")]
    return choice() | {"inputs": INPUTS, "options": options} | fields


def described(*descriptions):
    return schema(options=[{"value": f"v{n}", "description": text} for n, text in enumerate(descriptions)])


@pytest.mark.parametrize(
    ("content", "path", "words"),
    [
        (chat("Hi", " \n"), "messages[1].content", "is empty"),
        (prompt("Hi {{first-name}}"), "template", "{{first-name}}"),
        (prompt("Hi {{ user.name }}"), "template", "{{ user.name }}"),
        (prompt("{{> tone}}"), "template", "names a registry"),
        (prompt("{{#if a}}Hi{{/if}}"), "template", "{{#if a}}"),
        (prompt("{% if a %}Hi"), "template", "{% if a %}"),
        (chat("{{name}}", "{{Name}} {{Name}}"), "messages[1].content", "both name and Name"),
        (prompt("Hi", inputs={"name": {}}), "inputs.name", "must still send it"),
        (prompt("{{a}} {{b}}", inputs={"a": {"default": "{{b}}"}}), "inputs.a.default", "never filled in"),
        (prompt("Hi", tools=[{"name": "a", "description": "For {{b}}"}]), "tools[0].description", "{{b}}"),
        (schema(inputs={}), "inputs", "nothing that a caller sends"),
        (schema(instructions="Who takes {{message}}?"), "instructions", "{{message}}"),
        (schema(instructions="{{> shared/tone@^1}}"), "instructions", "never filled in"),
        (schema("delivery", "delivery "), "options[1].value", "differs from 'delivery'"),
        (schema("delivery", "Delivery"), "options[1].value", "differs from"),
        (schema("delivery", "deli\u200bvery"), "options[1].value", "differs from"),
        (schema("caf\u00e9", "cafe\u0301"), "options[1].value", "differs from"),
        (schema(" billing", "delivery"), "options[0].value", "white space"),
        (described("Late.", "late. "), "options[1].description", "same as that of 'v0'"),
        (described("Late.", "About {{message}}"), "options[1].description", "never filled in"),
        (
            schema(kind="score", options=[], scale=[{"label": "low"}, {"label": "LOW"}]),
            "scale[1].label",
            "differs from",
        ),
    ],
)
def test_suspect_content_is_valid_and_gets_one_caution(content, path, words):
    assert problems(content) == unusable(content) == []
    [found] = cautions(content)
    assert found["path"] == path and words in found["message"]


@pytest.mark.parametrize(
    "content",
    [
        prompt('{{name}}, {{code here}} and {"a": {"b": 1}} and {{"a": 1}}', inputs={"name": {}}),
        prompt("{{ count }}", literal=["count"]),
        {"type": "prompt", "messages": [{"placeholder": "history"}], "inputs": {"history": {"default": []}}},
        schema(),
    ],
)
def test_ordinary_content_gets_none(content):
    assert cautions(content) == unusable(content) == []


def test_a_chat_with_no_text_is_unusable_but_stays_valid_where_it_is_stored():
    content = chat("", " ")
    assert [found["path"] for found in unusable(content)] == ["messages"]
    assert problems(content) == cautions(content) == []


KEYS = [
    "type",
    "kind",
    "template",
    "messages",
    "content",
    "placeholder",
    "inputs",
    "default",
    "options",
    "value",
    "description",
    "tools",
]
junk = st.recursive(
    st.sampled_from([None, 1, "", "{{a}}", "decision", "choice"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=5),
)


@given(junk)
def test_any_draft_can_be_judged(content):
    assert all(found.keys() == {"path", "message"} for found in cautions(content) + unusable(content))
