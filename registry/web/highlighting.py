"""Prompts, excerpts and diffs as HTML. In Python, because a template is too slow for thousands of lines."""

import re
import unicodedata
from collections.abc import Container
from html import escape
from typing import Any

from django.utils.safestring import SafeString

from imprint_client import templates
from imprint_core.compare import textdiff

# Browsers lay out only the groups of rows that are in view.
_ROWS_IN_GROUP = 100
_SPACE_SIGNS = str.maketrans({" ": "·", "\t": "→", "\r": "␍", "\xa0": "⍽"})
# Characters that have no width, or that pass for a plain space.
_UNSEEN = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\xa0\xad\u034f\u061c\u115f\u1160\u1680\u17b4\u17b5\u180b-\u180f"
    r"\u2000-\u200f\u2028-\u202f\u205f-\u206f\u3000\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffb"
    r"\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
# Emoji and many scripts are spelt with joiners and selectors, which are no surprise after such a character.
_SPELLING = re.compile(r"(?<=[^\x00-\x7f])[\u200c\u200d\ufe0e\ufe0f]")
_EXCERPT_BEFORE, _EXCERPT_LENGTH = 60, 220


def prompt_text(text: str, literal: Container[str] = ()) -> SafeString:
    """A template with its variables and includes marked."""
    pieces = []
    for part in templates.parse(text, literal or ()):
        # An HTML parser would turn a bare carriage return into a line feed.
        piece = escape(text[part.start : part.end], quote=False).replace("\r", "&#13;")
        if not isinstance(part, templates.Text):
            piece = f'<span class="{type(part).__name__.lower()}">{piece}</span>'
        pieces.append(piece)
    return SafeString("".join(pieces))


def excerpt(text: str, words: list[str]) -> SafeString:
    """The stretch of a text around the first of the words, with each one marked."""
    pattern = re.compile(f"({'|'.join(map(re.escape, words))})", re.IGNORECASE)
    first = pattern.search(text)
    start = max(first.start() - _EXCERPT_BEFORE, 0) if first else 0
    pieces = map(escape, pattern.split(text[start : start + _EXCERPT_LENGTH]))
    html = "".join(f"<mark>{each}</mark>" if at % 2 else each for at, each in enumerate(pieces))
    return SafeString("…" * (start > 0) + html + "…" * (start + _EXCERPT_LENGTH < len(text)))


def count_lines(lines: list[Any], operation: str) -> int:
    return sum(line["op"] == operation for line in lines)


def diff(lines: list[Any], split: bool) -> SafeString:
    html = []
    for stretch in textdiff.fold(lines):
        if split:
            pairs = textdiff.side_by_side(stretch["lines"])
            rows = [f'<div class="pair">{_line(old, "old")}{_line(new, "new")}</div>' for old, new in pairs]
        else:
            rows = [_line(line, "old", "new") for line in stretch["lines"]]
        groups = ["".join(rows[at : at + _ROWS_IN_GROUP]) for at in range(0, len(rows), _ROWS_IN_GROUP)]
        body = "".join(groups[:1] + [f'<div class="rows">{group}</div>' for group in groups[1:]])
        if stretch["folded"]:
            count = f"{len(rows):,} unchanged line{'s' * (len(rows) > 1)}"
            body = f"<details><summary>{count}</summary>{body}</details>"
        html.append(body)
    return SafeString("".join(html))


def _line(line: Any, *sides: str) -> str:
    if line is None:
        return '<div class="line blank"></div>'
    numbers = "".join([f'<i data-number="{line[side] or ""}"></i>' for side in sides])
    tag = "ins" if line["op"] == "added" else "del"
    if "words" in line:
        text = "".join([_changed(word, tag) if changed else _plain(word) for word, changed in line["words"]])
    elif line["op"] != "same" and line["text"].isspace():
        text = _changed(line["text"], tag)
    elif line["op"] != "same":
        text = _name_unseen(_plain(line["text"]))
    else:
        text = _plain(line["text"])
    return f'<div class="line {line["op"]}">{numbers}<span>{text}</span></div>'


def _plain(text: str) -> str:
    return escape(text, quote=False).replace("\r", "")


def _changed(text: str, tag: str) -> str:
    shown = text.translate(_SPACE_SIGNS) if text.isspace() else text.replace("\r", "␍")
    return f"<{tag}>{_name_unseen(escape(shown, quote=False))}</{tag}>"


def revealed(text: str) -> SafeString:
    """The text with each invisible character shown by its code point."""
    return SafeString(_name_unseen(escape(text)))


def _name_unseen(html: str) -> str:
    def name(found: re.Match[str]) -> str:
        if _SPELLING.match(html, found.start()):
            return found[0]
        title = unicodedata.name(found[0], "invisible character").capitalize()
        return f'<span class="unseen" title="{title}">U+{ord(found[0]):04X}</span>'

    return _UNSEEN.sub(name, html)
