"""Where a message has templates: in its text, its parts and its tool calls."""

from collections.abc import Iterator
from typing import Any

Message = dict[str, Any]
Steps = tuple[str | int, ...]

_IN_PART = (
    ("text",),
    ("image_url", "url"),
    *(("file", key) for key in ("file_data", "file_id", "filename", "format")),
)
_IN_CALL = (("function", "arguments"),)


def message_texts(message: Any) -> Iterator[tuple[Steps, str]]:
    if isinstance(message, dict) and isinstance(message.get("content"), str):
        yield ("content",), message["content"]
    for field, places in (("content", _IN_PART), ("tool_calls", _IN_CALL)):
        for index, item in enumerate(listed(message, field)):
            for place in places:
                value = item
                for step in place:
                    value = value.get(step) if isinstance(value, dict) else None
                if isinstance(value, str):
                    yield (field, index, *place), value


def is_json(steps: Steps) -> bool:
    """A tool call's arguments are JSON in a string, which a quote in a value would break."""
    return steps[-1] == "arguments"


def replaced(value: Any, changes: list[tuple[Steps, Any]]) -> Any:
    """A copy with each of these places set. It shares no list or object with the original."""
    copied = _copied(value)
    for (*steps, last), new in changes:
        holder = copied
        for step in steps:
            holder = holder[step]
        holder[last] = new
    return copied


def _copied(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _copied(held) for key, held in value.items()}
    return [_copied(item) for item in value] if isinstance(value, list) else value


def without_blank_parts(message: Message) -> list[Message]:
    """Providers refuse the empty part that a condition leaves. A message with no part left goes too."""
    if not isinstance(message.get("content"), list):
        return [message]
    parts = []
    for part in message["content"]:
        if isinstance(text := part.get("text"), list):
            parts += text
        elif any(text.strip() for _, text in message_texts({"content": [part]})):
            parts.append(part)
    return [{**message, "content": parts or None}] if parts or "tool_calls" in message else []


def listed(content: Any, field: str) -> list[Any]:
    value = content.get(field) if isinstance(content, dict) else None
    return value if isinstance(value, list) else []
