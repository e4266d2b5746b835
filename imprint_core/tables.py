"""Tables as people and spreadsheets save them (CSV, TSV, xlsx)."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import chain, islice, pairwise
from typing import NamedTuple

from imprint_client.errors import ErrorCode, ImprintError, Invalid, TooLarge
from imprint_core import workbooks
from imprint_core.files import MAX_FILE_BYTES, OR_CHOOSE_ENCODING, UTF8, check_size, decode

SUFFIXES = (".csv", ".tsv", ".xlsx")
SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS = 50
RANKED_CELLS = 1000
MAX_ROWS = 200_000
MAX_CELLS = 2_000_000
SEPARATOR_LINE = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*[\r\n]', re.IGNORECASE)

csv.field_size_limit(MAX_FILE_BYTES)

Columns = Sequence[str] | Mapping[str, Sequence[str]]
Record = tuple[int, list[str]]


class Rank(IntEnum):
    """How strongly a cell suggests that its row is the header."""

    NONE = 0
    KNOWN = 1
    KEY = 2  # A sheet with such a column is read.


class Row(NamedTuple):
    number: int  # As a spreadsheet shows it.
    cells: dict[str, str]
    sheet: str  # Blank unless several were read.
    stray: tuple[str, ...]  # What it holds in columns that have no heading.

    @property
    def place(self) -> str:
        return f"sheet {self.sheet}, row {self.number}" if self.sheet else f"row {self.number}"

    def unsolved(self, columns: Iterable[str]) -> str:
        """Why these columns cannot be read, if one has a formula and no value for it."""
        for column in columns:
            if isinstance(cell := self.cells.get(column), workbooks.Unsolved):
                return (
                    f"The formula {shorten(cell)} in the column {column!r} has failed, or has no saved "
                    "value. Calculate the workbook in a spreadsheet program, and save it again."
                )
        return ""

    def remark(self) -> str:
        shown = ", ".join(repr(shorten(cell)) for cell in self.stray[:3])
        return f"Not read, because its column has no heading: {shown}." if shown else ""


class Unread(NamedTuple):
    """A worksheet that holds something and gave no rows."""

    sheet: str
    cause: str
    suspect: bool = False  # It has some of the columns, so it was probably meant to be read.


class Table(NamedTuple):
    header: list[str]
    rows: list[Row]
    unread: list[Unread]

    def remarks(self) -> list[str]:
        """A few sentences on all that was not read."""
        said = [f"The sheet {each.sheet} was not read: {each.cause}." for each in self.unread]
        noted = [row for row in self.rows if row.stray]
        said += [f"{row.place[0].upper()}{row.place[1:]}: {row.remark()}" for row in noted[:3]]
        return said + ([f"More rows with such a cell: {len(noted) - 3:,}."] if noted[3:] else [])


def read_table(
    data: bytes,
    name: str,
    columns: Columns = (),
    optional: Columns = (),
    encoding: str = UTF8,
    keep_unsolved: bool = False,
    rank: Callable[[str], Rank] = lambda cell: Rank.NONE,
) -> Table:
    """The rows beneath the header, which is the first row that has all of `columns`, on each sheet with one.

    Columns are names, or a mapping from each name to the other headings that mean it, best first.
    They match in any case and spacing, and come back under the name asked for.
    `rank` knows further headings, which come back as they are written.
    A formula with no value stops the file, unless the caller keeps it and asks each `Row.unsolved`.
    """
    check_size(len(data), name)
    wanted = _WantedColumns(_headings(columns), _headings(optional), rank)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise _invalid(f"{name} is an .xls workbook, or has a password. Save it as .xlsx with no password.")
    if data.startswith(b"PK\x03\x04") or name.lower().endswith(".xlsx"):
        table = _read_workbook(data, name, wanted)
        for row in () if keep_unsolved else table.rows:
            if cause := row.unsolved(row.cells):
                raise _invalid(f"{name}, {row.place}: {cause}")
        return table
    advice = f'In Excel, save it as "CSV UTF-8" or as xlsx. {OR_CHOOSE_ENCODING}'
    return _read_delimited(decode(data, name, encoding, advice), name, wanted)


def shorten(cell: str) -> str:
    """A cell as a message shows it."""
    return " ".join(cell[:200].split())[:80]


def _invalid(message: str) -> Invalid:
    return Invalid(ErrorCode.INVALID_TABLE, message)


def fold(heading: str) -> str:
    """A heading without its letter case and spacing. Underscores before it make it another heading."""
    return "_" * heading.lstrip().startswith("__") + re.sub(r"[\s_-]+", "", heading).casefold()


def _headings(columns: Columns) -> dict[str, list[str]]:
    return {name: [name, *(columns[name] if isinstance(columns, Mapping) else ())] for name in columns}


class _WantedColumns(NamedTuple):
    required: dict[str, list[str]]
    optional: dict[str, list[str]]
    rank: Callable[[str], Rank]

    def places(self, cells: list[str]) -> dict[str, int]:
        """Where each wanted column is in a row that may be the header."""
        trimmed = [cell.strip() for cell in cells]
        folded = [fold(cell) for cell in cells]
        columns = self.required | self.optional
        found = {name: trimmed.index(name) for name in columns if name in trimmed}
        for name, headings in columns.items():
            matches = (i for h in map(fold, headings) for i, cell in enumerate(folded) if cell == h)
            place = next((i for i in matches if i not in found.values()), None)
            if place is not None:
                found.setdefault(name, place)
        return found

    def header_score(self, cells: list[str]) -> "_Score":
        places = self.places(cells)
        filled = [text for cell in cells if (text := cell.strip())]
        ranks = Counter(map(self.rank, filled[:RANKED_CELLS]))
        keys, known = max(len(places), Rank.KEY in ranks), ranks[Rank.KEY] + ranks[Rank.KNOWN]
        required = len(places.keys() & self.required.keys())
        return _Score(required, keys, known, 0 if keys or known else len(filled))


class _Score(NamedTuple):
    """How much a row looks like the header. Higher is better."""

    required: int
    keys: int
    known: int
    filled: int


@dataclass
class _SizeLimit:
    """Counts the cells and text of one file, over all its sheets, and refuses too many."""

    name: str
    cells: int = 0
    characters: int = 0

    def count(self, cells: int, characters: int) -> None:
        self.cells += cells
        self.characters += characters
        if self.cells > MAX_CELLS:
            raise _too_many(self.name)
        check_size(self.characters, f"The text in {self.name}")


class _TableReader:
    """Finds the header of a worksheet, or of text split by one separator, and reads the rows beneath."""

    def __init__(self, records: Iterable[list[str]], wanted: _WantedColumns, limit: _SizeLimit) -> None:
        self.name, self.wanted = limit.name, wanted
        self.records = _nonblank_rows(records, limit)
        self.top: list[Record] = []
        self.fault: ImprintError | None = None
        try:
            self.top.extend(islice(self.records, HEADER_WITHIN_ROWS))
        except Invalid as fault:  # It counts only if this proves to be the right separator.
            self.fault = fault
        likeliest = max(self.top, key=lambda row: wanted.header_score(row[1]), default=(0, []))
        self.header_row, self.header = likeliest
        self.score = wanted.header_score(self.header)
        self.places = wanted.places(self.header)
        self.missing = [column for column in wanted.required if column not in self.places]

    def table(self, title: str = "", delimited: bool = False) -> Table:
        if self.fault:
            raise self.fault
        names = self._names()
        rows = []
        for number, cells in chain(self.top, self.records):
            if number <= self.header_row:
                continue
            if delimited and _is_cut(cells, len(self.header)):
                raise _invalid(
                    f"{self.name}, row {number}: there are more cells than the header has columns. "
                    "Put text that holds the separator in double quotes, or give the last column a heading."
                )
            cells += [""] * (len(self.header) - len(cells))
            stray = tuple(cell for place, cell in enumerate(cells) if place not in names and cell.strip())
            rows.append(Row(number, {name: cells[place] for place, name in names.items()}, title, stray))
            if len(rows) > MAX_ROWS or len(rows) * len(names) > MAX_CELLS:
                raise _too_many(self.name)
        return Table(list(names.values()), rows, [])

    def _names(self) -> dict[int, str]:
        if not self.top:
            raise _invalid(f"{self.name} is empty.")
        names = {place: cell.strip() for place, cell in enumerate(self.header) if cell.strip()}
        if self.missing:
            needed = " and ".join(" or ".join(map(repr, self.wanted.required[c][:3])) for c in self.missing)
            seen = ", ".join(repr(heading[:40]) for heading in islice(names.values(), 12))
            raise _invalid(f"{self.name} needs a column headed {needed}. Row {self.header_row} has {seen}.")
        names.update({place: name for name, place in self.places.items()})
        known = {fold(self.header[place]) for place in self.places.values()}
        used: set[str] = set()
        for place, name in names.items():
            if name in used or (name not in self.places and fold(self.header[place]) in known):
                raise _invalid(f"{self.name} has two columns headed {name!r}. Rename or remove one.")
            used.add(name)
        return names


def _is_cut(cells: list[str], width: int) -> bool:
    """A cell too many is a note beside the row, unless the separator may have cut a text or a number."""
    cuts = (b[:1].isspace() or (a[-1:].isdigit() and b[:1].isdigit()) for a, b in pairwise(cells))
    return any(cell.strip() for cell in cells[width:]) and (width == 1 or any(cuts))


def _too_many(name: str) -> TooLarge:
    message = f"{name} is past the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells."
    return TooLarge(ErrorCode.TOO_LARGE, message)


def _nonblank_rows(records: Iterable[list[str]], limit: _SizeLimit) -> Iterator[Record]:
    """The rows that hold something, with their numbers."""
    number = 0
    try:
        for number, cells in enumerate(records, 1):
            text = "".join(cells)
            limit.count(len(cells) or 1, len(text))
            if text.strip():
                yield number, cells
    except csv.Error as error:
        cause = f"a double quote is not closed, or is not doubled inside a quoted cell ({error})"
        raise _invalid(f"{limit.name}, row {number + 1}: {cause}.") from None


def _read_delimited(text: str, name: str, wanted: _WantedColumns) -> Table:
    separators = SEPARATORS
    if declared := SEPARATOR_LINE.match(text):
        separators, text = declared[1], text[declared.end() :]

    def split(separator: str, spaced: bool) -> _TableReader:
        lines = (line[0] for line in re.finditer(r"[^\r\n]*[\r\n]|[^\r\n]+", text))
        records = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=True)
        return _TableReader(records, wanted, _SizeLimit(name))

    def reader_for(separator: str) -> _TableReader:
        # Space after a separator is part of the cell, unless the header is typed that way too.
        plain = split(separator, spaced=False)
        typed_with_spaces = len(plain.header) > 1 and all(cell[:1] == " " for cell in plain.header[1:])
        return split(separator, spaced=True) if typed_with_spaces else plain

    readers = [reader_for(separator) for separator in separators]
    best = max(reader.score for reader in readers)
    faults = []
    # A header of one column fits every separator; the right one splits no row.
    for candidate in (reader for reader in readers if reader.score == best):
        try:
            return candidate.table(delimited=True)
        except Invalid as fault:
            faults.append(fault)
        if len(candidate.header) != 1 or candidate.fault:
            break
    raise faults[0]


def _read_workbook(data: bytes, name: str, wanted: _WantedColumns) -> Table:
    with workbooks.worksheets(data, name) as worksheets:
        limit = _SizeLimit(name)
        sheets = {each: _TableReader(each.rows, wanted, limit) for each in worksheets}
        visible = {each.title: sheet for each, sheet in sheets.items() if not each.hidden and sheet.top}
        if not visible:
            raise _invalid(f"{name} is empty.")
        fitting = {title: sheet for title, sheet in visible.items() if sheet.score.keys and not sheet.missing}
        chosen = fitting or dict([max(visible.items(), key=lambda pair: pair[1].score)])
        tables = [sheet.table(title if len(chosen) > 1 else "") for title, sheet in chosen.items()]
    rows = [row for table in tables for row in table.rows]
    if len(rows) > MAX_ROWS:
        raise _too_many(name)
    header = list(dict.fromkeys(heading for table in tables for heading in table.header))
    left = [_unread(each, sheet) for each, sheet in sheets.items() if sheet.top and each.title not in chosen]
    return Table(header, rows, left)


def _unread(worksheet: workbooks.Worksheet, sheet: _TableReader) -> Unread:
    if worksheet.hidden:
        return Unread(worksheet.title, "it is hidden")
    lacks = "no id and no input" if sheet.score.known else "none of the columns"
    cause = f"it has no column headed {sheet.missing[0]!r}" if sheet.missing else f"it has {lacks}"
    return Unread(worksheet.title, cause, suspect=bool(sheet.score.keys or sheet.score.known))
