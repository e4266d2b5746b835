"""The two things that call a provider: running live cases, and recording."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from itertools import count
from typing import Any

from imprint_core.progress import progress
from releases import documents
from releases.evaluation.cases import Harness, Trial
from releases.evaluation.live import Gateway, Live
from releases.evaluation.recordings import Recordings
from releases.evaluation.suites import Case, Suite
from releases.project import Project


class Online:
    def __init__(
        self,
        project: Project,
        suite: Suite,
        harness: Harness,
        providers: dict[str, str | None],
        cases: list[Case],
        further: Iterable[str],
    ) -> None:
        """`providers` names the provider of each case that may call one, and `further` those of its nodes."""
        judges = {case.expect["judge"] for case in cases if "judge" in case.expect}
        self._gateway = Gateway(project, suite.agent, {*providers.values(), *judges, *further}, suite.limits)
        self._suite = suite
        self._harness = harness
        self._providers = providers
        self._seconds = 0.0

    async def record(self, cases: list[Case], recordings: Recordings) -> dict[str, str]:
        """Record each case. Gives the reason for each file that could not be written."""
        faults: dict[str, str | None] = {case.responses: None for case in cases}

        async def record_one(case: Case) -> None:
            recorder = recordings.recorder(Live(self._gateway, self._providers[case.id]))
            trial = await self._harness.trial(case, recorder)
            if trial.abort:
                faults[case.responses] = str(trial.abort)
            else:
                recordings.save(case, recorder)
                del faults[case.responses]

        for case in cases:
            recordings.check_writable(case)
        await self._each(cases, record_one, "Recording")
        return {
            file: f"Not recorded. {why or self._gateway.allowance.cut_short}" for file, why in faults.items()
        }

    async def run_live(self, cases: list[Case]) -> dict[str, dict[str, Any]]:
        trials: dict[str, list[Trial]] = {case.id: [] for case in cases}

        async def run_one(case: Case) -> None:
            source = Live(self._gateway, self._providers[case.id])
            trials[case.id].append(await self._harness.trial(case, source))

        repeats = self._suite.repeats
        await self._each([case for case in cases for _ in range(repeats)], run_one, "Running live")
        results = {}
        for case in cases:
            unfinished = self._gateway.allowance.cut_short if len(trials[case.id]) < repeats else None
            results[case.id] = self._harness.result(case, trials[case.id], unfinished)
            results[case.id]["case_sha256"] = _identity(case)
        return results

    def spending(self) -> dict[str, Any]:
        allowance = self._gateway.allowance
        return {
            "seconds": round(self._seconds, 3),
            "tokens": allowance.spent["tokens"],
            "cost": round(allowance.spent["cost"], 9),
            "cut_short": allowance.cut_short is not None,
        }

    async def _each(self, cases: list[Case], work: Callable[[Case], Awaitable[None]], doing: str) -> None:
        waiting, finished = iter(cases), count(1)
        allowance, limit = self._gateway.allowance, self._suite.limits.get("seconds")

        async def take_turns(advance: Callable[[int, int], None]) -> None:
            for case in waiting:
                if allowance.cut_short:
                    return
                await work(case)
                advance(next(finished), len(cases))

        started = time.monotonic()
        with progress(doing) as advance:
            lanes = 1 if self._harness.worker else self._suite.concurrency
            tasks = [asyncio.create_task(take_turns(advance)) for _ in range(lanes)]
            try:
                async with asyncio.timeout(None if limit is None else limit - self._seconds):
                    await asyncio.gather(*tasks)
            except TimeoutError:
                allowance.stop("seconds", limit)
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
        self._seconds += time.monotonic() - started


def _identity(case: Case) -> str:
    """Drift pairs a case with its earlier self only while it asks and expects the same."""
    expect = {key: value for key, value in case.expect.items() if key != "scores"}
    return documents.digest([case.id, case.input, case.tools, case.deny, case.limits, expect])
