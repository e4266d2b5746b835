"""Runs a draft beside the published version. Nothing here reaches the log or the statistics."""

import asyncio
import time
from typing import Any, NamedTuple

from imprint_client import templates
from imprint_client.errors import ImprintError
from imprint_client.templates import ContentJson, Message
from imprint_core import providers
from imprint_core.content import validation
from imprint_core.content.inputs import check_inputs
from imprint_core.content.models import DecisionSchema, load
from imprint_core.providers import Provider
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.entries import check_type
from registry.catalog.includes import pin_includes
from registry.catalog.models import Draft, Version
from registry.database.threads import in_thread
from registry.decisions.providers import choose_provider
from registry.evaluations.examples import published_beside

# A prompt's `config` may hold anything. Only these mean something to a chat endpoint.
SAMPLING = (
    *("temperature", "top_p", "max_tokens", "max_completion_tokens", "stop", "seed"),
    *("frequency_penalty", "presence_penalty", "reasoning_effort", "tool_choice"),
)


class SideBySide(NamedTuple):
    """A valid draft, what it is measured against, and the provider that runs both."""

    content: ContentJson
    published: Version | None
    provider: Provider


def set_up(access: Access, draft: Draft, provider: str | None = None) -> SideBySide:
    access.require(RegistryPermission.EDIT)
    check_type(draft.entry, draft.content)
    sealed = validation.seal(pin_includes(access, draft.content).content)
    chosen = choose_provider(access.registry, access.registry.organization_id, provider)
    if isinstance(sealed.parsed, DecisionSchema):
        providers.check_decides(chosen, sealed.parsed.kind)
    else:
        providers.check_chats(chosen)
    return SideBySide(sealed.content, published_beside(draft), chosen)


async def try_inputs(runner: SideBySide, inputs: Any) -> dict[str, Any]:
    """Inputs that do not fit the draft are refused. Any other trouble is that side's `error`."""
    check_inputs(runner.content, inputs)
    published = runner.published
    sides = [runner.content, *([published.content] if published else [])]
    draft, *before = await asyncio.gather(*(run(runner.provider, content, inputs) for content in sides))
    beside = {"version": published.number, **before[0]} if published else None
    return {"provider": runner.provider.name, "draft": draft, "published": beside}


async def run(provider: Provider, content: ContentJson, inputs: Any) -> dict[str, Any]:
    """A prompt's result has the `messages` that were sent, if it came that far."""
    started, sent = time.perf_counter(), {}
    try:
        values = check_inputs(content, inputs)
        if isinstance(parsed := load(content), DecisionSchema):
            result = vars(await providers.decide(provider, parsed, values)).copy()
            del result["usage"]
        else:
            sent["messages"] = await _messages(content, values)
            result = await _chat(provider, content, sent["messages"])
    except ImprintError as error:
        return {"error": error.as_json(), **sent}
    return result | sent | {"latencyMs": round((time.perf_counter() - started) * 1000)}


async def _messages(content: ContentJson, inputs: dict[str, Any]) -> list[Message]:
    # Jinja may use up its whole budget, and the event loop has other requests to serve.
    is_slow = templates.is_jinja(content)
    rendered = (
        await in_thread(templates.render, content, inputs) if is_slow else templates.render(content, inputs)
    )
    return [{"role": "user", "content": rendered}] if isinstance(rendered, str) else rendered


async def _chat(provider: Provider, content: ContentJson, messages: list[Message]) -> dict[str, Any]:
    reply = await providers.chat(
        provider,
        messages,
        tools=content.get("tools", ()),
        output_schema=content.get("outputSchema"),
        parameters={name: value for name, value in content.get("config", {}).items() if name in SAMPLING},
    )
    calls = [{"name": call.name, "arguments": call.arguments} for call in reply.tool_calls]
    cut_short = reply.finish_reason == "length"
    return {"text": reply.text, "toolCalls": calls, "cutShort": cut_short, "model": reply.model}
