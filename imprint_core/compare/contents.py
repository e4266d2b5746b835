"""Two contents side by side: what changed, the bump that it needs, and the marked text."""

import json
from collections.abc import Iterator
from itertools import starmap, zip_longest
from typing import Any, NamedTuple

from imprint_client.canonical import canonical_bytes
from imprint_client.templates import listed

from .alignment import shared_runs
from .changes import Renames, between, needed_bump
from .outline import Outline
from .textdiff import diff_lines

_TEXT_FIELDS = {"template": "Text", "instructions": "Instructions"}
_OUTCOME_FIELDS = {"options": "Options", "scale": "Scale"}
_JSON_FIELDS = {"inputs": "Inputs", "tools": "Tools", "outputSchema": "Output schema", "config": "Config"}


class _Message(NamedTuple):
    place: int
    role: str
    text: str


def compare(old: Any, new: Any, renames: Renames | None = None) -> dict[str, Any]:
    """Either side may be an incomplete draft. `bump` is None when nothing differs."""
    sides = Outline(old), Outline(new)
    found, sections = list(between(*sides, renames or {})), list(_sections(*sides))
    return {"bump": needed_bump(found) if found else None, "changes": found, "text": sections}


def _sections(old: Outline, new: Outline) -> Iterator[dict[str, Any]]:
    def sections(titles: dict[str, str]) -> Iterator[dict[str, Any]]:
        for field, title in titles.items():
            if field in old.fields or field in new.fields:
                yield text_section(field, title, _field_text(old, field), _field_text(new, field))

    yield from sections(_TEXT_FIELDS)
    # Messages that are the same are paired first, then the rest by role, then what is left by place.
    keys = [lambda message: f"{message.role}\n{message.text}", lambda message: message.role]
    yield from starmap(_message_section, _paired(_messages(old), _messages(new), keys))
    yield from sections(_OUTCOME_FIELDS | _JSON_FIELDS)


def _message_section(before: _Message | None, after: _Message | None) -> dict[str, Any]:
    sides = [message for message in (before, after) if message]
    roles = " → ".join(dict.fromkeys(message.role for message in sides))
    place = sides[-1].place
    remark = "" if before and after else " (added)" if after else " (removed)"
    texts = (message.text if message else "" for message in (before, after))
    section = text_section(f"messages[{place}]", f"Message {place + 1}: {roles}{remark}", *texts)
    section["changed"] |= len(sides) == 1 or sides[0].role != sides[1].role
    return section


def text_section(field: str, title: str, old: str, new: str) -> dict[str, Any]:
    return {"field": field, "title": title, "changed": old != new, "lines": diff_lines(old, new)}


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    # Through the canonical form, so that a draft's key order is not shown as a change.
    return json.dumps(json.loads(canonical_bytes(value)), indent=2, ensure_ascii=False)


def _field_text(side: Outline, field: str) -> str:
    if field not in _OUTCOME_FIELDS:
        return _as_text(side.fields.get(field))
    items = (side.options if field == "options" else side.scale).items()
    return "\n".join(f"{name}: {it['description']}" if "description" in it else name for name, it in items)


def _messages(side: Outline) -> list[_Message]:
    messages = []
    for place, item in enumerate(side.messages):
        if isinstance(item, dict) and "placeholder" in item:
            messages.append(_Message(place, "placeholder", _as_text(item["placeholder"])))
        elif isinstance(item, dict):
            role = f"{item.get('role', '')} ({item['name']})" if "name" in item else str(item.get("role", ""))
            messages.append(_Message(place, role, _message_text(item)))
    return messages


def _message_text(message: dict[str, Any]) -> str:
    """Each part that is no text, and each tool call, is a line in brackets."""
    content = message.get("content")
    lines = [f"[Result of {message['tool_call_id']}]"] if "tool_call_id" in message else []
    if content is not None:
        lines += map(_part_text, content) if isinstance(content, list) else [_as_text(content)]
    return "\n".join([*lines, *map(_part_text, listed(message, "tool_calls"))])


def _part_text(part: Any) -> str:
    match part:
        case {"text": str(text)}:
            return text
        case {"image_url": dict(fields)} | {"file": dict(fields)}:
            named = ", ".join(f"{name}: {fields[name]}" for name in sorted(fields))
            return f"[{'File' if 'file' in part else 'Image'} with {named}]"
        case {"function": {"name": name, "arguments": arguments}}:
            return f"[Call {part.get('id', '')}: {name}({arguments})]"
    return _as_text(part)


def _paired(old: list[_Message], new: list[_Message], keys: list[Any]) -> Iterator[tuple[Any, Any]]:
    if not keys or not old or not new:
        yield from zip_longest(old, new)
        return
    left = right = 0
    for a, b, size in shared_runs(list(map(keys[0], old)), list(map(keys[0], new))):
        yield from _paired(old[left:a], new[right:b], keys[1:])
        left, right = a + size, b + size
        yield from zip(old[a:left], new[b:right], strict=True)
