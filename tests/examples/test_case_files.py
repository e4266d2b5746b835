"""One file of cases means the same to a suite and to an entry's examples."""

import csv
import io
import json
import random

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from imprint_client.canonical import canonical_bytes
from imprint_client.errors import Invalid
from imprint_core.csv_export import FORMULA
from imprint_core.evaluation.cases import Checks
from imprint_core.models import parse, to_json
from registry.catalog import drafts
from registry.evaluations.example_downloads import examples_csv
from registry.evaluations.example_files import read_examples
from registry.evaluations.examples import NewExample, examples_for, examples_of
from releases.evaluation.casefiles import read_cases
from tests.support.world import prompt

TEXT = {"type": "string"}
ADVICE = {"type": "object", "properties": {"action": {"enum": ["ask", "refund"]}, "sum": {"type": "number"}}}


class Node:
    """As much of an agent as reading a file takes."""

    def __init__(self, inputs, output_schema):
        self.input_schema, self.output_schema = {"type": "object", "properties": inputs}, output_schema

    def input_fields(self):
        return self.input_schema["properties"]


def table(*rows):
    file = io.StringIO()
    csv.writer(file).writerows(rows)
    return file.getvalue().encode()


@pytest.fixture(params=["suite", "examples"])
def read(request, tmp_path, capsys):
    """Gives each row's inputs and checks, and keeps what was said of the file in `read.said`."""

    def in_a_suite(data, inputs, schema):
        (path := tmp_path / "cases.csv").write_bytes(data)
        cases = [case for _, case in read_cases(path, "cases.csv", Node(inputs, schema), "utf-8")]
        read.said = capsys.readouterr().err
        return [(case["input"], to_json(parse(Checks, case.get("expect", {})))) for case in cases]

    def as_examples(data, inputs, schema):
        world = request.getfixturevalue("world")
        text = " ".join("{{" + name + "}}" for name in inputs)
        world.publish("reply", prompt(text, inputs=inputs) | ({"outputSchema": schema} if schema else {}))
        file = read_examples(examples_of(world.access, "reply"), data, "cases.csv")
        read.said = " ".join(file.remarks)
        return [
            (each.inputs, to_json(each.checks or {}) | ({"output": each.expected} if each.expected else {}))
            for each in file.cases
        ]

    def read(*rows, inputs=None, schema=None):
        source = in_a_suite if request.param == "suite" else as_examples
        return source(table(*rows), inputs or {"question": TEXT}, schema)

    return read


pytestmark = pytest.mark.usefixtures("world")

CELLS = [
    ("number", 1234.5, ["1234.5", "1,234.5", "1.234,5", "1234,5", "1 234,5", "1'234.5", " 1.2345E3 "]),
    ("number", 0.15, ["15%", "15 %", "0,15", "15,0%"]),
    ("number", -0.125, ["-0,125", "'-0.125", "-12.5%"]),
    ("integer", 1234567, ["1,234,567", "1.234.567"]),
    ("boolean", True, ["y", "Yes", "TRUE", "1"]),
    ("boolean", False, ["n", "No", "false", "0"]),
    ("string", "007", ["007"]),
    ("string", "=1+1", ["'=1+1", "=1+1"]),
    ("array", ["a, b", "c"], ["a, b\nc", '["a, b", "c"]']),
    ("object", {"a": 1}, ['{"a": 1}']),
    (["number", "null"], None, ["null"]),
]


def test_cells_are_read_by_their_types(read):
    typed = [(kind, value, cell) for kind, value, cells in CELLS for cell in cells]
    inputs = {f"x{number}": {"type": kind} for number, (kind, _, _) in enumerate(typed)}
    ((values, _),) = read(inputs, [cell for _, _, cell in typed], inputs=inputs)
    assert json.dumps(list(values.values())) == json.dumps([value for _, value, _ in typed])


@pytest.mark.parametrize(
    ("kind", "cell", "cause"),
    [
        ("number", "1,234", "two readings"),
        ("number", "12 kg", "must be a number"),
        (["boolean", "integer"], "1", "write true or 1.0"),
        ("boolean", "nein", "yes or no"),
        ("array", "['a']", "a JSON list"),
    ],
)
def test_a_cell_in_doubt_is_refused_with_its_place(read, kind, cell, cause):
    with pytest.raises(Invalid, match=f"cases.csv, row 2, column x: .*{cause}"):
        read(["x"], [cell], inputs={"x": {"type": kind}})


