"""What passes between a run and whatever answers for the model."""

import json
from dataclasses import dataclass
from typing import Any, Protocol

from imprint_client.errors import ImprintError
from imprint_core import jsontext

Message = dict[str, Any]
CHARACTERS_PER_TOKEN = 4

dump = json.JSONEncoder(ensure_ascii=False).encode


class Failure(Exception):
    """An error of the node itself, which a case may expect."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(kind, message)
        self.kind = kind
        self.message = message


class Abort(Exception):
    """The case could not be run to its end, so it fails whatever it expects."""


class Incompatible(Abort):
    """The recording is missing, or was made for something else."""


@dataclass(slots=True)
class Request:
    node: str
    provider: str | None
    parameters: dict[str, Any]
    messages: list[Message]
    tools: list[dict[str, Any]]
    output_schema: Any
    inputs: dict[str, Any]
    # In place of the provider's own.
    model: str | None = None

    def estimated_tokens(self, messages: list[Message]) -> int:
        return len(dump([messages, self.tools])) // CHARACTERS_PER_TOKEN + 1


@dataclass(slots=True)
class Reply:
    text: str | None
    tool_calls: list[dict[str, Any]]
    tokens: int | None = None
    model: str | None = None

    @classmethod
    def read(cls, written: dict[str, Any], request: Request) -> "Reply":
        """A response as a script or a recording holds it."""
        text = written.get("text")
        if "output" in written:
            output = written["output"]
            text = output if isinstance(output, str) and request.output_schema is None else dump(output)
        calls = [
            {"name": call["name"], "arguments": call.get("arguments", {})}
            for call in written.get("tool_calls", ())
        ]
        return cls(text, calls, written.get("tokens"), written.get("model"))

    def written(self) -> dict[str, Any]:
        answer: dict[str, Any] = {}
        if self.text is not None:
            value = parse_or_keep(self.text)
            readable = isinstance(value, dict | list) and dump(value) == self.text
            answer = {"output": value} if readable else {"text": self.text}
        if self.tool_calls:
            answer["tool_calls"] = self.tool_calls
        return {**answer, "tokens": self.tokens, "model": self.model}

    def estimated_tokens(self) -> int:
        return len(dump([self.text, self.tool_calls])) // CHARACTERS_PER_TOKEN + 1


class Source(Protocol):
    """A script, a recording or a provider."""

    waited: float
    """Seconds spent waiting for room in the suite's limits, which are not the node's time."""

    async def answer(self, request: Request) -> Reply:
        """Raise Failure when the model fails, and Abort when there is no answer to give."""

    def finish(self) -> None:
        """Raise Abort if answers are left over."""


class Script:
    waited = 0.0

    def __init__(self, responses: list[dict[str, Any]]) -> None:
        self._responses = responses
        self._used = 0

    async def answer(self, request: Request) -> Reply:
        if self._used == len(self._responses):
            raise Abort(
                f"{request.node} asked for response {self._used + 1}, but the script has {self._used}."
            )
        response = self._responses[self._used]
        self._used += 1
        if "error" in response:
            raise Failure("model_failed", response["error"])
        return Reply.read(response, request)

    def finish(self) -> None:
        if left := len(self._responses) - self._used:
            raise Abort(f"The run ended with {left} of {len(self._responses)} scripted responses left over.")


def parse_or_keep(text: str) -> Any:
    """The JSON object or list that a text spells, or else the text."""
    if text.lstrip()[:1] not in ("{", "["):
        return text
    try:
        return jsontext.loads(text)
    except ImprintError:
        return text


def shown(value: Any, limit: int = 160) -> str:
    text = dump(value)
    return text if len(text) <= limit else text[:limit] + "…"
