import sys

import pytest
from hypothesis import given, settings

from tests.transfer.reading import (
    HISTORY,
    damaged,
    image,
    item_of,
    read_first,
    refusal_of,
    rendered,
    said,
    text,
)


def built(name, **kwargs):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "prompts", name], "kwargs": kwargs}


def unwritten(name):
    return {"lc": 1, "type": "not_implemented", "id": ["app", name], "repr": "sk-in-repr"}


def prompt(template, form="f-string", **kwargs):
    return built("PromptTemplate", template=template, template_format=form, **kwargs)


def human(template):
    return built("HumanMessagePromptTemplate", prompt=template)


def chat(*messages, **kwargs):
    return built("ChatPromptTemplate", messages=list(messages), **kwargs)


CHAT = chat(
    built("SystemMessage", content="Keep {this} and {{that}}."),
    built("MessagesPlaceholder", variable_name="history", optional=True),
    built(
        "FewShotChatMessagePromptTemplate",
        examples=[{"q": "{a}"}],
        example_prompt=chat(built("ChatMessagePromptTemplate", role="ai", prompt=prompt("Q: {q}"))),
    ),
    built("AIMessage", content="", tool_calls=[{"id": "c", "name": "f", "args": {"a": {"b": 1}}}]),
    built("ToolMessage", content="42", tool_call_id="c"),
    human(
        [
            prompt("{tone}: {question}"),
            built("ImagePromptTemplate", template={"url": "{photo}"}),
            built(
                "DictPromptTemplate", template={"type": "image", "base64": "{b}", "mime_type": "image/png"}
            ),
        ]
    ),
    partial_variables={"tone": "calm", "question": unwritten("ask")},
)
MODEL = built("ChatOpenAI", model_name="gpt-4o", openai_api_key="sk-pasted", temperature=0)
FROM_HUB = built(
    "RunnableSequence",
    first=built("StructuredPrompt", messages=[human(prompt("{x}"))], schema_={"type": "object"}),
    last=built("RunnableBinding", bound=MODEL, kwargs={"stop": ["END"], "extra_headers": {"a": "sk-header"}}),
)
FEW_SHOT = {
    "_type": "few_shot",
    "prefix": "Be {tone}.",
    "suffix": "{x}:",
    "examples": [{"q": "{{1}}", "a": True}],
    "example_prompt": {"template": "{q}: {a}"},
}


@pytest.mark.parametrize(
    ("form", "template", "syntax", "expected"),
    [
        ("f-string", '{{"a": {x}}} {{{{y}}}}\n', None, '{"a": X} {{y}}\n'),
        ("f-string", "{x} {{{{x}}}}", "jinja", "X {{x}}"),
        ("jinja2", "{{ x }}{# why #}\n\n", None, "X\n"),
        ("jinja2", "{% if y %}Y{% endif %}{{ x|lower }}\n", "jinja", "x"),
        ("mustache", "{{{x}}} {x}\n", None, "X {x}\n"),
        ("mustache", "{{^y}}\n{{x}}\n{{/y}}\n", "jinja", "X\n"),
    ],
)
def test_each_format_in_both_kinds_of_file(form, template, syntax, expected):
    for document in (
        prompt(template, form),
        {"_type": "prompt", "template": template, "template_format": form},
    ):
        item = item_of({"a.json": document})

        assert (item.content.get("syntax"), rendered(item, x="X")) == (syntax, expected)


def test_a_chat_with_every_kind_of_message():
    item = item_of({"a.json": CHAT})
    inputs = {"question": "Why?", "photo": "u", "b": "QQ=="}

    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": '{"a": {"b": 1}}'}}
    assert "syntax" not in item.content
    assert rendered(item, history=HISTORY, **inputs) == [
        *said(("system", "Keep {this} and {{that}}.")),
        *HISTORY,
        *said(("assistant", "Q: {a}")),
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": "42", "tool_call_id": "c"},
        *said(("user", [text("calm: Why?"), image("u"), image("data:image/png;base64,QQ==")])),
    ]
    assert len(rendered(item, **inputs)) == 5
    assert "which code fills: question" in item.remark


