"""Turning a draft's logic on and off, which changes its syntax between plain and Jinja."""

from collections.abc import Iterator
from typing import Any

from imprint_client import jinja, templates
from imprint_client.errors import ErrorCode, Invalid
from imprint_client.templates import ContentJson
from imprint_core.content.logic import logic_tags


def as_jinja(content: ContentJson, run_tags: bool = False) -> ContentJson:
    """The prompt in Jinja, with the same meaning. With `run_tags`, what looks like logic becomes logic."""
    if templates.is_jinja(content):
        return content
    for name in templates.variables(content):
        if jinja.analyze("{{" + name + "}}").variables != [name]:
            message = f"Jinja keeps the name {name} for itself. Rename that variable, and then turn logic on."
            raise Invalid(ErrorCode.INVALID_CONTENT, message)
    literal = templates.literals(content)
    rewritten = templates.rewrite_texts(content, lambda path, text: _escaped(text, literal, run_tags))
    return _without(rewritten, "literal") | {"syntax": "jinja"}


def _escaped(text: str, literal: set[str], run_tags: bool) -> str:
    """Tag by tag, or a raw block would take in the text around it, where logic is yet to be written."""
    pieces = []
    for segment in jinja.segments(text):
        piece = text[segment.start : segment.end]
        is_logic = segment.kind in ("statement", "raw", "comment") and segment.closed
        runs = run_tags and (is_logic or any(logic_tags(piece)))
        pieces.append(piece if runs else templates.to_jinja(piece, literal))
    return "".join(pieces)


def as_plain(content: ContentJson) -> ContentJson:
    """The prompt with no logic. Its meaning is the same, but for the tags that `needs_logic` lists."""
    if not templates.is_jinja(content):
        return content
    plain = _without(templates.rewrite_texts(content, lambda path, text: _unescaped(text)), "syntax")
    filled = set(templates.variables(content))
    literal = [name for name in templates.variables(plain) if name not in filled]
    return plain | {"literal": literal} if literal else plain


def needs_logic(content: ContentJson) -> list[dict[str, Any]]:
    """The tags of a Jinja prompt that would mean something else in a plain one."""
    filled = set(templates.variables(content))
    return [
        {"path": path, "line": line, "tag": piece}
        for path, text in templates.texts(content)
        for line, segment, piece in _tags(text)
        if not _has_a_plain_form(segment, piece, filled)
    ]


def _tags(text: str) -> Iterator[tuple[int, jinja.Segment, str]]:
    line = 1
    for segment in jinja.segments(text):
        piece = text[segment.start : segment.end]
        if segment.kind != "text":
            yield line, segment, piece
        line += piece.count("\n")


def _has_a_plain_form(segment: jinja.Segment, piece: str, filled: set[str]) -> bool:
    if (quoted := _quoted(segment, piece)) is None:
        first, *rest = templates.parse(piece)
        is_input = isinstance(first, templates.Variable) and first.name in filled
        return segment.kind == "include" or (is_input and not rest)
    # A plain prompt cannot keep as text an include, nor a name that it also fills in.
    return not any(
        isinstance(part, templates.Include) or (isinstance(part, templates.Variable) and part.name in filled)
        for part in templates.parse(quoted)
    )


def _unescaped(text: str) -> str:
    pieces = ((segment, text[segment.start : segment.end]) for segment in jinja.segments(text))
    return "".join(piece if (quoted := _quoted(it, piece)) is None else quoted for it, piece in pieces)


def _quoted(segment: jinja.Segment, piece: str) -> str | None:
    """The text of a raw block or an escaped brace, unless it also trims the white space around it."""
    if piece == '{{ "{" }}':
        return "{"
    opening, closing = "{% raw %}", "{% endraw %}"
    is_raw = segment.kind == "raw" and piece.startswith(opening) and piece.endswith(closing)
    return piece[len(opening) : -len(closing)] if is_raw else None


def _without(content: ContentJson, field: str) -> ContentJson:
    return {key: value for key, value in content.items() if key != field}
