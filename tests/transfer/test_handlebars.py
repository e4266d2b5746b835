"""Handlebars and Mustache as Jinja. Each expected text is what the language's own library renders."""

import pytest

from imprint_client import templates
from imprint_client.errors import Invalid
from imprint_core.content.validation import seal
from registry.transfer.readers import mustache, sources
from tests.transfer.support import as_files

SCHEMA = """---
input:
  schema:
    name?: string
    count?: integer
    flag?: boolean
    tags?(array): string
    prices?: {(*): number}
    user?: {name: string, "nick?": string, "age?": integer, "first-name?": string}
    orders?(array): {id: integer, "items?(array)": {name: string}}
---
"""
ORDERS = [{"id": 1, "items": [{"name": "a"}, {"name": "b"}]}, {"id": 2}, {"id": 3, "items": None}]
PARTIALS = {"_row.prompt": "{{label}}={{id}};", "_hello.prompt": "Hi {{#if who}}{{who}}{{else}}you{{/if}}"}


def imported(text):
    [item] = (
        it for it in sources.read_files(as_files({"a.prompt": text} | PARTIALS)) if it.source == "a.prompt"
    )
    return seal(item.content).content


HANDLEBARS = [
    ("{{#if name}}a{{else if count}}b{{else}}c{{/if}}.", {"count": 1}, "b."),
    ("{{#if count}}a{{^}}b{{/if}}{{#if count includeZero=true}}c{{/if}}.", {"count": 0}, "bc."),
    (
        "{{#unless tags}}none{{/unless}}{{#if prices}} prices{{/if}}.",
        {"tags": [], "prices": {}},
        "none prices.",
    ),
    ("<{{name}}{{user.name}}|{{tags}}|{{tags.length}}|{{tags.[0]}}>", {}, "<|||>"),
    ("{{tags}}|{{tags.length}}|{{tags.[1]}}", {"tags": ["a", "b"]}, "a,b|2|b"),
    ("<{{user.nick}}|{{user.age}}>", {"user": {"name": "", "nick": None, "age": None}}, "<|>"),
    ("{{user.age}}|{{user.first-name}}", {"user": {"name": "", "age": 0, "first-name": "A"}}, "0|A"),
    (
        "<{{#each tags}}{{@index}}{{.}}{{#unless @last}},{{/unless}}{{/each}}>",
        {"tags": ["a", "b"]},
        "<0a,1b>",
    ),
    ("<{{#each tags}}x{{else}}none{{/each}}{{#each prices}}x{{/each}}>", {}, "<none>"),
    (
        "<{{#each prices}}{{@key}}={{this}} {{@first}};{{/each}}>",
        {"prices": {"b": 1, "a": 2.5}},
        "<b=1 true;a=2.5 false;>",
    ),
    (
        "<{{#each orders}}{{#each items}}{{#if name}}{{../id}}{{name}}{{@../index}}"
        "{{@root.name}}{{../../name}} {{/if}}{{/each}}{{/each}}>",
        {"orders": ORDERS, "name": "N"},
        "<1a0NN 1b0NN >",
    ),
    (
        "<{{#each orders as |o i|}}{{#each o.items}}{{i}}{{o.id}}{{/each}}{{/each}}>",
        {"orders": ORDERS},
        "<0101>",
    ),
    (
        "<{{#each orders}}{{name}}{{@root.order}}{{/each}}>",
        {"orders": ORDERS, "name": "N", "order": "o"},
        "<ooo>",
    ),
    (
        "<{{#with user}}{{name}} {{../name}}{{else}}nobody{{/with}}>",
        {"user": {"name": "U"}, "name": "N"},
        "<U N>",
    ),
    ("<{{#with user}}{{name}}{{else}}nobody{{/with}}>", {}, "<nobody>"),
    (
        '<{{#ifEquals name "a"}}y{{else}}n{{/ifEquals}}{{#unlessEquals count "1"}}!{{/unlessEquals}}>',
        {"count": 1},
        "<n!>",
    ),
    (
        "<{{#ifEquals flag 1}}one{{/ifEquals}}{{#ifEquals flag true}}true{{/ifEquals}}>",
        {"flag": True},
        "<true>",
    ),
    (
        "{{json user}} {{json tags indent=1}} {{json name}}",
        {"user": {"name": "<é>"}, "tags": ["a"]},
        '{"name":"<é>"} [\n "a"\n] undefined',
    ),
    ("<{{#each tags}}{{lookup ../prices this}}{{/each}}>", {"tags": ["a", "z"], "prices": {"a": 1}}, "<1>"),
    (
        "<{{#tags}}{{.}}{{/tags}}{{^flag}}off{{/flag}}{{#user}}{{name}}{{/user}}>",
        {"tags": ["a"], "user": {"name": "U"}},
        "<aoffU>",
    ),
    (
        '<{{#each orders}}{{> row label="n"}}{{/each}}{{> hello who=name}}>',
        {"orders": ORDERS},
        "<n=1;n=2;n=3;Hi you>",
    ),
    ("a\n  {{#if flag}}\n  b\n\n  {{else}}\nc\n  {{/if}}  \n\nd", {"flag": True}, "a\n  b\n\n\nd"),
    ("a\n{{#each tags}}\n  - {{this}}\n{{/each}}\nb", {"tags": []}, "a\nb"),
    ("a \n {{~#if flag~}} \n b {{~/if}} c {{~! note ~}} d", {"flag": True}, "ab cd"),
    ("a\n{{#if flag}}\nb\n{{else if name}}\nc\n  {{/if}}\nd", {"name": "N"}, "a\nc\n  d"),
    ("{{name}} \\{{name}} \\{{> a/b}} {% if %} {#", {"name": "N"}, "N {{name}} {{> a/b}} {% if %} {#"),
]


