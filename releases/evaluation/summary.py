"""A report in a few lines, for people."""

import re
from collections.abc import Iterator
from statistics import fmean

from msgspec.structs import asdict

from releases.evaluation.report import LAYER_WORDS, Evaluation, ScoreChange, not_promotable, some

MOST_LISTED = 20
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")
_GAPS = {
    "tool": "tools never called",
    "denied_permission": "permissions never denied",
    "output_value": "output values never expected",
    "hard_case": "hard cases with no tag",
}


def summary(report: Evaluation, baseline: str | None) -> str:
    """`baseline` names what the report was compared with."""
    counts = asdict(report.counts)
    outcomes = [f"{counts[name]} {name}" for name in ("passed", "failed", "incompatible") if counts[name]]
    layers = [f"{counts[name]} {name}" for name in LAYER_WORDS.values() if counts[name]]
    sections = [
        [f"{report.node}, {', '.join(report.suites)}: {', '.join(outcomes)} ({', '.join(layers)})"],
        list(_faults(report)),
        list(_measurements(report)),
        [*_regressions(report, baseline), *_drift(report, baseline), *_coverage(report)],
        [f"Not promotable. {reason}" if (reason := not_promotable(report.cases)) else "Promotable."],
    ]
    return paragraphs(sections)


def paragraphs(sections: list[list[str]]) -> str:
    """Ids and messages come from suites, providers and workers, and must not steer the terminal."""
    return "\n\n".join("\n".join(_CONTROL.sub(" ", line) for line in lines) for lines in sections if lines)


def describe_score(score: ScoreChange) -> str:
    moved = f"{score.score}: {score.before:.2f} to {score.after:.2f} over {score.cases} cases"
    if score.interval is None:
        return f"{moved}, too few to tell"
    low, high = score.interval
    verdict = "no drift" if score.verdict == "unchanged" else score.verdict.upper()
    return f"{moved}, change {score.change:+.2f} ({low:+.2f} to {high:+.2f}): {verdict}"


def _faults(report: Evaluation) -> Iterator[str]:
    # One cause, such as a changed prompt or a provider that is down, often stops every case.
    causes: dict[tuple[str, ...], list[str]] = {}
    for case in report.cases:
        if case.status != "passed":
            causes.setdefault((case.status, *case.reasons), []).append(case.id)
    for (status, *reasons), names in list(causes.items())[:MOST_LISTED]:
        yield f"{status.upper()} {some(names, 5)}"
        yield from (f"  {reason}" for reason in reasons)
    if len(causes) > MOST_LISTED:
        left = sum(map(len, list(causes.values())[MOST_LISTED:]))
        yield f"and {left} more cases; --json lists them all."
    if report.counts.incompatible:
        yield "Run this again with --record to record the incompatible cases, then review the answers."


def _measurements(report: Evaluation) -> Iterator[str]:
    if report.models:
        yield f"Answered by: {some(report.models, 5)}"
    if live := report.live:
        yield (
            f"Live: {live.sample} of {live.cases} cases, {live.repeats} times each; "
            f"{live.seconds:.1f} s, {live.tokens:,} tokens, cost {live.cost:.4g}"
        )
        scores: dict[str, list[float]] = {}
        for case in report.cases:
            for name, score in case.scores.items() if case.layer == "live" else ():
                scores.setdefault(name, []).append(score)
        if scores:
            means = (f"{name} {fmean(values):.2f}" for name, values in scores.items())
            yield f"Mean scores: {', '.join(means)}"


def _regressions(report: Evaluation, baseline: str | None) -> Iterator[str]:
    if report.counts.scripted or report.counts.recorded:
        names = some([entry["id"] for entry in report.contract_regressions], MOST_LISTED) or "none"
        yield "Contract regressions" + (f" against {baseline}: {names}" if baseline else ": no baseline")


def _drift(report: Evaluation, baseline: str | None) -> Iterator[str]:
    if not report.live:
        return
    test = report.drift_test
    if not test:
        yield "Drift: not tested. Give an earlier live report as --baseline."
        return
    if test.sample_too_small:
        yield (
            f"Drift: the sample is too small to tell. {test.paired_cases} live cases are also in "
            f"{baseline}, and the test needs {test.minimum_cases}."
        )
    else:
        yield f"Drift against {baseline}: {', '.join(score.score for score in test.drifted) or 'none'}"
        yield from (f"  {describe_score(score)}" for score in test.scores)
    if test.baseline_models != report.models:
        yield f"  The baseline was answered by: {some(test.baseline_models, 5) or 'no model'}"


def _coverage(report: Evaluation) -> Iterator[str]:
    yield "Missing coverage:" if report.missing_coverage else "Missing coverage: none"
    for kind, words in _GAPS.items():
        if names := [gap.name for gap in report.missing_coverage if gap.kind == kind]:
            yield f"  {words}: {some(names, MOST_LISTED)}"
