"""Answers from providers, each paid for once: a request that was answered before is not sent again."""

from collections.abc import Awaitable, Callable
from hashlib import sha256
from typing import Any, Protocol

from msgspec import Struct
from msgspec.structs import replace

from imprint_client.errors import ErrorCode
from imprint_core import providers
from imprint_core.content.models import DecisionSchema
from imprint_core.evaluation import calls, judges
from imprint_core.evaluation.budget import Budget
from imprint_core.evaluation.calls import Answer
from imprint_core.evaluation.exchange import Abort, Failure, Outage, Reply, Request, dump
from imprint_core.providers import Provider, ProviderFailure

# For a failure that is no outage, and may be this request's own.
ATTEMPTS = 2


class AnswerStore(Protocol):
    async def get(self, key: str) -> Answer | None: ...

    def put(self, key: str, answer: Answer) -> None: ...


class ReusingSource(Struct):
    """Answers one run. Its calls raise Outage, or a ProviderFailure that only the operator can mend."""

    provider: Provider
    find_judge: Callable[[str | None], Provider]
    budget: Budget
    store: AnswerStore
    # Whether the store had the side's own answer.
    reused: bool = False
    waited: float = 0.0

    async def chat(self, request: Request) -> Answer:
        answer, self.reused = await self._chat(self.provider, request)
        return answer

    async def decide(self, schema: DecisionSchema, inputs: dict[str, Any]) -> Answer:
        provider = self.provider
        asked = [schema.kind, schema.instructions, schema.outcomes, inputs, provider.logprobs]
        answer, self.reused = await self._once(
            provider, asked, lambda: calls.decide(provider, schema, inputs, self.budget)
        )
        return answer

    async def answer(self, request: Request) -> Reply:
        """A judge's. One without a grade is not kept, or no later run could get one."""
        answer, _ = await self._chat(self.find_judge(request.provider), request, judges.read_verdict)
        return answer.reply()

    def finish(self) -> None:
        """No answer is ever left over."""

    async def _chat(
        self, provider: Provider, request: Request, usable: Callable[[str | None], Any] | None = None
    ) -> tuple[Answer, bool]:
        asked = [request.messages, request.tools, request.output_schema, request.parameters, request.optional]
        return await self._once(provider, asked, lambda: calls.chat(provider, request, self.budget), usable)

    async def _once(
        self,
        provider: Provider,
        asked: Any,
        call: Callable[[], Awaitable[Answer]],
        usable: Callable[[str | None], Any] | None = None,
    ) -> tuple[Answer, bool]:
        # Behind one address and name, a gateway may pick the model by the key or by a header.
        route = [provider.url, provider.model, provider.key_env, provider.headers, provider.headers_env]
        key = sha256(dump([provider.protocol, route, asked]).encode()).hexdigest()
        if answer := await self.store.get(key):
            return answer, True
        answer = await _attempt(call)
        if usable is None or usable(answer.text):
            self.store.put(key, replace(answer, signature=None))
        return answer, False


async def _attempt(call: Callable[[], Awaitable[Answer]], attempts: int = ATTEMPTS) -> Answer:
    try:
        return await call()
    except ProviderFailure as failure:
        if providers.needs_operator(failure):
            raise
        if (garbled := isinstance(failure, providers.Garbled)) or providers.is_outage(failure):
            outage = Outage(failure.message)
            outage.pause, outage.garbled = failure.detail.get("retryAfter", 0), garbled
            raise outage from None
        if failure.code == ErrorCode.PROVIDER_REFUSED:
            # That is the model's answer, and no fault of its provider's.
            raise Failure("model_failed", failure.message) from None
        if attempts == 1:
            raise Abort(failure.message) from None
    return await _attempt(call, attempts - 1)
