"""Seeded fuzzing of the files that people write: nodes, the manifest, schemas, suites and recordings."""

import contextlib
import io
import json
import tomllib
from pathlib import Path
from random import Random

import django
from django.conf import settings
from django.core.management import CommandError, call_command

from benchmarks.harness import Bench, advisor
from faults.findings import Findings
from faults.fuzz import watched
from faults.mutations import ODD_TEXT, as_toml, damage_text, damage_value

OUTSIDE = "text that lies outside the project"
ENTRY = "advisor.node.ael"
JINJA_PROMPTS = """
[[prompts]]
name = "rules"
file = "rules.j2"

[[prompts]]
name = "photo"
syntax = "jinja"
inline = '''
{% if question %}{{ "data:,"|image }}{% endif %}
'''
"""
TEXTS = (".md", ".j2")


def copy_example(folder: Path) -> Path:
    (folder / "outside.txt").write_text(OUTSIDE)
    root = advisor.copy_example(folder)
    (root / "rules.j2").write_text(
        "{% for word in question.split() %}{{ word|upper }}{% endfor %} {{secret:KEY}}"
    )
    with (root / ENTRY).open("a") as node:
        node.write(JINJA_PROMPTS)
    return root


def damage_file(random: Random, path: Path, text: str) -> str:
    if path.suffix in TEXTS or random.random() < 0.25:
        return damage_text(random, text, ODD_TEXT)
    if path.suffix == ".json":
        return json.dumps(damage_value(random, json.loads(text)))
    return as_toml(damage_value(random, tomllib.loads(text)))


def command(*arguments: str | Path) -> tuple[int, str]:
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        try:
            call_command(*map(str, arguments))
        except SystemExit as stopped:
            return int(stopped.code or 0), printed.getvalue()
        except CommandError as error:
            return error.returncode, str(error)
    return 0, printed.getvalue()


def fuzz_projects(bench: Bench, found: Findings) -> str:
    """Each command works or refuses with a diagnostic, and reads nothing outside the project."""
    settings.configure(INSTALLED_APPS=["releases"])
    django.setup()
    random, count, refused = Random(4), bench.size(5000, 500), 0
    intact, root = copy_example(bench.folder()), copy_example(bench.folder())
    commands = [
        ["prompt-package", "--root", root, "--entry", ENTRY, "--source-revision", "r1"],
        ["prompt-diff", "--old", intact, "--new", root, "--entry", ENTRY],
        *(["eval", "--root", root, "--suite", suite] for suite in offline_suites(root)),
    ]
    for arguments in commands:
        status, printed = command(*arguments)
        found.expect(status == 0, f"{arguments[0]} fails on the intact example", printed)
    files = [path for path in sorted(root.rglob("*")) if path.suffix in (".ael", ".json", ".toml", *TEXTS)]
    weights = [10 if path.name == ENTRY or path.parent.name == "suites" else 1 for path in files]
    for path in random.choices(files, weights, k=count):
        original = path.read_text()
        damaged = damage_file(random, path, original)
        path.write_text(damaged)
        statuses = []
        for arguments in commands:
            with watched(found, (arguments[0], path.name, damaged), may_refuse=False):
                status, printed = command(*arguments)
                statuses.append(status)
                found.expect(printed.strip(), "a command says nothing", (arguments[0], path.name, damaged))
                found.expect(OUTSIDE not in printed, "a file outside the project was read", damaged)
        refused += any(statuses)
        path.write_text(original)
    return f"{count:,} damaged projects through package, diff and eval, {refused:,} of them refused or failed"


def offline_suites(root: Path) -> list[Path]:
    suites = sorted((root / "suites").glob("*.json"))
    return [
        suite
        for suite in suites
        if not any("live" in case for case in json.loads(suite.read_text())["cases"])
    ]
