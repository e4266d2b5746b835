"""Turning a draft's logic on and off, which changes its syntax between plain and Jinja.

The texts stay as their author typed them wherever they can, with spacing and includes.
"""

from collections.abc import Iterator

from imprint_client import jinja, templates
from imprint_client.templates import ContentJson
from imprint_core.content.logic import Tag, logic_tags
from imprint_core.jsontext import Problem, without


def turn_on(content: ContentJson, run_tags: bool = False) -> ContentJson:
    """The prompt in Jinja, with the same meaning. With `run_tags`, what looks like logic becomes logic."""
    if templates.is_jinja(content):
        return content
    literal = templates.literals(content)
    rewritten = templates.rewrite_texts(content, lambda path, text: _escaped(text, literal, run_tags))
    return without(rewritten, "literal") | {"syntax": "jinja"}


def _escaped(text: str, literal: set[str], run_tags: bool) -> str:
    """Tag by tag, or a raw block would take in the text around it, where logic is yet to be written."""
    pieces = []
    for segment in jinja.segments(text):
        piece = text[segment.start : segment.end]
        is_logic = segment.kind in ("statement", "raw", "comment") and segment.closed
        runs = run_tags and (is_logic or any(logic_tags(piece)))
        pieces.append(piece if runs else templates.to_jinja(piece, literal))
    return "".join(pieces)


def turn_off(content: ContentJson) -> ContentJson:
    """The prompt with no logic. Its meaning is the same, but for the tags that `needs_logic` lists."""
    if not templates.is_jinja(content):
        return content
    plain = without(templates.rewrite_texts(content, lambda path, text: _unescaped(text)), "syntax")
    tags = (segment for _, text in templates.texts(content) for segment in jinja.segments(text))
    printed = {segment.tokens for segment in tags if segment.kind == "print"}
    literal = [name for name in templates.variables(plain) if (name,) not in printed]
    return plain | {"literal": literal} if literal else plain


def needs_logic(content: ContentJson) -> list[Tag]:
    """The tags of a Jinja prompt that would mean something else in a plain one."""
    inputs, literal = set(templates.variables(content)), templates.literals(turn_off(content))
    found = []
    for path, text in templates.texts(content):
        tags = list(_tags(text))
        # A plain prompt cannot keep as text an include, nor a name that it also fills in.
        live = [it for it in templates.parse(_unescaped(text), literal) if not isinstance(it, templates.Text)]
        may_unquote = len(live) == sum(_is_plain_tag(piece) for _, _, piece in tags)
        for line, segment, piece in tags:
            is_plain = _is_plain_tag(piece) and (segment.kind == "include" or inputs >= {*segment.tokens})
            if not (is_plain or (may_unquote and _quoted(segment, piece) is not None)):
                found.append(Tag(path=path, line=line, tag=piece))
    return found


def other_warnings(warnings: list[Problem], tags: list[Tag]) -> list[Problem]:
    """Leaves out those about tags that the page lists already."""
    listed = tuple({f"has {each['tag']}," for each in tags})
    return [each for each in warnings if not each["message"].startswith(listed)]


def _tags(text: str) -> Iterator[tuple[int, jinja.Segment, str]]:
    line = 1
    for segment in jinja.segments(text):
        piece = text[segment.start : segment.end]
        if segment.kind != "text":
            yield line, segment, piece
        line += piece.count("\n")


def _is_plain_tag(piece: str) -> bool:
    first, *rest = templates.parse(piece)
    return not rest and not isinstance(first, templates.Text)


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
