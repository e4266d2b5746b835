"""Runs a case and judges it, and runs many cases at a time."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

from msgspec import Struct

from imprint_core.evaluation import checks, judges, scores
from imprint_core.evaluation.budget import Budget
from imprint_core.evaluation.cases import Run, Score
from imprint_core.evaluation.exchange import Abort, Failure, Outage
from imprint_core.evaluation.judges import Grade

T = TypeVar("T")

FIRST_PAUSE = 0.25
LONGEST_PAUSE = 5
LONGEST_ASKED_PAUSE = 60
# How long an outage may hold up every case that is left.
PATIENCE_SECONDS = 600
CUT_OFF = (
    "A reply was cut off at its limit on tokens. Raise max_tokens, which a model's thinking uses up too."
)


class Trial(Struct):
    """A run, judged. One that was aborted has no scores."""

    run: Run
    abort: Abort | None = None
    # What the checks found.
    faults: list[str] = []
    grades: list[Grade] = []
    scores: dict[Score, float] = {}

    @property
    def unmet(self) -> list[str]:
        unmet = self.faults + [str(grade) for grade in self.grades if not grade.passed]
        return [CUT_OFF, *unmet] if unmet and self.run.cut_short else unmet


async def run_case(
    run: Run, perform: Callable[[], Awaitable[Any]], check: Callable[[], Awaitable[list[str]]] | None = None
) -> Trial:
    """`perform` gives the output of whatever is being evaluated, or raises Failure.

    `check` stands in for `checks.unmet`, to run it elsewhere than on the event loop.
    """
    trial, started = Trial(run), time.monotonic()
    try:
        try:
            run.output = await perform()
        except Failure as failure:
            run.failure = failure
        seconds = time.monotonic() - started - run.source.waited
        trial.faults = await check() if check else checks.unmet(run)
        for rubric in () if run.failure else run.case.expect.rubrics:
            trial.grades.append(await judges.grade(run, rubric))
        measured = await scores.measure(run, not trial.unmet, seconds)
        run.source.finish()
        trial.scores = measured
    except Abort as abort:
        trial.abort = abort
    return trial


async def run_all(
    cases: Iterable[T], work: Callable[[T], Awaitable[None]], lanes: int, budget: Budget
) -> None:
    """Works on up to `lanes` cases at a time, until all are done or the budget is spent.

    A case that meets an Outage goes to the back, and fewer run at a time until the provider keeps up.
    The Outage is raised when no call has got through for too long.
    """
    waiting, running = deque(cases), dict[asyncio.Future[None], T]()
    width, pause, progressed, asked_until = float(lanes), 0.0, time.monotonic(), 0.0
    try:
        while running or (waiting and not budget.cut_short):
            asked = asked_until - time.monotonic()
            if not running and (pause or asked > 0):
                await asyncio.sleep(max(pause, asked))
                pause, asked = min(2 * pause, LONGEST_PAUSE), 0
            while waiting and asked <= 0 and not budget.cut_short and len(running) < int(width):
                case = waiting.popleft()
                running[asyncio.ensure_future(work(case))] = case
            ended, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for task in ended:
                case = running.pop(task)
                try:
                    task.result()
                    width, pause, progressed = min(width + 1 / width, lanes), 0, time.monotonic()
                except Outage as outage:
                    now = time.monotonic()
                    progressed = now if outage.advanced else progressed
                    if now - progressed > PATIENCE_SECONDS:
                        raise
                    asked_until = max(asked_until, now + min(outage.pause, LONGEST_ASKED_PAUSE))
                    waiting.append(case)
                    width, pause = max(width / 2, 1), pause or FIRST_PAUSE
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
