"""Jinja: its faults, its inputs, its likeness to Jinja2, and what a template cannot do."""

import json
import random
import subprocess
import sys

import pytest
from jinja2 import Undefined
from jinja2.sandbox import SandboxedEnvironment

from imprint_client import jinja, templates
from imprint_client.errors import ImprintError
from imprint_core.content.validation import problems
from tests.support.server import ROOT
from tests.support.world import prompt


def render(text, **inputs):
    return templates.render_text(text, inputs, "jinja")


@pytest.mark.parametrize(
    "text, line, says",
    [
        ("a\n{% if x %}\nb\n", 2, "add {% endif %}"),
        ("{% for a in b %}\n\n{% endif %}", 3, "the {% for %} of line 1 is open"),
        ("a\n{{ name\nb {{ other }}", 2, "not closed with }}"),
        ("{% if a }}\n{% endif %}", 1, "not closed with %}"),
        ("\n\n{{ first name }}", 3, "“name” where the end of the tag should be"),
        ("{% if %}{% endif %}", 1, "where a value should be"),
        ("{{\n a }}\n{{ a|shout }}", 3, "unknown filter shout"),
        ("{% if no %}{{ a|map('shout') }}{% endif %}", 1, "does not name a filter"),
        ("{{ a is shouting }}", 1, "unknown test shouting"),
        ("{% else %}", 1, "no {% if %}"),
        ("{% each a %}", 1, "unknown tag"),
        ("\n{{ '\\u12' }}", 2, "syntax error"),
        ("{% break %}", 1, "inside a loop"),
        ("{% for a in b %}{% filter upper %}\n{% break %}{% endfilter %}{% endfor %}", 2, "inside a loop"),
        ("{% for a in b %}{% else %}{% continue %}{% endfor %}", 1, "inside a loop"),
        ("{{#if vip}}A{{/if}}", 1, "Handlebars"),
        ("{# open", 1, "not closed with #}"),
        *(
            (f"\n{{% {tag} 'secret.txt' %}}", 2, "no files")
            for tag in ("include", "extends", "import", "from")
        ),
        ("{{ a.__class__.mro() }}", 1, "unknown method mro"),
        ("{{ lipsum() }}{{ debug() }}", 1, "calls lipsum"),
        ("{{ a|random }}", 1, "unknown filter random"),
        ("{% set __budget = 1 %}", 1, "keeps for itself"),
        ("{{ '{:999999999}'.format(1) }}", 1, "has a format"),
        ("{{ '\\u007b:999999999}'.format(1) }}", 1, "has a format"),
        ("{{ a.strip(b) }}", 1, "short text"),
        ("{{ '{:.0%}'.format(a) }}", 1, "has a format"),
        ("{{ a|map('round', precision=1) }}", 1, "map cannot pass on"),
        ("{{ a|map('join', '', b) }}", 1, "map cannot pass on"),
        ("{{ a|sum(start=[]) }}", 1, "not a number"),
        pytest.param("{{ (a|first)." + "b" * 999 + " }}", 1, "200 characters", id="a long name"),
        pytest.param("{% set a = a.bbbb %}" * 999, 1, "300 characters", id="a path that grows"),
        ("{{ url|image }}", 1, "only a message's text"),
        ("{% filter reverse %}{{ url|image }}{% endfilter %}", 1, "may be changed"),
        pytest.param("{{ a" + ".b" * 30_000 + " }}", 1, "limit", id="a long path"),
        pytest.param("{{ " + "not " * 20_000 + "a }}", 1, "100 operations", id="a long chain"),
        pytest.param("{{ " + "(" * 5000 + " }}", 1, "nests brackets", id="brackets"),
        pytest.param("{% if a %}" + "{% elif a %}" * 5000, 1, "200 branches", id="branches"),
        pytest.param("{% if a %}" * 5000, 1, "nests blocks", id="blocks"),
    ],
)
def test_a_fault_has_its_line(text, line, says):
    first = problems(prompt(text, syntax="jinja"))[0]
    assert first["path"] == "template" and says in first["message"]
    assert first.get("line", 1) == line


