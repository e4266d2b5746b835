"""Content as the editor's form holds it, and back.

The form state holds only text. JavaScript would reorder integer-like keys and round large numbers, so JSON
values travel as the text of their boxes and are parsed here. What does not parse is kept as typed.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

import msgspec

from imprint_client import templates
from imprint_client.canonical import canonical_bytes
from imprint_client.errors import ErrorCode, Invalid
from imprint_client.input_types import allowed_types, constraints, type_of
from imprint_client.templates import ContentJson
from imprint_core import jsontext
from imprint_core.content.inputs import value_text
from imprint_core.jsontext import Problem, join, problem
from registry.web import message_rows

FormState = dict[str, Any]

JSON_FIELDS = ("config", "tools", "outputSchema")
# The box for fields that the form has no place for. Text in it that does not parse is saved under this key.
OTHER_FIELDS = "otherFields"
# Marks the row of an input whose default was not text when the editor opened.
_NOT_TEXT = "notText"
# Says which option or level a row is, whatever is typed into it. It is no part of the content.
_ROW_KEY = "key"
_OUTCOME_LISTS = {"choice": "options", "score": "scale"}
_OWN_FIELDS = ("type", "description", "default")
_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]++|\\.)*+"|(-?\d[\d.eE+-]*)')

_LISTS = {
    "options": ("value", "description"),
    "scale": ("label", "description"),
    "inputs": ("name", "type", "description", "default", "schema", _NOT_TEXT),
}
_TEXTS = ("type", "mode", "template", "kind", "instructions", *JSON_FIELDS, OTHER_FIELDS)
_TYPES: dict[str, Any] = dict.fromkeys(_TEXTS, str) | dict.fromkeys(_LISTS, list[dict[str, str]])
_TYPES |= {"literal": list[str], "messages": list[message_rows.MessageRow]}
# A browser may hold an unsaved form state that has no syntax.
_WellFormed = msgspec.defstruct("FormState", [*_TYPES.items(), ("syntax", str, "")])


def from_content(content: ContentJson, kind: str, keys: Sequence[str] = ()) -> FormState:
    """Whatever the form cannot hold exactly goes into a box of other fields, so nothing is dropped."""
    state: FormState = {
        "type": kind,
        "mode": "chat" if "messages" in content else "text",
        **{name: _text(content.get(name)) for name in ("template", "kind", "instructions")},
        "syntax": "jinja" if templates.is_jinja(content) else "",
        "messages": [
            message_rows.to_row(it) for it in _list(content.get("messages")) if isinstance(it, dict)
        ],
        **{name: _rows(content.get(name), _LISTS[name]) for name in ("options", "scale")},
        **{name: _box(content.get(name, "")) for name in JSON_FIELDS},
        "inputs": _input_rows(content.get("inputs")),
        "literal": [name for name in _list(content.get("literal")) if isinstance(name, str)],
        OTHER_FIELDS: "",
    }
    held = to_content(state)
    other = {
        name: value
        for name, value in content.items()
        if name not in ("type", OTHER_FIELDS) and value not in ([], {}) and held.get(name) != value
    }
    state[OTHER_FIELDS] = _text(content.get(OTHER_FIELDS))
    if other and not state[OTHER_FIELDS]:
        # Each field has one place, or an edit in the form would be overruled by the box.
        state |= {name: type(state[name])() for name in other.keys() & state.keys() - {"mode"}}
        state[OTHER_FIELDS] = json_text(other)
    for row, key in zip(_outcome_rows(state), keys, strict=False):
        row[_ROW_KEY] = key
    return state


def row_keys(state: FormState) -> list[str]:
    return [row.get(_ROW_KEY, "") for row in _outcome_rows(state)]


def _outcome_rows(state: FormState) -> list[dict[str, str]]:
    listed = _OUTCOME_LISTS.get(state["kind"])
    return state[listed] if listed else []


def to_content(state: Any) -> ContentJson:
    try:
        msgspec.convert(state, _WellFormed)
    except msgspec.ValidationError:
        raise Invalid(ErrorCode.INVALID_REQUEST, "That is not the editor's form. Reload the page.") from None
    content = _form_fields(state)
    if state[OTHER_FIELDS].strip():
        other = _read_box(state[OTHER_FIELDS])
        fits = isinstance(other, dict) and not _in_both(content, other)
        content |= other if fits else {OTHER_FIELDS: state[OTHER_FIELDS]}
    return content


def _form_fields(state: FormState) -> ContentJson:
    content: ContentJson = {"type": state["type"]}
    if state["type"] == "decision":
        content |= {"kind": state["kind"], "instructions": state["instructions"]}
        if listed := _OUTCOME_LISTS.get(state["kind"]):
            content[listed] = [{key: row[key] for key in row if key != _ROW_KEY} for row in state[listed]]
    elif state["mode"] == "chat":
        content["messages"] = [message_rows.to_message(row) for row in state["messages"]]
    else:
        content["template"] = state["template"]
    if state.get("syntax"):
        content["syntax"] = state["syntax"]
    if state["inputs"]:
        content["inputs"] = _inputs(state["inputs"], templates.placeholders(content))
    if state["literal"]:
        content["literal"] = state["literal"]
    return content | {name: _read_box(state[name]) for name in JSON_FIELDS if state[name].strip()}


def _in_both(content: ContentJson, other: Any) -> list[str]:
    """The fields that both the form and the box of other fields fill in."""
    names = other if isinstance(other, dict) else {}
    return [name for name in names if content.get(name) and content[name] != other[name]]


def typing_problems(state: FormState) -> list[Problem]:
    """Faults of the form itself, which validation could only call a value of the wrong type."""
    problems = []
    for name in (*JSON_FIELDS, OTHER_FIELDS):
        try:
            _parse(state[name] if state[name].strip() else "{}")
        except Invalid as error:
            problems.append(problem(name, error.message))
    for name in _in_both(_form_fields(state), _read_box(state[OTHER_FIELDS])):
        problems.append(problem(OTHER_FIELDS, f"The form holds {name} too. Keep one of the two."))
    seen = set()
    for index, row in enumerate(state["inputs"]):
        if (name := row.get("name", "")) in seen:
            message = "is the same as an earlier one" if name else "is required"
            problems.append(problem(join("inputs", index, "name"), message))
        seen.add(name)
        if fault := _schema_fault(row):
            problems.append(problem(join("inputs", index, "schema"), fault))
    return problems


def typing_warnings(state: FormState) -> list[Problem]:
    """Warns of a numeric default that publishing will respell, such as 1.50 as 1.5."""
    warnings = []
    for row in state["inputs"]:
        value = _declaration(row, []).get("default")
        if isinstance(value, float) and (written := _as_published(value)) != row["default"].strip():
            message = f"is a number, and will read {written}: choose the type Text to keep it as typed"
            warnings.append(problem(join("inputs", row.get("name", ""), "default"), message))
    return warnings


def json_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)


def _inputs(rows: list[dict[str, str]], placeholders: list[str]) -> Any:
    inputs = {row.get("name", ""): _declaration(row, placeholders) for row in rows}
    # Two rows with one name cannot both be keys, nor can a schema that is half typed be part of a
    # declaration. They are saved as rows until that is mended.
    return inputs if len(inputs) == len(rows) and not any(map(_schema_fault, rows)) else rows


def _schema_fault(row: dict[str, str]) -> str | None:
    try:
        schema = _parse(row.get("schema", "").strip() or "{}")
    except Invalid as error:
        return error.message
    if not isinstance(schema, dict):
        return 'must be an object, such as {"enum": ["formal", "casual"]}'
    both = [key for key in _OWN_FIELDS if key in schema and (row.get(key) or key == "default")]
    return f"cannot hold the {both[0]}, which has a field of its own" if both else None


def _declaration(row: dict[str, str], placeholders: list[str]) -> dict[str, Any]:
    declared: dict[str, Any] = {}
    if row.get("type"):
        declared["type"] = _read_json(row["type"]) if row["type"].startswith("[") else row["type"]
    if row.get("description"):
        declared["description"] = row["description"]
    if row.get("schema", "").strip() and not _schema_fault(row):
        declared |= _parse(row["schema"])
    if "default" in row:
        taken = {"type": "array"} if row.get("name") in placeholders else declared
        declared["default"] = _read_default(row["default"], taken, _NOT_TEXT in row)
    return declared


def _read_default(text: str, declaration: dict[str, Any], was_not_text: bool) -> Any:
    """It stays text wherever text is allowed. Another value keeps its type if it reads as typed."""
    value = _read_json(text)
    allowed = allowed_types(declaration)
    # Null makes an input of any type optional.
    if was_not_text and _as_published(value) == text and type_of(value) in {*allowed, "null"}:
        return value
    if "string" in allowed:
        return text
    return value if text else None


def _input_rows(inputs: Any) -> list[dict[str, str]]:
    if not isinstance(inputs, dict):
        return _rows(inputs, _LISTS["inputs"])
    rows = []
    for name, declared in inputs.items():
        declared = declared if isinstance(declared, dict) else {}
        kind = value_text(declared.get("type", ""))
        row = {"name": name, "type": kind, "description": _text(declared.get("description"))}
        if schema := constraints(declared):
            row["schema"] = json_text(schema)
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
    """The significant digits."""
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
