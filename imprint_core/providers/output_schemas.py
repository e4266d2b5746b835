"""Other ways to ask for an output schema, for a provider that does not take it as it was written.

Neither promises a valid reply, so callers check each reply against the schema itself.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from .signatures import Message

Schema = Mapping[str, Any]

_KEPT = {"type", "title", "description", "required", "enum", "const", "$ref"}
_SAYS_NOTHING = {"$schema", "$id", "$comment", "additionalProperties"}
_FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"}
_SHAPES = {"type", "properties", "items", "enum", "const", "$ref", "anyOf", "oneOf"}
_FENCED = re.compile(r"\s*```(?:json)?[ \t]*\r?\n(.*)```\s*", re.DOTALL)


class _TooOpen(Exception):
    """A strict schema could not allow the answers that this one asks for."""


def strict_form(schema: Schema) -> Schema | None:
    """The schema with its objects closed and its limits moved into descriptions, if that loses no answer."""
    try:
        return _closed(schema)
    except _TooOpen:
        return None


def _closed(schema: Any) -> dict[str, Any]:
    _check_closable(schema)
    closed: dict[str, Any] = {}
    limits = {}
    for keyword, value in schema.items():
        if keyword in ("properties", "$defs", "definitions"):
            closed[keyword] = {name: _closed(member) for name, member in value.items()}
        elif keyword in ("anyOf", "oneOf"):
            closed["anyOf"] = [_closed(member) for member in value]
        elif keyword == "items":
            closed[keyword] = _closed(value)
        elif keyword in _KEPT or (keyword == "format" and value in _FORMATS):
            closed[keyword] = value
        elif keyword not in _SAYS_NOTHING:
            limits[keyword] = value
    if "properties" in closed:
        closed = {"type": "object"} | closed | {"additionalProperties": False}
    if "items" in closed:
        closed.setdefault("type", "array")
    if limits:
        note = f"It must also meet {json.dumps(limits, ensure_ascii=False)}."
        closed["description"] = f"{closed.get('description', '')} {note}".strip()
    return closed


def _check_closable(schema: Any) -> None:
    if not isinstance(schema, Mapping) or not schema.keys() & _SHAPES:
        raise _TooOpen
    if schema.keys() & {"allOf", "patternProperties", "prefixItems", "if", "dependentSchemas"}:
        raise _TooOpen
    kinds = schema.get("type", ())
    if "object" in kinds or "properties" in schema:
        named = schema.get("properties", {})
        others = schema.get("additionalProperties", not named)
        if others is not False or schema.keys() & {"anyOf", "oneOf", "$ref"}:
            raise _TooOpen
        if "properties" not in schema or not named.keys() >= set(schema.get("required", ())):
            raise _TooOpen
    if "array" in kinds and "items" not in schema:
        raise _TooOpen


def asked_in_words(messages: Sequence[Message], schema: Schema) -> list[Message]:
    """Adds to the first system message, since many models take only one."""
    spelt = json.dumps(schema, ensure_ascii=False)
    wish = f"Give your final answer as JSON that matches this schema, with nothing around it: {spelt}"
    if not messages or messages[0].get("role") not in ("system", "developer"):
        return [{"role": "system", "content": wish}, *messages]
    content = messages[0].get("content") or ""
    more = f"{content}\n\n{wish}" if isinstance(content, str) else [*content, {"type": "text", "text": wish}]
    return [{**messages[0], "content": more}, *messages[1:]]


def unfenced(text: str) -> str:
    """A model that is only asked for JSON often puts it in a Markdown block."""
    found = _FENCED.fullmatch(text)
    return found[1].strip() if found else text
