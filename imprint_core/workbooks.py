"""The worksheets of an xlsx workbook, as rows of text."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import zip_longest
from typing import Any, NamedTuple

from imprint_client.errors import ErrorCode, ImprintError, Invalid, TooLarge
from imprint_core.files import unzip

# A workbook's cells are streamed. Its other parts, such as styles, become one object for each tag.
MAX_CELL_TAGS = 3_000_000
MAX_OTHER_TAGS = 200_000
_CELL_PART = re.compile(rb"[^<]*(<\?[^>]*>\s*)?<(\w+:)?(?P<kind>worksheet|sst|calcChain)\b")
_FORMULA_TAG = re.compile(rb"<(\w+:)?f[\s/>]")


class Unsolved(str):
    """A formula, in place of the value that the workbook does not have for it."""


class Worksheet(NamedTuple):
    title: str
    hidden: bool
    rows: Iterator[list[str]]


@contextmanager
def worksheets(data: bytes, name: str) -> Iterator[list[Worksheet]]:
    """Rows are parsed as they are read, which must be within the block."""
    import openpyxl

    def sheets(stored: io.BytesIO, data_only: bool) -> list[Any]:
        book = openpyxl.load_workbook(stored, read_only=True, data_only=data_only, keep_links=False)
        return opened.enter_context(closing(book)).worksheets

    try:
        # The warnings are about styles and extensions.
        with warnings.catch_warnings(action="ignore"), ExitStack() as opened:
            stored = _defused(data, name)
            solved = sheets(stored, data_only=True)
            # openpyxl gives either values or formulas, so a workbook that has formulas is read twice.
            typed = sheets(stored, data_only=False) if _FORMULA_TAG.search(stored.getbuffer()) else []
            yield [
                Worksheet(sheet.title, sheet.sheet_state != "visible", _cell_texts(sheet, formulas))
                for sheet, formulas in zip_longest(solved, typed)
            ]
    except ImprintError:
        raise
    except Exception as error:  # openpyxl passes on whatever a damaged part makes its parsers raise.
        message = f"{name} is not an xlsx workbook, or is damaged ({error})."
        raise Invalid(ErrorCode.INVALID_TABLE, message) from None


def _defused(data: bytes, name: str) -> io.BytesIO:
    """The workbook unpacked and within the limits, so that openpyxl never decompresses anything."""
    allowance = {True: MAX_CELL_TAGS, False: MAX_OTHER_TAGS}
    stored = io.BytesIO()
    with zipfile.ZipFile(stored, "w") as archive:
        for path, part in unzip(data, name).items():
            of_cells = _CELL_PART.match(part)
            allowance[bool(of_cells)] -= part.count(b"<")
            if min(allowance.values()) < 0:
                limit = f"{MAX_CELL_TAGS:,} XML tags for cells or {MAX_OTHER_TAGS:,} for styles"
                message = f"{name} is past the limit of {limit}. Save the sheet as CSV."
                raise TooLarge(ErrorCode.TOO_LARGE, message)
            if of_cells and of_cells["kind"] == b"sst":
                # openpyxl deletes each `x005F_` from shared strings, and an escaped escape would then be
                # decoded twice. Given one inside another, it leaves the outer one as it was saved.
                part = part.replace(b"x005F_", b"x005x005F_F_")
            archive.writestr(path, part)
    return stored


def _cell_texts(sheet: Any, formulas: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs declare a wrong size, which would cut rows off.
    if formulas is None:
        for values in sheet.iter_rows(values_only=True):
            yield [_cell_text(value) for value in values]
        return
    formulas.reset_dimensions()
    for solved, typed in zip(sheet.iter_rows(), formulas.iter_rows(), strict=True):
        yield list(map(_result, solved, typed))


def _result(solved: Any, typed: Any) -> str:
    # A formula whose result is an empty text has the type "str", and one that failed has "e".
    has_none = solved.data_type == "e" or (solved.value is None and solved.data_type != "str")
    if typed.data_type == "f" and has_none:
        return Unsolved(getattr(typed.value, "text", typed.value))
    return _cell_text(solved.value)


def _cell_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return (_unescaped(value) if "_x" in value else value).replace("\r\n", "\n")
    if isinstance(value, bool):
        return str(value).upper()  # As a spreadsheet shows it, and saves it in CSV.
    if isinstance(value, datetime.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    return str(value).removesuffix(".0")


def _unescaped(text: str) -> str:
    """An escape such as `_x000A_` is a UTF-16 code unit, so two may make one character."""
    from openpyxl.utils.escape import unescape

    return unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
