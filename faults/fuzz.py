"""Seeded fuzzing of the parsers that Imprint has of its own."""

import contextlib
import json
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from random import Random

import nodesemver

from benchmarks.harness import Bench
from faults.findings import Findings
from faults.mutations import ODD_TEXT, damage_text, damage_value
from imprint_client import references, templates
from imprint_client.errors import ImprintError

SLOW_SECONDS = 1

RANGE_PIECES = [
    "^",
    "~",
    "~>",
    ">",
    "<",
    ">=",
    "<=",
    "=",
    "v",
    "x",
    "*",
    " ",
    " - ",
    "||",
    " || ",
    ".",
    "-0",
    "+b",
]
VERSION_PIECES = [
    "0",
    "1",
    "2",
    "1.2",
    "0.2",
    "0.0",
    "1.x",
    "0.0.1",
    "0.2.3",
    "1.2.3",
    "2.0.0",
    "01",
    "999999999",
]
NUMBERS = [(major, minor, patch) for major in (0, 1, 2, 3) for minor in (0, 2, 3) for patch in (0, 1, 3, 4)]
TEMPLATE_PIECES = [
    "{{",
    "}}",
    "{",
    "}",
    " ",
    "a",
    "größe",
    "名前",
    ">",
    "{{a}}",
    "{{ b }}",
    "{{> shared/tone@^1}}",
    "@",
]

CONTENTS = [
    {
        "type": "prompt",
        "template": "For {{audience}}: {{text}} {{ count }}",
        "literal": ["count"],
        "inputs": {"audience": {"type": "string", "default": "engineers", "description": "Who reads it."}},
        "config": {"model": "some-model", "temperature": 0},
    },
    {
        "type": "prompt",
        "messages": [{"role": "system", "content": "You advise {{customer}}."}, {"placeholder": "history"}],
        "outputSchema": {
            "type": "object",
            "properties": {
                "answer": {"type": "string", "enum": ["a", "b"]},
                "n": {"type": "array", "items": {}},
            },
            "required": ["answer"],
        },
        "tools": [
            {"name": "lookup_order", "description": "Find an order.", "parameters": {"type": "object"}}
        ],
    },
    {
        "type": "prompt",
        "syntax": "jinja",
        "messages": [
            {"role": "system", "content": "{% for doc in docs %}- {{ doc.title|upper }}\n{% endfor %}"},
            {
                "role": "user",
                "content": [
                    {"type": "text", "text": "{% if vip %}{{ photo|image }}{% endif %}"},
                    {"type": "image_url", "image_url": {"url": "{{ photo }}", "detail": "low"}},
                    {"type": "file", "file": {"file_data": "{{ pdf }}", "filename": "a.pdf"}},
                ],
            },
            {"placeholder": "history"},
        ],
        "inputs": {"docs": {"type": "array", "items": {"properties": {"title": {"enum": ["a"]}}}}},
    },
    {
        "type": "prompt",
        "messages": [
            {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]},
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [
                    {
                        "id": "c1",
                        "type": "function",
                        "function": {"name": "find", "arguments": '{"a": "{{a}}"}'},
                    }
                ],
            },
            {"role": "tool", "tool_call_id": "c1", "content": "Found {{a}}."},
        ],
    },
    {
        "type": "decision",
        "kind": "choice",
        "instructions": "Which team?",
        "inputs": {"message": {"type": "string"}},
        "options": [
            {"value": "billing", "description": "Charges."},
            {"value": "delivery", "description": "Parcels."},
        ],
    },
    {
        "type": "decision",
        "kind": "score",
        "instructions": "How urgent?",
        "inputs": {"message": {"type": "string"}},
        "scale": [{"label": "low", "description": "It can wait."}, {"label": "high", "description": "Now."}],
    },
]


@contextlib.contextmanager
def watched(found: Findings, given: object, may_refuse: bool = True) -> Iterator[None]:
    """Anything but an answer or a refusal is a fault, and so is a slow one."""
    started = time.process_time()
    try:
        yield
    except Exception as error:
        if not (may_refuse and isinstance(error, ImprintError)):
            frames = [
                frame for frame in traceback.extract_tb(error.__traceback__) if "/lib/" not in frame.filename
            ]
            place = f"{Path(frames[-1].filename).name}:{frames[-1].lineno}"
            found.add(f"{type(error).__name__} at {place}", f"{given!r}: {error}")
    found.expect(time.process_time() - started < SLOW_SECONDS, "slow", repr(given))


