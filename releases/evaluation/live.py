"""Answers from real providers. Private prompts are filled in on the way out and hidden on the way back."""

import os
import time
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from imprint_client.errors import ErrorCode, ImprintError, Invalid
from imprint_client.templates import render_text
from imprint_core import providers
from imprint_core.providers import Provider, ProviderFailure, Usage
from releases.evaluation.agent import PRIVATE_ORIGINS, Agent, reference
from releases.evaluation.budget import ANSWER_TOKENS, Budget, Price
from releases.evaluation.exchange import (
    Abort,
    Failure,
    Message,
    Reply,
    Request,
    ToolCall,
    dump,
    parse_or_keep,
)
from releases.evaluation.redaction import Redactor
from releases.project import Project
from releases.project.definitions import Prompt
from releases.project.loader import PROVIDERS


def listed_providers(project: Project, default: str | None) -> dict[str | None, Provider]:
    """The project's providers by name. None stands for `default`, or else for the only one."""
    listed: dict[str | None, Provider] = {**project.providers}  # type: ignore[dict-item]
    if default in listed:
        listed[None] = listed[default]
    elif default is None and len(listed) == 1:
        listed[None] = next(iter(listed.values()))
    return listed


class ProviderPool:
    """A suite's providers, budget and private prompts. What is missing is refused before the first call."""

    def __init__(
        self, project: Project, agent: Agent, names: Iterable[str | None], limits: dict[str, float]
    ) -> None:
        self.budget = Budget(limits)
        listed = listed_providers(project, None)
        names = {*names, *(member.provider for member in agent.family() if member.provider)}
        self.providers = {name: _usable(listed, name, "cost" in limits) for name in sorted(names, key=str)}
        self.private = {
            (prompt.role, reference(prompt)): _private_text(project, prompt)
            for member in agent.family()
            for prompt in member.definition.prompts
            if prompt.origin in PRIVATE_ORIGINS
        }
        hidden = [(name, text) for (_, name), text in self.private.items()]
        for variable in {provider.key_env for provider in self.providers.values() if provider.key_env}:
            hidden.append((f"{{{{secret:{variable}}}}}", os.environ.get(variable, "")))
        types = [[member.output_schema, member.tool_list] for member in agent.family()]
        self.redactor = Redactor(hidden, frozenset(_words(types)))


class LiveSource:
    """Answers the requests of one run from a provider."""

    def __init__(self, pool: ProviderPool, provider: str | None) -> None:
        self._pool = pool
        self._provider = provider
        self._fault: str | None = None
        self.waited = 0.0

    async def answer(self, request: Request) -> Reply:
        provider = self._pool.providers[request.provider or self._provider]
        provider = replace(provider, model=request.model) if request.model else provider
        try:
            reply = await self._chat(provider, request)
        except ProviderFailure as failure:
            self._fault = self._describe(provider, failure)
            raise Failure("model_failed", self._fault) from None
        self._fault = None
        return reply

    def finish(self) -> None:
        """A provider that failed for good says nothing of the model, so no expectation may excuse it."""
        if self._fault:
            raise Abort(self._fault)

    async def _chat(self, provider: Provider, request: Request) -> Reply:
        budget = self._pool.budget
        messages = [self._revealed(message, request.inputs) for message in request.messages]
        estimate = request.estimated_tokens(messages)
        price = Price((provider.input_price or 0) / 1e6, (provider.output_price or 0) / 1e6)
        key = "max_completion_tokens" if "max_completion_tokens" in request.parameters else "max_tokens"
        most = request.parameters.get(key)
        arrived = time.monotonic()
        async with budget.reserve(
            estimate, most if type(most) is int and most > 0 else ANSWER_TOKENS, price
        ) as cap:
            self.waited += time.monotonic() - arrived
            answer = await providers.chat(
                provider,
                messages,
                tools=request.tools,
                output_schema=None if "response_format" in request.parameters else request.output_schema,
                parameters=request.parameters | ({key: cap} if cap else {}),
            )
            reply = self._cleaned(answer)
            usage = answer.usage or Usage(estimate, reply.estimated_tokens())
            budget.charge(estimate, usage.input_tokens, usage.output_tokens, price)
        if cap and answer.finish_reason == "length":
            raise Abort(budget.stop(budget.tightest(price)))
        reply.tokens = usage.total_tokens
        return reply

    def _revealed(self, message: Message, inputs: dict[str, Any]) -> Message:
        for (role, name), text in self._pool.private.items():
            if message.get("role") == role and message.get("content") == name:
                try:
                    return message | {"content": render_text(text, inputs)}
                except ImprintError:
                    raise Abort(f"{name} has a variable that the input does not give.") from None
        return message

    def _cleaned(self, answer: providers.Reply) -> Reply:
        clean = self._pool.redactor.clean
        text = answer.text
        if text is not None:
            # JSON is cleaned value by value, which sees through its escapes and keeps it JSON.
            value = clean(parse_or_keep(_storable(text)))
            text = value if isinstance(value, str) else dump(value)
        calls = []
        for call in answer.tool_calls:
            name, arguments = _storable(call.name), parse_or_keep(_storable(call.arguments))
            calls.append(ToolCall(name=clean(name), arguments=clean(arguments)))
        return Reply(text or None if calls else text, calls, model=clean(answer.model))

    def _describe(self, provider: Provider, failure: ProviderFailure) -> str:
        # A provider's explanation may quote the request, cut off anywhere.
        if self._pool.private and failure.code == ErrorCode.PROVIDER_ERROR:
            return f"Provider '{provider.name}' answered HTTP {failure.detail.get('status')}."
        return failure.message


def _usable(listed: dict[str | None, Provider], name: str | None, priced: bool) -> Provider:
    if name not in listed:
        wanted = f"has no [providers.{name}]" if name else "must list one provider, or the node must name one"
        hint = 'A provider needs protocol = "openai-chat", a url and a model.'
        message = f"{PROVIDERS} in the project {wanted}. {hint}"
        raise Invalid(ErrorCode.PROVIDER_MISSING, message, {"provider": name})
    provider = listed[name]
    providers.check_chats(provider)
    if priced and provider.cost(Usage(0, 0)) is None:
        message = (
            f"The suite limits cost, so [providers.{provider.name}] in {PROVIDERS} needs input_price and "
            "output_price, for a million tokens each. Use 0 for a model that costs nothing."
        )
        raise Invalid(ErrorCode.PROVIDER_UNPRICED, message, {"provider": provider.name})
    return provider


def _private_text(project: Project, prompt: Prompt) -> str:
    key = str(prompt.source)
    value: Any = os.environ.get(key) if prompt.origin == "env" else project.configuration.get(key)
    if value is None and prompt.origin == "config":
        value = project.configuration
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
    if not isinstance(value, str | int | float):
        place = "the environment" if prompt.origin == "env" else "the configuration file"
        message = f"The prompt {prompt.name} is read from {key} in {place}, which holds no text for it."
        raise Invalid(ErrorCode.PROMPT_VALUE_MISSING, message, {"prompt": prompt.name, prompt.origin: key})
    return value if isinstance(value, str) else dump(value)


def _storable(text: str) -> str:
    """Strict JSON holds no NUL, and a report or recording must read back."""
    return text.replace("\0", "\ufffd")


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for member in value:
            yield from _words(member)
    elif isinstance(value, str):
        yield value
