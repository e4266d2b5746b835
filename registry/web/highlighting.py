"""Prompts, excerpts and diffs as HTML. In Python, because a template is too slow for thousands of lines."""

import re
import unicodedata
from html import escape
from itertools import groupby
from typing import Any

from django.utils.safestring import SafeString

from imprint_client import jinja, templates
from imprint_client.templates import ContentJson
from imprint_core.compare import textdiff

Mark = tuple[int, int, str]

_CLASSES = {
    "print": "variable",
    "statement": "logic",
    "comment": "remark",
    "raw": "raw",
    "include": "include",
}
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


def marks(text: str, content: ContentJson) -> list[Mark]:
    """Where the tags are in one of the content's texts, each with its CSS class."""
    if templates.is_jinja(content):
        return [(it.start, it.end, _CLASSES[it.kind]) for it in jinja.segments(text) if it.kind != "text"]
    parts = templates.parse(text, templates.literals(content))
    return [
        (it.start, it.end, type(it).__name__.lower()) for it in parts if not isinstance(it, templates.Text)
    ]


def prompt_text(text: str, content: ContentJson) -> SafeString:
    """One of the content's texts with its tags marked."""
    pieces, at = [], 0
    for start, end, kind in marks(text, content):
        pieces += [_exact(text[at:start]), f'<span class="{kind}">{_exact(text[start:end])}</span>']
        at = end
    return SafeString("".join(pieces) + _exact(text[at:]))


def _exact(text: str) -> str:
    # An HTML parser would turn a bare carriage return into a line feed.
    return escape(text, quote=False).replace("\r", "&#13;")


def excerpt(text: str, words: list[str]) -> SafeString:
    """The stretch of a text around the first of the words, with each one marked."""
    pattern = re.compile(f"({'|'.join(map(re.escape, words))})", re.IGNORECASE)
    first = pattern.search(text)
    start = max(first.start() - _EXCERPT_BEFORE, 0) if first else 0
    pieces = map(escape, pattern.split(text[start : start + _EXCERPT_LENGTH]))
    html = "".join(f"<mark>{each}</mark>" if at % 2 else each for at, each in enumerate(pieces))
    return SafeString("…" * (start > 0) + html + "…" * (start + _EXCERPT_LENGTH < len(text)))


def with_logic(comparison: dict[str, Any], old: ContentJson, new: ContentJson) -> dict[str, Any]:
    """The comparison, in which each line of Jinja has got `kinds`: a CSS class for each character."""
    sections = [each for each in comparison["text"] if each["field"].startswith(("template", "messages"))]
    for side, content in (("old", old), ("new", new)):
        for section in sections if templates.is_jinja(content) else ():
            lines = [line for line in section["lines"] if line[side]]
            text = "\n".join(line["text"] for line in lines)
            kinds, at = [""] * len(text), 0
            for start, end, kind in marks(text, content):
                kinds[start:end] = [kind] * (end - start)
            for line in lines:
                line["kinds"] = kinds[at : at + len(line["text"])]
                at += len(line["text"]) + 1
    return comparison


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
    if any(line.get("kinds", ())):
        text = _with_kinds(line, tag)
    elif "words" in line:
        text = "".join([_changed(word, tag) if changed else _plain(word) for word, changed in line["words"]])
    elif line["op"] != "same" and line["text"].isspace():
        text = _changed(line["text"], tag)
    elif line["op"] != "same":
        text = _name_unseen(_plain(line["text"]))
    else:
        text = _plain(line["text"])
    return f'<div class="line {line["op"]}">{numbers}<span>{text}</span></div>'


def _with_kinds(line: Any, tag: str) -> str:
    """A line with its tags coloured. A changed word keeps the colour of its change."""
    html, at = [], 0
    for words, changed in line.get("words") or [(line["text"], False)]:
        html.append(
            _changed(words, tag) if changed else _coloured(words, line["kinds"][at : at + len(words)])
        )
        at += len(words)
    is_whole = line["op"] != "same" and "words" not in line
    return _name_unseen("".join(html)) if is_whole else "".join(html)


def _coloured(text: str, kinds: list[str]) -> str:
    html = []
    for kind, run in groupby(zip(kinds, text, strict=True), lambda pair: pair[0]):
        piece = _plain("".join(character for _, character in run))
        html.append(f'<span class="{kind}">{piece}</span>' if kind else piece)
    return "".join(html)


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