def rubric(name, text="Polite.", threshold=0.7):
    return {"name": name, "rubric": text, "threshold": threshold, "judge": ""}


def test_checks_are_columns(read):
    cells = {
        "Question": "Why?",
        "Must contain": "refund\n40, in full",
        "contains 2": '["two\\nlines"]',
        "expect.contains": "one\ntext",
        "must not contain": "[1]",
        "Contains (any case)": "sorry",
        "expect.not_icontains": "AI\nbot",
        "Regex": "[a-z]+",
        "Expected calls": "lookup, check",
        "Rubric": "Polite.",
        "Rubric: Tone (8 of 10)": "Polite.",
        "rubric 2 (90%)": "Polite.",
        "Expected action": "REFUND",
        "expect.output.sum": "1.200,5",
    }
    checks = {
        "output": {"action": "refund", "sum": 1200.5},
        "contains": ["refund", "40, in full", "two\nlines", "one\ntext"],
        "not_contains": ["[1]"],
        "icontains": ["sorry"],
        "not_icontains": ["AI", "bot"],
        "matches": ["[a-z]+"],
        "calls": ["lookup", "check"],
        "rubrics": [rubric("rubric"), rubric("Tone", threshold=0.8), rubric("rubric 2", threshold=0.9)],
    }
    assert read(["Cases for March"], cells, cells.values(), schema=ADVICE) == [({"question": "Why?"}, checks)]
    assert not read.said


def test_an_input_wins_over_a_check_of_its_name(read):
    inputs = dict.fromkeys(("rubric", "contains", "expected", "prefix"), TEXT)
    header = ["Rubric", "contains", "expected", "prefix", "expect.contains", "__expected", "__prefix"]
    assert read(header, [*"abcdef", ""], inputs=inputs) == [
        (dict(zip(inputs, "abcd", strict=True)), {"contains": ["e"], "output": "f"})
    ]


def test_columns_of_peoples_own_are_reported_and_hold_up_nothing(read):
    own = ["Owner", "Remarks", "Category", "Container", "Contains PII", "Expected by", "Expert", "Batches"]
    own += [
        "Status",
        "Ticket no.",
        "Output",
        "Content",
        "Rejected",
        "# contians",
        "__metadata:topic",
        "__metric",
    ]
    assert read(["question", "contains", *own], ["Why?", "a", *"x" * len(own)]) == [
        ({"question": "Why?"}, {"contains": ["a"]})
    ]
    assert [heading for heading in own if heading not in read.said] == []


def test_a_misspelt_input_is_pointed_out(read):
    inputs = {"question": TEXT, "language": TEXT | {"default": "en"}}
    read(["question", "langauge", "expected"], ["Why?", "de", "Darum."], inputs=inputs)
    assert "Is langauge meant to be the input language?" in read.said


@pytest.mark.parametrize(
    ("heading", "meant"),
    [
        ("expect.contians", "expect.contains"),
        ("expct.contains", "expect.contains"),
        ("expect.ouput.action", "expect.output.action"),
        ("output.action", "expect.output.action"),
        ("contians", "contains"),
        ("Contain", "contains"),
        ("not contain", "not contains"),
        ("must not contian", "must not contain"),
        ("must never contain", "must not contain"),
        ("expcted", "expected"),
        ("expected actoin", "expected action"),
        ("rubirc", "rubric"),
        ("Rubrik: tone", "rubric: tone"),
        ("Mathces", "matches"),
        ("__expcted2", "__expected"),
    ],
)
def test_a_misspelt_check_is_refused_with_what_was_meant(read, heading, meant):
    with pytest.raises(Invalid) as refused:
        read(["question", heading], ["Why?", "x"], schema=ADVICE)
    assert f"no column {heading!r}. Did you mean {meant!r}?" in refused.value.message


