"""The inputs that a caller gives, checked against what the content declares."""

import json
from typing import Any

from imprint_client import templates
from imprint_client.errors import Invalid

TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")

_KINDS = {str: "string", bool: "boolean", int: "integer", list: "array", dict: "object", type(None): "null"}


def check_inputs(content: dict[str, Any], inputs: Any) -> dict[str, Any]:
    """The content's own inputs, with defaults filled. Extra ones are left out."""
    if not isinstance(inputs, dict):
        raise Invalid("invalid_inputs", "The inputs must be an object, from each name to its value.")
    declared = templates.declared_inputs(content)
    if missing := [name for name, spec in declared.items() if name not in inputs and "default" not in spec]:
        raise templates.missing_inputs(missing)
    values = {name: inputs[name] if name in inputs else spec["default"] for name, spec in declared.items()}
    wrong = {name: fault for name, value in values.items() if (fault := type_fault(declared[name], value))}
    if wrong:
        raise templates.invalid_inputs(wrong)
    return values


def named_types(declaration: dict[str, Any]) -> list[str]:
    """The JSON Schema types that a declaration names. Naming none allows all."""
    named = declaration.get("type") or list(TYPES)
    return [name for name in (named if isinstance(named, list) else [named]) if name in TYPES]


def allowed_types(declaration: dict[str, Any]) -> set[str]:
    named = set(named_types(declaration))
    return named | {"integer"} if "number" in named else named


def type_of(value: Any) -> str:
    if isinstance(value, float):
        return "integer" if value.is_integer() else "number"
    return _KINDS.get(type(value), type(value).__name__)


def type_fault(declaration: dict[str, Any], value: Any) -> str | None:
    if "type" not in declaration or type_of(value) in allowed_types(declaration):
        return None
    return f"must be of type {' or '.join(named_types(declaration))}, not {type_of(value)}"


def value_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
