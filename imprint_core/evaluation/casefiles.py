"""Reads files of cases, for a project's suites and an entry's examples alike. No check is lost unsaid."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from imprint_client.errors import ErrorCode, Invalid
from imprint_core import jsontext, tables
from imprint_core.csv_export import FORMULA
from imprint_core.evaluation import promptfoo
from imprint_core.evaluation.cases import TEXT_CHECKS, listed
from imprint_core.evaluation.columns import Column, Columns
from imprint_core.evaluation.misspellings import meant_check, slip_of
from imprint_core.tables import Rank, fold, shorten

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
# As many as a worksheet has.
MAX_COLUMNS = 16_384
_ADD_UP = {("expect", check) for check in (*TEXT_CHECKS, "rubrics")}

WrittenCase = dict[str, Any]


def json_cases(text: str, name: str) -> Iterator[tuple[str, Any]]:
    """The items of a JSON list or the values of JSON Lines, each with its place in the file."""
    if text.lstrip().startswith("["):
        with _faults_at(name):
            items = jsontext.loads(text)
        yield from ((f"item {number}", item) for number, item in enumerate(items, 1))
        return
    number, counted = 1, 0
    for line in re.finditer(r"\S[^\n]*", text):
        number, counted = number + text.count("\n", counted, line.start()), line.start()
        with _faults_at(f"{name}, line {number}"):
            item = jsontext.loads(line[0])
        yield f"line {number}", item


class CaseTable:
    """A CSV, TSV or xlsx file of cases."""

    def __init__(
        self,
        data: bytes,
        name: str,
        columns: Columns,
        encoding: str,
        required: tables.Columns = (),
        optional: tables.Columns = (),
    ) -> None:
        """`required` and `optional` are as in `read_table`."""
        self._name, self._columns = name, columns
        self.table = tables.read_table(data, name, required, optional, encoding, rank=self._rank)
        # Each sheet has headings of its own.
        sheets = {row.sheet: row.cells for row in self.table.rows}
        if sum(map(len, sheets.values())) > MAX_COLUMNS:
            raise Invalid(ErrorCode.INVALID_TABLE, f"{name} has more than {MAX_COLUMNS:,} columns.")
        with _faults_at(name):
            self.headers = {sheet: Header(headings, columns) for sheet, headings in sheets.items()}

    def cases(self) -> Iterator[tuple[tables.Row, WrittenCase]]:
        """Each row with its case, as a suite would hold it. That of a row of people's own notes is empty."""
        for row in self.table.rows:
            with _faults_at(f"{self._name}, {row.place}"):
                case = self.headers[row.sheet].read(row.cells)
            yield row, case

    def remarks(self) -> list[str]:
        """A few sentences on all that was not read."""
        unused = dict.fromkeys(heading for header in self.headers.values() for heading in header.unused)
        inputs = [heading for heading, column in self._columns.known.items() if column.path[0] == "input"]
        absent = [heading for heading in inputs if heading not in self.table.header and "." not in heading]
        slips = [(heading, meant) for heading in list(unused)[:20] if (meant := slip_of(heading, absent))]
        hints = [f"Is {shorten(heading)} meant to be the input {meant}?" for heading, meant in slips]
        return not_used("column", list(unused)) + hints + self.table.remarks()

    def _rank(self, cell: str) -> Rank:
        try:
            column = self._columns.find(cell)
        except ValueError:
            return Rank.KNOWN
        if column and column.path[0] in ("id", "input"):
            return Rank.KEY
        known = column.path[0] != "description" if column else fold(cell[:100]) in self._columns.stand_ins
        return Rank.KNOWN if known or promptfoo.is_read(cell) else Rank.NONE