@pytest.mark.parametrize(
    "text, variables, paths",
    [
        ("{% if vip %}{{ user.name }}{% endif %}", ["vip", "user"], ["vip", "user", "user.name"]),
        (
            "{% for d in docs|sort(attribute='rank') %}{{ loop.index }}{{ d['title'] }}{% endfor %}{{ d }}",
            ["docs", "d"],
            ["docs", "docs[].rank", "docs[]", "docs[].title", "d"],
        ),
        ("{% set u = users|first %}{{ u.get('name') }}", ["users"], ["users", "users[]", "users[].name"]),
        ("{% set n = n + 1 %}{{ n }}{% raw %}{{ a }}{% endraw %}{# {{ b }} #}", ["n"], ["n"]),
        ("{% if a %}{% set t = 1 %}{% else %}{% set t = 2 %}{% endif %}{{ t }}", ["a"], ["a"]),
        ("{% if a %}{% set t = 1 %}{% endif %}{{ t }}", ["a", "t"], ["a", "t"]),
        (
            "{% macro m(x) %}{{ x }}{{ y }}{% endmacro %}{{ m(range(2)) }}{{ range }}",
            ["y", "range"],
            ["y", "range"],
        ),
        ("{% macro m() %}{{ a }}{{ b }}{% endmacro %}{% set a = 1 %}{% set b = b %}", ["b"], ["b"]),
        ("{% for x in %}{{ x }}{% endfor %}{{ later }}", ["later"], ["later"]),
    ],
)
def test_the_inputs_are_the_free_variables(text, variables, paths):
    content = prompt(text, syntax="jinja")
    assert (templates.variables(content), templates.read_paths(content)) == (variables, paths)


def test_an_input_that_is_only_used_under_a_test_of_it_is_not_printed():
    text = "{{ a }}{% if b %}{{ b.x }}{{ c }}{% endif %}{{ d|default(1) }}{{ e if e }}{{ f or g }}"
    assert jinja.analyze(text).printed == {"a", "c", "g"}


CONDITIONS = [
    *("a", "a.x", "a|trim", "a|default(1)", "a|string", "a or b", "a and b", "(not a) or b", "'x' in a"),
    *(
        "'x' not in a",
        "a in ['x', none]",
        "a == b",
        "a == 'x'",
        "a != ''",
        "a == none",
        "a != none",
        "a == 0",
    ),
    *("a|length == 0", "a|length != 0", "a|length != 1", "a|length > 0", "a|length >= 0", "a|length < 3"),
    *("a|trim == ''", "a|lower != 'x'", "a is defined", "a is undefined", "a is none", "a is not none"),
    *("a is string", "a is not string", "a is iterable", "a|trim is string", "a|int == 0", "a|list"),
    *("a.x is none", "a.x == none", "a.x is defined", "a.x > 1", "a|bool == false", "a > 0", "a == false"),
]
USES = [
    "{%% if %s %%}{{ a }}{%% endif %%}",
    "{%% if not (%s) %%}{{ a }}{%% endif %%}",
    "{%% if %s %%}{%% else %%}{{ a }}{%% endif %%}",
    "{%% if %s %%}{%% elif b %%}{{ a }}{%% endif %%}",
    "{{ a if %s }}",
    "{{ '' if %s else a }}",
    "{{ (%s) and a }}",
    "{{ (%s) or a }}",
]


@pytest.mark.parametrize("use", USES)
def test_an_input_that_a_template_can_do_without_is_never_printed_as_null(use):
    for text in (use % condition for condition in CONDITIONS):
        if "a" not in jinja.analyze(text).printed:
            assert "null" not in render(text, a=None, b="B") + render(text, a=None, b=""), text


@pytest.mark.parametrize(
    "text",
    [
        "{% if a is none %}None{% else %}{{ a }}{% endif %}",
        "{% if not a %}None{% elif b %}{{ a }}{% endif %}",
        "{% if a is defined and a|length > 0 %}{{ a }}{% endif %}",
        "{% if a|length == 0 %}None{% else %}{{ a }}{% endif %}",
        "{% if a == 'x' or a|lower == 'y' %}{{ a }}{% endif %}",
    ],
)
def test_an_input_stays_optional_under_any_usual_test_of_it(text):
    assert jinja.analyze(text).printed == set()


INPUTS = {
    "s": "Héllo <b>big</b> world",
    "n": 7,
    "f": 2.0,
    "no": False,
    "xs": [3, 1, 2],
    "o": {"b": "x", "a": 1},
}


def _number(rng, depth):
    if depth == 0 or rng.random() < 0.3:
        return rng.choice(["n", "f", "2", "0.5", "o.a", "xs[1]", "xs|length", "xs|sum", "s|wordcount", "-n"])
    a, b = _number(rng, depth - 1), _number(rng, depth - 1)
    return rng.choice([f"{a} {rng.choice('+-*')} {b}", f"({a}) / 4", f"({a})|abs", f"({a} if no else {b})"])


