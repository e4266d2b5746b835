"""Content as the editor's form holds it, and back.

A sheet holds only text. JavaScript would reorder integer-like keys and round large numbers, so JSON
values travel as the text of their boxes and are parsed here. What does not parse is kept as typed.
"""

import json
import re
from typing import Any

from imprint_client import templates
from imprint_client.canonical import canonical_bytes
from imprint_client.errors import ErrorCode, Invalid
from imprint_core import jsontext
from imprint_core.content import schemas
from imprint_core.content.inputs import allowed_types, type_fault, value_text
from imprint_core.jsontext import Problem, join, problem
from registry.web.markup import json_text

Sheet = dict[str, Any]

JSON_FIELDS = ("config", "tools", "outputSchema")
# Where the text of the box for other fields is kept while it does not parse.
UNREAD = "otherFields"
# Marks the row of an input whose default was not text when the sheet was made.
_NOT_TEXT = "notText"
_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]++|\\.)*+"|(-?\d[\d.eE+-]*)')

_LISTS = {
    "messages": ("role", "content", "name", "placeholder"),
    "options": ("value", "description"),
    "scale": ("label", "description"),
    "inputs": ("name", "type", "description", "default", _NOT_TEXT),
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
    sheet[UNREAD] = _text(content.get(UNREAD))
    if other and not sheet[UNREAD]:
        # Each field has one place, or an edit in the form would be overruled by the box.
        sheet |= {name: type(sheet[name])() for name in other.keys() & sheet.keys() - {"mode"}}
        sheet[UNREAD] = json_text(other)
    return sheet


def from_sheet(sheet: Any) -> dict[str, Any]:
    if not schemas.validator(_SHAPE).is_valid(sheet):
        raise Invalid(ErrorCode.INVALID_REQUEST, "That is not the editor's form. Reload the page.")
    content = _form_fields(sheet)
    if sheet[UNREAD].strip():
        other = _read_box(sheet[UNREAD])
        content |= (
            other if isinstance(other, dict) and not _twice(content, other) else {UNREAD: sheet[UNREAD]}
        )
    return content


def _form_fields(sheet: Sheet) -> dict[str, Any]:
    content: dict[str, Any] = {"type": sheet["type"]}
    if sheet["type"] == "decision":
        content |= {"kind": sheet["kind"], "instructions": sheet["instructions"]}
        if listed := {"choice": "options", "score": "scale"}.get(sheet["kind"]):
            content[listed] = sheet[listed]
    else:
        body = "messages" if sheet["mode"] == "chat" else "template"
        content[body] = sheet[body]
    if sheet["inputs"]:
        content["inputs"] = _inputs(sheet["inputs"], templates.placeholders(content))
    if sheet["literal"]:
        content["literal"] = sheet["literal"]
    return content | {name: _read_box(sheet[name]) for name in JSON_FIELDS if sheet[name].strip()}


def _twice(content: dict[str, Any], other: Any) -> list[str]:
    """The fields that both the form and the box of other fields fill in."""
    names = other if isinstance(other, dict) else {}
    return [name for name in names if content.get(name) and content[name] != other[name]]


def typing_problems(sheet: Sheet) -> list[Problem]:
    """Faults of the form itself, which validation could only call a value of the wrong type."""
    problems = []
    for name in (*JSON_FIELDS, UNREAD):
        try:
            _parse(sheet[name] if sheet[name].strip() else "{}")
        except Invalid as error:
            problems.append(problem(name, error.message))
    for name in _twice(_form_fields(sheet), _read_box(sheet[UNREAD])):
        problems.append(problem(UNREAD, f"The form holds {name} too. Keep one of the two."))
    seen = set()
    for index, row in enumerate(sheet["inputs"]):
        if (name := row.get("name", "")) in seen:
            message = "is the same as an earlier one" if name else "is required"
            problems.append(problem(join("inputs", index, "name"), message))
        seen.add(name)
    return problems


def typing_warnings(sheet: Sheet) -> list[Problem]:
    """A number has one spelling, so a default that is declared as one may not read as it was typed."""
    warnings = []
    for row in sheet["inputs"]:
        value = _declaration(row, []).get("default")
        if isinstance(value, float) and (written := _as_published(value)) != row["default"].strip():
            message = f"is a number, and will read {written}: choose the type Text to keep it as typed"
            warnings.append(problem(join("inputs", row.get("name", ""), "default"), message))
    return warnings


def read_value(text: str, declaration: dict[str, Any]) -> Any:
    """A default or a sample. It stays text wherever text is allowed."""
    return text if "string" in allowed_types(declaration) else _read_json(text)


def _inputs(rows: list[dict[str, str]], placeholders: list[str]) -> Any:
    inputs = {row.get("name", ""): _declaration(row, placeholders) for row in rows}
    # Two rows with one name cannot both be keys. They are saved as rows until one is renamed.
    return inputs if len(inputs) == len(rows) else rows


def _declaration(row: dict[str, str], placeholders: list[str]) -> dict[str, Any]:
    declared: dict[str, Any] = {}
    if row.get("type"):
        declared["type"] = _read_json(row["type"]) if row["type"].startswith("[") else row["type"]
    if row.get("description"):
        declared["description"] = row["description"]
    if "default" in row:
        taken = {"type": "array"} if row.get("name") in placeholders else declared
        declared["default"] = _read_default(row["default"], taken, _NOT_TEXT in row)
    return declared


def _read_default(text: str, declaration: dict[str, Any], was_not_text: bool) -> Any:
    """A default that was not text stays so, for as long as it would be rendered just as it is typed."""
    value = _read_json(text)
    if was_not_text and _as_published(value) == text and not type_fault(declaration, value):
        return value
    return read_value(text, declaration)


def _input_rows(inputs: Any) -> list[dict[str, str]]:
    if not isinstance(inputs, dict):
        return _rows(inputs, _LISTS["inputs"])
    rows = []
    for name, declared in inputs.items():
        declared = declared if isinstance(declared, dict) else {}
        kind = value_text(declared.get("type", ""))
        row = {"name": name, "type": kind, "description": _text(declared.get("description"))}
        if "default" in declared:
            row["default"] = _as_published(declared["default"])
            if not isinstance(declared["default"], str):
                row[_NOT_TEXT] = "true"
        rows.append(row)
    return rows


def _as_published(value: Any) -> str:
    """The text that a published default is rendered as."""
    return value_text(json.loads(canonical_bytes(value)))


def _parse(text: str) -> Any:
    """Strict JSON, in which no number may lose a digit that was typed."""
    value = jsontext.loads(text)
    for number in filter(None, _STRING_OR_NUMBER.findall(text)):
        if _digits(number) != _digits(rounded := repr(json.loads(number))):
            message = f"The number {number[:40]} would be rounded to {rounded}. Put it in quotes to keep it."
            raise Invalid(ErrorCode.INVALID_JSON, message)
    return value


def _digits(number: str) -> str:
    """The significant ones."""
    return re.sub(r"[eE].*|\D", "", number).strip("0")


def _read_json(text: str) -> Any:
    try:
        return _parse(text)
    except Invalid:
        return text


def _rows(items: Any, keys: tuple[str, ...]) -> list[dict[str, str]]:
    objects = [item for item in _list(items) if isinstance(item, dict)]
    return [{key: item[key] for key in keys if isinstance(item.get(key), str)} for item in objects]


def _box(value: Any) -> str:
    return value if isinstance(value, str) else json_text(value)


def _read_box(text: str) -> Any:
    value = _read_json(text)
    return value if isinstance(value, dict | list) else text


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""
