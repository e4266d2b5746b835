"""Runs a case, and turns its runs into its entry in the report."""

import time
from statistics import fmean

from msgspec import Struct

from releases.evaluation import expectations
from releases.evaluation.cases import Case
from releases.evaluation.exchange import Abort, Failure, Incompatible, Source
from releases.evaluation.programs import NativeTools
from releases.evaluation.report import CaseResult, Score
from releases.evaluation.session import Run, Session, run_node
from releases.evaluation.suites import Suite
from releases.evaluation.worker import Worker

MOST_REASONS = 3


class Trial(Struct):
    """A run, judged. One that was aborted has no scores."""

    run: Run
    abort: Abort | None = None
    unmet: list[str] = []
    scores: dict[Score, float] = {}


class CaseRunner(Struct):
    """Runs the cases of a suite, on the built-in runner or on a user's worker."""

    suite: Suite
    worker: Worker | None
    native: NativeTools | None
    # The identities of the models that answered.
    models: set[str] = set()

    async def trial(self, case: Case, source: Source) -> Trial:
        run = Run(case, source, self.native)
        trial = Trial(run)
        started = time.monotonic()
        try:
            try:
                session = Session(run, self.suite.agent, case.input)
                run.output = await (self.worker.run if self.worker else run_node)(session)
            except Failure as failure:
                run.failure = failure
            seconds = time.monotonic() - started - source.waited
            trial.unmet = expectations.unmet(run)
            measured = await self._measure(trial, seconds)
            source.finish()
            trial.scores = measured
        except Abort as abort:
            trial.abort = abort
        return trial

    async def _measure(self, trial: Trial, seconds: float) -> dict[Score, float]:
        run = trial.run
        measured: dict[Score, float] = {
            "success": 0 if trial.unmet or expectations.forbidden(run) else 1,
            "unnecessary_tool_calls": expectations.unnecessary_calls(run),
        }
        if "evidence" in run.case.expect.scores:
            measured["evidence"] = await expectations.evidence(run)
        # Only live cases are timed: an offline report must be the same on every machine.
        if run.case.live:
            measured["seconds"] = max(seconds, 0)
        return measured

    def result(self, case: Case, trials: list[Trial], cut_short: str | None = None) -> CaseResult:
        aborts = [trial.abort for trial in trials if trial.abort]
        reasons = [str(abort) for abort in aborts] + ([cut_short] if cut_short else [])
        incompatible = any(isinstance(abort, Incompatible) for abort in aborts)
        if incompatible:
            # Nothing of a recording that does not fit may pass for an answer.
            trials = []
        means = {} if reasons else _means(trials)
        for trial in trials:
            reasons += expectations.forbidden(trial.run)
            self.models |= trial.run.models
        unmet = [reason for trial in trials for reason in trial.unmet]
        thresholds: dict[Score, float] = {"success": 1, **case.expect.scores}
        if not case.live:
            del thresholds["success"]
            reasons += unmet + (expectations.missed_thresholds(thresholds, means) if means else [])
        elif means and (missed := expectations.missed_thresholds(thresholds, means)):
            reasons += missed + list(dict.fromkeys(unmet))[:MOST_REASONS]
        run = next((trial.run for trial in trials if trial.unmet), trials[0].run if trials else None)
        return CaseResult(
            suite=self.suite.name,
            id=case.id,
            layer=case.layer,
            status="incompatible" if incompatible else "failed" if reasons else "passed",
            reasons=list(dict.fromkeys(reasons)),
            output=run.output if run else None,
            error=run.failure.kind if run and run.failure else None,
            calls=[name for name, _ in run.calls] if run else [],
            scores={name: round(value, 4) for name, value in means.items()},
        )


def _means(trials: list[Trial]) -> dict[Score, float]:
    if len(trials) == 1:
        return trials[0].scores
    # Rounded, so that three scores of 0.7 reach a threshold of 0.7.
    return {name: round(fmean(trial.scores[name] for trial in trials), 9) for name in trials[0].scores}
