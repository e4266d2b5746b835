import gc
import re
import signal
import sys
import threading
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from imprint_client.errors import ErrorCode, ImprintError, Invalid, NotFound
from releases import documents
from releases.evaluation.report import Evaluation, Report, verify_report
from releases.management.base import ReleaseCommand, wrong_call
from releases.management.options import Target, add_overrides, add_store
from releases.packages import OVERRIDABLE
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

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add_store(parser, agent=False)
        add("--suite", required=True, metavar="FILE_OR_NAME", help="a name means suites/NAME.json")
        add("--baseline", metavar="REPORT_OR_RELEASE", help="what to compare with, or none (default: stable)")
        add("--output", type=Path, metavar="FILE", help="write the report, for prompt-plan")
        add("--json", action="store_true", help="print the report instead of a summary")
        add("--junit", type=Path, metavar="FILE", help="write the results as JUnit XML")
        add("--record", action="store_true", help="first record what is missing or incompatible")
        add_overrides(parser)
        add(
            "--fail-on-drift",
            action="store_true",
            help="exit 1 if a live score got worse, or cannot be tested",
        )
        add("--worker", type=Path, metavar="EXE", help="your own agent, in place of the built-in runner")
        add("--worker-sha256", metavar="HEX", help="the digest that the worker must have")
        add(
            "--native-root", type=Path, metavar="FOLDER", help="executables for tools that a case leaves open"
        )
        add(
            "--timeout",
            type=float,
            metavar="SECONDS",
            help="for a worker's case or a native tool (default: 20)",
        )

    def run(self, **options: Any) -> None:
        from releases.evaluation.summary import summary

        _check_call(options)
        _remove_earlier_results(options)
        if threading.current_thread() is threading.main_thread() and self._called_from_command_line:
            # So that workers and native tools are stopped too.
            signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
            signal.signal(signal.SIGINT, signal.default_int_handler)
            # Cases and results live to the end, so frequent collections would only walk them again.
            gc.set_threshold(50_000)
        try:
            report, baseline = _evaluate(options)
        except KeyboardInterrupt:
            self.stderr.write("Interrupted. No report was written.")
            sys.exit(1)
        if options["junit"]:
            from releases.evaluation.junit import junit_xml

            documents.write_atomically(options["junit"], junit_xml(report, options["fail_on_drift"]))
        text = documents.json_text(report) if options["output"] or options["json"] else ""
        if options["output"]:
            documents.write_atomically(options["output"], text.encode())
        self.stdout.write(text if options["json"] else summary(report, baseline))
        counts = report.counts
        if counts.failed or counts.incompatible or (options["fail_on_drift"] and _drift_fails(report)):
            sys.exit(1)


def _check_call(options: dict[str, Any]) -> None:
    if bool(options["worker"]) != bool(options["worker_sha256"]):
        raise wrong_call("--worker and --worker-sha256 go together.")
    if options["worker"] and not re.fullmatch(r"[0-9a-fA-F]{64}", options["worker_sha256"].strip()):
        raise wrong_call("--worker-sha256 takes the 64 hex digits that sha256sum prints.")
    if options["timeout"] is not None and not 0 < options["timeout"] <= 86400:
        raise wrong_call("--timeout takes a number of seconds above 0, up to a day.")
    if options["fail_on_drift"] and not options["baseline"]:
        raise wrong_call("--fail-on-drift needs an earlier live report as --baseline.")
    written = [Path(options[flag]).resolve() for flag in ("output", "junit") if options[flag]]
    if len(set(written)) < len(written):
        raise wrong_call("--output and --junit must be different files.")
    if any(path.exists() and not path.is_file() for path in written):
        raise wrong_call("--output and --junit take ordinary files. Use --json to print the report.")


def _remove_earlier_results(options: dict[str, Any]) -> None:
    """If this run dies, the last run's results must not be there to pass for its own."""
    for flag, mark in (("output", b'"report_digest"'), ("junit", b"<testsuites")):
        path = options[flag] and Path(options[flag])
        if path and path.exists() and path.resolve() != Path(options["baseline"] or "").resolve():
            with path.open("rb") as file:
                earlier = mark in file.read(100)
            if earlier:
                path.unlink()


def _evaluate(options: dict[str, Any]) -> tuple[Evaluation, str | None]:
    from releases.evaluation.evaluate import PROGRAM_SECONDS, Options, evaluate
    from releases.evaluation.suites import SuiteFile

    target = Target(options)
    project = target.project
    file = SuiteFile.find(project, options["suite"])
    if any(options[flag] and options[flag].resolve() == file.path.resolve() for flag in ("output", "junit")):
        raise wrong_call("--output and --junit must not be the suite itself.")
    suite = file.load()
    baseline = _baseline(target, file.node, options["baseline"])
    settings = Options(
        baseline=baseline,
        program_seconds=options["timeout"] or PROGRAM_SECONDS,
        overrides={key: options[key] for key in OVERRIDABLE if options[key]},
        **{key: options[key] for key in ("record", "worker", "worker_sha256", "native_root")},
    )
    report = evaluate(project, file.node, [suite], settings)
    return report, (options["baseline"] or "the stable release") if baseline else None


def _baseline(target: Target, node: Node, named: str | None) -> Report | None:
    if named is None:
        return _stable_report(target, node)
    if named == "none":
        return None
    if named.lower().endswith(".json") or Path(named).is_file():
        report = verify_report(documents.read_json(named), named)
        if report.node != node.name:
            message = f"The baseline is a report of {report.node}, and the suite tests {node.name}."
            raise Invalid(ErrorCode.BASELINE_OTHER_NODE, message)
        return report
    if not target.location or not target.tenant:
        raise NotFound(
            ErrorCode.RELEASE_NOT_FOUND, f"{named} is no file, and pack.ael names no store and tenant."
        )
    kept = target.store.release(target.project.agent_of(node.name) or node.name, named).report
    if kept is None:
        cause = "it was never activated, or it pins a prompt that this key may not read"
        raise NotFound(ErrorCode.RELEASE_NOT_FOUND, f"The store gives no report of {named}: {cause}.")
    return kept


def _stable_report(target: Target, node: Node) -> Report | None:
    """A baseline decides no case, so a server that cannot be asked is reported and stops nothing."""
    if not target.location or not target.tenant or not (agent := target.project.agent_of(node.name)):
        return None
    try:
        store = open_store(target.location, target.tenant, BASELINE_SECONDS)
        found = store.find_release(agent, "stable")
    except ImprintError as error:
        if not is_url(target.location):
            raise
        print(f"The stable release is not the baseline. {error.message}", file=sys.stderr)
        return None
    return found.report if found else None


def _drift_fails(report: Evaluation) -> bool:
    test = report.drift_test
    return not test or test.sample_too_small or any(score.verdict == "worse" for score in test.scores)
