"""What passes between a run and whatever answers for the model."""

import json
from typing import Annotated, Any, Literal, Protocol

from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import replace

from imprint_client.errors import ImprintError
from imprint_core import jsontext
from imprint_core.models import Model, to_json
from releases.documents import Count, JsonObject, given

Message = JsonObject
Name = Annotated[str, Meta(min_length=1)]
ErrorKind = Literal[
    "invalid_input", "invalid_output", "permission_denied", "tool_failed", "model_failed", "budget_exhausted"
]
CHARACTERS_PER_TOKEN = 4

dump = json.JSONEncoder(ensure_ascii=False, default=to_json).encode


class Failure(Exception):
    """An error of the node itself, which a case may expect."""

    def __init__(self, kind: ErrorKind, message: str) -> None:
        super().__init__(kind, message)
        self.kind, self.message = kind, message


class Abort(Exception):
    """The case could not be run to its end, so it fails whatever it expects."""


class Incompatible(Abort):
    """The recording is missing, or was made for something else."""


class ToolCall(Model):
    id: str | UnsetType = UNSET
    name: str
    arguments: Any = {}


class Response(Model):
    """A model's answer as a file holds it."""

    output: Any = UNSET
    text: str | UnsetType = UNSET
    tool_calls: list[ToolCall] | UnsetType = UNSET
    tokens: Count | UnsetType = UNSET


class ScriptedResponse(Response):
    error: str | UnsetType = UNSET


class RecordedResponse(Response):
    tokens: Count
    model: str | None


class Request(Struct):
    node: str
    provider: str | None
    # In place of the provider's own.
    model: str | None
    parameters: JsonObject
    output_schema: Any
    messages: list[Message]
    tools: list[JsonObject] = []
    inputs: JsonObject = {}

    def estimated_tokens(self, messages: list[Message]) -> int:
        return len(dump([messages, self.tools])) // CHARACTERS_PER_TOKEN + 1


class Reply(Struct):
    text: str | None
    tool_calls: list[ToolCall]
    tokens: float | None = None
    model: str | None = None

    @classmethod
    def read(cls, written: Response, request: Request, model: str | None = None) -> "Reply":
        text, output = given(written.text), written.output
        if output is not UNSET:
            text = output if isinstance(output, str) and request.output_schema is None else dump(output)
        calls = [replace(call, id=UNSET) for call in written.tool_calls or ()]
        return cls(text, calls, given(written.tokens), model)

    def recorded(self) -> RecordedResponse:
        written = RecordedResponse(tokens=self.tokens or 0, model=self.model)
        written.tool_calls = self.tool_calls or UNSET
        value = parse_or_keep(self.text or "")
        if isinstance(value, dict | list) and dump(value) == self.text:
            return replace(written, output=value)
        return written if self.text is None else replace(written, text=self.text)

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


class Script(Struct):
    responses: list[ScriptedResponse]
    used: int = 0
    waited: float = 0.0

    async def answer(self, request: Request) -> Reply:
        if self.used == len(self.responses):
            raise Abort(f"{request.node} asked for response {self.used + 1}, but the script has {self.used}.")
        response = self.responses[self.used]
        self.used += 1
        if response.error is not UNSET:
            raise Failure("model_failed", response.error)
        return Reply.read(response, request)

    def finish(self) -> None:
        if left := len(self.responses) - self.used:
            raise Abort(f"The run ended with {left} of {len(self.responses)} scripted responses left over.")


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
