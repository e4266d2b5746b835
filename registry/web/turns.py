"""Messages laid out for reading. A part's URL is only ever text, so no page loads it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from imprint_core.content.inputs import value_text

_FILE_FIELDS = {"filename": "Name", "format": "Type", "file_id": "ID", "file_data": "Data"}
_DATA_SHOWN = 60


class Block(NamedTuple):
    """A text, or with a title an image, a file or a tool call."""

    text: str
    title: str = ""
    icon: str = ""
    facts: list[tuple[str, str]] = []


def turn(message: Any, show: Callable[[str], str]) -> dict[str, Any]:
    """`show` marks up a text. A caller's own messages are among the rendered ones, so any JSON may come."""
    message = _object(message)
    content = message.get("content")
    if isinstance(content, list):
        blocks = [_part(part, show) for part in content]
    else:
        blocks = [] if content is None else [Block(show(value_text(content)))]
    calls = message.get("tool_calls")
    blocks += [_call(_object(call), show) for call in (calls if isinstance(calls, list) else ())]
    return {**message, "blocks": blocks}


def _part(part: Any, show: Callable[[str], str]) -> Block:
    match part:
        case {"type": "text", "text": str(text)}:
            return Block(show(text))
        case {"type": "image_url", "image_url": {"url": str(url)} as image}:
            facts = [("Detail", value_text(image["detail"]))] if "detail" in image else []
            return Block(show(_shortened(url)), "Image", "image", facts)
        case {"type": "file", "file": dict(file)}:
            given = [(label, value_text(file[key])) for key, label in _FILE_FIELDS.items() if key in file]
            return Block("", "File", "attach", [(label, show(_shortened(text))) for label, text in given])
    return Block(value_text(part))


def _call(call: dict[str, Any], show: Callable[[str], str]) -> Block:
    function = _object(call.get("function"))
    facts = [("Tool", value_text(function.get("name", ""))), ("ID", value_text(call.get("id", "")))]
    return Block(show(value_text(function.get("arguments", ""))), "Tool call", "code", facts)


def _shortened(address: str) -> str:
    """Nobody reads base64. One with a tag in it is shown whole."""
    if len(address) < 4 * _DATA_SHOWN or "{" in address or not address.startswith("data:"):
        return address
    return f"{address[:_DATA_SHOWN]}… ({len(address):,} characters)"


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
