"""Content as the editor's form holds it, and back.

A sheet holds only text. JavaScript would reorder integer-like keys and round large numbers, so JSON
values travel as the text of their boxes and are parsed here. What does not parse is kept as typed.
"""

import json
from typing import Any

from imprint_client.errors import Invalid
from registry.content import jsontext, schemas
from registry.web.markup import json_text

Sheet = dict[str, Any]

JSON_FIELDS = ("config", "tools", "outputSchema")
# Where the text of the box for other fields is kept while it does not parse.
UNREAD = "otherFields"

_LISTS = {
    "messages": ("role", "content", "name", "placeholder"),
    "options": ("value", "description"),
    "scale": ("label", "description"),
    "inputs": ("name", "type", "description", "default"),
}
_TEXTS = ("type", "mode", "template", "kind", "instructions", *JSON_FIELDS, UNREAD)
_TEXT = {"type": "string"}
_SHAPE = {
    "type": "object",
    "required": [*_TEXTS, *_LISTS, "literal"],
    "properties": {
        **dict.fromkeys(_TEXTS, _TEXT),
        **{
            name: {"type": "array", "items": {"type": "object", "additionalProperties": _TEXT}}
            for name in _LISTS
        },
        "literal": {"type": "array", "items": _TEXT},
    },
}


def to_sheet(content: dict[str, Any], kind: str) -> Sheet:
    """Whatever the form cannot hold exactly goes into a box of other fields, so nothing is dropped."""
    sheet: Sheet = {
        "type": kind,
        "mode": "chat" if "messages" in content else "text",
        **{name: _text(content.get(name)) for name in ("template", "kind", "instructions")},
        **{name: _rows(content.get(name), _LISTS[name]) for name in ("messages", "options", "scale")},
        **{name: _box(content.get(name, "")) for name in JSON_FIELDS},
        "inputs": _input_rows(content.get("inputs")),
        "literal": [name for name in _list(content.get("literal")) if isinstance(name, str)],
        UNREAD: "",
    }
    held = from_sheet(sheet)
    other = {
        name: value
        for name, value in content.items()
        if name not in ("type", UNREAD) and value not in ([], {}) and held.get(name) != value
    }
    sheet[UNREAD] = _text(content.get(UNREAD)) or (json_text(other) if other else "")
    return sheet


def from_sheet(sheet: Any) -> dict[str, Any]:
    if not schemas.validator(_SHAPE).is_valid(sheet):
        raise Invalid("invalid_request", "That is not the editor's form. Reload the page.")
    content: dict[str, Any] = {"type": sheet["type"]}
    if sheet["type"] == "decision":
        content |= {"kind": sheet["kind"], "instructions": sheet["instructions"]}
        if listed := {"choice": "options", "score": "scale"}.get(sheet["kind"]):
            content[listed] = sheet[listed]
    else:
        body = "messages" if sheet["mode"] == "chat" else "template"
        content[body] = sheet[body]
    if sheet["inputs"]:
        content["inputs"] = _inputs(sheet["inputs"])
    if sheet["literal"]:
        content["literal"] = sheet["literal"]
    content |= {name: _read_box(sheet[name]) for name in JSON_FIELDS if sheet[name].strip()}
    if sheet[UNREAD].strip():
        other = _read_box(sheet[UNREAD])
        content |= other if isinstance(other, dict) else {UNREAD: sheet[UNREAD]}
    return content


def typing_problems(sheet: Sheet) -> list[dict[str, str]]:
    """Faults of the form itself, which validation could only call a value of the wrong type."""
    problems = []
    for name in (*JSON_FIELDS, UNREAD):
        try:
            jsontext.loads(sheet[name] if sheet[name].strip() else "{}")
        except Invalid as error:
            problems.append({"path": name, "message": error.message})
    seen = set()
    for index, row in enumerate(sheet["inputs"]):
        if (name := row.get("name", "")) in seen:
            message = "is the same as an earlier one" if name else "is required"
            problems.append({"path": f"inputs[{index}].name", "message": message})
        seen.add(name)
    return problems


def read_value(text: str, kind: Any) -> Any:
    """A default or a sample as typed: text for a string, otherwise JSON where it reads as JSON."""
    if kind == "string":
        return text
    try:
        return jsontext.loads(text)
    except Invalid:
        return text


def _write_value(value: Any, kind: str) -> str:
    plain = isinstance(value, str) and read_value(value, kind) == value
    return value if plain else json.dumps(value, ensure_ascii=False)


def _inputs(rows: list[dict[str, str]]) -> Any:
    inputs = {}
    for row in rows:
        declared: dict[str, Any] = {}
        if row.get("type"):
            declared["type"] = read_value(row["type"], None) if row["type"].startswith("[") else row["type"]
        if row.get("description"):
            declared["description"] = row["description"]
        if "default" in row:
            declared["default"] = read_value(row["default"], row.get("type"))
        inputs[row.get("name", "")] = declared
    # Two rows with one name cannot both be keys. They are saved as rows until one is renamed.
    return inputs if len(inputs) == len(rows) else rows


def _input_rows(inputs: Any) -> list[dict[str, str]]:
    if not isinstance(inputs, dict):
        return _rows(inputs, _LISTS["inputs"])
    rows = []
    for name, declared in inputs.items():
        declared = declared if isinstance(declared, dict) else {}
        kind = _write_value(declared.get("type", ""), "string")
        row = {"name": name, "type": kind, "description": _text(declared.get("description"))}
        if "default" in declared:
            row["default"] = _write_value(declared["default"], kind)
        rows.append(row)
    return rows


def _rows(items: Any, keys: tuple[str, ...]) -> list[dict[str, str]]:
    objects = [item for item in _list(items) if isinstance(item, dict)]
    return [{key: item[key] for key in keys if isinstance(item.get(key), str)} for item in objects]


def _box(value: Any) -> str:
    return value if isinstance(value, str) else json_text(value)


def _read_box(text: str) -> Any:
    value = read_value(text, None)
    return value if isinstance(value, dict | list) else text


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""
