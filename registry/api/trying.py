"""Trying a draft on one set of inputs."""

import asyncio
from typing import Any

from rest_framework.fields import DictField
from rest_framework.request import Request

from registry.api.base import DraftViewSet
from registry.api.openapi import operation
from registry.api.serializers import Json, Serializer, Text
from registry.evaluations import trying
from registry.evaluations.examples import published_beside
from registry.responses import Deferred, deferred_json


class TryRequestSerializer(Serializer):
    provider = Text(default=None, allow_null=True, max_length=100)
    inputs = Json(default=dict)


class TryResultSerializer(Serializer):
    provider = Text()
    draft = DictField(help_text="A decision, a prompt's `messages` and reply, or `error`.")
    published = DictField(allow_null=True)


class TryViewSet(DraftViewSet):
    @operation(TryResultSerializer, TryRequestSerializer)
    def try_draft(self, request: Request, id: str) -> Deferred:
        """Runs the draft and the published version on the same inputs. Nothing is logged."""
        attempts = trying.set_up(self.access, self.draft, published_beside(self.draft), self.body["provider"])
        for attempt in attempts:
            attempt.take(lambda content: self.body["inputs"])
        # Inputs that do not fit the draft are refused. Any other trouble is that side's `error`.
        if refusal := attempts[0].error:
            raise refusal
        return deferred_json(_run, attempts, only_waits=True)


async def _run(attempts: list[trying.Attempt]) -> dict[str, Any]:
    await asyncio.gather(*(each.run() for each in attempts))
    draft, *others = attempts
    published = {"version": others[0].candidate.source.number, **_side(others[0])} if others else None
    return {"provider": draft.provider.name, "draft": _side(draft), "published": published}


def _side(attempt: trying.Attempt) -> dict[str, Any]:
    sent = {} if attempt.messages is None else {"messages": attempt.messages}
    if attempt.error:
        return {"error": attempt.error.as_json(), **sent}
    if reply := attempt.reply:
        result = {
            "text": reply.text,
            "toolCalls": [{"name": name, "arguments": arguments} for name, arguments in reply.calls],
            "cutShort": reply.cut_short,
            "leftOut": reply.left_out,
            "outputError": attempt.misfit,
            "model": reply.model,
        }
    else:
        result = {name: value for name, value in vars(attempt.decision).items() if name != "usage"}
    tokens = attempt.usage.total_tokens if attempt.usage else None
    return result | sent | {"tokens": tokens, "cost": attempt.cost, "latencyMs": attempt.milliseconds}
