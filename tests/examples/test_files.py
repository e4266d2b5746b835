import io
import json

import openpyxl
import pytest

from imprint_client.errors import Invalid
from registry.evaluations.example_downloads import examples_csv
from registry.evaluations.example_files import read_examples
from registry.evaluations.examples import examples_of
from registry.evaluations.parsing import parse_inputs
from tests.decisions.schemas import URGENT


def upload(world, data, name="cases.csv"):
    examples = examples_of(world.access, "route")
    examples.rows.delete()
    examples.add(read_examples(examples, data, name).cases)
    return [(each.inputs, each.expected) for each in examples.rows]


def workbook(*rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


CLEAN = 'message,expected\n"Größe, bitte",billing\n"two\nlines",delivery\n'
SAVED = {
    "clean.csv": CLEAN.encode(),
    "excel.csv": b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
    "semicolons.csv": 'sep=;\nMessage;Expected\nGröße, bitte;Billing\n"two\nlines";DELIVERY \n;\n'.encode(),
    "title.csv": ("Cases for routing,\n,\n" + CLEAN).encode(),
    "tabs.tsv": 'intent\ttext\tnote\nbilling\tGröße, bitte\t\n\ndelivery\t"two\nlines"\tnew\n'.encode(),
    "book.xlsx": workbook(
        ["Cases"], ["message", "expected"], ["Größe, bitte", "billing"], ["two\nlines", "delivery"]
    ),
    "list.json": json.dumps(
        [
            {"message": "Größe, bitte", "expected": "billing"},
            {"message": "two\nlines", "expected": "delivery"},
        ],
        indent=2,
    ).encode(),
    "lines.jsonl": '\ufeff{"inputs": {"message": "Größe, bitte"}, "expected": "billing"}\r\n\r\n'
    '{"message": "two\\nlines", "decision": "delivery"}'.encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(world, version, name):
    clean = [({"message": "Größe, bitte"}, "billing"), ({"message": "two\nlines"}, "delivery")]
    assert upload(world, SAVED[name], name) == clean


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", b"body,expected\nx,billing", "headed 'message'"),
        ("a.csv", b"message,team\nx,billing", "no column headed 'expected'"),
        ("a.csv", b"message,expected\nx,billing\ny,legal", "row 3: 'legal' is not a decision"),
        (
            "a.csv",
            b"message,expected\nx,billing\nx,delivery",
            "row 3: These inputs expect something else in a.csv, row 2",
        ),
        ("a.csv", b"message,expected\n", "no examples"),
        ("a.csv", b"message,expected\nx\0,billing", "NUL"),
        ("a.jsonl", b'{"message": "x"}\n\n[1]', "line 3"),
    ],
)
def test_a_wrong_file_names_the_cause(world, version, name, data, cause):
    with pytest.raises(Invalid, match=cause):
        upload(world, data, name)


def test_cells_take_their_inputs_types_and_an_export_reads_back(world):
    inputs = {
        "message": {"type": "string"},
        "amount": {"type": "number"},
        "vip": {"type": "boolean", "default": False},
    }
    world.publish("route", URGENT | {"inputs": inputs})
    read = upload(world, b"message,amount,vip,expected\n007,-1.5,TRUE,Yes\n=1+1,0,,FALSE")
    assert read == [
        ({"message": "007", "amount": -1.5, "vip": True}, "true"),
        ({"message": "=1+1", "amount": 0}, "false"),
    ]
    exported = "".join(examples_csv(examples_of(world.access, "route")))
    assert "'=1+1" in exported
    assert json.dumps(upload(world, exported.encode())) == json.dumps(read)
    with pytest.raises(Invalid, match=r"row 2.*amount.*such as 1200\.5"):
        upload(world, b"message;amount\nx;1,500")


def test_a_number_is_read_as_any_spreadsheet_writes_it_unless_it_has_two_readings():
    def read(text):
        return parse_inputs({"inputs": {"amount": {"type": "number"}}}, {"amount": text})["amount"]

    spellings = ("1234.5", "1234,5", "1,234.50", "1.234,5", "1 234,5", "1\xa0234,5", "1'234.5", " 1.2345E3 ")
    assert {read(text) for text in spellings} == {1234.5}
    assert [read(text) for text in ("-0,125", "1.234", "1,234,567")] == [-0.125, 1.234, 1234567]
    for text in ("1,234", "1,2,3", "12 kg"):
        with pytest.raises(Invalid, match="must be a number"):
            read(text)
