import pytest
from hypothesis import given
from hypothesis import strategies as st

from imprint_client import templates
from imprint_client.errors import Invalid
from imprint_core.content.inputs import check_inputs
from imprint_core.content.validation import problems
from tests.support.world import prompt

TEXTS = st.lists(
    st.sampled_from(["{{", "}}", "{", "}", " ", "a", "b", ">", "r/n", "\n", "{{a}}", "\\1"])
).map("".join)


@pytest.mark.parametrize(
    ("text", "inputs", "rendered"),
    [
        ('Reply as {"a": {"b": 1}} or {{}} or {{code here}}', {}, None),
        ("{{> not a reference}} {{1st}} {{secret:NAME}} {{a.b}}", {}, None),
        ("{{a}} {{b}}", {"a": "{{b}}", "b": "x"}, "{{b}} x"),
        ("{{a}}", {"a": r"C:\new\1 costs $$5 <b>&"}, r"C:\new\1 costs $$5 <b>&"),
        (
            "{{größe}} {{名前}} {{ name }} {{नाम}}",
            {"größe": "a", "名前": "b", "name": "c", "नाम": "d"},
            "a b c d",
        ),
        ("{{a}},{{b}},{{c}},{{d}}", {"a": 0, "b": False, "c": "", "d": None}, "0,false,,null"),
        ('{"a": {{{a}}}}', {"a": ["é", {"b": 1}], "extra": 1}, '{"a": {["é", {"b": 1}]}}'),
    ],
)
def test_rendering(text, inputs, rendered):
    assert templates.render_text(text, inputs) == (rendered or text)


def test_literals_defaults_and_missing_inputs():
    content = prompt("{{ count }} {{a}} {{b}} {{c}}", literal=["count"], inputs={"b": {"default": 0}})
    assert templates.variables(content) == ["a", "b", "c"]
    assert templates.render(content, {"a": 1, "c": 2, "count": 3}) == "{{ count }} 1 0 2"
    for check in (templates.render, check_inputs):
        with pytest.raises(Invalid) as raised:
            check(content, {})
        assert (raised.value.code, raised.value.detail) == ("missing_inputs", {"missing": ["a", "c"]})


def test_a_history_is_passed_on_untouched():
    content = {
        "type": "prompt",
        "messages": [{"placeholder": "history"}, {"role": "user", "content": "{{q}}"}],
    }
    history = [{"role": "assistant", "content": None, "tool_calls": [{"id": "{{q}}"}]}]
    assert templates.render(content, {"history": history, "q": "?"}) == [
        *history,
        {"role": "user", "content": "?"},
    ]
    for inputs in ({"history": "Hi", "q": ""}, {"history": ["Hi"], "q": ""}, {"history": [], "q": object()}):
        with pytest.raises(Invalid, match="The input"):
            templates.render(content, inputs)


def test_types_are_checked_as_json_schema_has_them():
    declared = {"n": {"type": "integer"}, "x": {"type": ["number", "null"], "default": None}}
    content = prompt("{{n}} {{x}}", inputs=declared)
    assert check_inputs(content, {"n": 2.0, "extra": 1}) == {"n": 2, "x": None}
    with pytest.raises(Invalid) as raised:
        check_inputs(content, {"n": True, "x": "1"})
    assert [each["path"] for each in raised.value.detail["problems"]] == ["inputs.n", "inputs.x"]


@given(TEXTS)
def test_parts_cover_the_text_and_all_that_is_accepted_renders(text):
    assert "".join(text[part.start : part.end] for part in templates.parse(text)) == text
    names = templates.variables(prompt(text))
    assert templates.render(prompt(text, literal=names), {}) == text
    if not problems(prompt(text)):
        assert templates.render(prompt(text), dict.fromkeys(names, "☃")).count("☃") >= len(names)
