"""Runs a case, and turns its runs into its entry in the report."""

from statistics import fmean

from msgspec import UNSET, Struct

from imprint_core.evaluation import checks
from imprint_core.evaluation.cases import Case, Score
from imprint_core.evaluation.exchange import Source
from imprint_core.evaluation.runner import Trial, run_case
from imprint_core.evaluation.scores import missed_thresholds
from releases.evaluation.programs import NativeTools
from releases.evaluation.report import CaseResult
from releases.evaluation.scripts import Incompatible
from releases.evaluation.session import NodeRun, Session, run_node
from releases.evaluation.suites import Suite
from releases.evaluation.worker import Worker

MOST_REASONS = 3


class CaseRunner(Struct):
    """Runs the cases of a suite, on the built-in runner or on a user's worker."""

    suite: Suite
    worker: Worker | None
    native: NativeTools | None
    # The identities of the models that answered.
    models: set[str] = set()

    async def trial(self, case: Case, source: Source) -> Trial:
        run, runner = NodeRun(case, source, native=self.native), self.worker.run if self.worker else run_node
        return await run_case(run, lambda: runner(Session(run, self.suite.agent, case.input)))

    def result(self, case: Case, trials: list[Trial], cut_short: str | None = None) -> CaseResult:
        aborts = [trial.abort for trial in trials if trial.abort]
        reasons = [str(abort) for abort in aborts] + ([cut_short] if cut_short else [])
        incompatible = any(isinstance(abort, Incompatible) for abort in aborts)
        if incompatible:
            # Nothing of a recording that does not fit may pass for an answer.
            trials = []
        means = {} if reasons else _means(trials)
        for trial in trials:
            reasons += checks.forbidden(trial.run)
            self.models |= trial.run.models
        unmet = [reason for trial in trials for reason in trial.unmet]
        thresholds: dict[Score, float] = {"success": 1, **case.expect.scores}
        if not case.live:
            del thresholds["success"]
            reasons += unmet + (missed_thresholds(thresholds, means) if means else [])
        elif means and (missed := missed_thresholds(thresholds, means)):
            reasons += missed + list(dict.fromkeys(unmet))[:MOST_REASONS]
        shown = next((trial for trial in trials if trial.unmet), trials[0] if trials else None)
        run = shown.run if shown else None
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
            grades=shown.grades if shown and shown.grades else UNSET,
        )


def _means(trials: list[Trial]) -> dict[Score, float]:
    if len(trials) == 1:
        return trials[0].scores
    # Rounded, so that three scores of 0.7 reach a threshold of 0.7.
    return {name: round(fmean(trial.scores[name] for trial in trials), 9) for name in trials[0].scores}
