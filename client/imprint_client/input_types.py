"""What an input may declare, and which values fit it."""

import json
from collections.abc import Mapping
from typing import Any

from .errors import ErrorCode, Invalid

TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")

to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode

_NOT_CONSTRAINTS = ("type", "description", "default")

# bool comes before int, which it extends.
_KINDS: dict[type, str] = {
    str: "string",
    bool: "boolean",
    int: "integer",
    list: "array",
    tuple: "array",
    dict: "object",
    type(None): "null",
}


def named_types(declaration: dict[str, Any]) -> list[str]:
    """The JSON Schema types that a declaration names. Naming none allows all."""
    named = declaration.get("type") or list(TYPES)
    return [name for name in (named if isinstance(named, list) else [named]) if name in TYPES]


def allowed_types(declaration: dict[str, Any]) -> set[str]:
    named = set(named_types(declaration))
    return named | {"integer"} if "number" in named else named


def constraints(declaration: dict[str, Any]) -> dict[str, Any]:
    """The keywords of JSON Schema that a declaration has beside its type."""
    return {keyword: held for keyword, held in declaration.items() if keyword not in _NOT_CONSTRAINTS}


def allowed_classes(declaration: dict[str, Any]) -> set[type]:
    """Classes whose every value fits. A value of another class takes `type_fault` to judge."""
    allowed = set() if constraints(declaration) else allowed_types(declaration)
    classes = {kind for kind, name in _KINDS.items() if name in allowed}
    return classes | {float} if "number" in allowed else classes


def type_of(value: Any) -> str:
    """The type that the value has once it is written as JSON."""
    if isinstance(value, float):
        return "integer" if value.is_integer() else "number"
    return next((name for kind, name in _KINDS.items() if isinstance(value, kind)), type(value).__name__)


def type_fault(declaration: dict[str, Any], value: Any) -> str | None:
    """A default of null makes an input of any type optional, and null then stands for leaving it out."""
    if value is None and declaration.get("default", ...) is None:
        return None
    if "type" in declaration and type_of(value) not in allowed_types(declaration):
        return f"must be of type {' or '.join(named_types(declaration))}, not {type_of(value)}"
    return _schema_fault(declaration, value) if constraints(declaration) else None


def _schema_fault(declaration: dict[str, Any], value: Any) -> str | None:
    from .schemas import validator

    try:
        checker, plain = validator(declaration), json.loads(to_json(value))
        if not checker.is_affordable(plain):
            return "has too many values to be checked against so large a schema"
        reasons = checker.errors(plain)
    except (TypeError, ValueError, RecursionError) as error:
        return f"cannot be written as JSON: {error}"
    return f"does not fit its schema: {'; '.join(reasons[:3])}" if reasons else None


def missing_inputs(names: list[str]) -> Invalid:
    noun = "input" if len(names) == 1 else "inputs"
    return Invalid(ErrorCode.MISSING_INPUTS, f"Missing {noun}: {', '.join(names)}.", {"missing": names})


def invalid_inputs(problems: Mapping[str, str]) -> Invalid:
    """The error for inputs of the wrong kind, from each one's name and what it must be."""
    message = " ".join(f"The input {name} {fault}." for name, fault in problems.items())
    found = [{"path": f"inputs.{name}", "message": fault} for name, fault in problems.items()]
    return Invalid(ErrorCode.INVALID_INPUTS, message, {"problems": found})


def check_types(declared: Mapping[str, dict[str, Any]], values: Mapping[str, Any]) -> None:
    wrong = {name: fault for name, spec in declared.items() if (fault := type_fault(spec, values[name]))}
    if wrong:
        raise invalid_inputs(wrong)