@pytest.mark.parametrize(("text", "inputs", "expected"), HANDLEBARS)
def test_handlebars_keeps_its_meaning(text, inputs, expected):
    rendered = templates.Template(imported(SCHEMA + text), typed=True).render(inputs)
    assert rendered == [{"role": "user", "content": expected}]


def test_the_jinja_reads_as_a_person_would_write_it():
    text = """Hello.

{{#if user}}
Dear {{user.name}},
{{else if name}}
Dear {{name}},
{{/if}}
Your orders:
{{#each orders}}
- {{id}}
  {{#each items}}
  - {{name}}
  {{/each}}
{{/each}}
Bye."""
    assert (
        imported(SCHEMA + text)["messages"][-1]["content"]
        == """Hello.

{% if user -%}
Dear {{ user.name }},
{% elif name -%}
Dear {{ name }},
{% endif -%}
Your orders:
{%- for order in orders %}
- {{ order.id }}
  {%- for item in order.items %}
  - {{ item.name }}
  {%- endfor %}
{%- endfor %}
Bye."""
    )


def test_with_no_schema_only_what_is_always_printed_is_required():
    found = imported("{{a}}{{b.c}}{{d}}{{#if d}}{{e}}{{/if}}{{#each f}}{{g}}{{/each}}{{@auth.email}}")
    assert [name for name, each in templates.declared_inputs(found).items() if "default" not in each] == [
        "a",
        "b",
    ]
    assert templates.render(found, {"a": "A", "b": {}, "d": "D", "f": [{}]})[0]["content"] == "AD"


def test_a_partial_whose_arguments_settle_its_logic_leaves_a_plain_prompt():
    found = imported('{{> hello who="Ada"}}, {{question}}')
    assert (found.get("syntax"), found["messages"][-1]["content"]) == (None, "Hi Ada, {{question}}")


def from_mustache(text, **fields):
    return mustache.to_content({"type": "prompt", "template": text, **fields}, {"template": 10})


MUSTACHE = [
    (
        "{{#docs}}{{title}} for {{name}};{{/docs}}",
        {"docs": [{"title": "a"}, {"name": "b"}], "name": "N"},
        "a for N; for b;",
    ),
    ("{{#user}}{{home.city}}{{/user}}", {"user": {"home": {"city": "Oslo"}}}, "Oslo"),
    ("{{#vip}}Dear {{name}}{{/vip}}{{^vip}}Hi{{/vip}}", {"vip": True, "name": "N"}, "Dear N"),
    ("{{#vip}}Dear {{name}}{{/vip}}{{^vip}}Hi{{/vip}}", {}, "Hi"),
    (
        "{{#word}}<{{.}}>{{/word}}{{#words}}({{.}}){{/words}}",
        {"word": "ab", "words": ["c", "d"]},
        "<ab>(c)(d)",
    ),
    ("a\n  {{#x}}\n  b\n  {{/x}}\n{{! note }}\nc", {"x": True}, "a\n  b\nc"),
    ("{{=<% %>=}}\n<% a %> {{a}}<%={{ }}=%> {{{a}}} {{& a}}", {"a": "A"}, "A {{a}} A A"),
    ("{{#if a}}{{#each a}}{{this}}{{/each}}{{else}}none{{/if}}", {"a": [1, 2]}, "12"),
]


@pytest.mark.parametrize(("text", "inputs", "expected"), MUSTACHE)
def test_mustache_keeps_its_meaning(text, inputs, expected):
    assert templates.render(seal(from_mustache(text).content).content, inputs) == expected


def test_mustache_with_no_logic_stays_plain_and_is_not_escaped():
    content, remarks = from_mustache("{{! note }}{{{a}}}\n{{ b }}")
    assert content == {"type": "prompt", "template": "{{a}}\n{{b}}"}
    assert remarks == ["Line 11: {{ b }} is not escaped for HTML here, as it is in Mustache."]
    assert mustache.to_jinja("{{{a}}}") == ("{{ a }}", [])


def test_declared_inputs_make_mustache_simpler():
    docs = {"type": "array", "items": {"properties": {"title": {"type": "string"}}, "required": ["title"]}}
    content, _ = from_mustache("{{#docs}}{{title}}{{/docs}}", inputs={"docs": docs})
    assert content["template"] == "{% for doc in docs %}{{ doc.title }}{% endfor %}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n{{#a}}", "Line 11: {{#a}} has no closing tag."),
        ("{{!\n}}{{a", "Line 11: {{a is never closed."),
        ("{{> other}}", "Line 10: {{> other}} needs another template."),
        ("{{code here}}", "is no name for an input."),
        ("{{}}", "is not valid Mustache."),
    ],
)
def test_mustache_that_cannot_be_converted_is_refused_by_line(text, cause):
    with pytest.raises(Invalid) as raised:
        from_mustache(text)
    assert cause in str(raised.value)