def test_logic_in_one_message_leaves_the_others_their_meaning():
    document = chat(human(prompt("{{% if {x} {{{{y}}}}")), human(prompt("{{ x|lower }}", "jinja2")))

    assert rendered(item_of({"a.json": document}), x="X") == said(("user", "{% if X {{y}}"), ("user", "x"))


def test_the_hubs_model_gives_settings_and_no_keys():
    item = item_of({"a.json": {"commit_hash": "abc", "manifest": FROM_HUB}})

    assert item.content["config"] == {"model": "gpt-4o", "temperature": 0, "stop": ["END"]}
    assert item.content["outputSchema"] == {"type": "object"}
    assert "openai_api_key" in item.remark
    assert "sk-" not in repr(item)


def test_few_shot_examples_are_written_in_from_the_file_or_from_those_that_it_names():
    apart = {
        "app/a.yaml": "_type: few_shot\nprefix_path: p.txt\nsuffix: '{x}:'\nexamples: app/e.json\n"
        "example_prompt_path: one.yaml",
        "app/p.txt": FEW_SHOT["prefix"],
        "app/e.json": FEW_SHOT["examples"],
        "app/one.yaml": "template: '{q}: {a}'",
    }

    for files in ({"a.json": FEW_SHOT}, apart):
        assert item_of(files).content["template"] == "Be {{tone}}.\n\n{1}: True\n\n{{x}}:"


def test_texts_that_save_writes_without_quotes_stay_texts():
    saved = """\
_type: few_shot
example_prompt: {template: "{code} {count}"}
examples: [{code: 08540, count: 2}, {code: 1e3, count: 2.50}]
partial_variables: {x: 09}
suffix: "{x}"
"""

    assert rendered(item_of({"a.yaml": saved})) == "08540 2\n\n1e3 2.5\n\n09"


def test_a_file_from_before_langchain_wrote_a_type():
    item = item_of({"prompt.yaml": "input_variables: [x]\noutput_parser: {_type: regex}\ntemplate: A {x}"})

    assert (item.content["template"], item.remark) == ("A {{x}}", "The output parser is left out.")


def test_no_class_that_a_file_names_is_imported():
    document = {"lc": 1, "type": "constructor", "id": ["tabnanny", "Prompt"], "kwargs": {}}

    assert "belongs to a Prompt, where" in refusal_of({"a.json": document})
    assert "tabnanny" not in sys.modules


@pytest.mark.parametrize(
    ("document", "start"),
    [
        (prompt("a\nb\n{c.d}"), "Line 10: in kwargs.template, line 3: {c.d}"),
        (prompt("a\n{% if %}", "jinja2"), "Line 10: in kwargs.template, line 2"),
        (prompt("a", "liquid"), "Line 11: kwargs.template_format must be"),
        (chat(unwritten("FewShotChatMessagePromptTemplate")), "Line 11: kwargs.messages[0] is a FewShotChat"),
        (
            {"_type": "prompt", "template_path": "../a.txt"},
            "Line 3: template_path names ../a.txt, which is not",
        ),
        (FEW_SHOT | {"examples": [{"q": 1}]}, "Line 6: in examples[0], missing input: a."),
        ({"example_selector": {"k": 1}} | FEW_SHOT, "Line 2: example_selector chooses examples at run time"),
        (
            FEW_SHOT | {"examples": [{}] * 999, "example_prompt": {"template": "a" * 9999}},
            "Line 110: examples[",
        ),
    ],
)
def test_what_cannot_keep_its_meaning_is_refused_by_line(document, start):
    assert refusal_of({"a.json": document}).startswith(start)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(damaged(CHAT) | damaged(FROM_HUB) | damaged(FEW_SHOT))
def test_a_damaged_file_is_read_or_refused_by_line(document):
    assert getattr(read_first({"a.json": document}), "message", "Line").startswith(("Line", "Not a prompt"))
