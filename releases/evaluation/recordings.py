"""Recordings: what a real model answered, tied to what it was asked."""

import os
import posixpath
from functools import cache, lru_cache
from pathlib import Path

from msgspec import UNSET
from msgspec.structs import replace

from imprint_client.errors import ErrorCode, ImprintError
from imprint_core.models import Model, ModelError, parse
from imprint_core.providers import Provider
from releases import documents
from releases.documents import FORMAT, Count, Document, Format, JsonObject
from releases.evaluation.agent import Agent
from releases.evaluation.cases import Case
from releases.evaluation.exchange import (
    Incompatible,
    Message,
    Reply,
    Request,
    Response,
    Source,
    dump,
    parse_or_keep,
)
from releases.project import Project

# A longer message is kept as its start and its digest, so that the answers stay easy to review.
LONGEST_KEPT = 2000
_SETTINGS = {
    "model": "model",
    "provider": "provider",
    "parameters": "model's parameters",
    "context_policy": "context policy",
    "types_sha256": "input or output type",
    "tools_sha256": "tools",
    "configuration_sha256": "configuration",
}


class RecordedRequest(Model):
    model: str | None
    tools: list[str]
    # How many messages of the node's last request come before these.
    earlier_messages: Count
    messages: list[Message]


class RecordedResponse(Response):
    tokens: Count
    model: str | None

    @classmethod
    def of(cls, reply: Reply) -> "RecordedResponse":
        response = cls(tool_calls=reply.tool_calls or UNSET, tokens=reply.tokens or 0, model=reply.model)
        if reply.text is not None:
            value = parse_or_keep(reply.text)
            if isinstance(value, dict | list) and dump(value) == reply.text:
                response.output = value
            else:
                response.text = reply.text
        return response


class Exchange(Model):
    node: str
    request: RecordedRequest
    response: RecordedResponse


class Recording(Document):
    format: Format
    exchanges: list[Exchange]
    # For each node, the settings that its answers depend on.
    nodes: dict[str, JsonObject]


class Recordings:
    def __init__(
        self, project: Project, agent: Agent, labels: JsonObject, providers: dict[str | None, Provider]
    ) -> None:
        """`providers` may be empty: a replay only checks that they still name the recorded model.

        `labels` are those that the call gave in place of the entry node's.
        """
        self._project = project
        self._folder = cache(project.path)
        self._models = {name: provider.model for name, provider in providers.items()}
        self._nodes = {member.name: _settings(project, member) for member in agent.family()}
        # Without a prompt from the configuration, nothing that was asked depends on it.
        self._nodes[agent.name] |= {key: labels[key] for key in labels if key != "configuration_sha256"}
        # As in a package, a delegate keeps the provider that it names, whatever replaces the entry node's.
        self.providers = {
            name: settings["provider"] for name, settings in self._nodes.items() if settings["provider"]
        }
        self._default = self.providers.get(agent.name)
        # The provider and the model of each answer that was replayed.
        self.replayed: set[tuple[str | None, str]] = set()

    def replay(self, case: Case) -> "Replay":
        """Raises Incompatible."""
        path = self._path(case)
        try:
            recording = parse(Recording, documents.read_json(path, case.recording))
        except ImprintError as error:
            raise Incompatible(error.message if path.exists() else "It has no recording yet.") from None
        except ModelError as error:
            raise Incompatible(f"{case.recording} is not a recording: {error}.") from None
        if recording.nodes != self._nodes:
            raise Incompatible(f"{self._changed_setting(recording.nodes)} changed since it was recorded.")
        return Replay(recording.exchanges, self._transcript(), self.replayed)

    def recorder(self, source: Source) -> "Recorder":
        return Recorder(source, self._transcript())

    def check_writable(self, case: Case) -> None:
        path = self._path(case)
        if path.exists() and "recordings" not in case.recording and b'"exchanges"' not in path.read_bytes():
            cause = f"is not a recording, so {case.id} will not be recorded over it"
            raise documents.unreadable(case.recording, f"{case.recording} {cause}", ErrorCode.SUITE_INVALID)

    def save(self, case: Case, recorder: "Recorder") -> None:
        recording = Recording(format=FORMAT, exchanges=recorder.exchanges, nodes=self._nodes)
        documents.write_json(self._project.path(case.recording), recording)

    def _transcript(self) -> "Transcript":
        return Transcript(self._models, self.providers, self._default)

    def _path(self, case: Case) -> Path:
        """As Project.path, but a folder of thousands of recordings is resolved once."""
        folder, name = posixpath.split(case.recording)
        path = self._folder(folder) / name
        return self._project.path(case.recording) if os.path.islink(path) else path

    def _changed_setting(self, recorded: JsonObject) -> str:
        for node, settings in self._nodes.items():
            for key, words in _SETTINGS.items():
                if node in recorded and recorded[node].get(key) != settings[key]:
                    return f"The {words} of {node}"
        return "The set of nodes"


