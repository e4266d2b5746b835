import gc
import re
import signal
import sys
import threading
from argparse import Namespace
from pathlib import Path

from imprint_client.errors import ErrorCode, ImprintError, Invalid, NotFound
from releases import documents
from releases.evaluation.report import Evaluation, Report, verify_report
from releases.management.base import ReleaseCommand, wrong_call
from releases.management.options import OVERRIDES, ROOT, STORE, TENANT, flag
from releases.project import Node
from releases.stores import is_url, open_store

# An offline suite must not wait long for a server that it can do without.
BASELINE_SECONDS = 5


class Command(ReleaseCommand):
    help = (
        "Run a suite of scripted, recorded or live cases against a node. "
        "Exits 1 if any case fails or has an incompatible recording."
    )
    example = """
        imprint eval --suite support-regression --output report.json
        imprint eval --suite recorded --record
        imprint eval --suite live --baseline last-week.json --fail-on-drift
    """
    flags = [
        *(ROOT, STORE, TENANT),
        flag("--suite", "a name means suites/NAME.json", required=True, metavar="FILE_OR_NAME"),
        flag("--baseline", "what to compare with, or none (default: stable)", metavar="REPORT_OR_RELEASE"),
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
    ]

    def run(self) -> None:
        from releases.evaluation.summary import summary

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
            report, baseline = self._evaluate()
        except KeyboardInterrupt:
            self.stderr.write("Interrupted. No report was written.")
            sys.exit(1)
        if options.junit:
            from releases.evaluation.junit import junit_xml

            documents.write_atomically(options.junit, junit_xml(report, options.fail_on_drift))
        text = documents.json_text(report) if options.output or options.json else ""
        if options.output:
            documents.write_atomically(options.output, text.encode())
        self.stdout.write(text if options.json else summary(report, baseline))
        test = report.drift_test
        drift = not test or test.sample_too_small or any(score.verdict == "worse" for score in test.scores)
        if report.counts.failed or report.counts.incompatible or (options.fail_on_drift and drift):
            sys.exit(1)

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
    if bool(options.worker) != bool(options.worker_sha256):
        raise wrong_call("--worker and --worker-sha256 go together.")
    if options.worker and not re.fullmatch(r"[0-9a-fA-F]{64}", options.worker_sha256.strip()):
        raise wrong_call("--worker-sha256 takes the 64 hex digits that sha256sum prints.")
    if options.timeout is not None and not 0 < options.timeout <= 86400:
        raise wrong_call("--timeout takes a number of seconds above 0, up to a day.")
    if options.fail_on_drift and not options.baseline:
        raise wrong_call("--fail-on-drift needs an earlier live report as --baseline.")
    written = [path.resolve() for path in (options.output, options.junit) if path]
    if len(set(written)) < len(written):
        raise wrong_call("--output and --junit must be different files.")
    if any(path.exists() and not path.is_file() for path in written):
        raise wrong_call("--output and --junit take ordinary files. Use --json to print the report.")


def _remove_earlier_results(options: Namespace) -> None:
    """If this run dies, the last run's results must not be there to pass for its own."""
    for path, mark in ((options.output, b'"report_digest"'), (options.junit, b"<testsuites")):
        if path and path.exists() and path.resolve() != Path(options.baseline or "").resolve():
            with path.open("rb") as file:
                earlier = mark in file.read(100)
            if earlier:
                path.unlink()
