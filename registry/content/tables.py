"""Tables as people and spreadsheets save them (CSV, TSV, xlsx), and CSV that is safe to open."""

import csv
import datetime
import io
import json
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from imprint_client.errors import ImprintError, Invalid, TooLarge
from registry.content.files import MAX_FILE_BYTES, check_size, decode, unzip

SUFFIXES = (".csv", ".tsv", ".xlsx")
SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS = 50
MAX_ROWS = 200_000
MAX_CELLS = 2_000_000
# A workbook's cells are streamed. Its other parts, such as styles, become one object for each tag.
MAX_CELL_TAGS = 3_000_000
MAX_OTHER_TAGS = 200_000
CELL_PART = re.compile(rb"[^<]*(<\?[^>]*>\s*)?<(\w+:)?(worksheet|sst|calcChain)\b")
SEPARATOR_LINE = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*[\r\n]', re.IGNORECASE)
FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")

csv.field_size_limit(MAX_FILE_BYTES)

Columns = Sequence[str] | Mapping[str, Sequence[str]]
Record = tuple[int, list[str]]


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    """As a spreadsheet shows it."""
    cells: dict[str, str]


@dataclass(frozen=True, slots=True)
class Table:
    header: list[str]
    rows: list[Row]


def read_table(data: bytes, name: str, columns: Columns = (), optional: Columns = ()) -> Table:
    """The rows beneath the header, which is the first row that has all of `columns`.

    Columns are names, or a mapping from each name to the other headings that mean it, best first.
    They match in any case and spacing, and come back under the name asked for.
    """
    check_size(len(data), name)
    wanted = _Wanted(_headings(columns), _headings(optional))
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise _invalid(f"{name} is an .xls workbook, or has a password. Save it as .xlsx with no password.")
    if data.startswith(b"PK\x03\x04") or name.lower().endswith(".xlsx"):
        return _read_workbook(data, name, wanted)
    return _read_delimited(decode(data, name), name, wanted)


