"""YAML between two `---` lines, above a file's text."""

import re
from typing import Any, NamedTuple

from registry.transfer.items import unreadable
from registry.transfer.readers import bounded_yaml

_FENCE = re.compile(r"^---[ \t]*(?:\n|\Z)", re.MULTILINE)


class Split(NamedTuple):
    fields: dict[str, Any]
    # All that follows the line of the closing `---`, and the number of its first line in the file.
    body: str
    first_line: int = 1
    # All before that line: one YAML document, whose lines are numbered as the file's are.
    above: str = ""


def split(text: str) -> Split:
    """Empty lines and comments may come before the front matter. A text that has none is all body."""
    opening = _FENCE.search(text)
    if not opening or any(line.strip()[:1] not in "#" for line in text[: opening.start()].split("\n")):
        return Split({}, text)
    closing = _FENCE.search(text, opening.end())
    if not closing:
        raise unreadable(f"Line {line_at(text, opening.start())}: the front matter has no closing --- line.")
    first_line = line_at(text, opening.end())
    fields = bounded_yaml.load(text[opening.end() : closing.start()], first_line)
    if not isinstance(fields, dict | None):
        raise unreadable(f"Line {first_line}: the front matter must be a set of `key: value` lines.")
    return Split(fields or {}, text[closing.end() :], line_at(text, closing.end()), text[: closing.start()])


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
