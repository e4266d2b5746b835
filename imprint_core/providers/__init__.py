"""Models behind one small interface. Plain Python: the server and the release commands share it."""

from collections.abc import Mapping, Sequence
from typing import Any

from imprint_client.errors import Conflict, ErrorCode

from . import local, openai_chat, openai_decisions, system_one
from .answers import Answer, Question, Reply, ToolCall, Usage, outcomes
from .config import Provider, load_providers
from .errors import ProviderFailure, ProviderTimeout, reporting_failures

__all__ = [
    "Answer",
    "Provider",
    "ProviderFailure",
    "ProviderTimeout",
    "Reply",
    "ToolCall",
    "Usage",
    "chat",
    "check_chats",
    "check_decides",
    "decide",
    "load_providers",
    "outcomes",
]

_DECIDERS = {
    "openai-chat": openai_chat.decide,
    "openai-decisions": openai_decisions.decide,
    "system-one": system_one.decide,
    "local": local.decide,
}


def check_decides(provider: Provider, kind: str) -> None:
    if provider.protocol == "local" and kind not in local.KINDS:
        raise Conflict(
            ErrorCode.UNSUPPORTED_KIND,
            f"Provider '{provider.name}' runs the local model, which serves choice decisions, not {kind}. "
            "Pick a provider with another protocol.",
            {"provider": provider.name, "kind": kind},
        )


def check_chats(provider: Provider) -> None:
    if provider.protocol != "openai-chat":
        raise Conflict(
            ErrorCode.UNSUPPORTED_KIND,
            f"Provider '{provider.name}' speaks {provider.protocol}, which only makes decisions. "
            "Running a prompt needs a provider that speaks openai-chat.",
            {"provider": provider.name, "kind": "prompt"},
        )


async def decide(provider: Provider, schema: Mapping[str, Any], inputs: Mapping[str, Any]) -> Answer:
    """Asks for one decision on checked inputs. The answer is always one of the schema's outcomes."""
    check_decides(provider, schema["kind"])
    question = Question.of(schema, inputs)
    async with reporting_failures(provider):
        return await _DECIDERS[provider.protocol](provider, question)


async def chat(
    provider: Provider,
    messages: Sequence[Mapping[str, Any]],
    *,
    tools: Sequence[Mapping[str, Any]] = (),
    output_schema: Mapping[str, Any] | None = None,
    parameters: Mapping[str, Any] | None = None,
) -> Reply:
    """One chat turn. Tools are `{"name", "description", "parameters"}`; the provider sets the model."""
    check_chats(provider)
    async with reporting_failures(provider):
        return await openai_chat.chat(provider, messages, tools, output_schema, parameters or {})
