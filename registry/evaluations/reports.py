"""Finds evaluations, and says what each one found."""

from typing import NamedTuple
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils.functional import cached_property

from imprint_client.errors import ErrorCode, NotFound
from imprint_core.evaluation.paired import MINIMUM_CASES
from imprint_core.evaluation.tally import Difference, Verdict
from registry.accounts.actors import Actor
from registry.catalog.access import Access, RegistryPermission, access_registry
from registry.catalog.entries import get_entry
from registry.catalog.models import Draft, Entry
from registry.evaluations.models import Evaluation, EvaluationSide, Source, Status


def access_evaluation(actor: Actor, evaluation_id: UUID | str) -> tuple[Access, Evaluation]:
    evaluation = _find(Evaluation.objects.select_related("entry__registry"), evaluation_id)
    return access_registry(actor, evaluation.entry.registry.slug, RegistryPermission.EDIT), evaluation


def get_evaluation(access: Access, name: str, evaluation_id: UUID | str) -> Evaluation:
    return _find(list_evaluations(access, name), evaluation_id)


def list_evaluations(access: Access, name: str) -> QuerySet[Evaluation]:
    """Newest first. They show examples, so they are for those who may see examples."""
    access.require(RegistryPermission.EDIT)
    return get_entry(access, name, drafts=True).evaluations.order_by("-created_at").prefetch_related("sides")


def latest_evaluation(
    access: Access,
    entry: Entry,
    content_hash: str | None,
    draft: Draft | None = None,
    source: str = Source.EXAMPLES,
) -> Evaluation | None:
    """The one that speaks for this content, or else for an earlier state of this draft."""
    access.require(RegistryPermission.EDIT)
    newest = entry.evaluations.filter(source=source).order_by("-created_at")
    subjects = [Q(sides__content_hash=content_hash), *([Q(sides__draft_id=draft.pk)] if draft else [])]
    for subject in subjects:
        found = newest.filter(subject, sides__is_baseline=False)
        if evaluation := found.exclude(status=Status.STOPPED).first() or found.first():
            return evaluation
    return None


def _find(evaluations: QuerySet[Evaluation], evaluation_id: UUID | str) -> Evaluation:
    try:
        return evaluations.get(pk=UUID(str(evaluation_id)))
    except (ValueError, Evaluation.DoesNotExist):
        raise NotFound(ErrorCode.EVALUATION_NOT_FOUND, "There is no such evaluation.") from None


class Headline(NamedTuple):
    title: str
    detail: str

    def __str__(self) -> str:
        return f"{self.title}. {self.detail}".strip()


