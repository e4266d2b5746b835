"""Two contents side by side: what changed, the bump that it needs, and the marked text."""

import json
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from imprint_client.canonical import canonical_bytes

from .changes import changes, keyed, needed_bump, readable
from .textdiff import diff_lines

_TEXT_FIELDS = {"template": "Text", "instructions": "Instructions"}
_LISTS = {"options": ("Options", "value"), "scale": ("Scale", "label")}
_JSON_FIELDS = {"inputs": "Inputs", "tools": "Tools", "outputSchema": "Output schema", "config": "Config"}


class _Message(NamedTuple):
    place: int
    role: str
    text: str


def compare(old: Any, new: Any) -> dict[str, Any]:
    """Either side may be an incomplete draft. `bump` is None when nothing differs."""
    found = changes(old, new)
    sections = list(_sections(readable(old), readable(new)))
    return {"bump": needed_bump(found) if found else None, "changes": found, "text": sections}


def _sections(old: dict[str, Any], new: dict[str, Any]) -> Iterator[dict[str, Any]]:
    present = {*old, *new}
    for field, title in _TEXT_FIELDS.items():
        if field in present:
            yield text_section(field, title, _as_text(old.get(field)), _as_text(new.get(field)))
    for before, after in _paired(_messages(old), _messages(new)):
        sides = [message for message in (before, after) if message]
        roles = " → ".join(dict.fromkeys(message.role for message in sides))
        place = sides[-1].place
        title = f"Message {place + 1}: {roles}" + (
            "" if len(sides) == 2 else " (added)" if after else " (removed)"
        )
        section = text_section(
            f"messages[{place}]", title, before.text if before else "", after.text if after else ""
        )
        section["changed"] |= len(sides) == 1 or sides[0].role != sides[1].role
        yield section
    for field, (title, key) in _LISTS.items():
        if field in present:
            yield text_section(field, title, _described(old, field, key), _described(new, field, key))
    for field, title in _JSON_FIELDS.items():
        if field in present:
            yield text_section(field, title, _as_text(old.get(field)), _as_text(new.get(field)))


def text_section(field: str, title: str, old: str, new: str) -> dict[str, Any]:
    return {"field": field, "title": title, "changed": old != new, "lines": diff_lines(old, new)}


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    # Through the canonical form, so that a draft's key order is not shown as a change.
    return json.dumps(json.loads(canonical_bytes(value)), indent=2, ensure_ascii=False)


def _described(content: dict[str, Any], field: str, key: str) -> str:
    items = keyed(content, field, key).items()
    return "\n".join(
        f"{name}: {item['description']}" if "description" in item else name for name, item in items
    )


def _messages(content: dict[str, Any]) -> list[_Message]:
    listed = content["messages"] if isinstance(content.get("messages"), list) else []
    messages = []
    for place, item in enumerate(listed):
        if isinstance(item, dict) and "placeholder" in item:
            messages.append(_Message(place, "placeholder", _as_text(item["placeholder"])))
        elif isinstance(item, dict):
            role = f"{item.get('role', '')} ({item['name']})" if "name" in item else str(item.get("role", ""))
            messages.append(_Message(place, role, _as_text(item.get("content"))))
    return messages


def _paired(old: list[_Message], new: list[_Message]) -> Iterator[tuple[_Message | None, _Message | None]]:
    """Match messages that are the same, then the rest by role, then what is left by place."""
    yield from _aligned(old, new, [lambda m: f"{m.role}\n{m.text}", lambda m: m.role])


def _aligned(old: list[_Message], new: list[_Message], keys: list[Any]) -> Iterator[tuple[Any, Any]]:
    if not keys or not old or not new:
        yield from zip_longest(old, new)
        return
    from .alignment import shared_runs

    left = right = 0
    for a, b, size in shared_runs(list(map(keys[0], old)), list(map(keys[0], new))):
        yield from _aligned(old[left:a], new[right:b], keys[1:])
        left, right = a + size, b + size
        yield from zip(old[a:left], new[b:right], strict=True)