def fuzz_references(bench: Bench, found: Findings) -> str:
    """Each is parsed or refused, and each range matches what node-semver says it does."""
    random, count, ranges = Random(1), bench.size(200_000, 10_000), 0
    for _ in range(count):
        pieces = (
            random.choice(RANGE_PIECES) + random.choice(VERSION_PIECES) for _ in range(random.randint(1, 3))
        )
        text = "acme/shared/tone@" + random.choice(["", " "]).join(pieces)
        if random.random() < 0.5:
            text = damage_text(random, text, ODD_TEXT + RANGE_PIECES + ["@", "sha256:", "latest", "\ud800"])
        with watched(found, text):
            selector = references.parse_selector(references.parse_reference(text).selector)
            found.expect(
                references.parse_selector(selector.text) == selector, "a selector changes when reread", text
            )
            if selector.kind in ("range", "exact"):
                ranges += 1
                oracle = nodesemver.make_range(selector.text, loose=False)
                for number in random.sample(NUMBERS, 8):
                    agreed = selector.matches(number) == bool(oracle.test(references.format_number(number)))
                    found.expect(agreed, "a range matches other numbers than npm's", f"{text} {number}")
        for clean in (references.clean_name, references.clean_label, references.parse_number):
            with watched(found, text):
                clean(text.partition("@")[2])
    return f"{count:,} references, {ranges:,} of them ranges checked against node-semver"


def fuzz_templates(bench: Bench, found: Findings) -> str:
    """The parts cover the text exactly, and rendering changes the variables and nothing else."""
    random, count = Random(2), bench.size(200_000, 10_000)
    for _ in range(count):
        text = damage_text(
            random, "".join(random.choices(TEMPLATE_PIECES, k=random.randint(0, 12))), ODD_TEXT
        )
        with watched(found, text, may_refuse=False):
            parts = templates.parse(text)
            sources = [text[part.start : part.end] for part in parts]
            found.expect("".join(sources) == text, "the parts do not cover the text", repr(text))
            values = {name: f"{{{{a}}}}\\1{name}" for name in templates.variables({"template": text})}
            expected = [
                values[part.name] if isinstance(part, templates.Variable) else source
                for part, source in zip(parts, sources, strict=True)
            ]
            found.expect(
                templates.render_text(text, values) == "".join(expected), "rendered wrongly", repr(text)
            )
    return f"{count:,} templates"


def fuzz_content(bench: Bench, found: Findings) -> str:
    """Any draft can be checked and compared. What is accepted renders, and keeps its fingerprint."""
    from imprint_core import jsontext
    from imprint_core.compare import changes, contents
    from imprint_core.content import cautions, langfuse, protocols, shapes, validation

    random, count, accepted = Random(3), bench.size(30_000, 3_000), 0
    for _ in range(count):
        original = random.choice(CONTENTS)
        text = json.dumps(damage_value(random, original))
        if random.random() < 0.1:
            text = damage_text(random, text, ODD_TEXT)
        with watched(found, text):
            content = jsontext.loads(text)
            with watched(found, text, may_refuse=False):
                validation.problems(content)
                if isinstance(content, dict):
                    contents.compare(original, content)
                    contents.compare(content, original)
                    cautions.cautions(content)
                    for shape in shapes.shaped_inputs(content).values():
                        shapes.sample(shape)
            sealed = validation.seal(content)
            accepted += 1
            with watched(found, text, may_refuse=False):
                again = validation.seal(json.loads(sealed.data))
                found.expect(
                    again.content_hash == sealed.content_hash, "publishing again gives another version", text
                )
                if sealed.content["type"] == original["type"]:
                    for change in changes.changes(original, sealed.content):
                        changes.describe(change)
                if sealed.content["type"] != "prompt":
                    continue
                langfuse.digest(sealed.content)
                for protocol in ("langfuse", "litellm"):
                    protocols.refusal(protocol, sealed.content)
            with watched(found, text, may_refuse=templates.is_jinja(sealed.content)):
                templates.render(
                    sealed.content, {name: [] for name in templates.declared_inputs(sealed.content)}
                )
    return f"{count:,} damaged prompts and decision schemas, {accepted:,} of them accepted"
