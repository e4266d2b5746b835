"""Texts in the form of Python's `str.format`: `{name}` is a variable, and `{{` and `}}` are braces."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from imprint_client import jinja, templates
from imprint_client.templates import ContentJson
from imprint_core.tables import shorten
from registry.transfer.items import unreadable

_BRACES = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]")


class _Piece(NamedTuple):
    text: str
    # The variable that follows the text. The last piece has none.
    name: str


def to_content(content: ContentJson, first_lines: Mapping[str, int] | None = None) -> ContentJson:
    """Converts each text of a prompt. `first_lines` says, by a text's path, where it starts in its file.

    Braces that were escaped may look like tags afterwards, so its item must have `accept_literal`.
    """
    lines = first_lines or {}
    pieces = {path: list(_pieces(text, lines.get(path, 1))) for path, text in templates.texts(content)}
    every = [piece for found in pieces.values() for piece in found]
    lookalikes = [part for piece in every for part in templates.parse(piece.text)]
    literal = {part.name for part in lookalikes if isinstance(part, templates.Variable)}
    has_include = any(isinstance(part, templates.Include) for part in lookalikes)
    # A plain prompt cannot have `{{name}}` both as a variable and as text.
    if has_include or not literal.isdisjoint(piece.name for piece in every):
        return templates.rewrite_texts(content, lambda path, _: _as_jinja(pieces[path])) | {"syntax": "jinja"}
    plain = templates.rewrite_texts(content, lambda path, _: _as_plain(pieces[path]))
    return plain | {"literal": sorted(literal)} if literal else plain


def _pieces(text: str, first_line: int) -> Iterator[_Piece]:
    held, position = [], 0
    for found in _BRACES.finditer(text):
        held.append(text[position : found.start()])
        position = found.end()
        if found[0] in ("{{", "}}"):
            held.append(found[0][0])
        elif found[1] and found[1].isidentifier():
            yield _Piece("".join(held), found[1])
            held = []
        else:
            line = first_line + text.count("\n", 0, found.start())
            rule = "A variable is a name alone, as in {topic}, and a brace that is text is written twice."
            raise unreadable(f"Line {line}: {shorten(found[0])} cannot be read as an f-string. {rule}")
    yield _Piece("".join(held) + text[position:], "")


def _as_plain(pieces: list[_Piece]) -> str:
    return "".join(text + (name and "{{" + name + "}}") for text, name in pieces)


def _as_jinja(pieces: list[_Piece]) -> str:
    return "".join(jinja.escape(text) + (name and "{{ " + name + " }}") for text, name in pieces)
