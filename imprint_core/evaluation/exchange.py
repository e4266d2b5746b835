"""What passes between a run and whatever answers for the model."""

import json
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol

from msgspec import UNSET, Meta, Struct, UnsetType

from imprint_client.errors import ImprintError
from imprint_core import jsontext
from imprint_core.models import Count, Model, to_json

if TYPE_CHECKING:
    from imprint_core.providers.signatures import Signature

Message = dict[str, Any]
Name = Annotated[str, Meta(min_length=1)]
ErrorKind = Literal[
    "invalid_input", "invalid_output", "permission_denied", "tool_failed", "model_failed", "budget_exhausted"
]
CHARACTERS_PER_TOKEN = 4
# A prompt's config also holds what only its application reads, and a provider would refuse that.
STANDARD_PARAMETERS = frozenset(
    {
        *("temperature", "top_p", "seed", "stop", "logit_bias", "frequency_penalty", "presence_penalty"),
        *("max_tokens", "max_completion_tokens", "reasoning_effort", "verbosity"),
        *("response_format", "tool_choice", "parallel_tool_calls"),
    }
)
# Only some providers take these.
EXTRA_PARAMETERS = frozenset({"top_k", "min_p", "repeat_penalty", "repetition_penalty"})

dump = json.JSONEncoder(ensure_ascii=False, default=to_json).encode


class Failure(Exception):
    """An error of the node or prompt itself, which a case may expect."""

    def __init__(self, kind: ErrorKind, message: str) -> None:
        super().__init__(kind, message)
        self.kind, self.message = kind, message


class Abort(Exception):
    """The case could not be run to its end, so it has no score."""


class Outage(Exception):
    """The provider is down for now, so the case is to be run again."""

    # The seconds that it asked to be left alone.
    pause: float = 0
    # Whether it did answer, but not in its protocol, which may be down to this one request.
    garbled = False
    # Whether some of the case's calls got through first, and need not be made again.
    advanced = False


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


class Request(Struct):
    node: str
    provider: str | None
    # In place of the provider's own.
    model: str | None
    parameters: dict[str, Any]
    output_schema: Any
    messages: list[Message]
    tools: list[dict[str, Any]] = []
    inputs: dict[str, Any] = {}
    # Parameters that are left out for a provider which refuses them.
    optional: dict[str, Any] = {}
    # The signature of each earlier reply that had one, by the id of its first tool call.
    signatures: dict[str, "Signature"] = {}

    def estimated_tokens(self) -> int:
        return estimated_tokens([self.messages, self.tools])


class Reply(Struct):
    text: str | None
    tool_calls: list[ToolCall]
    tokens: float | None = None
    model: str | None = None
    # Whether it stopped at a limit on its length.
    cut_short: bool = False
    signature: "Signature | None" = None


class Source(Protocol):
    """A script, a recording or a provider."""

    waited: float
    """Seconds spent waiting for room in the budget, which are not the run's own time."""

    async def answer(self, request: Request) -> Reply:
        """Raise Failure when the model fails, and Abort when there is no answer to give."""

    def finish(self) -> None:
        """Raise Abort if answers are left over."""


def estimated_tokens(value: Any) -> int:
    return len(dump(value)) // CHARACTERS_PER_TOKEN + 1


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
