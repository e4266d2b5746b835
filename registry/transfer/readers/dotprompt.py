"""Dotprompt files: YAML front matter above a Handlebars body."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from msgspec import UNSET

from registry.transfer.items import Found, skipped, unreadable
from registry.transfer.readers import bounded_yaml, handlebars
from registry.transfer.readers.base import Folder, file_item

_FENCE = re.compile(r"^---[ \t]*$", re.MULTILINE)
_INPUT_FIELDS = ("type", "description", "default")
# Front matter that says which prompt this is. The file's path and the version's number do that here.
_IDENTITY = ("name", "variant", "version")
_SCALARS = ("string", "number", "integer", "boolean", "null")
_FIELD = re.compile(r"(?P<name>[^(?]+)(?P<optional>\?)?\s*(?:\((?P<kind>.*)\))?", re.DOTALL)


def read(folder: Folder, path: str) -> Iterator[Found]:
    text, find_partial = folder.read_text(path), partial(_partial_text, folder, path)
    if PurePosixPath(path).name.startswith("_"):
        handlebars.to_messages(text, find_partial)
        yield skipped(path, "A partial: it is written into the prompts that use it.")
        return
    front, source, first_line = _split(text)
    body = handlebars.to_messages(source, find_partial, first_line)
    description = front.pop("description", None)
    content = {
        "type": "prompt",
        "messages": body.messages,
        "literal": body.literal,
        "inputs": _inputs(_section(front, "input"), body),
        "tools": _tools(front),
        **_output(front),
        "config": _config(front),
    }
    remark = " ".join(dict.fromkeys(body.remarks))
    yield file_item(path, content, description=str(description) if description else UNSET, remark=remark)


def _partial_text(folder: Folder, user: str, name: str) -> str:
    """`{{> NAME}}` is the file `_NAME.prompt` in the nearest folder above its user, or else the only one."""
    parent, _, stem = name.rpartition("/")
    prompts = [path for path in folder.by_stem.get(f"_{stem}", []) if path.suffix.lower() == ".prompt"]
    named = [path for path in prompts if str(path.parent).endswith(parent)]
    above = [path for path in named if path.parent in PurePosixPath(user).parents]
    if not above and len(named) != 1:
        fault = "is in several folders" if named else "is not among the files"
        raise unreadable(f"the partial _{stem}.prompt {fault}.")
    return folder.read_text(str(max(above or named, key=lambda each: len(each.parts))))


def _split(text: str) -> tuple[dict[str, Any], str, int]:
    """The front matter, the body and the body's first line. Comments may come before the front matter."""
    opening = _FENCE.search(text)
    if not opening or any(line.strip()[:1] not in "#" for line in text[: opening.start()].split("\n")):
        return {}, text, 1
    closing = _FENCE.search(text, opening.end())
    if not closing:
        raise unreadable("The front matter has no closing --- line.")
    front = bounded_yaml.load(text[opening.end() : closing.start()], text.count("\n", 0, opening.end()) + 1)
    if not isinstance(front, dict | None):
        raise unreadable("The front matter must be a set of `key: value` lines.")
    return front or {}, text[closing.end() :], text.count("\n", 0, closing.end()) + 1


def _section(parent: dict[str, Any], key: str, kind: type = dict) -> Any:
    value = parent.pop(key, None)
    if value is not None and not isinstance(value, kind):
        raise unreadable(f"In the front matter, {key} must be {'a list' if kind is list else 'a mapping'}.")
    # A copy, because YAML aliases share their value.
    return kind(value or ())


def _inputs(section: dict[str, Any], body: handlebars.Body) -> dict[str, Any]:
    schema = dict(_json_schema(section.get("schema") or {}, "input.schema"))
    if schema.get("type") != "object":
        raise unreadable("input.schema must describe an object, with one field for each input.")
    required = _section(schema, "required", list)
    inputs: dict[str, Any] = {}
    for name, field in _section(schema, "properties").items():
        if not isinstance(field, dict):
            field = _json_schema(field, f"input.schema.{name}")
        inputs[name] = {key: field[key] for key in _INPUT_FIELDS if key in field}
        if field.keys() - _INPUT_FIELDS and len(body.remarks) < 10:
            body.remarks.append(f"Of the input {name[:60]}, only the type and description are kept.")
    for name, default in _section(section, "default").items():
        inputs.setdefault(name, {})["default"] = default
    for name, declared in inputs.items():
        _settle_absence(declared, optional=name not in required)
    if {"placeholder": "history"} in body.messages:
        inputs["history"] = {"type": "array", "default": []}
    return inputs


