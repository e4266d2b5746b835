"""What makes content publishable, and its sealed form."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from imprint_client import templates
from imprint_client.canonical import canonical_bytes, fingerprint
from imprint_client.errors import ErrorCode, Invalid, TooLarge
from imprint_core import jsontext
from imprint_core.content import schemas
from imprint_core.jsontext import Problem, join, problem

from .inputs import TYPES, type_fault

MAX_CONTENT_BYTES = 2 * 1024 * 1024
MAX_PROBLEMS = 100
KINDS = ("yes_no", "choice", "score")
# The last four are what Gemini, LangChain and older OpenAI prompts call the same roles.
ROLES = ("system", "developer", "user", "assistant", "tool", "model", "human", "ai", "function")

Check = Callable[[Any, str], Iterator[Problem]]

_EMPTY: tuple[Any, ...] = (None, "", [], {})


class Sealed(NamedTuple):
    content: dict[str, Any]
    data: bytes
    content_hash: str


def problems(content: Any) -> list[Problem]:
    """Why `content` cannot be published. Each message reads on from its path."""
    return jsontext.faults(content) or _problems(without_empty_fields(content))


def seal(content: Any) -> Sealed:
    if found := jsontext.faults(content):
        raise invalid_content(found)
    content = without_empty_fields(content)
    data = canonical_bytes(content)
    check_size(len(data))
    if found := _problems(content):
        raise invalid_content(found)
    return Sealed(content, data, fingerprint(data))


def invalid_content(found: list[Problem]) -> Invalid:
    shown = " ".join(jsontext.sentence(fault) for fault in found[:3])
    more = f" And {len(found) - 3} more." if len(found) > 3 else ""
    return Invalid(ErrorCode.INVALID_CONTENT, f"Invalid content: {shown}{more}", {"problems": found})


def check_size(size: int) -> None:
    if size > MAX_CONTENT_BYTES:
        raise TooLarge(
            ErrorCode.TOO_LARGE, "The content is past the limit of 2 MiB.", {"limit": MAX_CONTENT_BYTES}
        )


def without_empty_fields(content: Any) -> Any:
    """A copy without the content's own empty fields. What users nest in them stays as it is."""
    if not isinstance(content, dict):
        return content
    content = _trimmed(content, _OPTIONAL)
    for field in ("messages", "options", "scale", "tools"):
        if isinstance(content.get(field), list):
            content[field] = [
                _trimmed(item, ("description", "name", "parameters")) for item in content[field]
            ]
    if isinstance(content.get("inputs"), dict):
        declared = content["inputs"].items()
        content["inputs"] = {name: _trimmed(spec, ("description", "type")) for name, spec in declared}
    return content


def _trimmed(value: Any, optional: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: held for key, held in value.items() if key not in optional or held not in _EMPTY}


def _problems(content: Any) -> list[Problem]:
    if not isinstance(content, dict):
        return [problem("", "must be an object")]
    if content.get("type") not in ("prompt", "decision"):
        return [problem("type", "must be prompt or decision")]
    check = _prompt if content["type"] == "prompt" else _decision
    return list(islice(check(content), MAX_PROBLEMS))


def _prompt(content: dict[str, Any]) -> Iterator[Problem]:
    yield from _fields(content, "", _PROMPT_FIELDS)
    if "template" in content and "messages" in content:
        yield problem("messages", "cannot be given beside a template: keep one of the two")
    elif "template" not in content and "messages" not in content:
        yield problem("template", "is required, or else messages")
    declared = content.get("inputs")
    for name in templates.placeholders(content):
        spec = declared.get(name) if isinstance(declared, dict) else None
        if not isinstance(spec, dict):
            continue
        if spec.get("type", "array") not in ("array", ["array"]):
            yield problem(join("inputs", name, "type"), "must be array, because this input is a placeholder")
        default = spec.get("default", [])
        if not isinstance(default, list) or not all(isinstance(message, dict) for message in default):
            yield problem(join("inputs", name, "default"), "must be a list of messages")


def _decision(content: dict[str, Any]) -> Iterator[Problem]:
    yield from _fields(content, "", _DECISION_FIELDS, required=("kind", "instructions"))
    for field, kind in (("options", "choice"), ("scale", "score")):
        if content.get("kind") == kind and field not in content:
            yield problem(field, f"is required for a {kind}")
        elif content.get("kind") in KINDS and content["kind"] != kind and field in content:
            yield problem(field, f"belongs only to a {kind}")


def _fields(
    value: Any, path: str, checks: dict[str, Check], required: tuple[str, ...] = ()
) -> Iterator[Problem]:
    if not isinstance(value, dict):
        yield problem(path, "must be an object")
        return
    for field in required:
        if field not in value:
            yield problem(join(path, field), "is required")
    for field, held in value.items():
        if field in checks:
            yield from checks[field](held, join(path, field))
        else:
            yield problem(join(path, field), f"is not a known field: use {', '.join(checks)}")


