"""Rendering a node's own prompts. Evaluations use this too, so a gateway sends what was tested."""

import os
import re
from collections.abc import Mapping
from typing import Any

from . import input_types, templates
from .templates import ContentJson, Message

_SECRET = re.compile(r"\{\{secret:([^{}\s]+)\}\}")


class NodePrompt:
    """One of a package's `prompts` with its `text`, parsed once. `input_type` is its node's `contract.input`.

    A secret is put in last, and only where the text had `{{secret:NAME}}`. So the template never sees it,
    its braces stay text, and an input that spells a reference gets nothing.
    """

    def __init__(self, prompt: Mapping[str, Any], input_type: Mapping[str, Any] | None = None) -> None:
        # Digits, which a filter such as `upper` leaves alone, and too many to guess.
        self._mark = f"0.{int.from_bytes(os.urandom(16)):039}"
        self._secrets: dict[str, str] = {}
        text = _SECRET.sub(self._marked, prompt["text"])
        self.content: ContentJson = {
            "type": "prompt",
            "messages": [{"role": prompt["role"], "content": text}],
        }
        if prompt.get("syntax") == "jinja":
            self.content |= {"syntax": "jinja", "inputs": _optional_inputs(text, input_type or {})}
        self._template = templates.Template(self.content)

    def render(self, inputs: Mapping[str, Any], secrets: Mapping[str, str] | None = None) -> list[Message]:
        """Without `secrets` each stays a reference. With them, one that is absent is a missing input."""
        messages: Any = self._template.render(inputs)
        if not self._secrets:
            return messages
        names = dict.fromkeys(self._secrets.values())
        if secrets is None:
            secrets = {name: f"{{{{secret:{name}}}}}" for name in names}
        if missing := [f"secret:{name}" for name in names if name not in secrets]:
            raise input_types.missing_inputs(missing)
        return self._filled(messages, {mark: secrets[name] for mark, name in self._secrets.items()})

    def _marked(self, reference: re.Match[str]) -> str:
        mark = f"{self._mark}{len(self._secrets):06}"
        self._secrets[mark] = reference[1]
        return mark

    def _filled(self, value: Any, by_mark: dict[str, str]) -> Any:
        if isinstance(value, list):
            return [self._filled(member, by_mark) for member in value]
        if isinstance(value, dict):
            return {key: self._filled(member, by_mark) for key, member in value.items()}
        if isinstance(value, str):
            return re.sub(self._mark + r"\d{6}", lambda mark: by_mark.get(mark[0], ""), value)
        return value


def without_secrets(text: str) -> str:
    """The text as it is parsed: `{{secret:NAME}}` is no tag in either syntax."""
    return _SECRET.sub("0.0", text)


def _optional_inputs(text: str, input_type: Mapping[str, Any]) -> dict[str, Any]:
    """A node declares no inputs of its own: its contract says which fields a caller may leave out."""
    from . import jinja

    program, inputs = jinja.analyze(text), {}
    for name, field in input_type.get("properties", {}).items():
        if name not in program.variables or name in input_type.get("required", ()):
            continue
        if isinstance(field, dict) and "default" in field:
            inputs[name] = {"default": field["default"]}
        elif name not in program.printed or f"{name}[]" in program.paths:
            inputs[name] = {"default": None}
    return inputs
