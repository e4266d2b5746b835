"""The background job that runs an evaluation's cases.

A case is saved whole, with the totals, and only by the worker that holds the job. So after a kill another
worker runs just the cases that are left, and none counts twice.
"""

import asyncio
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from django.utils import timezone

from imprint_client.errors import Conflict, ErrorCode, ImprintError, Unavailable
from imprint_core.evaluation.budget import Budget
from imprint_core.evaluation.cases import Case, combined
from imprint_core.evaluation.exchange import Outage
from imprint_core.evaluation.reuse import ReusingSource
from imprint_core.evaluation.runner import run_all
from imprint_core.evaluation.sides import Cell, Side
from imprint_core.evaluation.tally import change_of
from imprint_core.providers import Provider
from registry.database import faults
from registry.database.threads import in_thread
from registry.decisions.providers import providers_for
from registry.evaluations.answers import REUSED_FOR, ExampleAnswers, Unsaved, save_answers, stored_keys
from registry.evaluations.models import Evaluation, Result, Status, as_text
from registry.evaluations.results import inputs_of
from registry.evaluations.starting import end
from registry.events.jobs import Claim, ClaimLost
from registry.responses import TooManyRequests

SAVE_SECONDS = 0.25
READ_AT_ONCE = 32
# Some requests fail for good in the way of an outage, and must not cost the others their verdict. So a case
# is left unanswered when it has got only garbage for a while, or is one of the last few and fails for long.
GARBLED_SECONDS = 30
STRAGGLING_SECONDS = 300
STRAGGLING_SHARE = 0.1


async def run(claim: Claim) -> None:
    running = Evaluation.objects.filter(pk=claim.job.subject, status=Status.RUNNING)
    if not (evaluation := await in_thread(running.select_related("entry__registry__organization").first)):
        return
    try:
        runner = await in_thread(_Runner, claim, evaluation)
        reason = await runner.run()
    except (ClaimLost, Unavailable, TooManyRequests):
        raise
    except Outage as outage:
        reason = f"{outage} It did not come back in time."
    except ImprintError as error:
        reason = error.message
    except Exception as error:
        # A database that is down comes back. A fault of Imprint's own would only repeat.
        if faults.explain(error) is None:
            await in_thread(_end, claim, evaluation, "Imprint failed on it. The server's log says where.")
        raise
    await in_thread(_end, claim, evaluation, reason)


def _end(claim: Claim, evaluation: Evaluation, reason: str) -> None:
    with claim.holding():
        if reason:
            end(evaluation, Status.STOPPED, reason)
        else:
            # Examples may have been removed on the way.
            end(evaluation, Status.DONE, total=evaluation.tally.finished)


@dataclass
class _Ready:
    result: Result
    inputs: dict[str, Any] | None
    store: ExampleAnswers
    # Of the sides that have run, which an outage on a later side does not undo.
    cells: list[Cell] = field(default_factory=list)
    failing_since: float | None = None


