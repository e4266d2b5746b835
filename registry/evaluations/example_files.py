"""Examples from a file: a spreadsheet with a column for each input, or JSON Lines."""

from typing import Any, NamedTuple

from imprint_client import templates
from imprint_client.errors import ErrorCode, Invalid
from imprint_core import files
from imprint_core.evaluation import promptfoo
from imprint_core.evaluation.casefiles import JSON_SUFFIXES, MAX_COLUMNS, CaseTable, json_cases, not_used
from imprint_core.evaluation.cells import FLAGS, CellType, Choices
from imprint_core.evaluation.columns import Column, Columns
from imprint_core.evaluation.misspellings import meant_check
from imprint_core.tables import Row, fold
from registry.evaluations.checks import read_checks
from registry.evaluations.examples import Examples, NewExample
from registry.evaluations.joined_inputs import required_inputs
from registry.evaluations.limits import errors_at, refuse_too_many
from registry.evaluations.parsing import InputParser

# No input can have this name, as it is not an identifier.
INPUTS_AS_JSON = "inputs (JSON)"
_STAND_INS = ("decision", "label", "intent", "answer", "category")
_EXPECTED_KEYS = ("expected", "expected output", *_STAND_INS)
_LONE_INPUT_HEADINGS = ("text", "input", "message")


class ExampleFile(NamedTuple):
    cases: list[NewExample]
    # What was not read.
    remarks: list[str]


def read_examples(examples: Examples, data: bytes, name: str, encoding: str = files.UTF8) -> ExampleFile:
    if not templates.declared_inputs(examples.inputs_content):
        raise Invalid(ErrorCode.INVALID_INPUTS, "Add an input first: a file needs a column for each one.")
    if name.lower().endswith(JSON_SUFFIXES):
        found = _read_lines(examples, files.decode(data, name, encoding), name)
    else:
        found = _read_table(examples, data, name, encoding)
    if not found.cases:
        raise Invalid(ErrorCode.INVALID_FILE, f"{name} has no examples.")
    return found


def columns_of(examples: Examples) -> Columns:
    parser = InputParser(examples.inputs_content)
    inputs = {
        name: Column(("input", name), parser.types[name].read, reads_blank="default" not in shape)
        for name, shape in parser.shapes.items()
    }
    own = {INPUTS_AS_JSON: Column(("input",), _read_object)}
    expected = Column(("expected",), str.strip)
    return Columns(inputs, examples.content.get("outputSchema"), expected, own, _STAND_INS)


def _read_object(cell: str) -> dict[str, Any]:
    cell_type = CellType({"type": "object"})
    if not isinstance(value := cell_type.read(cell), dict):
        raise cell_type.refusal(cell)
    return value


def _read_table(examples: Examples, data: bytes, name: str, encoding: str) -> ExampleFile:
    declared = templates.declared_inputs(examples.inputs_content)
    taken = set(map(fold, declared))
    needed = required_inputs(examples.content)
    others = [heading for heading in _LONE_INPUT_HEADINGS if heading not in taken and len(needed) == 1]
    headings = {key: [*others, f"input.{key}"] for key in needed}
    # An input that only some sides need may have no column.
    required = {key: headings.pop(key) for key in required_inputs(examples.inputs_content)}
    file = CaseTable(data, name, columns_of(examples), encoding, required, headings)
    refuse_too_many(len(file.table.rows))
    if examples.allowed is not None:
        _refuse_unread_decisions(file, examples.allowed, name)
    cases = []
    for row, case in file.cases():
        given = case.get("input", {})
        inputs = {key: given[key] for key in declared if key in given} | given
        with errors_at(place := f"{name}, {row.place}"):
            cases.append(_example(inputs, case.get("expected"), case.get("expect"), place))
    return ExampleFile(cases, file.remarks())


def _refuse_unread_decisions(file: CaseTable, allowed: list[str], name: str) -> None:
    """A column that holds nothing but decisions is the expected one, unless the sheet has that already."""
    decisions = Choices([*allowed, *FLAGS] if "true" in allowed else allowed)
    sheets: dict[str, list[Row]] = {}
    for row in file.table.rows:
        sheets.setdefault(row.sheet, []).append(row)
    for sheet, header in file.headers.items():
        if header.promptfoo or any(column.path == ("expected",) for column in header.columns.values()):
            continue
        for heading in header.unused:
            cells = {cell for row in sheets[sheet] if (cell := row.cells[heading].strip())}
            if cells and not heading.startswith("#") and all(map(decisions.find, cells)):
                where = f"The sheet {sheet} of {name}" if sheet else name
                advice = f"Rename {heading[:60]!r} to that or, if it is your own, start its heading with #."
                raise Invalid(ErrorCode.INVALID_TABLE, f"{where} has no column headed 'expected'. {advice}")


def _read_lines(examples: Examples, text: str, name: str) -> ExampleFile:
    declared, columns = templates.declared_inputs(examples.inputs_content), columns_of(examples)
    cases: list[NewExample] = []
    harmless: set[str] = set()
    unused: dict[str, None] = {}
    for position, item in json_cases(text, name):
        with errors_at(place := f"{name}, {position}"):
            refuse_too_many(len(cases) + 1)
            if not isinstance(item, dict):
                message = 'Each case is one object: {"inputs": {...}, "expected": ..., "expect": {...}}.'
                raise Invalid(ErrorCode.INVALID_FILE, message)
            # An export of the log has `decision`; a flat object has the inputs beside what is expected.
            nested = "inputs" in item and "inputs" not in declared
            inputs = item.pop("inputs") if nested else item
            keys = item.keys() if nested else item.keys() - declared.keys()
            expected = next((item.pop(key) for key in _EXPECTED_KEYS if key in keys), None)
            expect = item.pop("expect") if "expect" in keys else None
            for key in sorted(item.keys() & keys - harmless):
                _refuse_a_check(key, columns)
                harmless.add(key)
                if len(harmless) > MAX_COLUMNS:
                    raise Invalid(ErrorCode.INVALID_FILE, f"There are more than {MAX_COLUMNS:,} keys.")
            unused |= dict.fromkeys(item if nested else ())
            cases.append(_example(inputs, expected, expect, place))
    return ExampleFile(cases, not_used("key", list(unused)))


def _refuse_a_check(key: str, columns: Columns) -> None:
    """Outside `expect`, it would be taken for an input or left out."""
    column = columns.known.get(key)
    if column.is_check if column else promptfoo.is_read(key) or meant_check(key, columns):
        advice = 'Write the answer as "expected", and other checks as in "expect": {"contains": ["text"]}.'
        raise Invalid(ErrorCode.INVALID_FILE, f"The key {key[:60]!r} is not read. {advice}")


def _example(inputs: Any, expected: Any, expect: Any, place: str) -> NewExample:
    return NewExample(inputs, expected, place, None if expect is None else read_checks(expect))
