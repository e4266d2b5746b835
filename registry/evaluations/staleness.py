"""Whether an evaluation still speaks for the content, examples, checks and models of today."""

from collections.abc import Iterator
from contextlib import suppress

from imprint_client.errors import ImprintError
from registry.catalog.access import Access, RegistryPermission
from registry.decisions.providers import providers_for
from registry.evaluations.candidates import Candidate, draft_candidate, find_candidate, version_candidate
from registry.evaluations.checks import entry_checks
from registry.evaluations.models import Evaluation, EvaluationSide, Source
from registry.evaluations.starting import example_cases, examples_digest


def out_of_date(access: Access, evaluation: Evaluation, shown_for: Candidate | None = None) -> list[str]:
    """A sentence for each thing that has changed since it ran. With none, it is current.

    `shown_for` is the draft or version beside which it is shown, which need not be the one that ran.
    """
    access.require(RegistryPermission.EDIT)
    sides = list(evaluation.sides.defer("canonical").exclude(provider=""))
    candidates = [side for side in sides if not side.is_baseline]
    reasons, view = [], None
    for side in sides:
        holder = _holder(access, evaluation, side, shown_for)
        view = holder if side is candidates[0] else view
        if holder is None:
            reasons.append(f"Draft {side.number} has been edited or closed.")
        elif side.is_baseline and not side.draft_id:
            reasons += _moved(access, evaluation, side, candidates)
    if evaluation.source == Source.EXAMPLES:
        if view and examples_digest(example_cases(view.examples(access))) != evaluation.examples_digest:
            reasons.append("The examples have changed.")
        if entry_checks(evaluation.entry) != evaluation.checks:
            reasons.append("The checks have changed.")
    return list(dict.fromkeys([*reasons, *_changed_models(access, evaluation)]))


def _holder(
    access: Access, evaluation: Evaluation, side: EvaluationSide, shown_for: Candidate | None
) -> Candidate | None:
    """The version or draft that has the side's content now."""
    if shown_for and shown_for.content_hash == side.content_hash:
        return shown_for
    if side.draft_id and (draft := evaluation.entry.drafts.filter(pk=side.draft_id).first()):
        with suppress(ImprintError):
            if (candidate := draft_candidate(access, draft)).content_hash == side.content_hash:
                return candidate
        return None
    version = evaluation.entry.versions.filter(content_hash=side.content_hash).first()
    return version_candidate(version) if version else None


def _moved(
    access: Access, evaluation: Evaluation, baseline: EvaluationSide, candidates: list[EvaluationSide]
) -> Iterator[str]:
    """A label that has moved on to the candidate itself outdates nothing."""
    try:
        now = find_candidate(access, evaluation.entry.name, baseline.selector)
    except ImprintError:
        yield f"{baseline.selector} no longer gives a version."
        return
    if now.content_hash not in {side.content_hash for side in (baseline, *candidates)}:
        yield f"{baseline.selector} gives {now.source.number} now."


def _changed_models(access: Access, evaluation: Evaluation) -> Iterator[str]:
    try:
        listed = providers_for(access.registry.organization)
    except ImprintError as error:
        yield error.message
        return
    for name, model in sorted(evaluation.provider_models.items()):
        if name not in listed:
            yield f"The provider {name} is no longer listed."
        elif listed[name].model != model:
            yield f"The provider {name} runs {listed[name].model} now."
