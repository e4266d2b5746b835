"""A Jinja prompt as a plain one, for callers that can put values in places and do no more."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from imprint_client import templates
from imprint_client.errors import ErrorCode, ImprintError, Invalid
from imprint_client.templates import ContentJson
from imprint_core.jsontext import shortened

if TYPE_CHECKING:
    from imprint_client.jinja import Segment

_NAME_ALONE = re.compile(r"\{\{[-+]?\s*\w+\s*[-+]?\}\}")
_AROUND_AN_INCLUDE = (("with",), ("endwith",))


def as_plain(content: ContentJson, caller: str) -> ContentJson:
    """A plain prompt that renders the same for all inputs, or else a refusal that names the `caller`."""
    if not templates.is_jinja(content):
        return content
    for path, text in templates.texts(content):
        if found := _logic_on_inputs(text):
            line = text.count("\n", 0, found.start) + 1
            tag = shortened(text[found.start : found.end])
            raise unsupported(f"{caller} cannot run Jinja, and {path} has {tag} on line {line}.", path, line)
    probe = {name: f"<{name}>" for name in templates.variables(content)}
    body = _rendered(content, {name: f"{{{{{name}}}}}" for name in probe}, caller)
    literal = [name for name in templates.variables(body) if name not in probe]
    plain = {key: value for key, value in content.items() if key != "syntax"} | body | {"literal": literal}
    # A raw block may hold the very tag of an input, which plain text cannot tell apart from that input.
    if _rendered(plain, probe, caller) != _rendered(content, probe, caller):
        raise unsupported(f"{caller} would fill in a tag that this prompt keeps as text.")
    return plain


def beyond_variables(text: str) -> Iterator["Segment"]:
    """What Jinja takes for a tag in this text, apart from includes and `{{name}}`."""
    from imprint_client import jinja

    for segment in jinja.segments(text):
        is_name = _NAME_ALONE.fullmatch(text, segment.start, segment.end)
        if segment.kind not in ("text", "include") and not is_name:
            yield segment


def unsupported(cause: str, path: str | None = None, line: int | None = None) -> Invalid:
    detail = {key: value for key, value in (("path", path), ("line", line)) if value}
    return Invalid(ErrorCode.UNSUPPORTED_TEMPLATE, cause, detail)


def _logic_on_inputs(text: str) -> "Segment | None":
    """A text that reads no input is the same for every caller, whatever its tags do."""
    from imprint_client import jinja

    reads = cache(lambda source: bool(jinja.analyze(source).variables))
    for segment in beyond_variables(text) if reads(text) else ():
        if segment.kind == "statement" and segment.tokens in _AROUND_AN_INCLUDE:
            continue
        if segment.kind == "statement" or (
            segment.kind == "print" and reads(text[segment.start : segment.end])
        ):
            return segment
    return None


def _rendered(content: ContentJson, values: dict[str, Any], caller: str) -> ContentJson:
    """The template or the messages, with placeholders left where they are."""
    body: ContentJson = {key: content[key] for key in ("syntax", "literal", "template") if key in content}
    # Each placeholder is given itself, under a name that no variable can have.
    values = values | {f"#{name}": [{"placeholder": name}] for name in templates.placeholders(content)}
    body["messages"] = [
        {"placeholder": f"#{message['placeholder']}"} if "placeholder" in message else message
        for message in content.get("messages", ())
    ]
    try:
        rendered = templates.render(body, values)
    except ImprintError as error:
        raise unsupported(
            f"{caller} cannot run Jinja, and Imprint could not either. {error.message}"
        ) from None
    return {"template" if isinstance(rendered, str) else "messages": rendered}