def csv_lines(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> Iterator[str]:
    """CSV a line at a time. Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    writer = csv.writer(_Echo())
    yield "\ufeff" + writer.writerow(map(_safe_cell, header))  # Without a BOM, Excel garbles UTF-8.
    for row in rows:
        yield writer.writerow(map(_safe_cell, row))


class _Echo:
    def write(self, line: str) -> str:
        return line


def _safe_cell(value: Any) -> Any:
    if isinstance(value, dict | list | bool):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, datetime.date):
        return value.isoformat()
    if value is None or isinstance(value, int | float):
        return value
    text = str(value)
    return "'" + text if FORMULA.match(text) else text


def _invalid(message: str) -> Invalid:
    return Invalid("invalid_table", message)


def _fold(heading: str) -> str:
    return re.sub(r"[\s_-]+", "", heading).casefold()


def _headings(columns: Columns) -> dict[str, list[str]]:
    return {name: [name, *(columns[name] if isinstance(columns, Mapping) else ())] for name in columns}


@dataclass(frozen=True)
class _Wanted:
    required: dict[str, list[str]]
    optional: dict[str, list[str]]

    def places(self, cells: list[str]) -> dict[str, int]:
        """Where each wanted column is in a row that may be the header."""
        trimmed = [cell.strip() for cell in cells]
        folded = [_fold(cell) for cell in cells]
        columns = self.required | self.optional
        found = {name: trimmed.index(name) for name in columns if name in trimmed}
        for name, headings in columns.items():
            matches = (i for h in map(_fold, headings) for i, cell in enumerate(folded) if cell == h)
            place = next((i for i in matches if i not in found.values()), None)
            if place is not None:
                found.setdefault(name, place)
        return found

    def fit(self, cells: list[str]) -> tuple[int, int, int]:
        """How much a row looks like the header: the best fit is the largest."""
        places = self.places(cells)
        filled = 0 if places else sum(bool(cell.strip()) for cell in cells)
        return len(places.keys() & self.required.keys()), len(places), filled


class _Sheet:
    """One way to read a file as rows: a worksheet, or text split by one separator."""

    def __init__(self, records: Iterable[list[str]], name: str, wanted: _Wanted) -> None:
        self.name, self.wanted = name, wanted
        self.records = _filled(records, name)
        self.top: list[Record] = []
        self.fault: ImprintError | None = None
        try:
            self.top.extend(islice(self.records, HEADER_WITHIN_ROWS))
        except Invalid as fault:  # It counts only if this proves to be the right separator.
            self.fault = fault
        self.header_row, self.header = max(self.top, key=lambda row: wanted.fit(row[1]), default=(0, []))
        self.fit = wanted.fit(self.header)
        self.places = wanted.places(self.header)
        self.missing = [column for column in wanted.required if column not in self.places]

    def table(self) -> Table:
        if self.fault:
            raise self.fault
        names = self._names()
        rows = []
        for number, cells in chain(self.top, self.records):
            if number <= self.header_row:
                continue
            if any(cell.strip() for cell in cells[len(self.header) :]):
                raise _invalid(
                    f"{self.name}, row {number}: there are more cells than the header has columns. "
                    "Name every column, and put text that holds the separator in double quotes."
                )
            cells += [""] * (len(self.header) - len(cells))
            rows.append(Row(number, {name: cells[place] for place, name in names.items()}))
            if len(rows) > MAX_ROWS or len(rows) * len(names) > MAX_CELLS:
                raise _too_many(self.name)
        return Table(list(names.values()), rows)

    def _names(self) -> dict[int, str]:
        if not self.top:
            raise _invalid(f"{self.name} is empty.")
        names = {place: cell.strip() for place, cell in enumerate(self.header) if cell.strip()}
        if self.missing:
            needed = " and ".join(" or ".join(map(repr, self.wanted.required[c])) for c in self.missing)
            seen = ", ".join(repr(heading[:40]) for heading in islice(names.values(), 12))
            raise _invalid(f"{self.name} needs a column headed {needed}. Row {self.header_row} has {seen}.")
        names.update({place: name for name, place in self.places.items()})
        known = {_fold(self.header[place]) for place in self.places.values()}
        used: set[str] = set()
        for place, name in names.items():
            if name in used or (name not in self.places and _fold(self.header[place]) in known):
                raise _invalid(f"{self.name} has two columns headed {name!r}. Rename or remove one.")
            used.add(name)
        return names


def _too_many(name: str) -> TooLarge:
    return TooLarge("too_large", f"{name} is past the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells.")


def _filled(records: Iterable[list[str]], name: str) -> Iterator[Record]:
    """The rows that hold something, with their numbers."""
    number = cell_count = characters = 0
    try:
        for number, cells in enumerate(records, 1):
            text = "".join(cells)
            cell_count += len(cells) or 1
            characters += len(text)
            if cell_count > MAX_CELLS:
                raise _too_many(name)
            check_size(characters, f"The text in {name}")
            if text.strip():
                yield number, cells
    except csv.Error as error:
        raise _invalid(
            f"{name}, row {number + 1}: a double quote is not closed, or is not doubled inside a quoted "
            f"cell ({error})."
        ) from None


def _read_delimited(text: str, name: str, wanted: _Wanted) -> Table:
    separators = SEPARATORS
    if declared := SEPARATOR_LINE.match(text):
        separators, text = declared[1], text[declared.end() :]

    def split(separator: str, spaced: bool) -> _Sheet:
        lines = (line[0] for line in re.finditer(r"[^\r\n]*[\r\n]|[^\r\n]+", text))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=True)
        return _Sheet(reader, name, wanted)

    def sheet(separator: str) -> _Sheet:
        # Space after a separator is part of the cell, unless the header is typed that way too.
        plain = split(separator, spaced=False)
        typed_with_spaces = len(plain.header) > 1 and all(cell[:1] == " " for cell in plain.header[1:])
        return split(separator, spaced=True) if typed_with_spaces else plain

    sheets = [sheet(separator) for separator in separators]
    best = max(sheet.fit for sheet in sheets)
    faults = []
    # A header of one column fits every separator; the right one splits no row.
    for candidate in (sheet for sheet in sheets if sheet.fit == best):
        try:
            return candidate.table()
        except Invalid as fault:
            faults.append(fault)
        if len(candidate.header) != 1 or candidate.fault:
            break
    raise faults[0]


def _read_workbook(data: bytes, name: str, wanted: _Wanted) -> Table:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions.
            book = openpyxl.load_workbook(
                _defused(data, name), read_only=True, data_only=True, keep_links=False
            )
            with closing(book):
                visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
                sheets = {sheet.title: _Sheet(_cell_texts(sheet), name, wanted) for sheet in visible}
                best = max(sheets.values(), key=lambda sheet: sheet.fit)
                alike = [title for title, sheet in sheets.items() if sheet.fit == best.fit]
                if len(alike) > 1 and best.places and not best.missing:
                    raise _invalid(
                        f"{name} has these columns on several sheets: {', '.join(alike)}. Hide all but one."
                    )
                return best.table()
    except ImprintError:
        raise
    except Exception as error:  # openpyxl passes on whatever a damaged part makes its parsers raise.
        raise _invalid(f"{name} is not an xlsx workbook, or is damaged ({error}).") from None


def _defused(data: bytes, name: str) -> io.BytesIO:
    """The workbook unpacked and within the limits, so that openpyxl never decompresses anything."""
    allowance = {True: MAX_CELL_TAGS, False: MAX_OTHER_TAGS}
    stored = io.BytesIO()
    with zipfile.ZipFile(stored, "w") as archive:
        for path, part in unzip(data, name).items():
            allowance[bool(CELL_PART.match(part))] -= part.count(b"<")
            if min(allowance.values()) < 0:
                raise TooLarge(
                    "too_large",
                    f"{name} is past the limit of {MAX_CELL_TAGS:,} XML tags for cells or "
                    f"{MAX_OTHER_TAGS:,} for styles. Save the sheet as CSV.",
                )
            archive.writestr(path, part)
    return stored


def _cell_texts(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs declare a wrong size, which would cut rows off.
    for values in sheet.iter_rows(values_only=True):
        yield [_cell_text(value) for value in values]


def _cell_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return value.replace("_x000D_", "\r").replace("\r\n", "\n")
    if isinstance(value, bool):
        return str(value).upper()  # As a spreadsheet shows it, and saves it in CSV.
    if isinstance(value, datetime.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    return str(value).removesuffix(".0")
