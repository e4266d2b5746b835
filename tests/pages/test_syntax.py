"""Switching syntax, the review of logic, previews and snippets, through the pages' own requests."""

import html
import json
import random
import re

import pytest

from imprint_client.templates import render
from registry.catalog import drafts, withdrawals
from registry.catalog.models import Draft, Version
from registry.web.form_state import from_content, to_content
from tests.pages.scenery import WORKED, draft_url, jinja, words
from tests.support.world import prompt

LOGIC = "Hi.\n{% if vip %}Dear {{code here}}{% endif %}"


@pytest.fixture
def ask(admin, world):
    url = draft_url(drafts.open_draft(world.access, "asked"))

    def post(call, content, **more):
        body = {"sheet": from_content(content, "prompt"), **more}
        answer = admin.post(f"{url}/{call}", body, content_type="application/json")
        assert answer.status_code == 200, answer.text
        return answer.json()

    return post


def submit(admin, draft, **more):
    url = f"{draft_url(draft)}/publish"
    hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', admin.get(url).text)
    return admin.post(url, {**dict(hidden), "version": draft.number, **more}, follow=True)


def test_the_history_and_a_collision_show_a_switch_that_changed_no_text(admin, world):
    draft = drafts.open_draft(world.access, "reply", content=prompt("Hi."))
    drafts.save_draft(world.access, draft, 1, jinja("Hi."))
    assert re.search(r"Logic \+1 −1 lines Off On", words(admin.get(f"{draft_url(draft)}/history")))
    assert "Logic +" not in words(admin.get(f"{draft_url(draft)}/history?view=whole"))
    mine = {"sheet": from_content(prompt("Hello."), "prompt"), "revision": 1}
    refusal = admin.post(f"{draft_url(draft)}/save", mine, content_type="application/json")
    assert refusal.status_code == 409 and re.search(r"Logic .* On Off", words(refusal))


def test_switching_on_and_off_keeps_the_meaning_of_any_plain_text(ask):
    pieces = [
        "{{a}}",
        "{{ b }}",
        "{{count}}",
        "{{code here}}",
        "{",
        "}",
        "{%",
        "%}",
        "{#",
        "#}",
        "{{",
        " ",
        "\n",
    ]
    pieces += ["{% if a %}", "{% raw %}", "{% endraw %}", "'", "é", "\r\n"]
    chosen, inputs = random.Random(1), {"a": "A", "b": [1]}

    def switch(content, to, tags):
        fields = ask("syntax", content, to=to, tags=tags).get("fields")
        return fields and to_content(from_content(content, "prompt") | fields)

    came_back = 0
    for _ in range(120):
        plain = prompt("x" + "".join(chosen.choices(pieces, k=5)), literal=["count"])
        with_logic = switch(plain, "jinja", "text")
        assert render(with_logic, inputs) == render(plain, inputs), plain
        if again := switch(with_logic, "plain", ""):
            came_back += 1
            assert render(again, inputs) == render(plain, inputs), plain
    assert came_back > 60


@pytest.mark.parametrize(
    "text",
    [
        "{{ a.b }}",
        "{{ a -}} b",
        "{# note #}",
        "{{ a }}{% raw %}{{a}}{% endraw %}",
        "{{ true }}",
        '{{a}}{{ "{" }}{a}}',
    ],
)
def test_logic_is_not_turned_off_unasked_where_the_meaning_would_change(ask, text):
    assert "Line 2" in ask("syntax", jinja(f"Hi\n{text}"), to="plain")["question"]


def test_logic_that_was_turned_off_anyway_comes_back_whole(ask):
    text = "{% for step in steps %}{{ step }}{% endfor %}{% raw %}{{count}}{% endraw %}"
    state = from_content({}, "prompt") | ask("syntax", jinja(text), to="plain", tags="text")["fields"]
    assert ask("syntax", to_content(state), to="jinja", tags="run")["fields"]["template"] == text


def test_a_variable_that_jinja_would_read_as_a_constant_is_refused(admin, world):
    draft = drafts.open_draft(world.access, "reply", content=prompt("{% if a %}{{none}}{% endif %}"))
    assert "a meaning of its own for none" in words(submit(admin, draft, run_tags=""))


def test_the_review_refuses_tags_until_one_way_out_is_chosen(admin, world):
    draft = drafts.open_draft(world.access, "reply", content=prompt(LOGIC))
    refused = submit(admin, draft)
    assert refused.status_code == 400 and not Version.objects.exists()
    assert "Line 2: {% if vip %}" in words(refused) and "acceptLiteral" not in refused.text

    assert "Logic is on" in words(submit(admin, draft, run_tags=""))
    assert not Version.objects.exists()
    submit(admin, draft)
    assert render(Version.objects.get().content, {"vip": True}) == "Hi.\nDear {{code here}}"


