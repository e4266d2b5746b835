"""YAML as JSON values, with limits on size, nesting and what aliases may multiply to.

Scalars follow YAML 1.2, as Dotprompt's do: PyYAML's own loaders would read `no` as false and `1e-3` as text.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from registry.transfer.items import unreadable

MAX_CHARACTERS = 256 * 1024
MAX_DEPTH = 48

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_CONSTANTS = {"null": None, "~": None, "": None, "true": True, "false": False}
_WORDS = {form: value for word, value in _CONSTANTS.items() for form in (word, word.title(), word.upper())}
# A postal code or an order number, whose zeros a number would lose.
_CODE = re.compile(r"0[0-9]+")
_INTEGER = re.compile(r"[-+]?[0-9]{1,30}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


def load(text: str, first_line: int = 1, what: str = "front matter") -> Any:
    if len(text) > MAX_CHARACTERS:
        raise unreadable(f"The {what} is past the limit of {MAX_CHARACTERS:,} characters.")
    if unprintable := yaml.reader.Reader.NON_PRINTABLE.search(text):
        line = first_line + text.count("\n", 0, unprintable.start())
        raise unreadable(f"Line {line}: the {what} cannot hold the character U+{ord(unprintable[0]):04X}.")
    try:
        events = yaml.parse(text, _LOADER)
        builder = _Builder(events)
        values = [builder.value(event, 0) for event in events if isinstance(event, yaml.NodeEvent)]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + first_line if error.problem_mark else first_line
        raise unreadable(f"Line {line}: the {what} cannot be read as YAML: {error.problem}.") from None
    return values[0] if values else None


class Lines:
    """Says where and how a value is written, in a text that `load` or a JSON parser has accepted."""

    def __init__(self, text: str) -> None:
        self.root = None
        # Each mapping by key, because `spelling` may be asked for every value in it.
        self._members: dict[yaml.MappingNode, dict[str | int, Any]] = {}
        with suppress(yaml.YAMLError):
            self.root = yaml.compose(text, _LOADER)

    def of(self, *keys: str | int) -> int:
        """For keys that lead nowhere, the line of the last value on the way."""
        node = self._node(keys)
        # A block's text starts on the line after its `|`.
        return node.start_mark.line + 1 + (getattr(node, "style", "") in ("|", ">")) if node else 1

    def spelling(self, *keys: str | int) -> str | None:
        node = self._node(keys)
        return node.value if isinstance(node, yaml.ScalarNode) else None

    def _node(self, keys: tuple[str | int, ...]) -> Any:
        node = self.root
        for key in keys:
            if isinstance(node, yaml.MappingNode):
                if node not in self._members:
                    self._members[node] = {name.value: value for name, value in reversed(node.value)}
                node = self._members[node].get(key, node)
            elif isinstance(node, yaml.SequenceNode) and isinstance(key, int) and key < len(node.value):
                node = node.value[key]
        return node


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self.events = events
        # Each anchor's value, with its size and its depth once written out.
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        self.size = self.deepest = 0

    def value(self, event: Any, depth: int) -> Any:
        # Neither error shows the word, which may be a password that lacks its quotes.
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise _fault(event, "an alias, which starts with *, has no anchor before it")
            value, size, height = self.anchors[event.anchor]
            self._count(event, size, depth + height)
            return value
        if event.tag:
            raise _fault(event, "a tag, which starts with !, is not supported")
        size_before, deepest_before, self.deepest = self.size, self.deepest, depth
        self._count(event, 1 + len(getattr(event, "value", "")), depth)
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style else _scalar(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(each, depth + 1) for each in self._children()]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - size_before, self.deepest - depth
        self.deepest = max(self.deepest, deepest_before)
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for key in self._children():
            if not isinstance(key, yaml.ScalarEvent):
                raise _fault(key, "a key must be text")
            if key.value in own:
                raise _fault(key, f"the key {key.value} occurs twice")
            self._count(key, len(key.value), depth)
            own[key.value] = self.value(next(self.events), depth)
        return own.pop("<<") | own if isinstance(own.get("<<"), dict) else own

    def _count(self, event: Any, size: int, depth: int) -> None:
        self.size += size
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise _fault(event, f"it nests past the limit of {MAX_DEPTH} levels")
        if self.size > MAX_CHARACTERS:
            raise _fault(event, f"its aliases take it past the limit of {MAX_CHARACTERS:,} characters")


def _scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if _CODE.fullmatch(text):
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else text


def _fault(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
