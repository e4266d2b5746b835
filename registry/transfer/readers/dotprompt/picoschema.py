"""Picoschema, Dotprompt's short notation, as JSON Schema."""

import re
from typing import Any

from imprint_client.schemas import KEYWORDS

Keys = tuple[str | int, ...]

# Not Picoschema, but often written for it, as is `string[]`.
UNION = r'"[^"\\\n]*+"(?: *+\| *+"[^"\\\n]*+")++'

_SCALARS = ("string", "number", "integer", "boolean", "null")
_TYPES = (*_SCALARS, "object", "array")
_FIELD = re.compile(r"(?P<name>[^(?]+)(?P<optional>\?)?\s*(?:\((?P<kind>.*)\))?", re.DOTALL)
_NAME = re.compile(r"[\w.$/-]{1,100}")


class Fault(Exception):
    """Something wrong in the front matter, under these keys."""

    def __init__(self, keys: Keys, predicate: str) -> None:
        super().__init__(f"{'.'.join(str(key)[:60] for key in keys)} {predicate}")
        self.keys = keys


class Reader:
    """With `closed`, an object takes no fields but its own. Dotprompt holds no caller to that."""

    def __init__(self, closed: bool) -> None:
        self.closed = closed
        # The schemas that an application's code defines. Each is read as any value.
        self.unknown: list[str] = []
        # The fields that are written in JSON Schema among Picoschema's.
        self.mixed: list[str] = []

    def read(self, schema: Any, keys: Keys) -> dict[str, Any]:
        """The schema may be JSON Schema already."""
        if isinstance(schema, dict):
            if schema.get("type") in _TYPES:
                return self._json_schema(schema, keys)
            if isinstance(schema.get("properties"), dict):
                return self._json_schema(schema | {"type": "object"}, keys)
        return self._short(schema, keys)

    def _json_schema(self, schema: Any, keys: Keys) -> Any:
        """Authors mix the two, and write `name: string` among JSON Schema's properties."""
        if not isinstance(schema, dict):
            return self._short(schema, keys) if isinstance(schema, str) else schema
        schema = dict(schema)
        if isinstance(fields := schema.get("properties"), dict):
            schema["properties"] = {
                name: self._json_schema(field, (*keys, "properties", name)) for name, field in fields.items()
            }
        if "items" in schema:
            schema["items"] = self._json_schema(schema["items"], (*keys, "items"))
        return schema

    def _short(self, schema: Any, keys: Keys) -> dict[str, Any]:
        if isinstance(schema, dict):
            return self._mixed(schema, keys) if _is_only_json_schema(schema) else self._object(schema, keys)
        if not isinstance(schema, str):
            raise Fault(keys, "must be a type's name or a set of fields.")
        if re.fullmatch(UNION, schema):
            return {"enum": schema.split('"')[1::2]}
        kind, described = _kind_and_description(schema)
        if kind.endswith("[]") and kind.count("[]") <= 4:
            return {"type": "array", "items": self._short(kind.removesuffix("[]"), keys), **described}
        if kind in _TYPES:
            return {"type": kind, **described}
        if not _NAME.fullmatch(kind):
            raise Fault(keys, f"is {kind[:60]!r}, which is no Picoschema type.")
        self.unknown += [kind] if kind != "any" else []
        return described

    def _mixed(self, schema: dict[str, Any], keys: Keys) -> dict[str, Any]:
        self.mixed.append(str(keys[-1]))
        items = schema.get("items")
        if isinstance(items, dict) and not ("type" in items and items.keys() <= KEYWORDS):
            schema = schema | {"items": self._short(items, (*keys, "items"))}
        return dict(self._json_schema(schema, keys))

    def _object(self, fields: dict[str, Any], keys: Keys) -> dict[str, Any]:
        properties: dict[str, Any] = {}
        required = []
        others: dict[str, Any] = {"additionalProperties": False} if self.closed else {}
        for key, value in fields.items():
            if key == "(*)":
                others = {"additionalProperties": self._short(value, (*keys, key))}
                continue
            field = _FIELD.fullmatch(key)
            if not field or (name := field["name"].strip()) in properties:
                raise Fault((*keys, key), "is malformed or occurs twice.")
            properties[name] = self._field(field["kind"], value, (*keys, key))
            if field["optional"]:
                _allow_null(properties[name])
            else:
                required.append(name)
        needs = {"required": required} if required else {}
        return {"type": "object", "properties": properties, **needs, **others}

    def _field(self, bracketed: str | None, value: Any, keys: Keys) -> dict[str, Any]:
        kind, described = _kind_and_description(bracketed or "object")
        if kind == "object":
            return self._short(value, keys) | described
        if kind == "array":
            return {"type": "array", "items": self._short(value, keys), **described}
        if kind == "enum" and isinstance(value, list):
            return {"enum": list(value), **described}
        raise Fault(keys, "must be (array), (object), or (enum) with a list of values.")


def _is_only_json_schema(fields: dict[str, Any]) -> bool:
    """`{type: string, description: string}` is Picoschema too, for an object with those two fields."""
    if not fields.keys() <= KEYWORDS or fields.get("type") not in _TYPES:
        return False
    return fields["type"] not in _SCALARS or not all(map(_may_be_short, fields.values()))


def _may_be_short(value: Any) -> bool:
    if not isinstance(value, str):
        return isinstance(value, dict)
    return bool(re.fullmatch(UNION, value) or _NAME.fullmatch(_kind_and_description(value)[0].rstrip("[]")))


def _kind_and_description(text: str) -> tuple[str, dict[str, Any]]:
    kind, _, description = text.partition(",")
    return kind.strip(), {"description": description.strip()} if description.strip() else {}


def _allow_null(schema: dict[str, Any]) -> None:
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"].append(None)
    elif schema.get("type", "null") != "null":
        schema["type"] = [schema["type"], "null"]
