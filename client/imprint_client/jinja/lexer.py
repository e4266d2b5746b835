"""Splits a text into its tags, and a tag into tokens, where minijinja would."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..references import is_reference

MAX_TAG_CHARACTERS = 100_000
MAX_FAULTS = 20

_START = re.compile(r"\{[{%#]")
_INCLUDE = re.compile(r"\{\{[ \t]*>([^{}]*)\}\}")
_RAW = re.compile(r"\{%[-+]?\s*+raw\s*+[-+]?%\}", re.ASCII)
_END_RAW = re.compile(r"\{%[-+]?\s*+endraw\s*+[-+]?%\}", re.ASCII)
_TOKEN = re.compile(
    r"""[ \t\r\n\f]*+(
        "(?:[^"\\]|\\.)*+" | '(?:[^'\\]|\\.)*+'
        | (?<=\.)[0-9]+ | [0-9][0-9_]*(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?
        | // | \*\* | [=!<>]= | [-+*/%.,:~|=<>()\[\]{}]
        | (?:\w|[^\x00-\x7f\s])+
        | [^"']
    )""",
    re.VERBOSE | re.DOTALL,
)
_ENDS = {"{{": re.compile(r"\s*+[-+]?\}\}", re.ASCII), "{%": re.compile(r"\s*+[-+]?%\}", re.ASCII)}
_NEEDS_ESCAPE = re.compile(r"\{(?=[{%#]|\Z)")


class Fault(NamedTuple):
    line: int
    # Reads on from "Line 3".
    message: str


class Segment(NamedTuple):
    """A stretch of a text. Positions count code points."""

    kind: Literal["text", "print", "statement", "comment", "raw", "include"]
    start: int
    end: int
    # Those of a print or a statement, or the reference of an include.
    tokens: tuple[str, ...] = ()
    closed: bool = True


def segments(text: str) -> Iterator[Segment]:
    """They cover the text exactly. A tag that is never closed runs to the end of its line."""
    position = unclosed = 0
    while unclosed < MAX_FAULTS and (opening := _START.search(text, position)):
        if position < opening.start():
            yield Segment("text", position, opening.start())
        yield (tag := _tag(text, opening.start()))
        position, unclosed = tag.end, unclosed + (not tag.closed)
    if position < len(text):
        yield Segment("text", position, len(text))


def escape(text: str) -> str:
    """Jinja that prints the text as it is, whatever follows it."""
    if not _NEEDS_ESCAPE.search(text):
        return text
    if _START.search(text) and not _END_RAW.search(text):
        return "{% raw %}" + text + "{% endraw %}"
    return _NEEDS_ESCAPE.sub('{{ "{" }}', text)


def escape_last_brace(source: str) -> str:
    """The same Jinja, fit to have more after it: a last brace would open a tag with what follows."""
    return source[:-1] + escape("{") if source.endswith("{") else source


def _tag(text: str, start: int) -> Segment:
    opening = text[start : start + 2]
    if opening == "{#":
        end = text.find("#}", start + 2)
        return Segment("comment", start, end + 2) if end >= 0 else _unclosed("comment", text, start)
    if raw := _RAW.match(text, start):
        closing = _END_RAW.search(text, raw.end())
        return Segment("raw", start, closing.end()) if closing else _unclosed("raw", text, start)
    if (include := _INCLUDE.match(text, start)) and is_reference(include[1].strip()):
        return Segment("include", start, include.end(), (include[1].strip(),))
    kind: Literal["print", "statement"] = "print" if opening == "{{" else "statement"
    tokens: list[str] = []
    position, depth = start + 2 + text.startswith(("-", "+"), start + 2), 0
    # Only braces are counted, so that a tag with a bracket left open still ends where it seems to.
    while depth or not (closing := _ENDS[opening].match(text, position)):
        if not (token := _TOKEN.match(text, position, start + MAX_TAG_CHARACTERS)):
            return _unclosed(kind, text, start)
        tokens.append(token[1])
        position, depth = token.end(), depth + (token[1] == "{") - (token[1] == "}")
        if depth < 0 or (token[1] == "{" and text.startswith(("{", "%"), position)):
            return _unclosed(kind, text, start)
    return Segment(kind, start, closing.end(), tuple(tokens))


def _unclosed(kind: Literal["print", "statement", "comment", "raw"], text: str, start: int) -> Segment:
    end = text.find("\n", start)
    return Segment(kind, start, len(text) if end < 0 else end, closed=False)