class Header:
    """The headings of one sheet, which reads its rows. Raises ValueError."""

    def __init__(self, headings: Iterable[str], columns: Columns) -> None:
        self._expected = columns.expected
        self.columns: dict[str, Column] = {}
        self.promptfoo: list[str] = []
        self.unused: list[str] = []
        for heading in headings:
            try:
                column = columns.find(heading)
            except ValueError as error:
                raise ValueError(f"what {shorten(heading)!r} has in brackets {error}") from None
            if column:
                self.columns[heading] = column
            elif promptfoo.is_read(heading):
                self.promptfoo.append(heading)
            elif meant := promptfoo.meant_column(heading) or meant_check(heading, columns):
                raise ValueError(
                    f"there is no column {shorten(heading)!r}. Did you mean {meant!r}? "
                    "If it is a column of your own, start its heading with #"
                )
            else:
                self.unused.append(heading)
        if not self.promptfoo and not any(column.is_check for column in self.columns.values()):
            unused = {fold(heading): heading for heading in self.unused}
            if stand_in := next((unused[name] for name in columns.stand_ins if name in unused), None):
                self.unused.remove(stand_in)
                self.columns[stand_in] = columns.expected

    def read(self, cells: Mapping[str, str]) -> WrittenCase:
        case: WrittenCase = {}
        # A row that gives its inputs as JSON leaves out those whose cells are blank.
        as_json = any(
            cells[each].strip() for each, column in self.columns.items() if column.path == ("input",)
        )
        for heading, column in self.columns.items():
            cell = unescaped(cells[heading])
            if cell.strip() or (column.reads_blank and not as_json):
                if self.promptfoo and column.path[0] == "input" and cell.startswith("file://"):
                    raise _CellError(
                        heading, cell, "names a file, which is not read. Write its text in the cell"
                    )
                try:
                    _put(case, column.path, column.read(cell))
                except ValueError as error:
                    raise _CellError(heading, cell, error) from None
        filled = {heading: unescaped(cells[heading]) for heading in self.promptfoo if cells[heading].strip()}
        for heading, text, threshold in promptfoo.assertions(filled):
            try:
                check, value = promptfoo.read_assertion(heading, text, threshold)
                if check == "output":
                    _put(case, self._expected.path, self._expected.read(value))
                else:
                    _put(case, ("expect", check), value)
            except ValueError as error:
                raise _CellError(heading, text, error) from None
        return case


class _CellError(ValueError):
    def __init__(self, heading: str, cell: str, fault: object) -> None:
        super().__init__(f"{repr(shorten(cell)) if cell.strip() else 'the cell'} {fault}")
        self.heading = shorten(heading)


def escaped(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{text}" if FORMULA.match(text.lstrip("'")) else text


def unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell.lstrip("'")) else cell


def not_used(noun: str, names: list[str]) -> list[str]:
    more = f" and {len(names) - 20:,} more" if names[20:] else ""
    shown = ", ".join(map(shorten, names[:20]))
    return [f"Not used: the {noun}{'s' if names[1:] else ''} {shown}{more}."] if names else []


def _put(case: WrittenCase, path: tuple[str, ...], value: Any) -> None:
    """Objects and lists of checks add up, and the first description stays. Other values must agree."""
    place = case
    for key in path[:-1]:
        place = place.setdefault(key, {})
        if not isinstance(place, dict):
            raise ValueError(f"is part of {key}, which another column gives")
    last = path[-1]
    if last not in place:
        place[last] = value
    elif path in _ADD_UP:
        place[last] = listed(place[last])
        place[last] += listed(value)
    elif isinstance(place[last], dict) and isinstance(value, dict):
        for key, member in value.items():
            _put(case, (*path, key), member)
    elif place[last] != value and path != ("description",):
        raise ValueError(f"differs from what another column gives as {last}")


@contextmanager
def _faults_at(place: str) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise error.reworded(f"{place}: {error.message}", place=place) from None
    except ValueError as error:
        place += f", column {error.heading}" if isinstance(error, _CellError) else ""
        message = f"{place}: {error}" + ("" if str(error).endswith("?") else ".")
        raise Invalid(ErrorCode.INVALID_TABLE, message, {"place": place}) from None
