"""Text files and cells: front matter, syntaxes, remarks, and what they do to an entry that has moved on."""

import json
import random

import pytest

from imprint_client import templates
from registry.catalog.entries import describe_entry
from registry.catalog.models import Entry
from registry.catalog.publishing import Origin
from registry.transfer.readers import fstring
from tests.support.world import prompt
from tests.transfer.support import brief, run_import, sheet

FRONT = """---
name: Refund advisor
description: >
  Answers on refunds.
tags: [billing, 2030]
model: small
maxTokens: 200
config: {temperature: 0}
inputs:
  days: {type: integer, default: 14}
  who: string
tools: [search]
color: red
---

Tell {{who}} of {{days}} days.
"""
LOGIC = "Hello\n{% if vip %}Dear {% endif %}{{name}}"


def one(world, text, syntax="", **options):
    [outcome] = run_import(world.access, {"a.md": text} if isinstance(text, str) else text, syntax, **options)
    return outcome


def latest():
    return Entry.objects.get().latest.content


def test_front_matter_describes_the_entry_and_the_rest_is_named(world):
    outcome, entry = one(world, FRONT), Entry.objects.get()
    assert (outcome.message, outcome.troubled) == ("Front matter that is not imported: color, tools.", False)
    assert (entry.name, entry.title, entry.description) == ("a", "Refund advisor", "Answers on refunds.")
    assert sorted(entry.tags) == ["2030", "billing"]
    assert latest() == prompt(
        "Tell {{who}} of {{days}} days.\n",
        inputs={"days": {"type": "integer", "default": 14}, "who": {"type": "string"}},
        config={"model": "small", "max_tokens": 200, "temperature": 0},
    )
    resaved = FRONT.replace("model: small\n", "").replace("---\n", "--- \n# Ours\nmodel: 'small'\n", 1)
    assert one(world, "\ufeff" + resaved.replace("\n", "\r\n")).status == "unchanged"


def test_a_title_follows_its_file_until_it_is_changed_here(world):
    def title_after(front):
        one(world, {"My File.md": front + "Text"})
        return Entry.objects.get().title

    assert title_after("") == "My File"
    assert title_after("---\ntitle: One\n---\n") == "One"
    assert title_after("---\ntitle: Two\n---\n") == "Two"
    describe_entry(world.access, "my-file", title="Mine")
    assert title_after("---\ntitle: Two\n---\n") == "Mine"


@pytest.mark.parametrize(
    "text",
    [
        "---\nBe kind.\n",
        "---\nBe kind.\n---\nAnd brief.",
        "---\n# Rules\n---\nBe kind.",
        "---\n- one\n- two\n---\n",
        "---\n**Rule**: one: two\n---\nx",
        "# Title\n---\nname: x\n---\ny",
    ],
)
def test_a_rule_with_no_mapping_under_it_stays_text(world, text):
    assert one(world, text).message == "" and latest()["template"] == text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("---\nname: a\ndescription: Use when: always\n---\nx", "Line 3: the front matter cannot be read"),
        ("---\nsyntax: liquid\n---\nx", "Line 2: syntax must be one of"),
        ("---\nsyntax: mustache\ninputs:\n  a: string\n  b: 1\n---\n{{b}}", "Line 5: inputs.b must be"),
        ("---\ntitle: A\nnote: \x01\n---\nx", "Line 3: the front matter cannot hold the character U+0001"),
        ("---\nsyntax: [jinja]\n---\nx", "syntax must be one of"),
        ("---\nmodel: a\nconfig: {model: b}\n---\nx", "two values"),
        ("---\nname: a\n---\n", "no text below"),
        (
            "---\nname: a\n---\n\n" + LOGIC,
            "Line 6 has {% if vip %}, which would reach the model as text. Choose",
        ),
        ("---\nsyntax: jinja\n---\n\n{{ a|nope }}", "Line 5 has the unknown filter"),
        ("---\nsyntax: f-string\n---\n{a}\n{a.b}", "Line 5: {a.b} cannot be read"),
        ("---\nsyntax: mustache\n---\n\n{{#a}}", "Line 5"),
    ],
)
def test_a_fault_is_named_by_the_line_of_the_file(world, text, cause):
    outcome = one(world, text)
    assert outcome.status == "refused" and cause in outcome.message


