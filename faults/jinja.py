"""Seeded fuzzing of Jinja: templates grown from its grammar, a third of them damaged, on odd inputs."""

import copy
import json
from random import Random
from typing import Any

from benchmarks.harness import Bench
from faults.findings import Findings
from faults.fuzz import watched
from faults.mutations import ODD_TEXT, damage_text
from imprint_client import jinja, templates
from imprint_client.errors import ImprintError
from imprint_client.jinja.language import FILTERS, TESTS
from imprint_core.content import plain, shapes, validation

NAMES = ["a", "b", "docs", "x"]
CONSTANTS = ["0", "1", "-1", "2.5", "99999999", "9" * 20, "1e308", "true", "none", '""', '"a b"', "'%s'"]
CONSTANTS += ['"title"', '"\\u0000"', '"\\ud83d"', '"{}"', "[]", "{}", "loop.index"]
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "~", "==", "<", "in", "not in", "and", "or"]
METHODS = "append count extend format get items join keys pop replace split strip update upper".split()
VALUES: list[Any] = [None, True, 0, -3, 2.5, 2**53, 1e308, "", "größe 😀", "{{ a }}", "a b " * 500, [], {}]
VALUES += [[1, "a", None], [[1], [2]], {"title": "T", "items": [1]}, [{"title": "T"}, {"title": None}, {}]]
# Each hole is an expression (E), a name (N), a filter (F) or more of the template (B).
EXPRESSIONS = ["E.title", "E.items", "E[E]", "E[E:E]", "E[::E]", "(E)", "[E, E]", "{E: E}", "not E", "-E"]
EXPRESSIONS += ["E if E", "E if E else E", "range(E)", "dict(title=E)", "E|F", "E|F", "E|F(E)", "E|F(E, E)"]
EXPRESSIONS += ["E|F(attribute=E)", "E|F|F"]
BLOCKS = ["{{ E }}", "{{ E }}", "{{- E -}}", "{{ N }}", " text\n", "{# a #}", "{% raw %}{{ a }}{% endraw %}"]
BLOCKS += ["{% if E %}B{% elif E %}B{% else %}B{% endif %}", "{% for N in E %}B{% else %}B{% endfor %}"]
BLOCKS += ["{% for N, N in E if E %}B{% break %}{% endfor %}", "{% set N = E %}", "{% set N %}B{% endset %}"]
BLOCKS += ["{% with N = E %}B{% endwith %}", "{% filter F %}B{% endfilter %}", "{% do E %}", "{{ E|image }}"]
BLOCKS += ["{% macro m(N) %}B{% endmacro %}{{ m(E) }}", "{% macro m(N) %}{{ m(E) }}{% endmacro %}{{ m(E) }}"]
BLOCKS += [
    "{% for N in E recursive %}{{ loop(E) }}{% endfor %}",
    "{% for N in E %}B{% continue %}{% endfor %}",
]
BLOCKS += ["{% set ns = namespace(v=E) %}{% for N in E %}{% set ns.v = ns.v ~ E %}{% endfor %}{{ ns.v }}"]


def grown(random: Random, pattern: str, depth: int) -> str:
    def fill(letter: str) -> str:
        if letter == "B":
            blocks = random.choices(BLOCKS if depth else BLOCKS[:7], k=random.randint(1, 2))
            return grown(random, "".join(blocks), max(depth - 1, 0))
        if letter == "E" and depth and random.random() < 0.6:
            method, test = random.choice(METHODS), random.choice(sorted(TESTS))
            more = [f"E {random.choice(OPERATORS)} E"] * 4 + [
                f"E.{method}()",
                f"E.{method}(E)",
                f"E is {test}",
            ]
            return grown(random, random.choice(EXPRESSIONS + more), depth - 1)
        choices = {"E": NAMES * 5 + CONSTANTS, "N": NAMES, "F": sorted(FILTERS)}
        return random.choice(choices[letter]) if letter in choices else letter

    return "".join(map(fill, pattern))


def fuzz_jinja(bench: Bench, found: Findings) -> str:
    """Any text can be checked. One that is accepted renders or says why not, and changes no input."""
    random, count, accepted, rendered = Random(5), bench.size(100_000, 10_000), 0, 0
    for _ in range(count):
        text = grown(random, "B", 3)
        if random.random() < 1 / 3:
            text = damage_text(random, text, [*ODD_TEXT, "{%", "%}", "{#", "|", "("])
        part = {"role": "user", "content": [{"type": "text", "text": text}]}
        content = {"type": "prompt", "syntax": "jinja"} | random.choice(
            [{"template": text}, {"messages": [part]}]
        )
        with watched(found, text, may_refuse=False):
            covered = "".join(text[each.start : each.end] for each in jinja.segments(text))
            found.expect(covered == text, "the segments do not cover the text", repr(text))
            shapes.shaped_inputs(content)
            if validation.problems(content):
                continue
            accepted += 1
            for _ in range(3):
                inputs = {name: copy.deepcopy(random.choice(VALUES)) for name in templates.variables(content)}
                rendered += check_rendering(found, content, inputs)
    return f"{count:,} templates, {accepted:,} of them accepted, and {rendered:,} renderings that gave a text"


def check_rendering(found: Findings, content: templates.ContentJson, inputs: dict[str, Any]) -> bool:
    given, before = (*(text for _, text in templates.texts(content)), inputs), json.dumps(inputs)
    result = None
    with watched(found, given):
        try:
            result = templates.render(content, inputs)
        except ImprintError as error:
            found.expect(error.code in ("render_failed", "too_large"), f"refused as {error.code}", given)
            inner = any(
                word in error.message for word in ("__", "Traceback", "panic", "imprint_client", "\0")
            )
            found.expect(not inner or "__" in given[0], "an error shows the engine's insides", (given, error))
            raise
        found.expect(templates.render(content, inputs) == result, "two renderings differ", given)
        json.dumps(result, ensure_ascii=False).encode()
        if isinstance(result, str):
            served = templates.render(plain.as_plain(content, "A tool"), inputs)
            found.expect(served == result, "its plain form renders otherwise", given)
    found.expect(json.dumps(inputs) == before, "an input was changed", given)
    return result is not None
