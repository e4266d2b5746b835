"""A prompt whose texts are converted one by one, and which is in Jinja only if one of them needs it.

Until the prompt is put together, a text is an f-string, unless it is marked as `Jinja`.
"""

from collections.abc import Iterable

from imprint_client import jinja as engine
from imprint_client import templates
from imprint_client.templates import ContentJson
from registry.transfer.readers import fstring, jinja


class Jinja(str):
    """A text in Jinja."""


def fixed(text: str) -> str:
    """The f-string that gives this text."""
    return text.replace("{", "{{").replace("}", "}}")


def alternating(pieces: Iterable[str]) -> str:
    """The f-string of a text, a variable's name, a text, and so on."""
    return "".join(f"{{{piece}}}" if index % 2 else fixed(piece) for index, piece in enumerate(pieces))


def without_logic(text: str) -> str | None:
    """The f-string that means the same as the text, if there is one."""
    if not isinstance(text, Jinja):
        return text
    names = set(engine.analyze(text).variables)
    for segment in engine.segments(text):
        is_value = len(segment.tokens) == 1 and (segment.tokens[0] in names or segment.tokens[0] == '"{"')
        if segment.kind not in ("text", "comment", "raw") and not (segment.kind == "print" and is_value):
            return None
    if "\0" in text:
        return None
    # Rendering settles comments, raw blocks and `{{- x -}}`.
    marked = templates.render_text(text, {name: f"\0{name}\0" for name in names}, "jinja")
    return alternating(marked.split("\0"))


def to_content(content: ContentJson) -> ContentJson:
    """Its item must have `accept_literal`, because what looks like a tag in it was text at the source too."""
    simple = {path: without_logic(text) for path, text in templates.texts(content)}
    if None not in simple.values():
        return fstring.to_content(templates.rewrite_texts(content, lambda path, _: simple[path] or ""))
    return jinja.to_content(templates.rewrite_texts(content, lambda _, text: as_jinja(text)))


def as_jinja(text: str) -> str:
    if isinstance(text, Jinja):
        return str(text)
    converted = fstring.to_content({"template": text})
    if templates.is_jinja(converted):
        return str(converted["template"])
    return templates.to_jinja(converted["template"], templates.literals(converted))