@pytest.mark.parametrize("place", [str, lambda text: sheet(["a", text])], ids=["file", "cell"])
@pytest.mark.parametrize(
    ("syntax", "text", "rendered"),
    [
        ("plain", LOGIC, "Hello\n{% if vip %}Dear {% endif %}Ana"),
        ("jinja", LOGIC, "Hello\nAna"),
        ("mustache", "{{^vip}}Hi {{/vip}}{{name}}", "Hi Ana"),
        ("f-string", '{{"to": "{name}"}} {{% if %}}', '{"to": "Ana"} {% if %}'),
    ],
)
def test_a_syntax_says_how_a_text_is_read(world, place, syntax, text, rendered):
    assert one(world, place(text), syntax).status == "created"
    assert templates.render(latest(), {"name": "Ana"}) == rendered
    assert one(world, place(text), syntax).status == "unchanged"


def test_a_files_own_syntax_comes_before_the_imports(world):
    one(world, "---\nsyntax: plain\n---\n" + LOGIC, "jinja")
    assert latest() == prompt(LOGIC)


def test_f_strings_render_as_python_formats_them():
    chance, values = random.Random(1), {"a": "{b}", "b": "{{a}}"}
    pieces = ["{a}", "{b}", "{{", "}}", "{{{{", "}}}}", "a", " ", "> x/y", "%", "#"]
    for _ in range(1500):
        text = "." + "".join(chance.choices(pieces, k=6))
        assert templates.render(fstring.to_content(prompt(text)), values) == text.format(**values), text


def test_tags_that_the_entry_has_are_not_asked_about(world):
    world.publish("a", LOGIC, origin=Origin(replayed=True))
    assert one(world, LOGIC).status == "unchanged"
    assert one(world, LOGIC + "!").status == "created"
    assert "Line 3 has {{a.b}}" in one(world, LOGIC + "\n{{a.b}}").message


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        ("Write on {topic}, on {topic}.", "{topic} stays as text. Choose its syntax, f-string"),
        ("Visit ${City Name:Oslo}.", "${City Name:Oslo} stays as text: a variable is written {{City_Name}}."),
        ("system: Be kind.\nuser: Hi", 'Line 1: "system:" stays text'),
        ("Be kind.\n\nUser:\nHi", 'Line 3: "User:" stays text'),
        ("Write on {{topic}}, with the heading {title}.", ""),
        ('Answer {"a": 1}, \\frac{ab}{cd}, /users/{id} or `{name}`.\n```\necho ${HOME}\nuser:\n```', ""),
        ("For example:\nUser: Hi\nAssistant: Hello", ""),
    ],
)
def test_what_looks_like_a_variable_or_a_role_draws_a_remark(world, text, remark):
    outcome = one(world, text)
    assert outcome.message.startswith(remark) and bool(outcome.message) == bool(remark)
    assert not outcome.troubled and one(world, text, "plain").message == ""


def test_a_cell_may_hold_messages(world):
    picture = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "{photo}"}}]}
    cell = json.dumps([{"type": "placeholder", "name": "past"}, picture])
    one(world, sheet(["a", cell, "Be kind."], header=["name", "text", "system prompt"]), "f-string")
    picture["content"][0]["image_url"]["url"] = "{{photo}}"
    assert latest()["messages"] == [
        {"role": "system", "content": "Be kind."},
        {"placeholder": "past"},
        picture,
    ]


@pytest.mark.parametrize(
    ("cell", "remarked"),
    [("[1, 2]", False), ("[]", False), ('[{"role": "cook"}]', True), ("[{'role': 1", True)],
)
def test_other_lists_in_a_cell_stay_text(world, cell, remarked):
    assert ("stays text" in one(world, sheet(["a", cell])).message) == remarked
    assert latest()["template"] == cell