ASSERTIONS = {
    "Paris": {"output": "Paris"},
    "Note: closed": {"output": "Note: closed"},
    "equals: is-json": {"output": "is-json"},
    "contains: a, b": {"contains": ["a, b"]},
    "icontains:Ahoy": {"icontains": ["Ahoy"]},
    "not-contains:a": {"not_contains": ["a"]},
    "not-icontains:a": {"not_icontains": ["a"]},
    "contains-all: a, b": {"contains": ["a", "b"]},
    "icontains-all:a,b": {"icontains": ["a", "b"]},
    "not-contains-any:a,b": {"not_contains": ["a", "b"]},
    "contains-any: 1.5, a b": {"matches": [r"1\.5|a b"]},
    "icontains-any:a,b": {"matches": ["(?i)a|b"]},
    "starts-with: $5 (net)": {"matches": [r"^\$5 \(net\)"]},
    r"regex:^\d+$": {"matches": [r"^\d+$"]},
    "grade:Polite.": {"rubrics": [rubric("rubric")]},
    "llm-rubric(0.9): Polite.": {"rubrics": [rubric("rubric", threshold=0.9)]},
}


def test_promptfoos_assertions_become_checks(read):
    found = read(["question", "__expected"], *(["Why?", text] for text in ASSERTIONS))
    assert [checks for _, checks in found] == list(ASSERTIONS.values())


def test_promptfoos_thresholds_count_the_assertions_of_a_row(read):
    header = ["question", "__expected1", "__expected2", "__expected3", "__config:__expected2:threshold"]
    ((_, checks),) = read(header, ["Why?", "contains:a", "", "llm-rubric:Polite.", "0.5"])
    assert checks == {"contains": ["a"], "rubrics": [rubric("rubric 3", threshold=0.5)]}


@pytest.mark.parametrize(
    ("heading", "cell", "cause"),
    [
        ("__expected", "is-json", "assertion is-json"),
        ("__expected", "similar(0.8):Hello", "assertion similar"),
        ("__expected", "fn:output.length > 1", "assertion fn"),
        ("__expected", "not-contains-all:a,b", "assertion not-contains-all"),
        ("__expected", "tool-call-f1:a", "assertion tool-call-f1"),
        ("__expected", "contians: a", "Did you mean contains"),
        ("__expected", "contains:", "needs a value"),
        ("__expected", "contains: {{city}}", "template"),
        ("__expected", "llm-rubric: file://rubric.txt", "names a file"),
        ("__threshold", "0.5", "__threshold lets a case pass"),
        ("__prefix", "Be brief.", "__prefix changes the prompt"),
        ("contains", '["a", "b"', "must be a JSON list"),
        ("rubric (80)", "Polite.", "must be a threshold"),
    ],
)
def test_what_cannot_be_checked_is_refused_by_name(read, heading, cell, cause):
    with pytest.raises(Invalid, match=cause):
        read(["question", heading], ["Why?", cell])


def test_json_lines_of_examples_take_expect_and_lose_no_check(world):
    world.publish("reply", prompt("{{question}}"))

    def read(*items):
        lines = "\n".join(map(json.dumps, items)).encode()
        return read_examples(examples_of(world.access, "reply"), lines, "cases.jsonl")

    expect = {"expect": {"contains": "a"}}
    file = read({"inputs": {"question": "a"}, "owner": "x"} | expect, {"question": "a"} | expect)
    assert [(each.inputs, each.checks.contains) for each in file.cases] == [({"question": "a"}, ["a"])] * 2
    assert file.remarks == ["Not used: the key owner."]
    for key in ("contains", "expcted", "assert", "__expected"):
        with pytest.raises(Invalid, match=f"line 1: The key '{key}' is not read"):
            read({"question": "a", key: "b"})
    with pytest.raises(Invalid, match=r"line 1: expect\.contians"):
        read({"question": "a", "expect": {"contians": "b"}})


def test_the_page_says_what_an_upload_left_out_and_a_refused_one_adds_nothing(world, client):
    world.publish("reply", prompt("{{question}}"))
    client.force_login(world.admin)

    def upload(text):
        form = {"do": "upload", "file": SimpleUploadedFile("cases.csv", text.encode())}
        return client.post(reverse("entry_examples", args=["support", "reply"]), form, follow=True).text

    assert "assertion is-json" in upload("question,__expected\nWhy?,a\nHow?,is-json\n")
    assert not examples_of(world.access, "reply").rows
    assert "Not used: the column Remarks." in upload("question,contains,Remarks\nWhy?,a,seen twice\n")
    assert examples_of(world.access, "reply").rows.get().checks.contains == ["a"]