def _settle_absence(declared: dict[str, Any], optional: bool) -> None:
    """Handlebars writes nothing for an absent or null value, where Imprint would write `null`."""
    kinds = declared.get("type", [])
    kinds = [kind for kind in (kinds if isinstance(kinds, list) else [kinds]) if kind != "null"]
    if declared.get("default") is None and (optional or "default" in declared):
        declared["default"] = ""
        kinds += ["string"] if kinds and "string" not in kinds else []
    if kinds:
        declared["type"] = kinds[0] if len(kinds) == 1 else kinds


def _tools(front: dict[str, Any]) -> list[Any]:
    listed, defined = _section(front, "tools", list), []
    for tool in _section(front, "toolDefs", list):
        if not isinstance(tool, dict):
            raise unreadable("In the front matter, each of toolDefs must be a mapping.")
        defined.append({key: tool[key] for key in ("name", "description") if key in tool})
        if tool.get("inputSchema"):
            defined[-1]["parameters"] = _json_schema(tool["inputSchema"], "toolDefs.inputSchema")
    names = [tool.get("name") for tool in defined]
    return [{"name": name} for name in listed if name not in names] + defined


def _output(front: dict[str, Any]) -> dict[str, Any]:
    """Takes the schema out of `output`, and leaves in the front matter what the schema does not imply."""
    section = _section(front, "output")
    schema = section.pop("schema", None)
    if section.get("format") == ("json" if schema else "text"):
        del section["format"]
    if section:
        front["output"] = section
    return {"outputSchema": _json_schema(schema, "output.schema")} if schema else {}


def _config(front: dict[str, Any]) -> dict[str, Any]:
    """The model's settings, and all front matter that has no field of its own."""
    settings = _section(front, "config")
    rest = {key: value for key, value in front.items() if key not in _IDENTITY and value is not None}
    if clashes := [key for key in rest if settings.get(key, rest[key]) != rest[key]]:
        raise unreadable(f"The front matter gives {clashes[0]} two values: one at the top and one in config.")
    return rest | settings


def _json_schema(schema: Any, where: str) -> dict[str, Any]:
    """A schema is JSON Schema already, or is in Picoschema, Dotprompt's short notation."""
    if isinstance(schema, dict):
        if schema.get("type") in (*_SCALARS, "object", "array"):
            return schema
        if isinstance(schema.get("properties"), dict):
            return {**schema, "type": "object"}
    return _picoschema(schema, where)


def _picoschema(schema: Any, where: str) -> dict[str, Any]:
    if isinstance(schema, dict):
        return _object(schema, where)
    if not isinstance(schema, str):
        raise unreadable(f"{where} must be a type's name or a set of fields.")
    kind, described = _kind_and_description(schema)
    if kind.endswith("[]") and kind.count("[]") <= 4:
        return {"type": "array", "items": _picoschema(kind.removesuffix("[]"), where), **described}
    if kind in _SCALARS:
        return {"type": kind, **described}
    if kind == "any":
        return described
    advice = "If code defines it, write its fields in the file."
    raise unreadable(f"{where} is {kind[:60]!r}, which is no Picoschema type. {advice}")


def _kind_and_description(text: str) -> tuple[str, dict[str, Any]]:
    kind, _, description = text.partition(",")
    return kind.strip(), {"description": description.strip()} if description.strip() else {}


def _object(fields: dict[str, Any], where: str) -> dict[str, Any]:
    properties: dict[str, Any] = {}
    required = []
    others: Any = False
    for key, value in fields.items():
        if key == "(*)":
            others = _picoschema(value, f"{where}.(*)")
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
    kind, described = _kind_and_description(bracketed or "object")
    if kind == "object":
        return _picoschema(value, where) | described
    if kind == "array":
        return {"type": "array", "items": _picoschema(value, where), **described}
    if kind == "enum" and isinstance(value, list):
        return {"enum": list(value), **described}
    raise unreadable(f"{where} must be (array), (object), or (enum) with a list of values.")


def _allow_null(schema: dict[str, Any]) -> None:
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"].append(None)
    elif schema.get("type", "null") != "null":
        schema["type"] = [schema["type"], "null"]
