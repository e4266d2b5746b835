import gc
import math
import re
import signal
import sys
import threading
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from imprint_client.errors import ErrorCode, ImprintError, Invalid, NotFound
from releases import documents
from releases.documents import JsonObject
from releases.evaluation.report import Evaluation, Report, verify_report
from releases.management.base import ReleaseCommand, wrong_call
from releases.management.options import OVERRIDES, ROOT, STORE, TENANT, flag
from releases.project import Node
from releases.stores import is_url, open_store

# An offline suite must not wait long for a server that it can do without.
BASELINE_SECONDS = 5
SERVER_SECONDS = 60
_ONLY_WITH = {
    "ref": ("judge", "max_tokens", "max_cost", "fresh"),
    "suite": (
        *("root", "store", "tenant", "record", "model", "context_policy", "configuration_sha256"),
        *("fail_on_drift", "worker", "worker_sha256", "native_root", "timeout"),
    ),
}


class Command(ReleaseCommand):
    help = (
        "Run a suite of scripted, recorded or live cases against a node. "
        "Exits 1 if any case fails or has an incompatible recording. "
        "With --ref, have the server at IMPRINT_URL run an entry's examples. "
        "That exits 1 if any fails or, with --baseline, if the result is worse."
    )
    example = """
        imprint eval --suite support-regression --output report.json
        imprint eval --suite recorded --record
        imprint eval --suite live --baseline last-week.json --fail-on-drift
        imprint eval --ref support/reply@staging --baseline production --junit results.xml
    """
    flags = [
        *(ROOT, STORE, TENANT),
        flag("--suite", "a name means suites/NAME.json", metavar="FILE_OR_NAME"),
        flag("--ref", "in place of a suite: registry/name@SELECTOR, or @draft:ID", metavar="REF"),
        flag(
            "--baseline",
            "a report, a release or none (default: stable); with --ref, a selector",
            metavar="BASELINE",
        ),
        flag("--output", "write the report, for prompt-plan", type=Path, metavar="FILE"),
        flag("--json", "print the report instead of a summary", action="store_true"),
        flag("--junit", "write the results as JUnit XML", type=Path, metavar="FILE"),
        flag("--record", "first record what is missing or incompatible", action="store_true"),
        *OVERRIDES,
        flag("--fail-on-drift", "exit 1 if a live score got worse, or cannot be tested", action="store_true"),
        flag("--worker", "your own agent, in place of the built-in runner", type=Path, metavar="EXE"),
        flag("--worker-sha256", "the digest that the worker must have", metavar="HEX"),
        flag("--native-root", "executables for tools that a case leaves open", type=Path, metavar="FOLDER"),
        flag(
            "--timeout", "for a worker's case or a native tool (default: 20)", type=float, metavar="SECONDS"
        ),
        flag("--judge", "with --ref: the provider that grades rubrics", metavar="PROVIDER"),
        flag("--max-tokens", "with --ref: the budget (default: 2000000)", type=int, metavar="N"),
        flag("--max-cost", "with --ref: a budget in the providers' prices", type=float, metavar="AMOUNT"),
        flag("--fresh", "with --ref: reuse no answer of an earlier run", action="store_true"),
    ]

    def run(self) -> None:
        options = self.options
        _check_call(options)
        _remove_earlier_results(options)
        if threading.current_thread() is threading.main_thread() and self._called_from_command_line:
            # So that workers and native tools are stopped too.
            signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
            signal.signal(signal.SIGINT, signal.default_int_handler)
            # Cases and results live to the end, so frequent collections would only walk them again.
            gc.set_threshold(50_000)
        try:
            passed = self._run_suite() if options.ref is None else self._run_reference()
        except KeyboardInterrupt:
            going_on = "" if options.ref is None else " The run goes on at the server."
            self.stderr.write(f"Interrupted. No report was written.{going_on}")
            passed = False
        if not passed:
            sys.exit(1)

    def _run_suite(self) -> bool:
        from releases.evaluation.summary import summary

        options = self.options
        report, baseline = self._evaluate()
        if options.junit:
            from releases.evaluation.junit import junit_xml, report_cases

            cases = report_cases(report, options.fail_on_drift)
            documents.write_atomically(options.junit, junit_xml(report.node, cases))
        self._write(report, lambda: summary(report, baseline))
        test = report.drift_test
        drift = not test or test.sample_too_small or any(score.verdict == "worse" for score in test.scores)
        return not (report.counts.failed or report.counts.incompatible or (options.fail_on_drift and drift))

    def _run_reference(self) -> bool:
        from imprint_client.transport import Server
        from releases.evaluation.junit import junit_xml
        from releases.evaluation.remote import evaluate_reference

        options = self.options
        limits = {"tokens": options.max_tokens, "cost": options.max_cost}
        request = {
            "baseline": None if options.baseline == "none" else options.baseline,
            "budget": {name: limit for name, limit in limits.items() if limit is not None},
            **{name: getattr(options, name) for name in ("provider", "judge", "fresh")},
        }
        with closing(Server(timeout=SERVER_SECONDS)) as server:
            result = evaluate_reference(server, options.ref, request)
        if options.junit:
            xml = junit_xml(result.evaluation["entry"], result.test_cases())
            documents.write_atomically(options.junit, xml)
        self._write(result.as_json(), result.summary)
        return result.objection is None

    def _write(self, report: Evaluation | JsonObject, summary: Callable[[], str]) -> None:
        options = self.options
        text = documents.json_text(report) if options.output or options.json else ""
        if options.output:
            documents.write_atomically(options.output, text.encode())
        self.stdout.write(text if options.json else summary())

    def _evaluate(self) -> tuple[Evaluation, str | None]:
        from releases.evaluation.evaluate import PROGRAM_SECONDS, Options, evaluate
        from releases.evaluation.suites import SuiteFile

        options, project = self.options, self.project
        file = SuiteFile.find(project, options.suite)
        if any(path and path.resolve() == file.path.resolve() for path in (options.output, options.junit)):
            raise wrong_call("--output and --junit must not be the suite itself.")
        suite = file.load()
        baseline = self._baseline(file.node, options.baseline)
        settings = Options(
            baseline=baseline,
            program_seconds=options.timeout or PROGRAM_SECONDS,
            overrides=self.overrides,
            **{key: getattr(options, key) for key in ("record", "worker", "worker_sha256", "native_root")},
        )
        report = evaluate(project, file.node, [suite], settings)
        return report, (options.baseline or "the stable release") if baseline else None

    def _baseline(self, node: Node, named: str | None) -> Report | None:
        if named is None:
            return self._stable_report(node)
        if named == "none":
            return None
        if named.lower().endswith(".json") or Path(named).is_file():
            report = verify_report(documents.read_json(named), named)
            if report.node != node.name:
                message = f"The baseline is a report of {report.node}, and the suite tests {node.name}."
                raise Invalid(ErrorCode.BASELINE_OTHER_NODE, message)
            return report
        if not self.location or not self.tenant:
            message = f"{named} is no file, and pack.ael names no store and tenant."
            raise NotFound(ErrorCode.RELEASE_NOT_FOUND, message)
        kept = self.store.release(self.project.agent_of(node.name) or node.name, named).report
        if kept is None:
            cause = "it was never activated, or it pins a prompt that this key may not read"
            raise NotFound(ErrorCode.RELEASE_NOT_FOUND, f"The store gives no report of {named}: {cause}.")
        return kept

    def _stable_report(self, node: Node) -> Report | None:
        """A baseline decides no case, so a server that cannot be asked is reported and stops nothing."""
        if not self.location or not self.tenant or not (agent := self.project.agent_of(node.name)):
            return None
        try:
            store = open_store(self.location, self.tenant, BASELINE_SECONDS)
            found = store.find_release(agent, "stable")
        except ImprintError as error:
            if not is_url(self.location):
                raise
            print(f"The stable release is not the baseline. {error.message}", file=sys.stderr)
            return None
        return found.report if found else None


