"""A message as a row of the editor's form, and back.

Its parts and tool calls are rows within the row. Their keys are paths, such as `image_url.url`, so a problem
finds its field by its own path.
"""

from typing import Any, TypedDict

from imprint_client import templates
from imprint_client.templates import Message

Row = dict[str, str]

_TEXTS = ("role", "content", "name", "placeholder", "tool_call_id")
# An empty field is left out, unless it is one of these.
_REQUIRED = {
    "role",
    "content",
    "placeholder",
    "text",
    "image_url.url",
    "id",
    "function.name",
    "function.arguments",
}


class MessageRow(TypedDict, total=False):
    role: str
    content: str
    name: str
    placeholder: str
    tool_call_id: str
    parts: list[Row]
    calls: list[Row]
    # How a message with tool calls says that it has no text, if not with null: "absent" or "empty".
    silent: str


def to_row(message: Message) -> dict[str, Any]:
    row: dict[str, Any] = {key: message[key] for key in _TEXTS if isinstance(message.get(key), str)}
    for key, field in (("parts", "content"), ("calls", "tool_calls")):
        if rows := [_flat(each) for each in templates.listed(message, field) if isinstance(each, dict)]:
            row[key] = rows
    if "calls" in row and message.get("content", "") == "":
        row["silent"] = "empty" if "content" in message else "absent"
    return row


def to_message(row: dict[str, Any]) -> Message:
    message = _nested({key: row[key] for key in _TEXTS if key in row})
    if row.get("parts"):
        message["content"] = [_nested(part) for part in row["parts"]]
    if row.get("calls"):
        message["tool_calls"] = [_nested(call) for call in row["calls"]]
    if "placeholder" in row or message.get("content"):
        return message
    silent = row.get("silent") if row.get("calls") else "empty"
    if silent == "absent":
        message.pop("content", None)
    else:
        message["content"] = "" if silent == "empty" else None
    return message


def _flat(item: dict[str, Any]) -> Row:
    row: Row = {}
    for key, value in item.items():
        inner = (
            {f"{key}.{name}": it for name, it in value.items()} if isinstance(value, dict) else {key: value}
        )
        row |= {path: text for path, text in inner.items() if isinstance(text, str)}
    return row


def _nested(row: Row) -> dict[str, Any]:
    item: dict[str, Any] = {}
    for path, text in row.items():
        outer, _, key = path.rpartition(".")
        holder = item.setdefault(outer, {}) if outer else item
        if isinstance(holder, dict) and (text or path in _REQUIRED):
            holder[key] = text
    return item
