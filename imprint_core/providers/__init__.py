"""Models behind one small interface. Plain Python: the server and the release commands share it."""

import asyncio
from collections.abc import Awaitable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from imprint_client.errors import Conflict, ErrorCode, ImprintError

from . import local, openai_chat, openai_decisions, system_one
from .answers import DecisionResult, Question, Reply, Usage
from .config import Provider, load_providers
from .errors import BadAnswer, ModelRefused, ProviderFailure, ProviderTimeout

if TYPE_CHECKING:
    from imprint_core.content.models import DecisionSchema

__all__ = ["Provider", "ProviderFailure", "Reply", "Usage", "chat", "decide", "load_providers"]

T = TypeVar("T")

_DECIDERS = {
    "openai-chat": openai_chat.decide,
    "openai-decisions": openai_decisions.decide,
    "system-one": system_one.decide,
    "local": local.decide,
}


def check_decides(provider: Provider, kind: str) -> None:
    if provider.protocol == "local" and kind not in local.KINDS:
        what = f"runs the local model, which serves choice decisions, not {kind}."
        raise _unsupported(provider, kind, f"{what} Pick a provider with another protocol.")


def check_chats(provider: Provider) -> None:
    if provider.protocol != "openai-chat":
        what = f"speaks {provider.protocol}, which only makes decisions."
        advice = "Running a prompt needs a provider that speaks openai-chat."
        raise _unsupported(provider, "prompt", f"{what} {advice}")


async def decide(provider: Provider, schema: "DecisionSchema", inputs: Mapping[str, Any]) -> DecisionResult:
    """Asks for one decision on checked inputs. The answer is always one of the schema's outcomes."""
    check_decides(provider, schema.kind)
    question = Question(schema.kind, schema.instructions, schema.outcomes, inputs)
    return await _await(provider, _DECIDERS[provider.protocol](provider, question))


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
    return await _await(
        provider, openai_chat.chat(provider, messages, tools, output_schema, parameters or {})
    )


async def _await(provider: Provider, call: Awaitable[T]) -> T:
    """Holds a call, with its retries, to the provider's time-out, and gives each failure a code."""
    try:
        async with asyncio.timeout(provider.timeout):
            return await call
    except TimeoutError:
        what = f"did not answer within {provider.timeout:g} s."
        raise provider.failure(ErrorCode.PROVIDER_TIMEOUT, what, ProviderTimeout) from None
    except ModelRefused:
        raise provider.failure(ErrorCode.PROVIDER_REFUSED, "refused to answer.") from None
    except BadAnswer as error:
        raise provider.failure(ErrorCode.INVALID_ANSWER, f"{error}.") from None
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError):
        # Answers are read by plain indexing, so a wrong shape anywhere in one ends up here.
        what = f"sent an answer that does not follow the {provider.protocol} protocol."
        raise provider.failure(ErrorCode.INVALID_ANSWER, what) from None


def _unsupported(provider: Provider, kind: str, what: str) -> ImprintError:
    return provider.failure(ErrorCode.UNSUPPORTED_KIND, what, Conflict, kind=kind)