class SideReport:
    def __init__(self, report: "Report", side: EvaluationSide, position: int) -> None:
        self.report, self.side, self.position = report, side, position
        tally = report.evaluation.tally
        self.totals = tally.sides[position]
        self.model = report.evaluation.provider_models.get(side.provider)
        self.passed = tally.count(position, "passed")
        # The cases that count: a provider's failure, and a case that does not fit the side, do not.
        self.total = tally.count(position, "passed", "failed")
        self.unchecked, self.unanswered, self.skipped = (
            tally.count(position, status) for status in ("unchecked", "unanswered", "skipped")
        )

    @property
    def not_scored(self) -> int:
        return self.unanswered + self.skipped

    @property
    def is_draft(self) -> bool:
        return self.side.draft_id is not None

    @property
    def label(self) -> str:
        side = self.side
        if not side.provider:
            return "Logged"
        name = f"Draft {side.number}" if self.is_draft else side.number
        name = name if self.is_draft or side.selector == side.number else f"{name} ({side.selector})"
        providers = {each.side.provider for each in self.report.sides} - {""}
        return f"{name} on {side.provider}" if len(providers) > 1 else name

    @property
    def passes(self) -> str:
        return f"{self.label} passes {self.passed:,} of {self.total:,}"

    @property
    def percent(self) -> int:
        """Of the cases that count. It is rounded to 100 only if all pass, and to 0 only if none does."""
        rounded = round(100 * self.passed / self.total)
        return min(max(rounded, 1), 99) if 0 < self.passed < self.total else rounded

    @property
    def mean_milliseconds(self) -> int | None:
        return round(self.totals.milliseconds / self.totals.replies) if self.totals.replies else None

    @property
    def mean_grades(self) -> dict[str, float]:
        return {name: round(total / count, 4) for name, (total, count) in self.totals.grades.items()}

    @cached_property
    def difference(self) -> Difference | None:
        """From the baseline. A run that is not done has no verdict: it could be stopped at a lucky moment."""
        if not self.position:
            return None
        evaluation = self.report.evaluation
        difference = evaluation.tally.difference(self.position)
        return difference if evaluation.status == Status.DONE else difference._replace(verdict="unclear")

    @property
    def verdict(self) -> Verdict:
        return self.difference.verdict if self.difference else "unclear"

    @property
    def has_verdict(self) -> bool:
        """Whether it was tested against the baseline, on enough cases."""
        return self.report.evaluation.status == Status.DONE and bool(
            self.difference and self.difference.interval
        )

    @property
    def headline(self) -> Headline:
        evaluation, difference = self.report.evaluation, self.difference
        if evaluation.status != Status.DONE:
            progress = f"{evaluation.tally.finished:,} of {evaluation.total:,} cases have run."
            return Headline(Status(evaluation.status).label, f"{progress} {evaluation.reason}".strip())
        if evaluation.source == Source.LOG:
            return self._replay_headline()
        if not self.total:
            if self.unchecked:
                return Headline("Nothing was checked", "Add a check or a rubric, or say what is expected.")
            if (baseline := self.report.baseline) and baseline.total:
                why = "The examples do not fit it." if not self.unanswered else "The cases say why."
                return Headline(f"{self.label} could not be scored", f"{why} {baseline.passes}.")
            return Headline("No example could be scored", "The cases say why.")
        if difference is None:
            return Headline(self.passes, "")
        if not difference.cases:
            return Headline("Nothing to compare", f"No example counts on both sides. {self.passes}.")
        if not (self.passed or self.report.sides[0].passed):
            return Headline("No example passes", f"All {difference.cases:,} fail on both sides.")
        return _compared(difference, self.report.sides[0].label)

    def _replay_headline(self) -> Headline:
        if not self.totals.replies:
            return Headline("No decision could be replayed", "The cases say why.")
        matrix = self.totals.matrix
        changed = sum(count for logged, row in matrix.items() for now, count in row.items() if now != logged)
        return Headline(f"{changed:,} of the last {self.totals.replies:,} would change", "")


def _compared(difference: Difference, baseline: str) -> Headline:
    moves = f"Of {difference.cases:,}, {difference.better:,} got better and {difference.worse:,} got worse."
    if difference.interval is None or difference.change is None:
        return Headline("Too few cases to tell", f"{moves} A verdict takes at least {MINIMUM_CASES}.")
    if not (difference.better or difference.worse):
        return Headline("No difference found", f"All {difference.cases:,} pass or fail as on {baseline}.")
    change, low, high = (points(share) for share in (difference.change, *difference.interval))
    titles = {"better": f"Better than {baseline}", "worse": f"Worse than {baseline}"}
    detail = f"{moves} That is {change} points of pass rate, with a likely range of {low} to {high}."
    return Headline(titles.get(difference.verdict, "Too few cases to tell"), detail)


def points(share: float) -> str:
    return f"{share * 100:+.1f}".removesuffix(".0").replace("-", "−") if share else "0"


class Report:
    """An evaluation's sides with their totals. The first of two or more is the baseline."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        self.sides = [
            SideReport(self, side, position) for position, side in enumerate(evaluation.sides.all())
        ]
        self.baseline = self.sides[0] if len(self.sides) > 1 else None
        self.candidates = self.sides[1:] or self.sides
        self.candidate, *self.others = self.candidates

    @property
    def rubrics(self) -> list[str]:
        """The names of those that gave a grade."""
        return list(dict.fromkeys(name for side in self.sides for name in side.totals.grades))

    @property
    def has_gaps(self) -> bool:
        """Whether running it again would ask for something that is missing."""
        return self.evaluation.status == Status.STOPPED or any(side.unanswered for side in self.sides)

    @property
    def has_costs(self) -> bool:
        return any(side.totals.cost is not None for side in self.sides)
