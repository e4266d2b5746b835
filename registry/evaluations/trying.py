"""Runs a draft and a version on one set of inputs. Nothing here is stored, logged or counted."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from imprint_client.errors import ImprintError
from imprint_client.templates import Message
from imprint_core import providers
from imprint_core.content.inputs import check_inputs
from imprint_core.evaluation import calls
from imprint_core.evaluation.budget import Budget
from imprint_core.evaluation.sides import Side
from imprint_core.providers import DecisionResult, Provider, Usage
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.models import Draft, Version
from registry.database.threads import in_thread
from registry.evaluations.candidates import Candidate, draft_candidate, provider_for, version_candidate


@dataclass
class Attempt:
    """One side's run. It is filled in as it goes, so one that fails still has what came before."""

    candidate: Candidate
    provider: Provider
    side: Side
    inputs: dict[str, Any] | None = None
    messages: list[Message] | None = None
    # A prompt gives a reply, and a decision schema a decision.
    reply: calls.Answer | None = None
    decision: DecisionResult | None = None
    # Why the reply does not fit the output schema.
    misfit: str | None = None
    error: ImprintError | None = None
    milliseconds: int = 0

    @property
    def answer(self) -> calls.Answer | DecisionResult | None:
        return self.reply or self.decision

    @property
    def usage(self) -> Usage | None:
        return self.answer.usage if self.answer else None

    @property
    def cost(self) -> float | None:
        return self.provider.cost(self.usage) if self.usage else None

    def take(self, read: Callable[[dict[str, Any]], Any]) -> None:
        """Sets the inputs to what `read` gives for this side's content, or else the error."""
        content = self.candidate.content
        try:
            check_inputs(content, inputs := read(content))
        except ImprintError as error:
            self.error = error
        else:
            self.inputs = inputs

    async def run(self, on_text: Callable[[str], None] | None = None) -> None:
        if self.inputs is None:
            return
        started, inputs = time.perf_counter(), check_inputs(self.candidate.content, self.inputs)
        try:
            if self.side.schema:
                # A stored answer has no room for each option's probability, which is shown here.
                self.decision = await providers.decide(self.provider, self.side.schema, inputs)
            else:
                request = await self.side.request(inputs)
                self.messages = request.messages
                self.reply = await calls.chat(self.provider, request, Budget({}), on_text)
                self.misfit = await self.side.misfit(self.reply)
        except ImprintError as error:
            self.error = error
        self.milliseconds = round((time.perf_counter() - started) * 1000)


def set_up(access: Access, draft: Draft, beside: Version | None, provider: str | None) -> list[Attempt]:
    """The draft's attempt, and then the version's. Refuses a draft that could not be published."""
    access.require(RegistryPermission.EDIT)
    candidates = [draft_candidate(access, draft), *([version_candidate(beside)] if beside else [])]
    chosen = provider_for(access, candidates[0].content, provider)
    return [Attempt(each, chosen, Side(each.content, in_thread)) for each in candidates]