def _rule(holds: Callable[[Any], Any], message: str) -> Check:
    def check(value: Any, path: str) -> Iterator[Problem]:
        if not holds(value):
            yield problem(path, message)

    return check


def _one_of(choices: tuple[str, ...]) -> Check:
    return _rule(lambda value: value in choices, f"must be one of {', '.join(choices)}")


def _matching(pattern: str, message: str) -> Check:
    return _rule(lambda value: isinstance(value, str) and re.fullmatch(pattern, value), message)


def _record(checks: dict[str, Check], *required: str) -> Check:
    return lambda value, path: _fields(value, path, checks, required)


def _list_of(check_item: Check, unique: str | None = None, sizes: range | None = None) -> Check:
    def check(value: Any, path: str) -> Iterator[Problem]:
        if not isinstance(value, list):
            yield problem(path, "must be a list")
            return
        if sizes and len(value) not in sizes:
            yield problem(path, f"must have {sizes[0]} to {sizes[-1]} items, not {len(value)}")
        seen = set()
        for index, item in enumerate(value):
            yield from check_item(item, join(path, index))
            if unique and isinstance(item, dict) and isinstance(key := item.get(unique), str) and key:
                if key in seen:
                    yield problem(join(path, index, unique), "is the same as an earlier one")
                seen.add(key)

    return check


def _message(value: Any, path: str) -> Iterator[Problem]:
    if isinstance(value, dict) and "placeholder" in value:
        return _fields(value, path, {"placeholder": _identifier})
    return _fields(value, path, _MESSAGE_FIELDS, required=("role", "content"))


def _inputs(value: Any, path: str) -> Iterator[Problem]:
    if not isinstance(value, dict):
        yield problem(path, "must be an object, from each input's name to its declaration")
        return
    for name, spec in value.items():
        here = join(path, name)
        yield from _identifier(name, here)
        found = list(_fields(spec, here, _INPUT_FIELDS))
        yield from found
        if not found and "default" in spec and (fault := type_fault(spec, spec["default"])):
            yield problem(join(here, "default"), fault)


def _is_type(value: Any) -> bool:
    return all(name in TYPES for name in (value if isinstance(value, list) else [value]))


def _schema(value: Any, path: str) -> Iterator[Problem]:
    if not isinstance(value, dict):
        yield problem(path, "must be a JSON Schema object")
        return
    try:
        schemas.check_schema(value)
    except Invalid as error:
        yield problem(path, f"is not a usable JSON Schema: {error.detail['cause']}")


_anything = _rule(lambda value: True, "")
_string = _rule(lambda value: isinstance(value, str), "must be text")
_words = _rule(lambda value: isinstance(value, str) and value.strip(), "must be text that is not blank")
_object = _rule(lambda value: isinstance(value, dict), "must be an object")
_identifier = _rule(
    lambda value: isinstance(value, str) and value.isidentifier(),
    "must be a name of letters, digits and underscores that does not start with a digit",
)

_MESSAGE_FIELDS = {"role": _one_of(ROLES), "content": _string, "name": _string}
_INPUT_FIELDS = {
    "type": _rule(_is_type, f"must be one of {', '.join(TYPES)}, or a list of them"),
    "description": _string,
    "default": _anything,
}
_TOOL_FIELDS = {
    "name": _matching(r"[\w./:-]{1,128}", "must be 1 to 128 letters, digits or any of _ - . / :"),
    "description": _string,
    "parameters": _schema,
    "strict": _rule(lambda value: isinstance(value, bool), "must be true or false"),
}
_INCLUDE_FIELDS = {"ref": _words, "contentHash": _matching(r"sha256:[0-9a-f]{64}", "must be a fingerprint")}
_PROMPT_FIELDS: dict[str, Check] = {
    "type": _anything,
    "template": _words,
    "messages": _list_of(_message),
    "inputs": _inputs,
    "literal": _list_of(_identifier),
    "config": _object,
    "outputSchema": _schema,
    "tools": _list_of(_record(_TOOL_FIELDS, "name"), unique="name"),
    "includes": _list_of(_record(_INCLUDE_FIELDS, "ref", "contentHash"), unique="ref"),
}
_DECISION_FIELDS: dict[str, Check] = {
    "type": _anything,
    "kind": _one_of(KINDS),
    "instructions": _words,
    "inputs": _inputs,
    "options": _list_of(_record({"value": _words, "description": _string}, "value"), "value", range(2, 256)),
    "scale": _list_of(_record({"label": _words, "description": _string}, "label"), "label", range(2, 11)),
    "config": _object,
}
_OPTIONAL = {*_PROMPT_FIELDS, *_DECISION_FIELDS}
