"""Strict JSON: only what every database, language and fingerprint reads the same way."""

import json
import math
from typing import Any

from imprint_client.canonical import MAX_INTEGER
from imprint_client.errors import ErrorCode, Invalid
from imprint_client.errors import join as join

MAX_NESTING = 64

# A `path` and a `message`, and for a fault in a template its `line`.
Problem = dict[str, Any]

_TOO_DEEP = f"nests deeper than the limit of {MAX_NESTING} levels"
_TOO_BIG = "is an integer past 2^53, which JSON readers round: write it as a string"
# From here on the canonical form has an exponent, and so reads back as a float.
_FIRST_WITH_EXPONENT = 1e21


class _Repeated(dict[str, Any]):
    """An object that gave a key twice, marked so that the error can say where it is."""

    key: str


def loads(data: bytes | str, envelope: int = 0) -> Any:
    """Parse JSON. `envelope` is how many outer levels only wrap content, and so do not count as nesting."""
    try:
        value = _decode(data if isinstance(data, str) else data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise Invalid(ErrorCode.INVALID_JSON, f"The JSON is not UTF-8, at byte {error.start}.") from None
    except json.JSONDecodeError as error:
        where = {"line": error.lineno, "column": error.colno}
        message = f"Not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}."
        raise Invalid(ErrorCode.INVALID_JSON, message, where) from None
    except RecursionError:
        raise Invalid(ErrorCode.INVALID_JSON, f"The JSON {_TOO_DEEP}.") from None
    for fault in faults(value, envelope):
        detail = {"path": fault["path"], "problems": [fault]}
        raise Invalid(ErrorCode.INVALID_JSON, sentence(fault, whole="The JSON"), detail)
    return value


def faults(value: Any, envelope: int = 0) -> list[Problem]:
    """The first place, if any, where a value is not strict JSON."""
    if (found := _fault(value, MAX_NESTING + envelope)) is None:
        return []
    message, *steps = found
    return [problem(join("", *reversed(steps)), str(message))]


def problem(path: str, message: str) -> Problem:
    return {"path": path, "message": message}


def sentence(fault: Problem, whole: str = "The content") -> str:
    return f"{fault['path'] or whole} {fault['message']}."


def shortened(text: str) -> str:
    """For a message that quotes it."""
    return text if len(text) <= 60 else text[:59] + "…"


def without(mapping: dict[str, Any], *keys: str) -> dict[str, Any]:
    unwanted = set(keys)
    return {key: value for key, value in mapping.items() if key not in unwanted}


def _fault(value: Any, levels: int) -> list[str | int] | None:
    """A message, then the steps from the fault out to `value`. Paths are built only for a fault."""
    if isinstance(value, dict):
        if isinstance(value, _Repeated):
            return ["is a duplicate key", value.key]
        for key in value:
            if not isinstance(key, str):
                return [f"has the key {key!r}, which is not a string"]
            if message := _scalar_fault(key):
                return [f"has a key that {message}"]
    elif not isinstance(value, list):
        message = _scalar_fault(value)
        return [message] if message else None
    if levels == 0:
        return [_TOO_DEEP]
    for step, member in value.items() if isinstance(value, dict) else enumerate(value):
        if found := _fault(member, levels - 1):
            return [*found, step]
    return None


def _scalar_fault(value: Any) -> str | None:
    if isinstance(value, str):
        if "\0" in value:
            return f"holds a NUL character at position {value.index(chr(0))}"
        if not value.isascii():
            try:
                value.encode()
            except UnicodeEncodeError as error:
                return f"holds a lone surrogate at position {error.start}"
    elif isinstance(value, int):
        if abs(value) > MAX_INTEGER:
            return _TOO_BIG
    elif isinstance(value, float):
        if not math.isfinite(value):
            return "is NaN or infinite, which JSON cannot hold"
        if MAX_INTEGER < abs(value) < _FIRST_WITH_EXPONENT:
            return _TOO_BIG
    elif value is not None:
        return f"is a {type(value).__name__}, which JSON cannot hold"
    return None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) == len(pairs):
        return members
    repeated = _Repeated()
    for key, value in pairs:
        if key in repeated:
            repeated.key = key
            break
        repeated[key] = value
    return repeated


# Twenty digits are already refused, and Python will not convert thousands.
_decode = json.JSONDecoder(object_pairs_hook=_object, parse_int=lambda digits: int(digits[:20])).decode
