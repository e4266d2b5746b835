"""Examples to and from files: a spreadsheet with a column for each input, or JSON Lines."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from imprint_client import templates
from imprint_client.errors import ErrorCode, Invalid
from imprint_core import files, jsontext
from imprint_core.csv_export import FORMULA, csv_lines
from imprint_core.tables import read_table
from registry.database.batches import in_batches
from registry.evaluations.examples import Examples, NewExample, errors_at, refuse_too_many
from registry.evaluations.parsing import InputParser

# No input can have this name, as it is not an identifier.
EXPECTED = "expected decision"
_EXPECTED_HEADINGS = ("expected", "expected output", "decision", "label", "intent", "answer", "category")
_LONE_INPUT_HEADINGS = ("text", "input", "message")


class ExampleFile(NamedTuple):
    cases: list[NewExample]
    unused_columns: list[str]
    # What else was not read.
    remarks: list[str]


def read_examples(examples: Examples, data: bytes, name: str, encoding: str = files.UTF8) -> ExampleFile:
    if not templates.declared_inputs(examples.content):
        raise Invalid(ErrorCode.INVALID_INPUTS, "Add an input first: a file needs a column for each one.")
    if name.lower().endswith((".jsonl", ".ndjson", ".json")):
        found = ExampleFile(_read_lines(examples, files.decode(data, name, encoding), name), [], [])
    else:
        found = _read_sheet(examples, data, name, encoding)
    if not found.cases:
        raise Invalid(ErrorCode.INVALID_FILE, f"{name} has no examples.")
    return found


def _read_sheet(examples: Examples, data: bytes, name: str, encoding: str) -> ExampleFile:
    declared, decision = templates.declared_inputs(examples.content), examples.allowed is not None
    required = [key for key, declaration in declared.items() if "default" not in declaration]
    others = _LONE_INPUT_HEADINGS if len(required) == 1 else ()
    taken = {key.casefold() for key in declared}
    optional: dict[str, list[str]] = {key: [] for key in declared if key not in required}
    optional[EXPECTED] = [heading for heading in _EXPECTED_HEADINGS if heading not in taken]
    columns = {key: [heading for heading in others if heading not in taken] for key in required}
    table = read_table(data, name, columns, optional, encoding)
    refuse_too_many(len(table.rows))
    unused = [heading for heading in table.header if heading not in declared and heading != EXPECTED]
    cases, parser = [], InputParser(examples.content)
    for row in table.rows:
        if decision and EXPECTED not in row.cells and (other := [key for key in row.cells if key in unused]):
            where = f"The sheet {row.sheet} of {name}" if row.sheet else name
            message = f"{where} has no column headed 'expected'. Rename {other[0]!r} to that, or remove it."
            raise Invalid(ErrorCode.INVALID_TABLE, message)
        cells = {key: _unescaped(cell) for key, cell in row.cells.items()}
        with errors_at(place := f"{name}, {row.place}"):
            cases.append(NewExample(parser.parse(cells), cells.get(EXPECTED), place))
    return ExampleFile(cases, unused, table.remarks())


def _unescaped(cell: str) -> str:
    """Drops the apostrophe that an export puts before text that looks like a formula."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell[1:]) else cell


def _read_lines(examples: Examples, text: str, name: str) -> list[NewExample]:
    declared = templates.declared_inputs(examples.content)
    cases: list[NewExample] = []
    for place, item in _objects(text, name):
        with errors_at(place):
            refuse_too_many(len(cases) + 1)
            if not isinstance(item, dict):
                message = 'Each case is one object: {"inputs": {...}, "expected": ...}.'
                raise Invalid(ErrorCode.INVALID_FILE, message)
            # An export of the log has `decision`; a flat object has the inputs beside what is expected.
            nested = "inputs" in item and "inputs" not in declared
            headings = (key for key in _EXPECTED_HEADINGS if key in item and (nested or key not in declared))
            heading = next(headings, None)
            inputs = item["inputs"] if nested else {key: item[key] for key in item if key != heading}
            cases.append(NewExample(inputs, item.get(heading), place))
    return cases


def _objects(text: str, name: str) -> Iterator[tuple[str, Any]]:
    """The items of a JSON list or the values of JSON Lines, each with its place in the file."""
    if text.lstrip().startswith("["):
        with errors_at(name):
            items = jsontext.loads(text)
        yield from ((f"{name}, item {number}", item) for number, item in enumerate(items, 1))
        return
    number, counted = 1, 0
    for line in re.finditer(r"\S[^\n]*", text):
        number, counted = number + text.count("\n", counted, line.start()), line.start()
        with errors_at(place := f"{name}, line {number}"):
            item = jsontext.loads(line[0])
        yield place, item


def examples_csv(examples: Examples) -> Iterator[str]:
    names = list(templates.declared_inputs(examples.content))
    heading = EXPECTED if "expected" in map(str.casefold, names) else "expected"
    rows = ([*map(each.inputs.get, names), examples.expected(each)] for each in in_batches(examples.rows))
    return csv_lines([*names, heading], rows)
