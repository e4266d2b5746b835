"""The report of an evaluation, and what plans read from it."""

from collections import Counter
from functools import cached_property
from typing import Any, Literal, Self

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from imprint_client.errors import ErrorCode, Invalid
from imprint_core.evaluation.cases import Layer, Score
from imprint_core.evaluation.judges import Grade
from imprint_core.models import Amount, Count, Model, ModelError, parse, to_json
from releases.documents import Document, Format, JsonObject, check_digest, digest

LAYER_WORDS = {"contract": "scripted", "regression": "recorded", "live": "live"}


class CaseResult(Model, forbid_unknown_fields=False):
    suite: str
    id: str
    layer: Layer
    status: Literal["passed", "failed", "incompatible"]
    reasons: list[str]
    output: Any
    error: str | None
    calls: list[str]
    scores: dict[Score, Amount]
    grades: list[Grade] | UnsetType = UNSET
    # Of a live case: what it asks and expects, by which drift pairs it with its earlier self.
    case_sha256: str | UnsetType = UNSET


class Counts(Model):
    passed: Count
    failed: Count
    incompatible: Count
    scripted: Count
    recorded: Count
    live: Count

    @classmethod
    def of(cls, cases: list[CaseResult]) -> Self:
        found = Counter(name for case in cases for name in (case.status, LAYER_WORDS[case.layer]))
        return cls(**{name: found[name] for name in cls.__struct_fields__})


class Labels(Model):
    """The entry node's model and provider, and whatever the call gave in place of its labels."""

    model: Any
    provider: Any
    context_policy: Any = UNSET
    configuration_sha256: Any = UNSET


class RecordedModel(Model):
    provider: str | None
    model: str


class CoverageGap(Model):
    kind: str
    name: str


class ChangedAnswer(Model):
    case: str
    # The output, the error and the calls.
    before: JsonObject | None
    after: JsonObject


class Report(Document, forbid_unknown_fields=False, dict=True):
    """What eval writes."""

    report_digest: str
    format: Format
    promotable: bool
    counts: Counts
    node: str
    behaviour_sha256: str
    suites: list[str]
    recorded_with: Labels | None
    # These two were tested, and `behaviour_sha256` does not show them. A plan checks them on its candidate.
    applied_pins: list[str] | UnsetType = UNSET
    recorded_models: list[RecordedModel] | UnsetType = UNSET
    models: list[str]
    worker_sha256: Any = UNSET
    native_tools: Any = UNSET
    live: Any = UNSET
    contract_regressions: list[JsonObject]
    drift: list[JsonObject]
    drift_test: Any = UNSET
    missing_coverage: list[CoverageGap]
    changed_answers: list[ChangedAnswer]
    cases: list[CaseResult]

    @cached_property
    def as_read(self) -> JsonObject:
        """A report may hold fields that we do not know. Its digest covers them, so they are passed on."""
        return to_json(self)

    @classmethod
    def from_json(cls, document: Any) -> Self:
        report = super().from_json(document)
        report.as_read = document
        return report

    def as_json(self) -> JsonObject:
        return self.as_read

    def sealed(self) -> Self:
        return replace(self, report_digest=digest(replace(self, report_digest=UNSET)))


class LiveSummary(Model):
    cases: int
    sample: int
    repeats: int
    seconds: float
    tokens: float
    cost: float
    cut_short: bool


class ScoreChange(Model):
    score: str
    cases: int
    before: float
    after: float
    change: float
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    verdict: Literal["too_few_cases", "unchanged", "better", "worse"] = "too_few_cases"


class DriftTest(Model):
    test: str
    alpha: float
    minimum_cases: int
    paired_cases: int
    sample_too_small: bool
    scores: list[ScoreChange]
    baseline: str = ""
    baseline_models: list[str] = []

    @property
    def drifted(self) -> list[ScoreChange]:
        return [score for score in self.scores if score.verdict in ("better", "worse")]


class Evaluation(Report):
    """A report that was just made. It also has types for the parts that no plan reads or checks."""

    live: LiveSummary | None
    drift_test: DriftTest | None


def verify_report(document: Any, source: str) -> Report:
    """Accept a report from a file or a request only if it is whole and unchanged."""
    if isinstance(document, dict) and "report_digest" in document:
        content = {key: value for key, value in document.items() if key != "report_digest"}
        check_digest(document["report_digest"], content, source)
    try:
        report = parse(Report, document)
        problem = "" if report.counts == Counts.of(report.cases) else "its counts are not those of its cases"
    except ModelError as error:
        problem = str(error)
    if problem:
        message = f"{source} is not a report from eval: {problem}."
        raise Invalid(ErrorCode.REPORT_UNREADABLE, message, {"file": source})
    report.as_read = document
    return report


def not_promotable(cases: list[CaseResult]) -> str | None:
    """Why a report of these cases is no evidence for a release, if it is not."""
    if not cases:
        return "The report has no case."
    if any(case.layer == "live" for case in cases):
        return "The report is live, and live results cannot be repeated. Use a scripted or recorded suite."
    for status, what in (("failed", "failed cases"), ("incompatible", "incompatible recordings")):
        if names := [case.id for case in cases if case.status == status]:
            return f"The report has {what}: {some(names, 5)}."
    return None


def some(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def changed_answers(baseline: Report | None, cases: list[CaseResult]) -> list[ChangedAnswer]:
    """Recorded answers that are new, or differ from the baseline's."""
    before = _recorded_answers(baseline.cases) if baseline else {}
    return [
        ChangedAnswer(case=name, before=before.get(name), after=answer)
        for name, answer in _recorded_answers(cases).items()
        if before.get(name) != answer
    ]


def contract_regressions(baseline: Report | None, cases: list[CaseResult]) -> list[JsonObject]:
    """Offline cases that passed on the baseline and fail now."""
    if not baseline:
        return []
    passed = {(case.suite, case.id) for case in baseline.cases if case.status == "passed"}
    passed_ids = {name for _, name in passed}
    return [
        {"suite": case.suite, "id": case.id, "reasons": case.reasons}
        for case in cases
        if case.status == "failed" and case.layer != "live"
        # A suite's file may have been renamed since.
        if ((case.suite, case.id) in passed if case.suite in baseline.suites else case.id in passed_ids)
    ]


def _recorded_answers(cases: list[CaseResult]) -> dict[str, JsonObject]:
    return {
        f"{case.suite}/{case.id}": {"output": case.output, "error": case.error, "calls": case.calls}
        for case in cases
        if case.layer == "regression" and case.status != "incompatible"
    }
