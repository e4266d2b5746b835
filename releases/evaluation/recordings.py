"""Recordings: what a real model answered, tied to what it was asked."""

import os
import posixpath
from collections.abc import Iterator
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from imprint_client.errors import ErrorCode, ImprintError
from imprint_core.evaluation.cases import Case
from imprint_core.evaluation.exchange import Message, Reply, Request, Response, Source, dump, parse_or_keep
from imprint_core.models import Count, Model, ModelError, parse
from imprint_core.providers import Provider
from releases import documents
from releases.documents import FORMAT, Document, Format, JsonObject
from releases.evaluation.agent import Agent
from releases.evaluation.scripts import Incompatible, read_reply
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
    "private_jinja": "syntax of a private prompt",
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
    cut_short: bool | UnsetType = UNSET

    @classmethod
    def of(cls, reply: Reply) -> "RecordedResponse":
        written = cls(tokens=reply.tokens or 0, model=reply.model, tool_calls=reply.tool_calls or UNSET)
        written.cut_short = reply.cut_short or UNSET
        value = parse_or_keep(reply.text or "")
        if isinstance(value, dict | list) and dump(value) == reply.text:
            return replace(written, output=value)
        return written if reply.text is None else replace(written, text=reply.text)


class Exchange(Model):
    node: str
    request: RecordedRequest
    response: RecordedResponse


class Recording(Document):
    format: Format
    exchanges: list[Exchange]
    # For each node, the settings that its answers depend on.
    nodes: dict[str, JsonObject]


def listed_providers(project: Project, default: str | None) -> dict[str | None, Provider]:
    """The project's providers by name. None stands for `default`, or else for the only one."""
    listed: dict[str | None, Provider] = {**project.providers}  # type: ignore[dict-item]
    if default in listed:
        listed[None] = listed[default]
    elif default is None and len(listed) == 1:
        listed[None] = next(iter(listed.values()))
    return listed


class Recordings:
    def __init__(self, project: Project, agent: Agent, labels: JsonObject) -> None:
        """`labels` are those that the call gave in place of the entry node's."""
        self._project = project
        self._folder = cache(project.path)
        # There may be no providers: a replay only checks that they still name the recorded model.
        listed = listed_providers(project, labels.get("provider", agent.definition.provider))
        models = {name: provider.model for name, provider in listed.items()}
        self._nodes = {member.name: _settings(project, member) for member in agent.family()}
        # Without a prompt from the configuration, nothing that was asked depends on it.
        self._nodes[agent.name] |= {key: labels[key] for key in labels if key != "configuration_sha256"}
        # As in a package, a delegate keeps the provider that it names, whatever replaces the entry node's.
        self.providers = {name: node["provider"] for name, node in self._nodes.items() if node["provider"]}
        self._new_transcript = partial(Transcript, models, self.providers, self.providers.get(agent.name))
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
        return Replay(iter(recording.exchanges), self._new_transcript(), self.replayed)

    def recorder(self, source: Source) -> "Recorder":
        return Recorder(source, self._new_transcript())

    def check_writable(self, case: Case) -> None:
        path = self._path(case)
        if path.exists() and "recordings" not in case.recording and b'"exchanges"' not in path.read_bytes():
            cause = f"is not a recording, so {case.id} will not be recorded over it"
            raise documents.unreadable(case.recording, f"{case.recording} {cause}", ErrorCode.SUITE_INVALID)

    def save(self, case: Case, recorder: "Recorder") -> None:
        recording = Recording(format=FORMAT, exchanges=recorder.exchanges, nodes=self._nodes)
        documents.write_json(self._project.path(case.recording), recording)

    def _path(self, case: Case) -> Path:
        """As Project.path, but a folder of thousands of recordings is resolved once."""
        folder, name = posixpath.split(case.recording)
        path = self._folder(folder) / name
        return self._project.path(case.recording) if os.path.islink(path) else path

    def _changed_setting(self, recorded: JsonObject) -> str:
        for node, settings in self._nodes.items():
            for key, words in _SETTINGS.items():
                if node in recorded and recorded[node].get(key) != settings.get(key):
                    return f"The {words} of {node}"
        return "The set of nodes"