def test_a_file_may_carry_the_inputs_of_the_draft_and_of_the_version(world):
    world.publish("reply", prompt("{{old}}"))
    examples = examples_for(world.access, drafts.open_draft(world.access, "reply", content=prompt("{{new}}")))
    examples.add(read_examples(examples, b"old,new\na,b\nc,\n,d\n", "cases.csv").cases)
    assert [each.inputs for each in examples.rows] == [{"old": "a", "new": "b"}, {"old": "c"}, {"new": "d"}]


PIECES = ["", " ", "\n", "\r", "\t", "'", '"', ",", ";", "=1+1", "-5", "@", "1,234", "17", "null", "yes", "é"]
PIECES += [
    "a",
    "[",
    '["a"]',
    "{}",
    "text",
    "contains",
    "input.x",
    "rubric: x",
    "(8 of 10)",
    "sep=;",
    "\u2028",
]


@pytest.mark.parametrize("syntax", [{}, {"syntax": "jinja"}])
@pytest.mark.parametrize("seed", range(4))
def test_a_download_is_safe_in_a_spreadsheet_and_reads_back_to_the_same_examples(world, syntax, seed):
    chance = random.Random(seed)

    def text():
        return "".join(chance.choices(PIECES, k=chance.randint(0, 3)))

    def words():
        return next(each for each in iter(text, None) if each.strip())

    def anything():
        return chance.choice([text(), text(), 17, -1.5, True, None, [text()], {"a": text()}])

    def rubrics():
        names = chance.sample(["rubric", "tone", "2", f"x{words()}", " y"], chance.randint(1, 3))
        return [rubric(name, words(), chance.choice([0.7, 0.7, 0.8, 1, 1 / 3])) for name in names]

    def some(makers, always=()):
        return {name: make() for name, make in makers.items() if name in always or chance.random() < 0.4}

    declared = {
        "text": {},
        "contains": TEXT | {"default": "x"},
        "Expected": {"type": ["boolean", "number", "null"], "default": 1},
        "rubric": {"type": "array", "default": []},
    }
    inputs = {
        "text": anything,
        "contains": text,
        "Expected": lambda: chance.choice([True, 1, 0, -2.5, 1e-7, None]),
        "rubric": lambda: [text(), text()],
        "extra": anything,
    }
    checks = dict.fromkeys(("contains", "not_contains", "icontains"), lambda: [words(), text() or "a"])
    checks |= {"matches": lambda: "[a]", "calls": lambda: chance.choice([[], ["a", "b"], [words()]])}
    checks |= {"rubrics": rubrics, "output": anything}
    world.publish("reply", prompt("{{text}}{{contains}}{{Expected}}{{rubric}}", inputs=declared, **syntax))
    examples = examples_of(world.access, "reply")
    given = {}
    for _ in range(150):
        values, expect = some(inputs, always=["text"]), parse(Checks, some(checks))
        expected = None if "output" in to_json(expect) else text()
        given[canonical_bytes(values)] = NewExample(values, expected, "", expect)
    examples.add(list(given.values()))

    def stored():
        return [(each.inputs_digest, each.expected, each.checks) for each in examples.rows]

    before, download = stored(), "".join(examples_csv(examples))
    cells = [cell for row in csv.reader(io.StringIO(download, newline="")) for cell in row]
    assert {cell for cell in cells if FORMULA.match(cell)} <= {"-2.5"}
    examples.rows.delete()
    file = read_examples(examples, download.encode(), "again.csv")
    examples.add(file.cases)
    assert (stored(), file.remarks) == (before, [])


def test_a_download_has_only_the_columns_that_it_needs(world):
    world.publish("reply", prompt("{{question}}"))
    examples = examples_of(world.access, "reply")
    sheet = (
        'question,expected,must not contain,rubric: tone (8 of 10)\r\nWhy?,,"a\nb",Polite.\r\nHow?,So.,,\r\n'
    )
    examples.add(read_examples(examples, sheet.encode(), "cases.csv").cases)
    assert "".join(examples_csv(examples)) == "\ufeff" + sheet
