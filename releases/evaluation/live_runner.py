"""Runs cases against real providers, several at a time: live cases, and those that are being recorded."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from itertools import count

from msgspec.structs import replace

from imprint_core.progress import progress
from releases import documents
from releases.evaluation.case_runner import CaseRunner, Trial
from releases.evaluation.cases import Case
from releases.evaluation.live import LiveSource, ProviderPool
from releases.evaluation.recordings import Recordings
from releases.evaluation.report import CaseResult, LiveSummary
from releases.project import Project


class LiveRunner:
    def __init__(
        self,
        project: Project,
        runner: CaseRunner,
        providers: dict[str, str | None],
        cases: list[Case],
        further: Iterable[str],
    ) -> None:
        """`providers` names the provider of each case that may call one, and `further` those of its nodes."""
        self._runner, self._suite, self._providers = runner, runner.suite, providers
        names = {*providers.values(), *further, *(case.expect.judge for case in cases if case.expect.judge)}
        self._pool = ProviderPool(project, self._suite.agent, names, self._suite.limits)
        self._seconds = 0.0

    async def record(self, cases: list[Case], recordings: Recordings) -> dict[str, str]:
        """Record each case. Gives the reason for each file that could not be written."""
        faults: dict[str, str | None] = {case.recording: None for case in cases}

        async def record_one(case: Case) -> None:
            recorder = recordings.recorder(LiveSource(self._pool, self._providers[case.id]))
            trial = await self._runner.trial(case, recorder)
            if trial.abort:
                faults[case.recording] = str(trial.abort)
            else:
                recordings.save(case, recorder)
                del faults[case.recording]

        for case in cases:
            recordings.check_writable(case)
        await self._each(cases, record_one, "Recording")
        return {file: f"Not recorded. {why or self._pool.budget.cut_short}" for file, why in faults.items()}

    async def run(self, cases: list[Case]) -> dict[str, CaseResult]:
        trials: dict[str, list[Trial]] = {case.id: [] for case in cases}

        async def run_one(case: Case) -> None:
            source = LiveSource(self._pool, self._providers[case.id])
            trials[case.id].append(await self._runner.trial(case, source))

        repeats = self._suite.repeats
        await self._each([case for case in cases for _ in range(repeats)], run_one, "Running live")
        results = {}
        for case in cases:
            unfinished = self._pool.budget.cut_short if len(trials[case.id]) < repeats else None
            results[case.id] = self._runner.result(case, trials[case.id], unfinished)
            results[case.id].case_sha256 = _identity(case)
        return results

    def summary(self, cases: int, sample: int) -> LiveSummary:
        budget = self._pool.budget
        return LiveSummary(
            cases=cases,
            sample=sample,
            repeats=self._suite.repeats,
            seconds=round(self._seconds, 3),
            tokens=budget.spent["tokens"],
            cost=round(budget.spent["cost"], 9),
            cut_short=budget.cut_short is not None,
        )

    async def _each(self, cases: list[Case], work: Callable[[Case], Awaitable[None]], doing: str) -> None:
        waiting, finished = iter(cases), count(1)
        budget, limit = self._pool.budget, self._suite.limits.get("seconds")

        async def take_turns(advance: Callable[[int, int], None]) -> None:
            for case in waiting:
                if budget.cut_short:
                    return
                await work(case)
                advance(next(finished), len(cases))

        started = time.monotonic()
        with progress(doing) as advance:
            lanes = 1 if self._runner.worker else self._suite.concurrency
            tasks = [asyncio.create_task(take_turns(advance)) for _ in range(lanes)]
            try:
                async with asyncio.timeout(None if limit is None else limit - self._seconds):
                    await asyncio.gather(*tasks)
            except TimeoutError:
                budget.stop("seconds", limit)
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
        self._seconds += time.monotonic() - started


def _identity(case: Case) -> str:
    """Drift pairs a case with its earlier self only while it asks and expects the same."""
    expect = replace(case.expect, scores={})
    return documents.digest([case.id, case.input, case.tool_answers, case.deny, case.limits, expect])