def _settings(project: Project, agent: Agent) -> JsonObject:
    contract = agent.definition.contract
    return {
        **{
            key: getattr(agent.definition, key)
            for key in ("model", "provider", "parameters", "context_policy")
        },
        "types_sha256": documents.digest([contract.input, contract.output]),
        "tools_sha256": documents.digest(contract.tools),
        # Requests hold only the names of such prompts, so they would not show a change.
        "configuration_sha256": project.configuration_sha256 if agent.definition.sources("config") else None,
    }


class Transcript:
    """Writes each request as what it adds to the same node's last one."""

    def __init__(self, models: dict[str | None, str], providers: dict[str, str], default: str | None) -> None:
        self._models = models
        self._providers, self._default = providers, default
        self._last: dict[str, list[Message]] = {}

    def addressed(self, request: Request) -> Request:
        """The request, to the provider that a release would send it to."""
        return replace(request, provider=self._providers.get(request.node, request.provider or self._default))

    def add(self, request: Request) -> RecordedRequest:
        last = self._last.get(request.node, [])
        kept = len(last) if request.messages[: len(last)] == last else 0
        self._last[request.node] = list(request.messages)
        return RecordedRequest(
            model=request.model or self._models.get(request.provider),
            tools=[tool["name"] for tool in request.tools],
            earlier_messages=kept,
            messages=[_abridged(message) for message in request.messages[kept:]],
        )


def _abridged(message: Message) -> Message:
    text = message.get("content")
    if isinstance(text, str) and len(text) > LONGEST_KEPT:
        return message | {"content": {"starts": text[:200], "sha256": _text_sha256(text)}}
    return message


@lru_cache(maxsize=16)
def _text_sha256(text: str) -> str:
    return documents.sha256(text.encode())


class Replay:
    waited = 0.0

    def __init__(
        self, exchanges: list[Exchange], transcript: Transcript, replayed: set[tuple[str | None, str]]
    ) -> None:
        self._exchanges = iter(exchanges)
        self._replayed = replayed
        self._transcript = transcript

    async def answer(self, request: Request) -> Reply:
        exchange = next(self._exchanges, None)
        if exchange is None or exchange.node != request.node:
            raise Incompatible(f"{request.node} makes a request that was not recorded.")
        request = self._transcript.addressed(request)
        asked, recorded = self._transcript.add(request), exchange.request
        if asked.model not in (None, recorded.model):
            raise Incompatible("providers.toml names another model than the one that was recorded.")
        if replace(asked, model=recorded.model) != recorded:
            raise Incompatible(
                f"{_difference(asked, recorded)} of {request.node} changed since it was recorded."
            )
        if recorded.model and not request.model:
            self._replayed.add((request.provider, recorded.model))
        return Reply.read(exchange.response, request, exchange.response.model)

    def finish(self) -> None:
        if next(self._exchanges, None):
            raise Incompatible("The run now ends before its recording does.")


def _difference(asked: RecordedRequest, recorded: RecordedRequest) -> str:
    for message, earlier in zip(asked.messages, recorded.messages, strict=False):
        if message != earlier:
            return (
                "A tool's result in a request"
                if message.get("role") == "tool"
                else f"The {message.get('role')} message"
            )
    return "A request"


class Recorder:
    """Keeps the answers of a source. Its failures are no part of a model's behaviour, and are not kept."""

    waited = 0.0

    def __init__(self, source: Source, transcript: Transcript) -> None:
        self._source = source
        self._transcript = transcript
        self.exchanges: list[Exchange] = []

    async def answer(self, request: Request) -> Reply:
        request = self._transcript.addressed(request)
        reply = await self._source.answer(request)
        asked = self._transcript.add(request)
        self.exchanges.append(Exchange(node=request.node, request=asked, response=RecordedResponse.of(reply)))
        return reply

    def finish(self) -> None:
        self._source.finish()
