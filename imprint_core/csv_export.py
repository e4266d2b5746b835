"""CSV that is safe to open in a spreadsheet."""

import csv
import datetime
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")


def csv_lines(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> Iterator[str]:
    """CSV a line at a time. Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    # writerow returns what its file's write does, which here is the line.
    writer = csv.writer(SimpleNamespace(write=str))
    yield "\ufeff" + writer.writerow(map(_safe_cell, header))  # Without a BOM, Excel garbles UTF-8.
    for row in rows:
        yield writer.writerow(map(_safe_cell, row))


def _safe_cell(value: Any) -> Any:
    if isinstance(value, dict | list | bool):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, datetime.date):
        return value.isoformat()
    if value is None or isinstance(value, int | float):
        return value
    text = str(value)
    return "'" + text if FORMULA.match(text) else text
