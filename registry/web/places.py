"""Places in content, in the words that the editor's form uses."""

import re
from collections.abc import Mapping
from typing import Any

_NOUNS = {"messages": "message", "content": "part", "tool_calls": "tool call"}
_ITEM = re.compile(r"(\w+)\[(\d+)\]")


def place(found: Mapping[str, Any]) -> str:
    """Line 2 of `messages[0].content[1].text` is "Line 2 of part 2 of message 1"."""
    items = _ITEM.findall(found["path"])
    steps = [f"{_NOUNS.get(field, field)} {int(index) + 1}" for field, index in reversed(items)]
    return " of ".join([f"Line {found['line']}", *steps])


def fault(problem: Mapping[str, Any]) -> str:
    """A problem's message, made to read on from its line if it has one."""
    return problem["message"].removeprefix(f"on line {problem.get('line')} ")
