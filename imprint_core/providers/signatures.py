"""A model that thinks before it calls a tool wants that thinking back in its next request.

It comes as text or as a sealed token, beside the message or beside a call. Imprint never reads it.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

Message = Mapping[str, Any]

# Gemini's own place, and the one that LiteLLM's gateway uses for it.
CALL_FIELDS = ("extra_content", "provider_specific_fields")
# DeepSeek's and OpenRouter's.
MESSAGE_FIELDS = ("reasoning_content", "reasoning_details")
# What Google documents for a call that no model made, such as one in a worked example.
_NOT_SIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}


class Signature(NamedTuple):
    """What came with one message that called tools."""

    of_message: dict[str, Any]
    of_calls: list[dict[str, Any]]

    @classmethod
    def read(cls, message: Message) -> "Signature | None":
        of_message = _only(message, MESSAGE_FIELDS)
        of_calls = [_only(call, CALL_FIELDS) for call in message.get("tool_calls") or ()]
        return cls(of_message, of_calls) if of_calls and (of_message or any(of_calls)) else None

    def attached(self, message: Message) -> dict[str, Any]:
        fields = dict(enumerate(self.of_calls))
        calls = [call | fields.get(place, {}) for place, call in enumerate(message["tool_calls"])]
        return {**message, **self.of_message, "tool_calls": calls}


def signed(message: Message, signatures: Mapping[str, Signature]) -> Message:
    """`signatures` are by the id of a message's first call."""
    call = _first_call(message)
    signature = call and signatures.get(str(call.get("id")))
    return signature.attached(message) if signature else message


def excused(message: Message) -> Message:
    """Of the calls that one message makes, Gemini wants only the first signed."""
    call = _first_call(message)
    return Signature({}, [_NOT_SIGNED]).attached(message) if call and "extra_content" not in call else message


def unsigned(message: Message) -> Message:
    if not _first_call(message):
        return message
    calls = [_without(call, CALL_FIELDS) for call in message["tool_calls"]]
    return _without(message, MESSAGE_FIELDS) | {"tool_calls": calls}


def _first_call(message: Message) -> dict[str, Any] | None:
    """A worker writes its own messages, so they may have any shape."""
    calls = message.get("tool_calls")
    return (
        calls[0] if calls and isinstance(calls, list) and all(isinstance(it, dict) for it in calls) else None
    )


def _only(fields: Message, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: fields[name] for name in names if fields.get(name)}


def _without(fields: Message, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in names}
