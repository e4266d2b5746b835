import pytest
import yaml
from hypothesis import given, settings

from tests.transfer.reading import damaged, item_of, read_first, refusal_of, rendered, said

TRIAGE = """\
name: Triage
description: Labels an issue.
model: openai/gpt-4o
modelParameters: {maxTokens: 50, topP: 0.5}
responseFormat: json_schema
jsonSchema: '{"name": "label", "schema": {"type": "object"}}'
messages:
  - role: System
    content: Answer in JSON.
  - role: user
    content: |
      {{issue-title}}
testData:
  - {issue-title: It crashes, expected: bug}
  - {issue-title: 404}
  - {other: thing}
evaluators:
  - {name: Is short, string: {contains: a}}
  - {name: Is similar, uses: github/similarity}
"""


def saying(content):
    return {"a.prompt.yml": yaml.safe_dump({"messages": [{"role": "user", "content": content}]})}


def test_messages_settings_and_test_data():
    item = item_of({"ci/triage.prompt.yml": TRIAGE})

    assert (item.title, item.description) == ("ci/triage", "Labels an issue.")
    assert item.content == {
        "type": "prompt",
        "messages": said(("system", "Answer in JSON."), ("user", "{{issue_title}}\n")),
        "config": {"model": "openai/gpt-4o", "max_tokens": 50, "top_p": 0.5},
        "outputSchema": {"type": "object"},
    }
    assert [(each.inputs, each.expected) for each in item.examples] == [
        ({"issue_title": "It crashes"}, "bug"),
        ({"issue_title": 404}, ""),
    ]
    for words in ("issue-title to issue_title", "Is short, Is similar", "left out: 3."):
        assert words in item.remark


@pytest.mark.parametrize("name", ["triage_prompt.yml", "triageprompt.yaml", "prompt.yml"])
def test_a_name_needs_no_dot_before_prompt(name):
    assert item_of({name: TRIAGE}).title == name.partition(".")[0]


def test_an_equals_evaluator_gives_the_expected_reply():
    item = item_of({"a.prompt.yml": TRIAGE + "  - {name: Exact, string: {equals: 'A {{expected}}'}}"})

    assert [each.expected for each in item.examples] == ["A bug", ""]
    assert "Exact" not in item.remark


@pytest.mark.parametrize(
    "kept", ["{{ y }}", "{{ x }}", "{{#if x}} {% raw %}", "{{> a/b}}", '{"a": {"b": 1}}']
)
def test_only_a_name_with_no_spaces_is_a_variable(kept):
    item = item_of(saying(kept + " {{{x}}}"))

    assert rendered(item, x="X") == said(("user", kept + " {X}"))


@pytest.mark.parametrize(
    ("old", "new", "start"),
    [
        ("System", "narrator", "Line 8: messages[0].role must be"),
        ("Answer in JSON.", "'{{issue_title}}'", "Line 12: messages[1].content has the variable issue-title"),
        ("json_schema", "xml", "Line 5: responseFormat must be"),
        ('"label",', '"label"', "Line 6: in jsonSchema, not valid JSON"),
        ('"schema"', '"other"', "Line 6: jsonSchema must be JSON with"),
        ("{other: thing}", "thing", "Line 16: testData[2] must be a mapping"),
    ],
)
def test_faults_are_named_by_line(old, new, start):
    assert refusal_of({"a.prompt.yml": TRIAGE.replace(old, new)}).startswith(start)


@pytest.mark.parametrize("written", ["3.50", "007", "True", "1e3"])
def test_a_text_that_looks_like_a_number_keeps_its_spelling(written):
    source = """\
messages: [{role: user, content: "{{x}}"}, {role: assistant, content: ANSWER}]
testData: [{x: a}]
evaluators: [{string: {equals: ANSWER}}]"""
    item = item_of({"a.prompt.yml": source.replace("ANSWER", written)})

    assert rendered(item, x="a") == said(("user", "a"), ("assistant", written))
    assert item.examples[0].expected == written


def test_a_file_that_is_named_as_a_prompt_may_have_keys_of_its_own():
    item = item_of({"a.prompt.yml": "version: 2\nmessages: [{role: user, content: Hi}]"})

    assert (rendered(item), item.remark) == (said(("user", "Hi")), "These keys are left out: version.")
    assert refusal_of({"a.prompt.yml": "version: 2"}) == "Line 1: messages is missing or empty."


def test_a_recorded_request_is_not_taken_for_a_prompt():
    request = {"model": "m", "messages": said(("user", "Hi")), "stream": True}

    assert read_first({"request.json": request, "a.md": "Hi"}).status == "skipped"


@settings(max_examples=100, deadline=None, derandomize=True)
@given(damaged(yaml.safe_load(TRIAGE)))
def test_a_damaged_file_is_read_or_refused_by_line(document):
    assert getattr(read_first({"a.prompt.yml": yaml.safe_dump(document)}), "message", "Line").startswith(
        "Line"
    )
