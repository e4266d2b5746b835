"""Reads a chat completion that arrives in pieces, and puts together the answer that it would have been."""

import codecs
import json
from collections.abc import AsyncIterator, Callable
from typing import Any

from .answers import BadAnswer
from .signatures import CALL_FIELDS, MESSAGE_FIELDS
from .transport import MAX_ANSWER_BYTES, BrokenOff

# Each token comes in an envelope of a few hundred bytes.
MAX_STREAM_BYTES = 8 * MAX_ANSWER_BYTES


class Stream:
    def __init__(self, on_text: Callable[[str], None], on_progress: Callable[[], None]) -> None:
        self._on_text, self._on_progress = on_text, on_progress
        self.has_passed_text = False

    async def read(self, chunks: AsyncIterator[bytes]) -> Any:
        answer = _Answer()
        # A character beyond the first 65,536 may come as two halves in two events.
        halves = codecs.getincrementaldecoder("utf-16-le")()
        async for data in _events(chunks):
            if data == b"[DONE]":
                return answer.body()
            event = json.loads(data)
            if isinstance(event, list) or event.get("error"):
                return event
            if delta := answer.add(event):
                self._on_progress()
                if text := halves.decode((delta.get("content") or "").encode("utf-16-le", "surrogatepass")):
                    self.has_passed_text = True
                    self._on_text(text)
        if not answer.finish_reason:
            raise BrokenOff
        return answer.body()


async def _events(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The data of each server-sent event."""
    lines: list[bytes] = []
    rest, size = b"", 0
    async for chunk in chunks:
        size += len(chunk)
        *whole, rest = (rest + chunk).split(b"\n")
        if size > MAX_STREAM_BYTES or len(rest) > MAX_ANSWER_BYTES:
            raise BadAnswer("sent an answer that is too long")
        for line in map(bytes.strip, whole):
            if line.startswith(b"data:"):
                lines.append(line.removeprefix(b"data:").strip())
            elif not line:
                if any(lines):
                    yield b"\n".join(lines)
                lines = []
    # Some servers leave out the blank line after the last event.
    if any(lines):
        yield b"\n".join(lines)


class _Answer:
    def __init__(self) -> None:
        self.finish_reason: str | None = None
        self._about: dict[str, Any] = {}
        self._pieces: dict[str, list[Any]] = {}
        self._calls: list[dict[str, Any]] = []
        self._by_index: dict[Any, dict[str, Any]] = {}

    def add(self, event: dict[str, Any]) -> dict[str, Any]:
        """Gives what the event adds to the message, if anything."""
        self._about |= {name: event[name] for name in ("model", "usage") if event.get(name)}
        # Azure's reports of its content filter, and the event with the usage, have no choice or no delta.
        choice = (event.get("choices") or [{}])[0]
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        delta = choice.get("delta") or {}
        for name in ("content", "refusal", *MESSAGE_FIELDS):
            if delta.get(name) is not None:
                self._pieces.setdefault(name, []).append(delta[name])
        for part in delta.get("tool_calls") or ():
            self._add_to_call(part)
        return {name: value for name, value in delta.items() if value and name != "role"}

    def _add_to_call(self, part: dict[str, Any]) -> None:
        function = part.get("function") or {}
        call = self._by_index.get(part.get("index"))
        # Gemini gives its calls no index, or all the same one, so a name with no known id starts another.
        if call is None or (function.get("name") and (not part.get("id") or part["id"] != call["id"])):
            call = {"id": part.get("id"), "function": {"name": function.get("name"), "arguments": ""}}
            self._calls.append(call)
            self._by_index[part.get("index")] = call
        arguments = function.get("arguments") or ""
        call["function"]["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)
        call |= {name: part[name] for name in CALL_FIELDS if part.get(name)}

    def body(self) -> dict[str, Any]:
        message = {name: _joined(pieces) for name, pieces in self._pieces.items()}
        if self._calls:
            message |= {"content": message.get("content") or None, "tool_calls": self._calls}
        return self._about | {"choices": [{"message": message, "finish_reason": self.finish_reason}]}


def _joined(pieces: list[Any]) -> Any:
    if isinstance(pieces[0], list):
        return [member for piece in pieces for member in piece]
    return "".join(pieces).encode("utf-16-le", "surrogatepass").decode("utf-16-le")
