"""Keeps calls to providers within a run's limits on tokens and cost."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from math import inf

from msgspec import Struct

from imprint_core.evaluation.exchange import Abort

# What is set aside for an answer when the request gives no max_tokens.
ANSWER_TOKENS = 4096


class Price(Struct):
    """The cost of one token."""

    input: float = 0.0
    output: float = 0.0

    def of(self, input_tokens: int, output_tokens: int) -> float:
        return input_tokens * self.input + output_tokens * self.output


class Budget:
    """Each call sets its likely spending aside first, so that calls made together cannot overshoot."""

    def __init__(self, limits: dict[str, float], tokens: int = 0, cost: float = 0.0) -> None:
        """`tokens` and `cost` are what the run spent before it was interrupted."""
        self._limits = {"tokens": limits.get("tokens", inf), "cost": limits.get("cost", inf)}
        self.spent = {"tokens": tokens, "cost": cost}
        self._held: list[dict[str, float]] = []
        self._changed = asyncio.Condition()
        self._input_ratio = 1.0
        self._first_call_ended = False
        self.cut_short: str | None = None

    @asynccontextmanager
    async def reserve(self, estimate: int, answer_tokens: int, price: Price) -> AsyncIterator[int | None]:
        """Wait for room for a call. Gives a cap for its answer if less than `answer_tokens` is left."""
        async with self._changed:
            while True:
                input_tokens = int(estimate * self._input_ratio) + 1
                room, limit = self._room(input_tokens, price)
                # The first call goes alone: it shows how this provider counts.
                if not self._held or (room >= answer_tokens and self._first_call_ended):
                    break
                await self._changed.wait()
            if room < 1:
                self.stop(limit)
            if self.cut_short:
                raise Abort(self.cut_short)
            cap = int(min(room, answer_tokens))
            hold = {"tokens": input_tokens + cap, "cost": price.of(input_tokens, cap)}
            self._held.append(hold)
        try:
            yield cap if cap < answer_tokens else None
        finally:
            self._held.remove(hold)
            self._first_call_ended = True
            async with self._changed:
                self._changed.notify_all()

    def charge(self, estimate: int, input_tokens: int, output_tokens: int, price: Price) -> None:
        self._input_ratio = max(self._input_ratio, input_tokens / estimate)
        self.spent["tokens"] += input_tokens + output_tokens
        self.spent["cost"] += price.of(input_tokens, output_tokens)
        for name, limit in self._limits.items():
            if round(self.spent[name], 9) > limit:
                raise Abort(self.stop(name))

    def stop(self, limit: str, amount: float | None = None) -> str:
        amount = self._limits[limit] if amount is None else amount
        reason = f"Cut short: the limit on {limit} ({amount:,.10g}) was reached."
        self.cut_short = self.cut_short or reason
        return self.cut_short

    def tightest(self, price: Price) -> str:
        return self._room(0, price)[1]

    def _room(self, input_tokens: int, price: Price) -> tuple[float, str]:
        """How many tokens an answer may take, and the limit that says so."""
        tokens, cost = (
            limit - self.spent[name] - sum(hold[name] for hold in self._held)
            for name, limit in self._limits.items()
        )
        cost -= price.of(input_tokens, 0)
        affordable = cost / price.output if price.output else (inf if cost >= 0 else 0)
        return min((tokens - input_tokens, "tokens"), (affordable, "cost"))
