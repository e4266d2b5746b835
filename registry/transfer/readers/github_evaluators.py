"""The evaluators of a GitHub Models file, as checks and expected replies where they mean the same."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec import UNSET

from imprint_core.content.inputs import value_text
from imprint_core.evaluation.cases import literal_pattern
from registry.transfer.items import Example
from registry.transfer.readers.remarks import Remarks
from registry.transfer.readers.yaml_nodes import Node

TAG = re.compile(r"\{\{([^{}]+)\}\}")
# GitHub Models applies only the first of these that an evaluator has.
_RULES = ("equals", "contains", "startsWith", "endsWith")
# An evaluator's text may be written out for every row.
_LONGEST_TEXT, _MOST_TAGS, _MOST_EVALUATORS = 2000, 10, 20
_EXPECTED = "{{expected}}"


class Evaluators:
    def __init__(self, root: Node, remarks: Remarks) -> None:
        gives_text = root["responseFormat"].text("text") == "text"
        self._reply = ""
        self._rules: list[tuple[str, str]] = []
        for evaluator in root["evaluators"]:
            texts = ((rule, scalar_text(evaluator["string"][rule])) for rule in _RULES)
            rule, text = next((pair for pair in texts if pair[1]), ("", ""))
            fits = 0 < len(text) <= _LONGEST_TEXT and text.count("{{") <= _MOST_TAGS
            if fits and rule == "equals" and not self._reply:
                self._reply = text
            elif fits and rule != "equals" and gives_text and len(self._rules) < _MOST_EVALUATORS:
                self._rules.append((rule, text))
            else:
                heading = "These evaluators are left out, because no check means the same"
                remarks.name(heading, scalar_text(evaluator["name"]) or evaluator.name)
        if not any(_EXPECTED in text for _, text in self._rules):
            self._reply = self._reply or _EXPECTED

    @property
    def general(self) -> dict[str, list[str]]:
        """The checks that are the same for every row."""
        return _checks((rule, text) for rule, text in self._rules if not TAG.search(text))

    def example(self, inputs: dict[str, Any], row: dict[str, Any]) -> Example:
        own = _checks((rule, _filled(text, row)) for rule, text in self._rules if TAG.search(text))
        return Example(inputs=inputs, expected=_filled(self._reply, row), expect=own or UNSET)


def scalar_text(node: Node) -> str:
    """YAML reads `content: 42` as a number, and an unquoted `content: {{input}}` as a mapping."""
    return node.as_written() if isinstance(node.value, int | float) else node.text("")


def _checks(rules: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """GitHub Models trims the reply, and ignores letter case."""
    checks: dict[str, list[str]] = {}
    for rule, text in rules:
        if not text.strip():
            continue
        if rule == "contains":
            checks.setdefault("icontains", []).append(text)
        else:
            escaped = literal_pattern(text)
            pattern = rf"(?i)^\s*{escaped}" if rule == "startsWith" else rf"(?i){escaped}\s*$"
            checks.setdefault("matches", []).append(pattern)
    return checks


def _filled(text: str, row: dict[str, Any]) -> str:
    """Empty if the row lacks a value for it."""
    if any(row.get(key) is None for key in TAG.findall(text)):
        return ""
    return TAG.sub(lambda tag: value_text(row[tag[1]]), text)
