"""The API spells keys in camelCase, except inside whatever a digest covers."""

import re
from collections.abc import Callable
from typing import Any

_VERBATIM = {"package", "report", "plan", "content", "installed", "detail"}


def camel_name(name: str) -> str:
    return re.sub("_(.)", lambda found: found[1].upper(), name)


def camel_case(value: Any) -> Any:
    return _recase(value, camel_name)


def snake_case(value: Any) -> Any:
    return _recase(value, lambda key: re.sub("[A-Z]", lambda found: f"_{found[0].lower()}", key))


def _recase(value: Any, convert: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_recase(item, convert) for item in value]
    if isinstance(value, dict):
        return {
            convert(key): item if key in _VERBATIM else _recase(item, convert) for key, item in value.items()
        }
    return value
