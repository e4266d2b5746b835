"""What makes content publishable, and its sealed form."""

from typing import Any, NamedTuple

from imprint_client.canonical import canonical_bytes, fingerprint
from imprint_client.errors import ErrorCode, Invalid, TooLarge
from imprint_client.templates import ContentJson
from imprint_core import jsontext
from imprint_core.jsontext import Problem
from imprint_core.models import ModelError, faults, parse

from .models import Content, DecisionSchema, Prompt

MAX_CONTENT_BYTES = 2 * 1024 * 1024

_OPTIONAL = {"type", *Prompt.__struct_encode_fields__, *DecisionSchema.__struct_encode_fields__}
_OPTIONAL_IN_ITEMS = ("description", "name", "parameters", "tool_calls", "tool_call_id")
_EMPTY: tuple[Any, ...] = (None, "", [], {})


class Sealed(NamedTuple):
    """Content that can be published: as JSON, as a model, and as the bytes that its fingerprint covers."""

    content: ContentJson
    parsed: Content
    data: bytes
    content_hash: str


def problems(content: Any) -> list[Problem]:
    """Why `content` cannot be published. Each message reads on from its path."""
    if found := jsontext.faults(content):
        return found
    return [fault.problem() for fault in faults(Content, without_empty_fields(content))]


def seal(content: Any) -> Sealed:
    if found := jsontext.faults(content):
        raise invalid_content(found)
    content = without_empty_fields(content)
    data = canonical_bytes(content)
    check_size(len(data))
    try:
        return Sealed(content, parse(Content, content), data, fingerprint(data))
    except ModelError as error:
        raise invalid_content([fault.problem() for fault in error.faults]) from None


def invalid_content(found: list[Problem]) -> Invalid:
    shown = " ".join(jsontext.sentence(fault) for fault in found[:3])
    more = f" And {len(found) - 3} more." if len(found) > 3 else ""
    return Invalid(ErrorCode.INVALID_CONTENT, f"Invalid content: {shown}{more}", {"problems": found})


def check_size(size: int) -> None:
    if size > MAX_CONTENT_BYTES:
        message = "The content is past the limit of 2 MiB."
        raise TooLarge(ErrorCode.TOO_LARGE, message, {"limit": MAX_CONTENT_BYTES})


def without_empty_fields(content: Any) -> Any:
    """A copy without the content's own empty fields. What users nest in them stays as it is."""
    if not isinstance(content, dict):
        return content
    content = _trimmed(content, _OPTIONAL)
    if content.get("syntax") == "plain":
        del content["syntax"]
    for field in ("messages", "options", "scale", "tools"):
        if isinstance(content.get(field), list):
            content[field] = [_trimmed(item, _OPTIONAL_IN_ITEMS) for item in content[field]]
    if isinstance(content.get("inputs"), dict):
        declared = content["inputs"].items()
        content["inputs"] = {name: _trimmed(spec, ("description", "type")) for name, spec in declared}
    return content


def _trimmed(value: Any, optional: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: held for key, held in value.items() if key not in optional or held not in _EMPTY}