def _settings(project: Project, agent: Agent) -> JsonObject:
    node, contract = agent.definition, agent.definition.contract
    private_jinja = [prompt.name for prompt in node.prompts if prompt.syntax and prompt.text is UNSET]
    return {
        **{key: getattr(node, key) for key in ("model", "provider", "parameters", "context_policy")},
        "types_sha256": documents.digest([contract.input, contract.output]),
        "tools_sha256": documents.digest(contract.tools),
        # Requests hold only the names of such prompts, so they would not show a change.
        "configuration_sha256": project.configuration_sha256 if node.sources("config") else None,
        **({"private_jinja": private_jinja} if private_jinja else {}),
    }


class Transcript(Struct):
    """Writes each request as what it adds to the same node's last one."""

    models: dict[str | None, str]
    providers: dict[str, str]
    default: str | None
    last: dict[str, list[Message]] = {}

    def addressed(self, request: Request) -> Request:
        """The request, to the provider that a release would send it to."""
        return replace(request, provider=self.providers.get(request.node, request.provider or self.default))

    def add(self, request: Request) -> RecordedRequest:
        last = self.last.get(request.node, [])
        kept = len(last) if request.messages[: len(last)] == last else 0
        self.last[request.node] = list(request.messages)
        return RecordedRequest(
            model=request.model or self.models.get(request.provider),
            tools=[tool["name"] for tool in request.tools],
            earlier_messages=kept,
            messages=[_abridged(message) for message in request.messages[kept:]],
        )


def _abridged(message: Message) -> Message:
    text = message.get("content")
    if isinstance(text, list):
        return message | {"content": [_abridged_part(part) for part in text]}
    return message | {"content": _abridged_part(text)} if isinstance(text, str) else message


def _abridged_part(value: Any) -> Any:
    """An image may be megabytes of a data URL."""
    if isinstance(value, dict):
        return {key: _abridged_part(member) for key, member in value.items()}
    if isinstance(value, str) and len(value) > LONGEST_KEPT:
        return {"starts": value[:200], "sha256": _text_sha256(value)}
    return value


@lru_cache(maxsize=16)
def _text_sha256(text: str) -> str:
    return documents.sha256(text.encode())


class Replay(Struct):
    exchanges: Iterator[Exchange]
    transcript: Transcript
    replayed: set[tuple[str | None, str]]
    waited: float = 0.0

    async def answer(self, request: Request) -> Reply:
        exchange = next(self.exchanges, None)
        if exchange is None or exchange.node != request.node:
            raise Incompatible(f"{request.node} makes a request that was not recorded.")
        request = self.transcript.addressed(request)
        asked, recorded = self.transcript.add(request), exchange.request
        if asked.model not in (None, recorded.model):
            raise Incompatible("providers.toml names another model than the one that was recorded.")
        if asked.messages != recorded.messages:
            # Imprint 0.1.0 recorded a list of parts in full.
            recorded = replace(recorded, messages=[_abridged(message) for message in recorded.messages])
        if replace(asked, model=recorded.model) != recorded:
            what = _difference(asked, recorded)
            raise Incompatible(f"{what} of {request.node} changed since it was recorded.")
        if recorded.model and not request.model:
            self.replayed.add((request.provider, recorded.model))
        reply = read_reply(exchange.response, request, exchange.response.model)
        return replace(reply, cut_short=exchange.response.cut_short is True)

    def finish(self) -> None:
        if next(self.exchanges, None):
            raise Incompatible("The run now ends before its recording does.")


def _difference(asked: RecordedRequest, recorded: RecordedRequest) -> str:
    for message, earlier in zip(asked.messages, recorded.messages, strict=False):
        if message != earlier:
            role = message.get("role")
            return "A tool's result in a request" if role == "tool" else f"The {role} message"
    return "A request"


class Recorder(Struct):
    """Keeps the answers of a source. Its failures are no part of a model's behaviour, and are not kept."""

    source: Source
    transcript: Transcript
    exchanges: list[Exchange] = []
    waited: float = 0.0

    async def answer(self, request: Request) -> Reply:
        request = self.transcript.addressed(request)
        reply = await self.source.answer(request)
        asked = self.transcript.add(request)
        self.exchanges.append(Exchange(node=request.node, request=asked, response=RecordedResponse.of(reply)))
        return reply

    def finish(self) -> None:
        self.source.finish()
