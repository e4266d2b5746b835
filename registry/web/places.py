"""Places in content, in the words that the editor's form uses."""

import re
from collections.abc import Mapping
from itertools import groupby
from typing import Any

from imprint_core.content.logic import Tag

_NOUNS = {"messages": "message", "content": "part", "tool_calls": "tool call"}
_MOST_TAGS = 200
_ITEM = re.compile(r"(\w+)\[(\d+)\]")


def place(found: Mapping[str, Any]) -> str:
    """Line 2 of `messages[0].content[1].text` is "Line 2 of part 2 of message 1"."""
    items = _ITEM.findall(found["path"])
    steps = [f"{_NOUNS.get(field, field)} {int(index) + 1}" for field, index in reversed(items)]
    return " of ".join([f"Line {found['line']}", *steps])


def by_line(tags: list[Tag]) -> list[tuple[str, list[str]]]:
    return [(line, [each["tag"] for each in group]) for line, group in groupby(tags[:_MOST_TAGS], place)]


def fault(problem: Mapping[str, Any]) -> str:
    """A problem's message, made to read on from its line if it has one."""
    return problem["message"].removeprefix(f"on line {problem.get('line')} ")