def _check_call(options: Namespace) -> None:
    if (options.suite is None) == (options.ref is None):
        raise wrong_call("give either --suite or --ref.")
    other = "suite" if options.suite is None else "ref"
    for name in _ONLY_WITH[other]:
        if (value := getattr(options, name)) is not None and value is not False:
            raise wrong_call(f"--{name.replace('_', '-')} goes only with --{other}.")
    if bool(options.worker) != bool(options.worker_sha256):
        raise wrong_call("--worker and --worker-sha256 go together.")
    if options.worker and not re.fullmatch(r"[0-9a-fA-F]{64}", options.worker_sha256.strip()):
        raise wrong_call("--worker-sha256 takes the 64 hex digits that sha256sum prints.")
    if options.timeout is not None and not 0 < options.timeout <= 86400:
        raise wrong_call("--timeout takes a number of seconds above 0, up to a day.")
    if options.max_tokens is not None and options.max_tokens < 1:
        raise wrong_call("--max-tokens takes a whole number above 0.")
    if options.max_cost is not None and not 0 <= options.max_cost < math.inf:
        raise wrong_call("--max-cost takes an amount of 0 or more.")
    if options.fail_on_drift and not options.baseline:
        raise wrong_call("--fail-on-drift needs an earlier live report as --baseline.")
    written = [path.resolve() for path in (options.output, options.junit) if path]
    if len(set(written)) < len(written):
        raise wrong_call("--output and --junit must be different files.")
    if any(path.exists() and not path.is_file() for path in written):
        raise wrong_call("--output and --junit take ordinary files. Use --json to print the report.")


def _remove_earlier_results(options: Namespace) -> None:
    """If this run dies, the last run's results must not be there to pass for its own."""
    report_mark = b'"report_digest"' if options.ref is None else b'"entry"'
    for path, mark in ((options.output, report_mark), (options.junit, b"<testsuites")):
        if path and path.exists() and path.resolve() != Path(options.baseline or "").resolve():
            with path.open("rb") as file:
                earlier = mark in file.read(100)
            if earlier:
                path.unlink()
