"""The evaluations that one click starts: beside what callers get today, and the same once more."""

from datetime import datetime

from registry.catalog.access import Access
from registry.catalog.diffs import selector_of
from registry.catalog.models import Draft, Entry, Version
from registry.evaluations.candidates import default_baseline
from registry.evaluations.models import Evaluation, EvaluationSide, Source
from registry.evaluations.starting import Choice, Options, start


def start_beside_default(
    access: Access, subject: Version | Draft, source: str, provider: str | None, since: datetime | None
) -> Evaluation:
    baseline = default_baseline(subject) if source == Source.EXAMPLES else None
    choices = [Choice(selector, provider) for selector in (baseline, selector_of(subject)) if selector]
    return start(access, subject.entry.name, choices, Options(source), since)[0]


def start_again(access: Access, evaluation: Evaluation, since: datetime | None) -> Evaluation:
    """On today's drafts, labels, examples and checks. Answers that are kept are not paid for again."""
    sides = evaluation.sides.exclude(provider="")
    choices = [Choice(selector_today(evaluation.entry, side), side.provider) for side in sides]
    options = Options(
        evaluation.source, evaluation.judge or None, evaluation.token_limit, evaluation.cost_limit
    )
    return start(access, evaluation.entry.name, choices, options, since)[0]


def can_start_again(evaluation: Evaluation) -> bool:
    """Not once a draft in it has been discarded, or its entry has no examples left."""
    entry = evaluation.entry
    if evaluation.source == Source.EXAMPLES and not entry.examples.exists():
        return False
    closed = evaluation.sides.exclude(draft_id=None).exclude(draft_id__in=entry.drafts.all())
    return all(selector_today(entry, side) != side.selector for side in closed)


def selector_today(entry: Entry, side: EvaluationSide) -> str:
    """A draft that was published since is found as its version."""
    if not side.draft_id or entry.drafts.filter(pk=side.draft_id).exists():
        return side.selector
    numbers = entry.versions.values_list("number", flat=True)
    same = numbers.filter(content_hash=side.content_hash).first()
    return same or numbers.filter(number=side.number).first() or side.selector
