"""Cuts a Prompty body into tags, texts, role lines and Markdown images.

Prompty renders first, and looks for roles in the result. Here they are found in the template, so that no
value can make one.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from imprint_client import jinja, templates
from imprint_client.errors import Invalid
from registry.transfer.items import unreadable

# While the body is searched, each tag stands as one character that no decoded file can hold.
_SILENT, _VALUE, _ROLE_VALUE = _MARKS = "\ud800\ud801\ud802"
_MARK = re.compile(f"([{_MARKS}])")
_IMAGE = rf"|(?P<alt>!\[[^\[\]{_SILENT}]*+\]\()(?P<url>[^\[) \n{_SILENT}]++)(?P<title>[^\[)\n{_SILENT}]*+)\)"
_OPENING = ("for", "if", "with", "macro", "call", "filter")
# With the spaces that pasted text has, which Prompty takes for white space too.
_SPACES = " \t\xa0\u2009\u202f\u3000"


def _role_line(roles: str, attributes: str = "") -> str:
    role = (
        rf"(?P<role>#?[{_SPACES}]*+(?:system|user|assistant|{roles}|{_ROLE_VALUE}){attributes}[{_SPACES}]*+:)"
    )
    return rf"(?im)^(?P<before>[{_SPACES}{_SILENT}]*+){role}(?P<after>[{_SPACES}{_SILENT}]*+)$"


FIRST_GENERATION = re.compile(_role_line("function") + _IMAGE)
SECOND_GENERATION = re.compile(_role_line("developer", rf"(?:\[\w++[ \t]*+=[^\]\n{_SILENT}]*+\])?"))


class Piece(NamedTuple):
    # That of a Jinja segment, or "role", or "image".
    kind: str
    # Of a role, what stands before the colon. Of an image, its URL.
    text: str
    # That of its first character that is not white space.
    line: int
    tokens: tuple[str, ...] = ()

    @property
    def tag(self) -> str:
        return self.tokens[0] if self.kind == "statement" else ""

    @property
    def is_blank(self) -> bool:
        return self.kind == "comment" or (self.kind == "text" and not self.text.strip())

    def fault(self, problem: str) -> Invalid:
        return unreadable(f"Line {self.line}: {problem}")


def cut(body: str, first_line: int, pattern: re.Pattern[str]) -> Iterator[Piece]:
    line = first_line
    for kind, text, tokens in _cut(_reopen_raw(body, pattern), pattern):
        yield Piece(kind, text, line + text.count("\n", 0, len(text) - len(text.lstrip())), tokens)
        line += text.count("\n")


def blocks(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """Each piece that stands outside any block, alone, and each outermost block with all that it holds."""
    block, depth = [], 0
    for piece in pieces:
        block.append(piece)
        opens = piece.tag in _OPENING or (piece.tag == "set" and "=" not in piece.tokens)
        depth += opens - piece.tag.startswith("end")
        if not depth:
            yield block
            block = []


def _cut(body: str, pattern: re.Pattern[str]) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    segments = list(jinja.segments(body))
    outline = "".join(
        body[each.start : each.end] if each.kind == "text" else _mark(each) for each in segments
    )
    tags = (each for each in segments if each.kind != "text")

    def restored(stretch: str) -> Iterator[tuple[str, str, tuple[str, ...]]]:
        for index, text in enumerate(_MARK.split(stretch)):
            if index % 2:
                tag = next(tags)
                yield tag.kind, body[tag.start : tag.end], tag.tokens
            elif text:
                yield "text", text, ()

    def source(stretch: str) -> str:
        return "".join(text for _, text, _ in restored(stretch))

    position = 0
    for found in pattern.finditer(outline):
        yield from restored(outline[position : found.start()])
        position = found.end()
        if found["role"]:
            yield from restored("".join(found["before"].split()))
            yield "role", source(found["role"]).strip(f"#:{_SPACES}"), ()
            yield from restored("".join(found["after"].split()))
        else:
            _, url, _ = (source(found[group]) for group in ("alt", "url", "title"))
            yield "image", url, ()
    yield from restored(outline[position:])


def _mark(tag: jinja.Segment) -> str:
    if tag.kind in ("statement", "comment"):
        return _SILENT
    return _ROLE_VALUE if any(token.strip("'\"").lower() == "role" for token in tag.tokens) else _VALUE


def _reopen_raw(body: str, pattern: re.Pattern[str]) -> str:
    """A role line counts within a raw block too, so such a block becomes one for each line."""
    texts = []
    for segment in jinja.segments(body):
        text = body[segment.start : segment.end]
        if segment.kind == "raw" and pattern.search(inner := templates.render_text(text, {}, "jinja")):
            text = "\n".join(map(jinja.escape, inner.split("\n")))
        texts.append(text)
    return "".join(texts)
