"""One call to a provider, within a budget."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from imprint_client.errors import ErrorCode
from imprint_core import providers
from imprint_core.evaluation.budget import ANSWER_TOKENS, Budget, Price
from imprint_core.evaluation.exchange import Abort, Reply, Request, ToolCall, estimated_tokens, parse_or_keep
from imprint_core.providers import Provider, ProviderFailure, Usage
from imprint_core.providers.answers import outcome_text
from imprint_core.providers.signatures import Signature, signed

if TYPE_CHECKING:
    from imprint_core.content.models import DecisionSchema

# What is set aside for a decision, which is a letter or a few words of JSON.
DECISION_TOKENS = 64
# The model may well have read the request, and then it is billed.
_BILLED = {ErrorCode.PROVIDER_TIMEOUT, ErrorCode.PROVIDER_REFUSED, ErrorCode.INVALID_ANSWER}


class Answer(Struct, omit_defaults=True):
    """What a provider said, and what that took. The text of a decision is its outcome."""

    text: str | None
    usage: Usage
    seconds: float
    model: str | None
    # Each tool's name, and its arguments as the model wrote them.
    calls: list[tuple[str, str]] = []
    cut_short: bool = False
    confidence: float | None = None
    # The optional parameters that the provider refused.
    left_out: tuple[str, ...] = ()
    signature: Signature | None = None

    @property
    def whole_text(self) -> str:
        """The text and the calls, as one text to show and compare."""
        return "\n".join(
            [self.text or "", *(f"{name}({arguments})" for name, arguments in self.calls)]
        ).strip()

    def reply(self) -> Reply:
        calls = [ToolCall(name=name, arguments=parse_or_keep(arguments)) for name, arguments in self.calls]
        text = self.text or None if calls else self.text
        return Reply(text, calls, self.usage.total_tokens, self.model, self.cut_short, self.signature)


async def chat(
    provider: Provider, request: Request, budget: Budget, on_text: Callable[[str], None] | None = None
) -> Answer:
    """Raises ProviderFailure, or Abort when the budget is spent."""
    estimate, price, parameters = request.estimated_tokens(), _price(provider), request.parameters
    most = parameters.get("max_completion_tokens", parameters.get("max_tokens"))
    answer_tokens = most if type(most) is int and most > 0 else ANSWER_TOKENS
    async with _paying(budget, estimate, answer_tokens, price) as cap:
        started = time.monotonic()
        reply = await providers.chat(
            provider,
            [signed(message, request.signatures) for message in request.messages],
            tools=request.tools,
            output_schema=request.output_schema,
            parameters=parameters,
            optional=request.optional,
            most_tokens=cap,
            on_text=on_text,
        )
        seconds = time.monotonic() - started
        text = reply.text and _storable(reply.text)
        calls = [(_storable(call.name), _storable(call.arguments)) for call in reply.tool_calls]
        usage = reply.usage or Usage(estimate, estimated_tokens([text, calls]))
        budget.charge(estimate, usage.input_tokens, usage.output_tokens, price)
    cut_short = reply.finish_reason == "length"
    if cap and cut_short:
        raise Abort(budget.stop(budget.tightest(price)))
    return Answer(
        text,
        usage,
        seconds,
        reply.model,
        calls,
        cut_short,
        left_out=reply.left_out,
        signature=reply.signature,
    )


async def decide(
    provider: Provider, schema: "DecisionSchema", inputs: dict[str, Any], budget: Budget
) -> Answer:
    estimate, price = estimated_tokens([schema.instructions, schema.outcomes, inputs]), _price(provider)
    async with _paying(budget, estimate, DECISION_TOKENS, price):
        started = time.monotonic()
        result = await providers.decide(provider, schema, inputs)
        seconds, usage = time.monotonic() - started, result.usage or Usage(estimate, 1)
        budget.charge(estimate, usage.input_tokens, usage.output_tokens, price)
    return Answer(outcome_text(result.decision), usage, seconds, result.model, confidence=result.confidence)


@asynccontextmanager
async def _paying(
    budget: Budget, estimate: int, answer_tokens: int, price: Price
) -> AsyncIterator[int | None]:
    """Holds room for a call, and counts the request of one that fails after it has reached the model."""
    async with budget.reserve(estimate, answer_tokens, price) as cap:
        try:
            yield cap
        except ProviderFailure as failure:
            if failure.code in _BILLED:
                budget.charge(estimate, estimate, 0, price)
            raise


def _price(provider: Provider) -> Price:
    return Price((provider.input_price or 0) / 1e6, (provider.output_price or 0) / 1e6)


def _storable(text: str) -> str:
    """Neither strict JSON nor PostgreSQL holds a NUL."""
    return text.replace("\0", "\ufffd")
