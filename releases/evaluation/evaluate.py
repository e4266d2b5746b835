"""Runs suites and writes their report."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from imprint_client.errors import ErrorCode, Invalid
from releases import documents
from releases.evaluation import report
from releases.evaluation.agent import Agent
from releases.evaluation.cases import Harness
from releases.evaluation.coverage import missing_coverage
from releases.evaluation.exchange import Incompatible, Script
from releases.evaluation.native import NativeTools
from releases.evaluation.report import Report
from releases.evaluation.suites import Case, Suite, SuiteFile
from releases.evaluation.worker import Worker
from releases.project import Node, Project, pinned

if TYPE_CHECKING:
    from releases.evaluation.recordings import Recordings

PROGRAM_SECONDS = 20.0
Result = dict[str, Any]


@dataclass(frozen=True)
class Options:
    baseline: Report | None = None
    # What the call gave in place of the entry node's labels, as for a package.
    overrides: dict[str, str] = field(default_factory=dict)
    record: bool = False
    live: bool = True
    worker: Path | None = None
    worker_sha256: str = ""
    native_root: Path | None = None
    program_seconds: float = PROGRAM_SECONDS


def evaluate(project: Project, node: Node, suites: list[Suite], options: Options) -> Report:
    pinned.check_agreement(node.definition() | options.overrides, node.installed)
    stated = options.overrides.get("configuration_sha256", project.configuration_sha256)
    if stated != project.configuration_sha256 and any(n.configured for n in (node, *node.delegates.values())):
        raise Invalid(
            ErrorCode.CONFIGURATION_MISMATCH,
            "A prompt is read from the project's configuration file, which does not have the digest given "
            "in --configuration-sha256. Evaluate with the file that will be released.",
            {"given": stated, "project": project.configuration_sha256},
        )
    return asyncio.run(_Evaluation(project, node, suites, options).report())


def run_offline_suites(project: Project, node: Node, baseline: Report | None = None) -> Report:
    """One report of the node's scripted and recorded cases, from every suite of the project."""
    suites = [file.load() for file in SuiteFile.all_of(project) if file.node is node]
    offline = [suite for suite in suites if any(case.layer != "live" for case in suite.cases)]
    return evaluate(project, node, offline, Options(baseline, live=False))


class _Evaluation:
    def __init__(self, project: Project, node: Node, suites: list[Suite], options: Options) -> None:
        self._project = project
        self._suites = suites
        self._options = options
        # Taken first: the report must not vouch for files that change while it runs.
        self._behaviour = project.behaviour_sha256(node)
        self._labels = {"model": node.model, "provider": node.provider} | options.overrides
        self._harness = harness = Harness(suites[0].agent if suites else Agent(node))
        if options.worker:
            harness.worker = Worker(
                options.worker, options.worker_sha256, project.root, options.program_seconds
            )
        if options.native_root:
            harness.native = NativeTools(options.native_root, options.program_seconds)
        self._live: dict[str, Any] | None = None
        self._replayed: set[tuple[str | None, str]] = set()

    async def report(self) -> Report:
        harness, baseline = self._harness, self._options.baseline
        try:
            results = [result for suite in self._suites for result in await self._run(suite)]
        finally:
            if harness.worker:
                await harness.worker.close()
        cases = [case for suite in self._suites for case in suite.cases]
        recorded = any(result["layer"] == "regression" for result in results)
        return report.seal(
            {
                "node": harness.agent.name,
                "behaviour_sha256": self._behaviour,
                "suites": [suite.name for suite in self._suites],
                "recorded_with": self._labels if recorded else None,
                **self._tested(),
                "models": sorted(harness.models),
                "worker_sha256": harness.worker and harness.worker.sha256,
                "native_tools": dict(sorted(harness.native.used.items())) if harness.native else {},
                "live": self._live,
                "contract_regressions": report.contract_regressions(baseline, results),
                **self._drift(results),
                "missing_coverage": missing_coverage(harness.agent, cases, results),
                "changed_answers": report.changed_answers(baseline, {"cases": results}),
                "cases": results,
            }
        )

    def _tested(self) -> dict[str, Any]:
        """What was tested that `behaviour_sha256` does not show. A plan checks both against its candidate."""
        tested = {
            "applied_pins": sorted(
                {pin for node in self._harness.agent.family() for pin in node.applied_pins}
            ),
            "recorded_models": [
                {"provider": provider, "model": model} for provider, model in sorted(self._replayed, key=str)
            ],
        }
        return {key: value for key, value in tested.items() if value}

    async def _run(self, suite: Suite) -> list[Result]:
        recordings = self._recordings(suite)
        results = {
            case.id: await self._offline(case, recordings) for case in suite.cases if case.layer != "live"
        }
        stale = [case for case in suite.cases if results.get(case.id, {}).get("status") == "incompatible"]
        stale = stale if self._options.record else []
        live = [case for case in suite.cases if case.layer == "live" and self._options.live]
        if stale or live:
            results |= await self._online(suite, recordings, stale, live)
        self._replayed |= recordings.replayed if recordings else set()
        return [results[case.id] for case in suite.cases if case.id in results]

    def _recordings(self, suite: Suite) -> "Recordings | None":
        if not any(case.layer == "regression" for case in suite.cases):
            return None
        from releases.evaluation.live import listed_providers
        from releases.evaluation.recordings import Recordings

        providers = listed_providers(self._project, self._labels["provider"])
        return Recordings(self._project, suite.agent, self._options.overrides, providers)

    async def _offline(self, case: Case, recordings: "Recordings | None") -> Result:
        try:
            source = (
                recordings.replay(case)
                if recordings and case.layer == "regression"
                else Script(case.responses)
            )
        except Incompatible as reason:
            return self._harness.result(case, [], str(reason)) | {"status": "incompatible"}
        return self._harness.result(case, [await self._harness.trial(case, source)])

    async def _online(
        self, suite: Suite, recordings: "Recordings | None", stale: list[Case], live: list[Case]
    ) -> dict[str, Result]:
        from releases.evaluation.online import Online

        # The same ids are drawn every time, so that runs on different days can be paired.
        sample = sorted(live, key=lambda case: documents.sha256(case.id.encode()))[: suite.sample]
        providers = {case.id: self._labels["provider"] for case in stale}
        providers |= {case.id: self._options.overrides.get("provider", case.responses) for case in sample}
        further = recordings.providers.values() if recordings and stale else ()
        online = Online(self._project, suite, self._harness, providers, stale + sample, further)
        results = {}
        if recordings and stale:
            faults = await online.record(list({case.responses: case for case in stale}.values()), recordings)
            for case in stale:
                fault = faults.get(case.responses)
                results[case.id] = (
                    self._harness.result(case, [], fault) if fault else await self._offline(case, recordings)
                )
        if sample:
            results |= await online.run_live(sample)
            self._live = {"cases": len(live), "sample": len(sample), "repeats": suite.repeats}
            self._live |= online.spending()
        return results

    def _drift(self, results: list[Result]) -> dict[str, Any]:
        baseline = self._options.baseline
        if not (self._live and baseline and baseline["counts"]["live"]):
            return {"drift": [], "drift_test": None}
        from releases.evaluation import drift

        test = drift.compare(baseline["cases"], results)
        test |= {"baseline": baseline["report_digest"], "baseline_models": baseline["models"]}
        return {"drift": drift.drifted(test), "drift_test": test}
