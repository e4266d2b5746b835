"""An entry's examples as CSV that an upload reads back to the very same examples.

Each value goes in its own column if it reads back from there. The others go in two columns of JSON.
"""

import json
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Any

from imprint_client import templates
from imprint_client.canonical import canonical_bytes
from imprint_core.content.inputs import value_text
from imprint_core.csv_export import csv_lines
from imprint_core.evaluation.casefiles import escaped
from imprint_core.evaluation.cases import TEXT_CHECKS, Checks, Rubric
from imprint_core.evaluation.columns import CHECK_HEADINGS, CHECKS_AS_JSON, Column
from imprint_core.models import to_json
from imprint_core.tables import fold
from registry.database.batches import in_batches
from registry.evaluations.example_files import INPUTS_AS_JSON, columns_of
from registry.evaluations.examples import Examples

_MOST_RUBRIC_COLUMNS = 20
_USUAL_THRESHOLD = Rubric(name="", rubric="").threshold
Cells = dict[str, Any]


def examples_csv(examples: Examples) -> Iterator[str]:
    writer = _RowWriter(examples)
    used: set[str] = set()
    # The header depends on every row, and the rows may be more than memory should hold.
    with SpooledTemporaryFile(1 << 20, "w+") as rows:
        for example in in_batches(examples.rows):
            cells = writer.cells(example.inputs, examples.expected(example), example.checks)
            used.update(cells)
            rows.write(json.dumps(cells) + "\n")
        rows.seek(0)
        header = writer.header(used)
        read = map(json.loads, rows)
        yield from csv_lines(header, (map(cells.get, header) for cells in read))


class _RowWriter:
    def __init__(self, examples: Examples) -> None:
        self._columns = columns_of(examples)
        self._inputs = list(templates.declared_inputs(examples.inputs_content))
        self._taken = set(map(fold, self._inputs))
        # An input's name wins over a check's.
        self._checks = {
            check: next(each for each in (*headings, f"expect.{check}") if fold(each) not in self._taken)
            for check, headings in CHECK_HEADINGS.items()
        }
        self._rubrics: list[str] = []

    def header(self, used: set[str]) -> list[str]:
        others = [self._checks[check] for check in (*TEXT_CHECKS, "calls")]
        others += [*self._rubrics, CHECKS_AS_JSON, INPUTS_AS_JSON]
        return [*self._inputs, self._checks["output"], *(each for each in others if each in used)]

    def cells(self, inputs: dict[str, Any], expected: str, checks: Checks) -> Cells:
        cells, left = self._input_cells(inputs)
        blank = (name for name in self._inputs if name not in inputs)
        # A row with nothing in it is skipped, and the blank cell of a required input gives it a value.
        if left or not cells or any(self._columns.known[name].reads_blank for name in blank):
            cells[INPUTS_AS_JSON] = value_text(left)
        expects = {self._checks["output"]: expected} | self._check_cells(checks)
        return cells | {heading: escaped(text) for heading, text in expects.items()}

    def _input_cells(self, inputs: dict[str, Any]) -> tuple[Cells, dict[str, Any]]:
        """Also the inputs that no cell can hold."""
        cells, left = {}, {}
        for name, value in inputs.items():
            text = value_text(value)
            if name in self._inputs and _reads_back(self._columns.known[name], text, value):
                # A number is no formula, though it may start with a minus.
                cells[name] = value if type(value) in (int, float) else escaped(text)
            else:
                left[name] = value
        return cells, left

    def _check_cells(self, checks: Checks) -> Cells:
        cells, left = self._rubric_cells(checks.rubrics), to_json(checks)
        if cells:
            del left["rubrics"]
        for check in left.keys() & {*TEXT_CHECKS, "calls"}:
            heading = self._checks[check]
            for text in ("\n".join(left[check]), value_text(left[check])):
                if _reads_back(self._columns.known[heading], text, left[check]):
                    cells[heading] = text
                    del left[check]
                    break
        return cells | ({CHECKS_AS_JSON: value_text(left)} if left else {})

    def _rubric_cells(self, rubrics: list[Rubric]) -> Cells:
        """All of them or none, since their order must stay."""
        cells = {self._rubric_heading(rubric): rubric.rubric for rubric in rubrics}
        headings = list(dict.fromkeys([*self._rubrics, *cells]))
        in_order = [heading for heading in headings if heading in cells] == list(cells)
        if "" in cells or not in_order or len(headings) > _MOST_RUBRIC_COLUMNS:
            return {}
        self._rubrics = headings
        return cells

    def _rubric_heading(self, rubric: Rubric) -> str:
        """Blank if no heading can say all that it has."""
        plain = rubric.name == "rubric" and "rubric" not in self._taken
        heading = "rubric" if plain else f"rubric: {rubric.name}"
        said: dict[str, Any] = {"name": rubric.name, "rubric": rubric.rubric}
        if rubric.threshold != _USUAL_THRESHOLD:
            heading += f" ({rubric.threshold * 10:g} of 10)"
            said["threshold"] = rubric.threshold
        try:
            column = self._columns.find(heading)
        except ValueError:
            return ""
        return heading if column and not rubric.judge and _reads_back(column, rubric.rubric, [said]) else ""


def _reads_back(column: Column, text: str, value: Any) -> bool:
    try:
        return bool(text.strip()) and canonical_bytes(column.read(text)) == canonical_bytes(value)
    except ValueError:
        return False