def test_an_edited_jinja_file_keeps_what_was_declared_here(world):
    one(world, {"a.j2": "{% if vip %}A{% endif %}{% if old %}B{% endif %}{% if note %}C{% endif %}"})
    inputs = latest()["inputs"] | {"vip": {"type": "boolean", "default": False}}
    world.publish("a", latest() | {"inputs": inputs, "config": {"model": "small"}})
    assert one(world, {"a.j2": "{% if vip or new %}A{% endif %}{{ note }}"}).status == "created"
    assert latest()["config"] == {"model": "small"}
    assert latest()["inputs"] == {"vip": inputs["vip"], "new": {"default": None}}


def test_front_matter_may_come_and_go_above_a_jinja_text(world):
    one(world, LOGIC, "jinja")
    assert one(world, "---\nmodel: small\ninputs: {name: string}\n---\n" + LOGIC, "jinja").status == "created"
    assert latest()["inputs"] == {"name": {"type": "string"}, "vip": {"default": None}}
    one(world, LOGIC + "!", "jinja")
    assert latest() == prompt(LOGIC + "!", syntax="jinja", inputs={"vip": {"default": None}})


def test_a_text_with_no_syntax_follows_an_entry_that_was_turned_into_jinja(world):
    one(world, "Hello {{name}}")
    world.publish("a", prompt("Hello {{name}}", syntax="jinja"))
    assert one(world, "Hello {{name}}").status == "unchanged"
    edited = one(world, LOGIC)
    assert edited.status == "created" and "read as Jinja" in edited.message
    assert templates.render(latest(), {"name": "Ana"}) == "Hello\nAna"
    assert one(world, LOGIC).status == one(world, LOGIC, "jinja").status == "unchanged"
    assert "It was read as Jinja" in one(world, "Put {{code here}}").message
    assert one(world, "Put {{code here}}", "plain").change == "breaking" and "syntax" not in latest()


def test_a_new_syntax_is_not_merged_onto_a_text_that_was_written_here(world):
    one(world, "Hello {{name}}")
    world.publish("a", prompt("Hello {{name}} {{count}}", literal=["count"]))
    assert one(world, "Hello {{name}}", "jinja").status == "conflict"
    one(world, "Hello {{name}}", "jinja", overwrite=True)
    assert latest() == prompt("Hello {{name}}", syntax="jinja")


def test_a_row_does_not_drop_an_image_that_was_added_here(world):
    def run(text):
        return brief(
            run_import(world.access, sheet(["a", text, "S"], header=["name", "text", "system prompt"]))
        )

    run("Look")
    parts = [
        {"type": "text", "text": "Look"},
        {"type": "image_url", "image_url": {"url": "https://a.example/b"}},
    ]
    messages = [latest()["messages"][0], {"role": "user", "content": parts}]
    world.publish("a", {"type": "prompt", "messages": messages})
    assert (run("Look"), run("See")) == (["unchanged a@1.0.0"], ["conflict prompts.csv, row 2 (a)"])


@pytest.mark.parametrize("text", ['{"name": "app", "version": 1}', "{", "[]", "null"])
@pytest.mark.parametrize("name", ["package.json", "ci.yaml"])
def test_a_document_that_is_no_prompt_is_skipped_in_a_folder(world, name, text):
    assert brief(run_import(world.access, {"a.md": "x", name: text})) == [
        "created a@1.0.0",
        f"skipped {name}",
    ]
    assert one(world, {name: text}).status == "refused"


@pytest.mark.parametrize(
    ("path", "fields", "remark"),
    [("a.md", "author: a: b", "Line 2: the front matter cannot"), ("a.j2", "title: A", "as in Jinja2")],
)
def test_front_matter_that_stays_text_draws_a_remark(world, path, fields, remark):
    text = f"---\n{fields}\n---\nx"

    outcome = one(world, {path: text})

    assert remark in outcome.message and "stays text" in outcome.message
    assert latest()["template"] == text


@pytest.mark.parametrize(("syntax", "tag"), [("mustache", "{% if vip %}"), ("f-string", "{{name}}")])
def test_a_tag_that_the_chosen_syntax_takes_as_text_draws_a_remark(world, syntax, tag):
    assert one(world, f"Hello {tag}", syntax).message == f"In the syntax {syntax}, {tag} is only text."
