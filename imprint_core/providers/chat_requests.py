"""Puts a chat request in a form that the provider takes, and remembers what it has refused.

No list of models could stay true, so a request first goes in its plainest form. Only what Imprint added or
chose is ever changed. What the user set is sent, and its refusal is the user's to see.
"""

import hashlib
import json
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from .config import Provider
from .failures import Rejection
from .output_schemas import Schema, asked_in_words, strict_form
from .signatures import CALL_FIELDS, MESSAGE_FIELDS, Message, excused, unsigned

# A server runs for months, and the model behind an address may be replaced.
REMEMBERED_SECONDS = 3600

_OTHER_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_LOOSE_SCHEMAS = "strict: false"
_UNKNOWN_FIELD = re.compile(
    r"unsupported|unrecognized|unknown|not (supported|permitted|allowed)", re.IGNORECASE
)
_ABOUT_THE_SCHEMA = re.compile(r"schema|response.?format|mime.?type|grammar|structured.output", re.IGNORECASE)
_EMPTY_REPLY = {"role": "assistant", "content": ""}
# What a rejection says of the messages, as a pattern, and what mends them.
_MENDS: dict[str, Callable[[Sequence[Message]], list[Message]]] = {
    "|".join([*CALL_FIELDS, *MESSAGE_FIELDS]): lambda messages: [*map(unsigned, messages)],
    "missing a .?thought_signature": lambda messages: [*map(excused, messages)],
    "non-empty": lambda messages: [message for message in messages if message != _EMPTY_REPLY],
}

# For each address and model, what it refused and until when that is believed.
_refused: dict[tuple[str, str], dict[str, float]] = {}


def refused_by(provider: Provider) -> set[str]:
    now = time.monotonic()
    return {
        what for what, until in [*_refused.get((provider.url, provider.model), {}).items()] if until > now
    }


def remember(provider: Provider, *refused: str) -> None:
    """Call this once a request has worked without them. An error alone may only be quoting an input."""
    until = time.monotonic() + REMEMBERED_SECONDS
    _refused.setdefault((provider.url, provider.model), {}).update(dict.fromkeys(refused, until))


def forget(provider: Provider, refused: str) -> None:
    _refused.get((provider.url, provider.model), {}).pop(refused, None)


@dataclass
class ChatRequest:
    messages: Sequence[Message]
    tools: Sequence[Mapping[str, Any]] = ()
    schema: Schema | None = None
    strict: bool = False
    parameters: Mapping[str, Any] = field(default_factory=dict)
    optional: Mapping[str, Any] = field(default_factory=dict)
    most_tokens: int | None = None
    # What the provider has refused, earlier or in this call.
    refused: set[str] = field(default_factory=set)

    def body(self, stream: bool) -> dict[str, Any]:
        unsent = {*self.left_out, *_OTHER_NAME}
        body = {name: value for name, value in self._wanted.items() if name not in unsent} | self._limits()
        messages = self.messages
        for words, mend in _MENDS.items():
            if words in self.refused:
                messages = mend(messages)
        if self.tools:
            body["tools"] = [{"type": "function", "function": _declared(tool)} for tool in self.tools]
        if response_format := self._response_format():
            body["response_format"] = response_format
        elif self.schema is not None:
            messages = asked_in_words(messages, self.schema)
        if stream and "stream" not in self.refused:
            body["stream"] = True
            if "stream_options" not in self.refused:
                body["stream_options"] = {"include_usage": True}
        return {"messages": messages, **body}

    @property
    def left_out(self) -> tuple[str, ...]:
        """The optional parameters that are not sent."""
        optional = {name: value for name, value in self.optional.items() if name not in self.parameters}
        return tuple(name for name, value in optional.items() if _setting(name, value) in self.refused)

    @property
    def asks_in_words(self) -> bool:
        return self.schema is not None and self._response_format() is None

    def cause_of(self, rejection: Rejection) -> str | None:
        """What the request could do without, of all that a rejection objects to."""
        causes = [cause for name in rejection.fields for cause in self._causes_in(name, rejection)]
        for words, mend in _MENDS.items():
            if re.search(words, rejection.words) and mend(self.messages) != [*self.messages]:
                causes.append(words)
        if self._response_format() and _ABOUT_THE_SCHEMA.search(rejection.words):
            if "json_schema.strict" in rejection.words and not self.strict:
                causes.append(_LOOSE_SCHEMAS)
            causes.append(self._this_schema)
        return next((cause for cause in causes if cause not in self.refused), None)

    def _causes_in(self, name: str, rejection: Rejection) -> list[str]:
        if name in ("stream", "stream_options"):
            return [name]
        if name in _OTHER_NAME:
            # A server may ignore the other name, so a limit that is only too high is not renamed.
            may_rename = _UNKNOWN_FIELD.search(rejection.words) and _OTHER_NAME[name] not in self.refused
            causes = [name] if may_rename else []
            return causes if self._own_limits else [*causes, _setting("cap", self.most_tokens)]
        if name in self.optional and name not in self.parameters:
            return [_setting(name, self.optional[name])]
        return []

    @cached_property
    def _wanted(self) -> dict[str, Any]:
        return {**self.optional, **self.parameters}

    @cached_property
    def _own_limits(self) -> dict[str, Any]:
        return {name: self._wanted[name] for name in _OTHER_NAME if self._wanted.get(name) is not None}

    def _limits(self) -> dict[str, Any]:
        """The limit on the answer's length, under the name that the provider takes."""
        limits, cap = self._own_limits, self.most_tokens
        if cap and limits:
            # To llama.cpp, -1 means no limit.
            limits = {name: it if type(it) is int and 0 < it < cap else cap for name, it in limits.items()}
        elif cap and _setting("cap", cap) not in self.refused:
            limits = {"max_tokens": cap}
        return {_OTHER_NAME[name] if name in self.refused else name: it for name, it in limits.items()}

    def _response_format(self) -> dict[str, Any] | None:
        if self.schema is None or (self.refused and self._this_schema in self.refused):
            return None
        is_closed = _LOOSE_SCHEMAS in self.refused and not self.strict
        schema = strict_form(self.schema) if is_closed else self.schema
        described = {"name": "answer", "schema": schema, "strict": self.strict or is_closed}
        return None if schema is None else {"type": "json_schema", "json_schema": described}

    @cached_property
    def _this_schema(self) -> str:
        """One schema may be refused where the next is taken, and some models refuse one only beside tools."""
        return hashlib.sha256(json.dumps([self.schema, bool(self.tools)]).encode()).hexdigest()


def _setting(name: str, value: Any) -> str:
    """With its value, so that one prompt's bad value does not cost other prompts the parameter."""
    return f"{name}: {json.dumps(value)}"


def _declared(tool: Mapping[str, Any]) -> dict[str, Any]:
    """A tool's arguments are always an object, but providers want to be told."""
    parameters = tool.get("parameters") or {"properties": {}}
    return {**tool, "parameters": {"type": "object", **parameters}}