def _text(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(
            ["s", "o.b", "'a}}b'", "xs|sort|join('-')", "o.q|default('d')", "o|tojson", "s[1:4]"]
        )
    a, b, n = _text(rng, depth - 1), _text(rng, depth - 1), _number(rng, depth - 1)
    filters = ["upper", "trim", "replace('l', 'L')", "center(9)", "indent(2, true)", "truncate(9)", "reverse"]
    methods = [f"({a}).split('b')[0]", f"'{{}}:{{:.1f}}'.format({a}, {n})", f"('%s!' % ({a}))"]
    return rng.choice([f"{a} ~ {b}", f"({a}) * 2", f"({a})|{rng.choice(filters)}", f"({a} or {b})", *methods])


def _test(rng, depth):
    a, b = _number(rng, depth), _number(rng, depth)
    simple = [
        "no",
        "o.q",
        "o.b is defined",
        "xs",
        f"{a} < {b}",
        f"({a}) not in xs",
        f"'l' in {_text(rng, depth)}",
    ]
    return rng.choice(["{}", "not {}", "{} and {}", "{} or not {}"]).format(*rng.sample(simple, 2))


def _template(rng, depth):
    def tag(inside, marks="%%"):
        return f"{{{marks[0]}{rng.choice(['', '-'])} {inside} {rng.choice(['', '-'])}{marks[1]}}}"

    if depth == 0:
        printed = rng.choice([_text(rng, 2), _number(rng, 2), f"true if {_test(rng, 2)} else false"])
        return rng.choice([" a \n", "\n"]) + tag(printed, "{}") + rng.choice(["", " { ", tag("why", "##")])
    a, b = _template(rng, depth - 1), _template(rng, depth - 1)
    return rng.choice(
        [
            tag(f"if {_test(rng, 1)}") + a + tag("else") + b + tag("endif"),
            tag("for n in xs if n > 1") + a + "{{ loop.index }}" + tag("endfor") + b,
            tag(f"set u = {_text(rng, 1)}") + a + "{{ u }}" + tag("set t") + b + tag("endset") + "{{ t }}",
            tag(f"with f = {_number(rng, 1)}") + a + tag("endwith") + b,
        ]
    )


def test_generated_templates_render_as_in_jinja2():
    def as_json(value):
        return value if isinstance(value, str | Undefined) else json.dumps(value)

    rng, reference = random.Random(13), SandboxedEnvironment(keep_trailing_newline=True, finalize=as_json)
    for _ in range(150):
        text = _template(rng, 2)
        assert render(text, **INPUTS) == reference.from_string(text).render(INPUTS), text


@pytest.mark.parametrize(
    "text",
    [
        "{{ [o, {}]|map(attribute='b')|map('default', '-')|join }} {{ [f / 4]|map('round')|join }}",
        "{{ 'a\\n\\nb\\n'|indent(2) }}|{{ 'a\\n\\nb'|indent('> ', true, true) }}",
        "{{ 'a<!-- > --> <i>&amp;</i>\\n b < c'|striptags }}",
        "{% set a = s.split() %}{% set b = xs|sort(true) %}{{ a.pop() }}{{ b.pop() }}{{ b }}",
        "{% macro m() %}{{ late }}{% endmacro %}{% set late = 1 %}{{ m() }}",
        "{{ '%(a)s %(a)s'|format(a=s) }} {{ f|round(1) }} {{ [o]|join(',', 'b') }} {{ [o]|sum('a', 2) }}",
        "{% for letter in s %}{{ letter }}{{ '-' if not loop.last }}{% endfor %}",
        "{% if 1 < n < 9 and not o.a > n %}yes{% endif %}",
    ],
)
def test_where_minijinja_alone_would_differ_the_text_is_jinja2s(text):
    assert render(text, **INPUTS) == SandboxedEnvironment().from_string(text).render(INPUTS)


def test_a_missing_value_is_neither_less_nor_more_than_another():
    text = "{{ o.q < 5 }} {{ 5 >= o.q }} {{ -1 < 0 > null }} {{ not o.q < 5 }} {{ o['\\x6beys'] is defined }}"
    assert render(text, o={}, null=None) == "false false false true false"


def test_json_in_the_arguments_of_a_call_is_escaped_only_inside_a_string():
    arguments = '{"a": "\\"{{ o.b }}", "b": {{ o|json }}, "c": "{{ o|tojson }}"}'
    message = {"role": "assistant", "tool_calls": [{"function": {"arguments": arguments}}]}
    (rendered,) = templates.render({"syntax": "jinja", "messages": [message]}, {"o": {"b": '"'}})
    called = json.loads(rendered["tool_calls"][0]["function"]["arguments"])
    assert called == {"a": '""', "b": {"b": '"'}, "c": json.dumps({"b": '"'})}


def test_any_text_has_segments_that_cover_it_and_can_be_escaped():
    rng = random.Random(5)
    pieces = [
        "{",
        "}",
        "{{",
        "}}",
        "{%",
        "%}",
        "{#",
        "#}",
        "raw",
        "endraw",
        " ",
        "\n",
        "-",
        "a",
        "'",
        "if",
        "|",
    ]
    for _ in range(1500):
        text = "".join(rng.choices(pieces, k=rng.randrange(12)))
        assert "".join(text[each.start : each.end] for each in jinja.segments(text)) == text
        assert render(jinja.escape(text) + "{{ b }}", b="!") == text + "!"
        inputs = dict.fromkeys(["a", "aa", "raw", "endraw", "if"], "{{a}}") | dict.fromkeys(
            templates.variables(prompt(text)), "v"
        )
        assert render(templates.to_jinja(text), **inputs) == templates.render_text(text, inputs)


LOOP = "{{% for i in range(50000) %}}{}{{% endfor %}}".format
GREEDY = [
    "{{ 'x' * 90000000 }}",
    "{% set s = 'xx' %}" + "{% set s = s ~ s %}" * 40,
    "{% set a = [1] %}" + "{% set a = a + a %}" * 40 + "{{ a|last }}",
    "{% set a = [1] %}" + "{% set a = [a, a] %}" * 40 + "{{ a == a }}",
    "{% set a = [1] %}" + "{% do a.extend(a) %}" * 40,
    "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(40) }}",
    "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
    "{% set ns = namespace() %}" + LOOP("{% set ns.a = ns %}"),
    "{{ (rows * 500)|last }}",
    "{{ [" + "big, " * 500 + "] }}",
    "".join(f"{{% set a{number} = doc.body %}}" for number in range(500)),
    "{{ big|replace('x', big) }}",
    "{{ ('a ' * 5000000).split() }}",
    "{{ rows|map(attribute='q', default=big)|list }}",
    "{{ [[1]]|tojson(indent=1000000000) }}",
    "{{ 'a'|center(1000000000) }}",
    "{{ range(1000000000) }}",
    "{{ range(9000)|sort(attribute='a,' * 100000) }}",
    "{{ rows|selectattr(big) }}",
    "{{ rows|join('', big) }}",
    "{{ ('%(a)s' * 1000)|format(a=big) }}",
    "{{ ('a' * 600000)|wordwrap(1) }}",
    "{% set a = [] %}{% do a.extend('€' * 3000000) %}",
    "{% macro f() %}{% for letter in doc.body %}{{ f() }}{% endfor %}{% endmacro %}{{ f() }}",
    *map(LOOP, ["{% for page in pages %}{% endfor %}", "{% for a, b in pairs %}{% endfor %}"]),
    "{% if false %}{% macro debug() %}{% endmacro %}{% endif %}{{ debug() }}",
    *map(LOOP, ["{{ big }}", "{% if doc.body.x %}{% endif %}", "{% if big[999999] %}{% endif %}"]),
    *map(
        LOOP,
        [
            "{{ rows == rows }}",
            "{{ rows|string|length }}",
            "{% for r in rows %}{% break %}{% endfor %}{{ big|title }}",
        ],
    ),
]
MEASURE = """
import json, resource, sys
from imprint_client import ImprintError, templates
inputs = {"big": "x" * 1_000_000, "doc": {"body": "x" * 1_000_000}, "rows": [[n] for n in range(20_000)]}
inputs |= {"pages": [inputs["big"]], "pairs": [[inputs["big"], 1]]}
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
for text in json.load(sys.stdin):
    try:
        templates.render_text(text, inputs, "jinja")
    except ImprintError as error:
        print(error.code)
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) // 1024)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Other systems count memory in other units.")
def test_a_greedy_template_is_stopped_within_100_mib():
    command, given = [sys.executable, "-c", MEASURE], json.dumps(GREEDY)
    done = subprocess.run(
        command, input=given, capture_output=True, text=True, cwd=ROOT / "client", timeout=120
    )
    *codes, mebibytes = done.stdout.split()
    assert (done.stderr, len(codes)) == ("", len(GREEDY))
    assert set(codes) == {"too_large", "render_failed"} and int(mebibytes) < 100


def test_the_messages_of_a_chat_share_one_limit():
    message = {"role": "user", "content": "{{ ('x' * 1000000)|length }}"}
    assert templates.render({"syntax": "jinja", "messages": [message] * 2}, {})[1]["content"] == "1000000"
    with pytest.raises(ImprintError, match="more work"):
        templates.render({"syntax": "jinja", "messages": [message] * 500}, {})


def test_each_message_counts_towards_the_limit_of_tags():
    content = {
        "type": "prompt",
        "syntax": "jinja",
        "messages": [{"role": "user", "content": "{{ a }}"}] * 1000,
    }
    assert problems(content) == []
    (problem,) = problems(content | {"messages": content["messages"] * 2})
    assert "1,000 texts" in problem["message"]


def test_a_large_prompt_of_ordinary_shape_is_within_the_limit():
    rows = [{"id": number, "name": "n" * 40, "note": "é" * 100} for number in range(5000)]
    text = "{{ doc|trim }}{% for r in rows %}{{ r.id }}. {{ r.name|upper }}: {{ r.note }}\n{% endfor %}"
    assert render(text, doc="d" * 1_000_000, rows=rows).count("\n") == 5000
