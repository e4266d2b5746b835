"""Dotprompt's short notation for schemas, as JSON Schema."""

import re
from typing import Any

from registry.transfer.items import unreadable

_SCALARS = ("string", "number", "integer", "boolean", "null")
_FIELD = re.compile(r"(?P<name>[^(?]+)(?P<optional>\?)?\s*(?:\((?P<kind>.*)\))?", re.DOTALL)


def to_json_schema(schema: Any, where: str) -> dict[str, Any]:
    if isinstance(schema, dict):
        if schema.get("type") in (*_SCALARS, "object", "array"):
            return schema
        if isinstance(schema.get("properties"), dict):
            return {**schema, "type": "object"}
    return _convert(schema, where)


def _convert(schema: Any, where: str) -> dict[str, Any]:
    if isinstance(schema, dict):
        return _object(schema, where)
    if not isinstance(schema, str):
        raise unreadable(f"{where} must be a type's name or a set of fields.")
    kind, described = _split(schema)
    if kind.endswith("[]") and kind.count("[]") <= 4:
        return {"type": "array", "items": _convert(kind.removesuffix("[]"), where), **described}
    if kind in _SCALARS:
        return {"type": kind, **described}
    if kind == "any":
        return described
    advice = "If code defines it, write its fields in the file."
    raise unreadable(f"{where} is {kind[:60]!r}, which is no Picoschema type. {advice}")


def _split(text: str) -> tuple[str, dict[str, Any]]:
    kind, _, description = text.partition(",")
    return kind.strip(), {"description": description.strip()} if description.strip() else {}


def _object(fields: dict[str, Any], where: str) -> dict[str, Any]:
    properties: dict[str, Any] = {}
    required = []
    others: Any = False
    for key, value in fields.items():
        if key == "(*)":
            others = _convert(value, f"{where}.(*)")
            continue
        field = _FIELD.fullmatch(key)
        if not field or (name := field["name"].strip()) in properties:
            raise unreadable(f"{where} has a field {key[:60]!r} that is malformed or occurs twice.")
        properties[name] = _field(field["kind"], value, f"{where}.{name}")
        if field["optional"]:
            _allow_null(properties[name])
        else:
            required.append(name)
    needs = {"required": required} if required else {}
    return {"type": "object", "properties": properties, **needs, "additionalProperties": others}


def _field(bracketed: str | None, value: Any, where: str) -> dict[str, Any]:
    kind, described = _split(bracketed or "object")
    if kind == "object":
        return _convert(value, where) | described
    if kind == "array":
        return {"type": "array", "items": _convert(value, where), **described}
    if kind == "enum" and isinstance(value, list):
        return {"enum": list(value), **described}
    raise unreadable(f"{where} must be (array), (object), or (enum) with a list of values.")


def _allow_null(schema: dict[str, Any]) -> None:
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"].append(None)
    elif schema.get("type", "null") != "null":
        schema["type"] = [schema["type"], "null"]