class _Runner:
    def __init__(self, claim: Claim, evaluation: Evaluation) -> None:
        self._claim, self._evaluation, self._checks = claim, evaluation, evaluation.checks
        self._sides = [
            (Side(json.loads(side.canonical), self._compute, side.names), side.provider)
            for side in evaluation.sides.defer(None).exclude(provider="")
        ]
        limits = {"tokens": evaluation.token_limit, "cost": evaluation.cost_limit}
        given = {name: float(limit) for name, limit in limits.items() if limit is not None}
        self._budget = Budget(given, evaluation.tokens_spent, evaluation.cost_spent)
        self._since = evaluation.created_at if evaluation.fresh else timezone.now() - REUSED_FOR
        self._left = list(evaluation.results.filter(change="").order_by("pk").values_list("pk", flat=True))
        # By their place in `_left`. None for one whose example was removed.
        self._ready: dict[int, _Ready | None] = {}
        self._reading, self._computing, self._saving = asyncio.Lock(), asyncio.Lock(), asyncio.Lock()
        self._finished: list[Result] = []
        self._answers: Unsaved = {}
        self._outage = ""
        self._unfinished = len(self._left)
        self._saved_spending = dict(self._budget.spent)

    async def run(self) -> str:
        """Gives the reason if it could not run every case."""
        lanes = min(self._provider(name).concurrency for name in self._evaluation.provider_models)
        cases = asyncio.ensure_future(run_all(range(len(self._left)), self._run_case, lanes, self._budget))
        try:
            while not (await asyncio.wait([cases], timeout=SAVE_SECONDS))[0]:
                await self._save()
            await self._save()
            cases.result()
        finally:
            cases.cancel()
            await asyncio.gather(cases, return_exceptions=True)
        return self._budget.cut_short or ""

    async def _run_case(self, place: int) -> None:
        if len(self._finished) >= READ_AT_ONCE:
            # Results must not pile up in memory faster than the database takes them.
            async with self._saving:
                pass
        async with self._reading:
            if place not in self._ready:
                self._ready |= await in_thread(self._read_from, place)
        if ready := self._ready[place]:
            before = len(ready.cells), len(ready.store.keys)
            try:
                cells = await self._cells(ready)
            except Outage as outage:
                self._outage = str(outage)
                outage.advanced = (len(ready.cells), len(ready.store.keys)) != before
                raise
            self._outage = ""
            if not (self._budget.cut_short and any(cell.status == "unanswered" for cell in cells)):
                ready.result.cells = cells
                self._finished.append(ready.result)
        del self._ready[place]
        self._unfinished -= 1

    def _read_from(self, start: int) -> dict[int, _Ready | None]:
        ids = self._left[start : start + READ_AT_ONCE]
        results = list(Result.objects.filter(pk__in=ids).select_related("example"))
        inputs = inputs_of(self._evaluation, results)
        keys = stored_keys([each.example_id for each in results if each.example_id], self._since)
        found = {
            each.pk: _Ready(
                each, inputs[each.pk], ExampleAnswers(each.example_id, keys[each.example_id], self._answers)
            )
            for each in results
        }
        return {place: found.get(pk) for place, pk in enumerate(ids, start)}

    async def _cells(self, ready: _Ready) -> list[Cell]:
        result, inputs = ready.result, ready.inputs
        replay = result.record_id is not None
        cells = [Cell(status="unchecked", reply=result.expected)] if replay else []
        if inputs is None:
            gone = Cell(status="skipped", reasons=["Its inputs were removed, or have expired."])
            return cells + [gone] * len(self._sides)
        case = Case(id=str(result.pk), input=inputs, expect=combined(self._checks, result.checks))
        for side, name in self._sides[len(ready.cells) :]:
            source = ReusingSource(self._provider(name), self._provider, self._budget, ready.store)
            try:
                cell = await side.run(case, "" if replay else result.expected, source)
            except Outage as outage:
                if not self._gives_up(ready, outage):
                    raise
                cell = Cell(status="unanswered", reasons=[str(outage)])
            ready.cells.append(cell)
        return cells + ready.cells

    def _gives_up(self, ready: _Ready, outage: Outage) -> bool:
        now = time.monotonic()
        ready.failing_since = ready.failing_since or now
        waited = now - ready.failing_since
        straggles = self._unfinished <= self._evaluation.total * STRAGGLING_SHARE
        return (outage.garbled and waited > GARBLED_SECONDS) or (straggles and waited > STRAGGLING_SECONDS)

    async def _compute(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """One at a time, or slow templates and checks would queue ahead of the renewal of the lease."""
        async with self._computing:
            return await in_thread(function, *arguments)

    def _provider(self, name: str | None) -> Provider:
        """Looked up for each call, so that the operator can mend an address or take a provider away."""
        evaluation = self._evaluation
        name = name or evaluation.judge
        provider = providers_for(evaluation.entry.registry.organization).get(name)
        if provider is None or provider.model != evaluation.provider_models[name]:
            raise Conflict(ErrorCode.NO_PROVIDER, f"Provider '{name}' was removed, or has another model now.")
        return provider

    async def _save(self) -> None:
        results, self._finished, answers = self._finished, [], dict(self._answers)
        spent = dict(self._budget.spent)
        if results or answers or spent != self._saved_spending or self._outage != self._evaluation.reason:
            async with self._saving:
                await in_thread(self._write, results, answers, self._outage, spent)
            self._saved_spending = spent
        for key in answers:
            del self._answers[key]

    def _write(self, results: list[Result], answers: Unsaved, outage: str, spent: dict[str, Any]) -> None:
        evaluation = self._evaluation
        with self._claim.holding():
            save_answers(answers)
            for result in sorted(results, key=lambda result: result.pk):
                if _write_result(result):
                    evaluation.tally.add(result.cells, result.expected if evaluation.kind else "")
            Evaluation.objects.filter(pk=evaluation.pk).update(
                tally_text=as_text(evaluation.tally),
                reason=outage,
                tokens_spent=spent["tokens"],
                cost_spent=spent["cost"],
            )
        evaluation.reason = outage


def _write_result(result: Result) -> int:
    cells = result.cells
    return Result.objects.filter(pk=result.pk, change="").update(
        cells_text=as_text(cells),
        change=change_of(cells),
        failing=any(cell.status == "failed" for cell in cells[1:] or cells),
        incomplete=any(cell.status in ("unanswered", "skipped") for cell in cells),
    )
