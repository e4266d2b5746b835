"""Jinja files. Each expected text is what Jinja2 3.1 renders, with the last newline kept."""

import pytest

from imprint_client import templates
from registry.catalog.resolving import get_version
from tests.transfer.support import brief, run_import

INPUTS = {"x": "X", "xs": ["1", "2"]}
BASE = "<{% block a %}A{% block b %}B{% endblock %}{% endblock %}|{% block c %}C{% endblock c %}>\n"
MACROS = "Dropped {% set mark = '!' %}{% macro loud(v) %}{{ v|upper }}{{ mark }}{% endmacro %}\n"


def imported(world, text, others=None, path="main.j2"):
    outcomes = run_import(world.access, {path: text, **(others or {})})
    return next(each for each in outcomes if each.source == path)


def content_of(world, outcome):
    assert outcome.ref, outcome.message
    return get_version(world.access, outcome.ref.split("/")[1].split("@")[0], "latest").content


@pytest.mark.parametrize("suffix", [".j2", ".jinja", ".JINJA2"])
def test_a_file_is_kept_as_written_and_what_it_only_tests_may_be_left_out(world, suffix):
    text = "{# Why #}\n{% if vip %}Dear {{ title }} {% endif -%}\n{{ name }}\n"
    content = content_of(world, imported(world, text, path="main" + suffix))
    assert (content["syntax"], content["template"]) == ("jinja", text)
    assert content["inputs"]["vip"] == {"default": None} and "name" not in content["inputs"]
    saved_on_windows = "\ufeff" + text.replace("\n", "\r\n")
    assert imported(world, saved_on_windows, path="main" + suffix).status == "unchanged"


@pytest.mark.parametrize(
    ("text", "others", "expected"),
    [
        ("a {% include 'p.txt' %} b\n", {"p.txt": "{{ x }}\n\n"}, "a X\n b\n"),
        ("a \n{%- include 'p.j2' -%}\n b", {"p.j2": " p "}, "a p b"),
        ("a {% include 'p.j2' %} b", {"p.j2": "{%- if x %}p{% endif -%}"}, "a p b"),
        ("{% include 'p.j2' %}{{ x }}", {"p.j2": "{% set x = 'own' %}{{ x }} "}, "own X"),
        ("{% for x in xs %}{% include 'p.j2' %}{% endfor %}", {"p.j2": "({{ x }})"}, "(1)(2)"),
        ("{% include 'p.j2' %}{{ x }}}", {"p.j2": "{"}, "{X}"),
        ("{% for x in xs %}{% block a scoped %}{{ x }}{% endblock %}{% endfor %}", {}, "12"),
        ("a{% include 'gone.j2' ignore missing %}b", {}, "ab"),
        (
            "{% include 'in/p.j2' %}",
            {"in/p.j2": "{% include 'q.j2' %}", "q.j2": "top", "in/q.j2": "in"},
            "top",
        ),
        ("{% include 'prompts/p.j2' %}", {"p.j2": "p"}, "p"),
        ("{% raw %}{% include 'p.j2' %}{% endraw %}", {"p.j2": "p"}, "{% include 'p.j2' %}"),
        ("{% extends 'base.j2' %}no{% block b %}{{ x }}{% endblock %}\n", {"base.j2": BASE}, "<AX|C>\n"),
        (
            "{% extends 'mid.j2' %}{% set y = 2 %}{% block c %}{{ super() }}{{ y }}{% endblock %}",
            {"base.j2": BASE, "mid.j2": "{% extends 'base.j2' %}{% block c %}{{ super() }}1{% endblock %}"},
            "<AB|C12>",
        ),
        ("\n{% extends 'base.j2' %}{%- set y = 2 %}", {"base.j2": BASE}, "\n<AB|C>"),
        ("{% import 'm.j2' as m %}{{ m.loud('m.loud') }}{{ m.mark }}", {"m.j2": MACROS}, "M.LOUD!!"),
        ("{% from 'm.j2' import loud as shout %}{{ shout('a') }}", {"m.j2": MACROS}, "A!"),
        (
            "{% from 'm.j2' import f with context %}{{ f() }}",
            {"m.j2": "{% macro f() %}{{ x }}{% endmacro %}"},
            "X",
        ),
    ],
)
def test_other_files_are_written_in_with_their_meaning(world, text, others, expected):
    assert templates.render(content_of(world, imported(world, text, others)), INPUTS) == expected


