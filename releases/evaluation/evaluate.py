"""Runs suites and writes their report."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import UNSET, Struct
from msgspec.structs import replace

from imprint_client.errors import ErrorCode, Invalid
from imprint_core.evaluation.cases import Case
from imprint_core.models import to_json
from releases import documents
from releases.evaluation import report
from releases.evaluation.agent import Agent
from releases.evaluation.case_runner import CaseRunner
from releases.evaluation.coverage import missing_coverage
from releases.evaluation.programs import NativeTools
from releases.evaluation.report import CaseResult, DriftTest, Evaluation, LiveSummary, RecordedModel, Report
from releases.evaluation.scripts import Incompatible, Script
from releases.evaluation.suites import Suite, SuiteFile
from releases.evaluation.worker import Worker
from releases.packages import package_of
from releases.project import Node, Project, pinned

if TYPE_CHECKING:
    from releases.evaluation.recordings import Recordings

PROGRAM_SECONDS = 20.0


class Options(Struct):
    baseline: Report | None = None
    # What the call gave in place of the entry node's labels, as for a package.
    overrides: dict[str, str] = {}
    record: bool = False
    live: bool = True
    worker: Path | None = None
    worker_sha256: str = ""
    native_root: Path | None = None
    program_seconds: float = PROGRAM_SECONDS


def evaluate(project: Project, node: Node, suites: list[Suite], options: Options) -> Evaluation:
    node.check_no_logic()
    model = options.overrides.get("model", node.definition.model)
    pinned.check_agreement(replace(node.definition, model=model), project.lock.installed)
    stated = options.overrides.get("configuration_sha256", project.configuration_sha256)
    family = (node, *node.delegates.values())
    if stated != project.configuration_sha256 and any(each.definition.sources("config") for each in family):
        raise Invalid(
            ErrorCode.CONFIGURATION_MISMATCH,
            "A prompt is read from the project's configuration file, which does not have the digest given "
            "in --configuration-sha256. Evaluate with the file that will be released.",
            {"given": stated, "project": project.configuration_sha256},
        )
    return asyncio.run(_Evaluator(project, node, suites, options).report())


def run_offline_suites(project: Project, node: Node, baseline: Report | None = None) -> Evaluation:
    """One report of the node's scripted and recorded cases, from every suite of the project."""
    suites = [file.load() for file in SuiteFile.all_of(project) if file.node is node]
    offline = [suite for suite in suites if any(case.layer != "live" for case in suite.cases)]
    return evaluate(project, node, offline, Options(baseline, live=False))


class _Evaluator:
    def __init__(self, project: Project, node: Node, suites: list[Suite], options: Options) -> None:
        self._project, self._suites, self._options = project, suites, options
        # Taken first: the report must not vouch for files that change while it runs.
        self._behaviour = package_of(project, node).behaviour_sha256()
        labels = {"model": node.definition.model, "provider": node.definition.provider}
        self._labels = report.Labels(**labels | options.overrides)
        self._agent = suites[0].agent if suites else Agent(node, project.lock.installed)
        worker, seconds = options.worker, options.program_seconds
        self._worker = Worker(worker, options.worker_sha256, project.root, seconds) if worker else None
        self._native = NativeTools(options.native_root, seconds) if options.native_root else None
        self._live: LiveSummary | None = None
        self._models: set[str] = set()
        self._replayed: set[tuple[str | None, str]] = set()

    async def report(self) -> Evaluation:
        agent, baseline = self._agent, self._options.baseline
        try:
            results = [result for suite in self._suites for result in await self._run(suite)]
        finally:
            if self._worker:
                await self._worker.close()
        cases = [case for suite in self._suites for case in suite.cases]
        counts, drift_test = report.Counts.of(results), self._drift_test(results)
        replayed = sorted(self._replayed, key=str)
        return Evaluation(
            report_digest="",
            format=documents.FORMAT,
            promotable=report.not_promotable(results) is None,
            counts=counts,
            node=agent.name,
            behaviour_sha256=self._behaviour,
            suites=[suite.name for suite in self._suites],
            recorded_with=self._labels if counts.recorded else None,
            applied_pins=sorted({pin for node in agent.family() for pin in node.applied_pins}) or UNSET,
            recorded_models=[RecordedModel(provider=name, model=model) for name, model in replayed] or UNSET,
            models=sorted(self._models),
            worker_sha256=self._worker and self._worker.sha256,
            native_tools=dict(sorted(self._native.used.items())) if self._native else {},
            live=self._live,
            contract_regressions=report.contract_regressions(baseline, results),
            drift=to_json(drift_test.drifted) if drift_test else [],
            drift_test=drift_test,
            missing_coverage=missing_coverage(agent, cases, results),
            changed_answers=report.changed_answers(baseline, results),
            cases=results,
        ).sealed()

    async def _run(self, suite: Suite) -> list[CaseResult]:
        runner, recordings = CaseRunner(suite, self._worker, self._native), self._recordings(suite)
        offline = [case for case in suite.cases if not case.live]
        results = {case.id: await _run_offline(runner, case, recordings) for case in offline}
        incompatible = [case for case in offline if results[case.id].status == "incompatible"]
        stale = incompatible if self._options.record else []
        live = [case for case in suite.cases if case.live and self._options.live]
        if stale or live:
            results |= await self._run_online(runner, recordings, stale, live)
        self._models |= runner.models
        self._replayed |= recordings.replayed if recordings else set()
        return [results[case.id] for case in suite.cases if case.id in results]

    def _recordings(self, suite: Suite) -> "Recordings | None":
        if not any(case.recording for case in suite.cases):
            return None
        from releases.evaluation.recordings import Recordings

        return Recordings(self._project, suite.agent, self._options.overrides)

    async def _run_online(
        self, runner: CaseRunner, recordings: "Recordings | None", stale: list[Case], live: list[Case]
    ) -> dict[str, CaseResult]:
        from releases.evaluation.live import LiveRunner, ProviderPool

        # The same ids are drawn every time, so that runs on different days can be paired.
        sample = sorted(live, key=lambda case: documents.sha256(case.id.encode()))[: runner.suite.sample]
        providers = {case.id: self._labels.provider for case in stale}
        providers |= {case.id: self._options.overrides.get("provider", case.live) for case in sample}
        further = recordings.providers.values() if recordings and stale else ()
        judges = (judge for case in stale + sample for judge in case.expect.judges)
        pool = ProviderPool(self._project, runner.suite, {*providers.values(), *further, *judges})
        online = LiveRunner(runner, pool, providers)
        results = {}
        if recordings and stale:
            faults = await online.record(list({case.recording: case for case in stale}.values()), recordings)
            for case in stale:
                if fault := faults.get(case.recording):
                    results[case.id] = runner.result(case, [], fault)
                else:
                    results[case.id] = await _run_offline(runner, case, recordings)
        if sample:
            results |= await online.run(sample)
            self._live = online.summary(len(live), len(sample))
        return results

    def _drift_test(self, results: list[CaseResult]) -> DriftTest | None:
        baseline = self._options.baseline
        if not (self._live and baseline and baseline.counts.live):
            return None
        from releases.evaluation import drift

        test = drift.compare(baseline.cases, results)
        return replace(test, baseline=baseline.report_digest, baseline_models=baseline.models)


async def _run_offline(runner: CaseRunner, case: Case, recordings: "Recordings | None") -> CaseResult:
    try:
        source = recordings.replay(case) if recordings and case.recording else Script(case.script or [])
    except Incompatible as reason:
        return replace(runner.result(case, [], str(reason)), status="incompatible")
    return runner.result(case, [await runner.trial(case, source)])
