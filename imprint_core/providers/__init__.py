"""Models behind one small interface. Plain Python: the server and the release commands share it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from imprint_client.errors import Conflict, ErrorCode

from . import chat_decisions, decision_apis, local
from .answers import DecisionResult, Question, Reply, Usage
from .config import Provider, ProviderFailure, load_providers
from .failures import Garbled, is_outage, needs_operator, unquoted
from .openai_chat import chat, check_chats
from .transport import answering

if TYPE_CHECKING:
    from imprint_core.content.models import DecisionSchema

__all__ = [
    "DecisionResult",
    "Garbled",
    "Provider",
    "ProviderFailure",
    "Reply",
    "Usage",
    "chat",
    "check_chats",
    "check_decides",
    "decide",
    "is_outage",
    "load_providers",
    "needs_operator",
    "unquoted",
]

_DECIDERS = {
    "openai-chat": chat_decisions.decide,
    "openai-decisions": decision_apis.openai_decisions,
    "system-one": decision_apis.system_one,
    "local": local.decide,
}


def check_decides(provider: Provider, kind: str) -> None:
    if provider.protocol == "local" and kind not in local.KINDS:
        what = f"runs the local model, which serves choice decisions, not {kind}."
        advice = "Pick a provider with another protocol."
        raise provider.failure(ErrorCode.UNSUPPORTED_KIND, f"{what} {advice}", Conflict, kind=kind)


async def decide(provider: Provider, schema: "DecisionSchema", inputs: Mapping[str, Any]) -> DecisionResult:
    """Asks for one decision on checked inputs. The answer is always one of the schema's outcomes."""
    check_decides(provider, schema.kind)
    question = Question(schema.kind, schema.instructions, schema.outcomes, inputs)
    async with answering(provider):
        return await _DECIDERS[provider.protocol](provider, question)