@pytest.mark.parametrize(
    ("text", "others", "cause"),
    [
        ("a\n{{ x|shout }}", {}, "Line 2 has the unknown filter shout"),
        ("a\n\n{% include 'p.j2' %}", {"p.j2": "\n{{ x|shout }}"}, "Line 2 of p.j2 has the unknown filter"),
        ("{% include 'p.j2' %}\n{% if x %}\n{% endfor %}", {"p.j2": "\n\n\n"}, "{% if %} of line 2 is open"),
        ("\n{% include '../secret.txt' %}", {}, "Line 2: {% include '../secret.txt' %} names a file that"),
        ("{% include name %}", {}, "must name one file"),
        ("{% include 'p.j2' without context %}", {"p.j2": "p"}, "share its inputs"),
        ("{% include 'p.j2' %}", {"a/p.j2": "a", "b/p.j2": "b"}, "may be a/p.j2 or b/p.j2"),
        ("{% include 'main.j2' %}", {}, "leads back to itself"),
        ("{% extends 'main.j2' %}", {}, "leads back to itself"),
        ("{% if x %}{% extends 'base.j2' %}{% endif %}", {"base.j2": BASE}, "must come before"),
        ("{% block a %}{{ super() }}{% endblock %}", {}, "has no block of a base"),
        ("{% block a %}", {}, "is never closed"),
        ("{% for x in xs %}{% block a %}{{ x }}{% endblock %}{% endfor %}", {}, "reads x, and does not see"),
        ("{% block a %}{% set x = 1 %}{% block b %}{{ x }}{% endblock %}{% endblock %}", {}, "reads x"),
        ("{% from 'm.j2' import f %}.", {"m.j2": "{% macro f() %}{{ x }}{% endmacro %}"}, "`with context`"),
        ("{% from 'm.j2' import quiet %}.", {"m.j2": MACROS}, "asks for quiet"),
        ("{% import 'm.j2' as m %}\n{{ mark }}", {"m.j2": MACROS}, "Line 2: {{ mark }} has the name mark"),
        ("", {}, "It has no text."),
    ],
)
def test_what_cannot_keep_its_meaning_is_refused_by_file_and_line(world, text, others, cause):
    outcome = imported(world, text, others)
    assert outcome.status == "refused" and cause in outcome.message


@pytest.mark.parametrize(("size", "limit"), [(0, "2,000 files and blocks"), (9999, "2 MiB")])
def test_includes_that_multiply_stop_at_a_limit(world, size, limit):
    files = {f"{level}.inc": f"{{% include '{level + 1}.inc' %}}" * 10 for level in range(20)}
    outcome = imported(world, "{% include '0.inc' %}", files | {"20.inc": "x" * size})
    assert f"limit of {limit}" in outcome.message


def test_a_file_of_macros_is_no_prompt_and_an_edit_of_it_reaches_its_users(world):
    def run(mark):
        macros = "{# Shared #}\n{% macro f() %}" + mark + "{% endmacro %}\n"
        return brief(
            run_import(world.access, {"a.j2": "{% from 'm.j2' import f %}{{ f() }}", "m.j2": macros})
        )

    assert run("!") == ["created a@1.0.0", "skipped m.j2"]
    assert run("?") == ["created a@1.0.1", "skipped m.j2"]


def test_lines_that_mark_roles_stay_text_with_a_remark(world):
    outcome = imported(world, "{# A chat #}\n# system:\nBe kind.\n# user:\n{{ question }}")
    assert not outcome.troubled and 'Line 2: "# system:" stays text' in outcome.message