def test_tags_that_were_published_as_text_are_not_asked_about_again(admin, world):
    world.publish("tone", "Be brief.")
    text = LOGIC + "{{> support/tone@^1}}"
    submit(admin, drafts.open_draft(world.access, "reply", content=prompt(text)), accept_literal="on")
    world.publish("tone", "Be very brief.")
    assert "Published support/reply@1.0.1" in words(submit(admin, drafts.open_draft(world.access, "reply")))
    withdrawals.withdraw(world.access, "reply", "1.0.1", "Too brief.")
    assert admin.post("/r/support/reply/versions/1.0.1/restore").status_code == 302


def test_a_draft_that_is_brought_back_or_restored_is_still_asked_about(admin, world):
    draft = drafts.open_draft(world.access, "reply", content=prompt(LOGIC))
    url = draft_url(draft)
    drafts.discard_draft(world.access, drafts.save_draft(world.access, draft, 1, prompt("Hi.")))
    admin.post(f"{url}/bring-back")
    admin.post(f"{url}/history/1/restore", {"revision": Draft.objects.get().revision})
    assert "Line 2: {% if vip %}" in words(submit(admin, Draft.objects.get()))
    assert not Version.objects.exists()


def test_the_review_names_a_change_of_syntax_a_new_attribute_and_a_faulty_line(admin, world):
    def review(content):
        draft = drafts.open_draft(world.access, "reply", content=content)
        return words(admin.get(f"{draft_url(draft)}/publish"))

    world.publish("reply", "Hi {{customer}}")
    assert re.search("major [^.]*Jinja", review(jinja("Hi {{customer}}")))
    world.publish("reply", jinja("Hi {{ customer.name }}"))
    assert re.search(
        r"minor [^.]*customer\.city", review(jinja("Hi {{ customer.name }} {{ customer.city }}"))
    )
    assert "Line 2 has the unknown filter shout" in review(jinja("Hi\n{{ customer|shout }}"))


@pytest.mark.parametrize(
    "text, inputs, samples, expected",
    [
        ("{% if n > 3 %}many{% else %}few{% endif %}", {}, {}, "few"),
        ("{% if n > 3 %}many{% else %}few{% endif %}", {}, {"n": "4"}, "many"),
        ("{% if name %}Hi {{ name }}{% else %}Hello{% endif %}", {}, {}, "Hello"),
        ("{% if name %}Hi {{ name }}{% else %}Hello{% endif %}", {}, {"name": "1.50"}, "Hi 1.50"),
        ("{{ tags|join('+') }}", {}, {"tags": '["a", "b"]'}, "a+b"),
        ("{{ data|tojson }}", {}, {"data": '{"a":1}'}, '{"a": 1}'),
        ("{{ customer.name }}", {}, {"customer": "left from before"}, "{{customer.name}}"),
        ("{% if on %}on{% endif %}", {"on": {"default": True}}, {}, "on"),
        ("{% if on %}on{% endif %}", {"on": {"default": True}}, {"on": "false"}, "the prompt is empty"),
        ("{{ tone }}", {"tone": {"enum": ["dry", "warm"]}}, {}, "dry"),
        ("{{ n }}", {"n": {"type": "integer", "maximum": 3}}, {"n": "4"}, "The input n"),
        (
            "a\n{{ 'x' * n * n }}",
            {"n": {"type": "integer"}},
            {"n": "99999"},
            "These sample values give no text",
        ),
    ],
)
def test_a_preview_reads_each_sample_as_the_text_uses_it(ask, text, inputs, samples, expected):
    assert expected in html.unescape(ask("inspect", jinja(text, inputs=inputs), samples=samples)["preview"])


def test_a_preview_shows_whatever_a_history_holds(ask):
    parts = [1, {"type": "image_url"}, {"type": "file", "file": {"file_id": 2}}]
    history = json.dumps([{"content": parts, "tool_calls": [3]}])
    shown = ask("inspect", {"messages": [{"placeholder": "past"}]}, samples={"past": history})["preview"]
    assert "image_url" in shown and "Tool call" in shown


def test_a_draft_with_any_schema_is_inspected(ask):
    keywords = ["type", "items", "properties", "enum", "default", "$ref", "pattern", "required"]
    chosen = random.Random(2)

    def value(depth):
        leaves = [None, 1, "", "(", "array", "object", [], ["array", 1], [{}], True]
        if depth and chosen.random() < 0.5:
            return {key: value(depth - 1) for key in chosen.sample([*keywords, "b"], 3)}
        return chosen.choice(leaves)

    for _ in range(150):
        declared = {key: value(2) for key in chosen.sample(keywords, 2)}
        content = jinja("{% for each in a %}{{ each.b }}{% endfor %}", inputs={"a": declared})
        assert ask("inspect", content, samples={"a": chosen.choice(["", "1", "[{}]", "{"])})["preview"]


def test_the_python_snippet_gives_values_that_render(admin, world):
    world.publish("reply", WORKED)
    page = html.unescape(admin.get("/r/support/reply").text)
    arguments = re.search(r"prompt\.render\((.*)\)", page)[1]
    assert 'orders=[{"title": "...", "price": 0}]' in arguments and "vip=False" in arguments
    assert "Reads <code>orders[].title</code>" in page
    assert len(render(WORKED, eval(f"dict({arguments})"))) == 4
