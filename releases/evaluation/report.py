"""The report of an evaluation, and what plans read from it."""

from collections import Counter
from typing import Any

from imprint_client.errors import ErrorCode, Invalid
from releases.documents import FORMAT, check_digest, digest
from releases.evaluation.shapes import misfit

Report = dict[str, Any]
LAYER_WORDS = {"contract": "scripted", "regression": "recorded", "live": "live"}


def seal(content: dict[str, Any]) -> Report:
    """Add what follows from the cases, and the digest."""
    report = {
        "format": FORMAT,
        "promotable": not_promotable(content) is None,
        "counts": _counts(content["cases"]),
        **content,
    }
    return {"report_digest": digest(report), **report}


def verify(document: Any, source: str = "report") -> Report:
    """Accept a report from a file or a request only if it is whole and unchanged."""
    if isinstance(document, dict) and "report_digest" in document:
        content = {key: value for key, value in document.items() if key != "report_digest"}
        check_digest(document["report_digest"], content, source)
    problem = misfit("report", document)
    if not problem and document["counts"] != _counts(document["cases"]):
        problem = "its counts are not those of its cases"
    if problem:
        raise Invalid(
            ErrorCode.REPORT_UNREADABLE, f"{source} is not a report from eval: {problem}.", {"file": source}
        )
    return document


def not_promotable(report: Report) -> str | None:
    """Why a report is no evidence for a release, if it is not."""
    counts = _counts(report["cases"])
    if not report["cases"]:
        return "The report has no case."
    if counts["live"]:
        return "The report is live, and live results cannot be repeated. Use a scripted or recorded suite."
    for status, what in (("failed", "failed cases"), ("incompatible", "incompatible recordings")):
        names = [case["id"] for case in report["cases"] if case["status"] == status]
        if names:
            more = f" and {len(names) - 5} more" if len(names) > 5 else ""
            return f"The report has {what}: {', '.join(names[:5])}{more}."
    return None


def recorded_answers(report: Report) -> dict[str, dict[str, Any]]:
    return {
        f"{case['suite']}/{case['id']}": {key: case[key] for key in ("output", "error", "calls")}
        for case in report["cases"]
        if case["layer"] == "regression" and case["status"] != "incompatible"
    }


def changed_answers(baseline: Report | None, report: Report) -> list[dict[str, Any]]:
    """Recorded answers that are new, or differ from the baseline's."""
    before = recorded_answers(baseline) if baseline else {}
    return [
        {"case": name, "before": before.get(name), "after": answer}
        for name, answer in recorded_answers(report).items()
        if before.get(name) != answer
    ]


def contract_regressions(baseline: Report | None, cases: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Offline cases that passed on the baseline and fail now."""
    if not baseline:
        return []
    passed = {(case["suite"], case["id"]) for case in baseline["cases"] if case["status"] == "passed"}
    passed_ids = {name for _, name in passed}

    def passed_before(case: dict[str, Any]) -> bool:
        # A suite's file may have been renamed since.
        if case["suite"] not in baseline["suites"]:
            return case["id"] in passed_ids
        return (case["suite"], case["id"]) in passed

    return [
        {key: case[key] for key in ("suite", "id", "reasons")}
        for case in cases
        if case["status"] == "failed" and case["layer"] != "live" and passed_before(case)
    ]


def _counts(cases: list[dict[str, Any]]) -> dict[str, int]:
    found = Counter(case["status"] for case in cases) + Counter(LAYER_WORDS[case["layer"]] for case in cases)
    return {name: found[name] for name in ("passed", "failed", "incompatible", *LAYER_WORDS.values())}
