"""Whether an evaluation still speaks for the content, examples, checks and models of today."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from uuid import UUID

from imprint_client.errors import ImprintError
from imprint_core.evaluation.cases import Checks
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.diffs import DRAFT
from registry.catalog.models import Draft, Entry, EntryType
from registry.decisions.providers import providers_for
from registry.evaluations.candidates import Candidate, find_candidate, version_candidate
from registry.evaluations.checks import entry_checks
from registry.evaluations.models import Evaluation, EvaluationSide, Example, Source
from registry.evaluations.starting import examples_digest


def out_of_date(access: Access, evaluation: Evaluation, shown_for: Candidate | None = None) -> list[str]:
    """A sentence for each thing that has changed since it ran. With none, it is current.

    `shown_for` is the draft or version beside which it is shown, which need not be the one that ran.
    """
    today = Today(access, evaluation.entry, shown_for)
    return list(dict.fromkeys(today.changes_since(evaluation)))


class Today:
    """An entry as it is now. Each part is read once, however many evaluations are held against it."""

    def __init__(self, access: Access, entry: Entry, shown_for: Candidate | None = None) -> None:
        access.require(RegistryPermission.EDIT)
        self._access, self._entry, self._shown_for = access, entry, shown_for
        self._draft = cache(self._find_draft)
        self._holder = cache(self._find_holder)
        self._selected = cache(self._select)
        self._digests: dict[object, str] = {}

    def changes_since(self, evaluation: Evaluation) -> Iterator[str]:
        sides = [side for side in evaluation.sides.all() if side.provider]
        candidates = [side for side in sides if not side.is_baseline]
        for side in sides:
            if self._holder(side.draft_id, side.content_hash) is None:
                edited = side.draft_id and self._draft(side.draft_id)
                fate = "has been edited" if edited else "is closed, and was not published as it ran"
                yield f"Draft {side.number} {fate}."
            elif side.is_baseline and not side.draft_id:
                yield from self._moved(side, candidates)
        if evaluation.source == Source.EXAMPLES:
            view = self._holder(candidates[0].draft_id, candidates[0].content_hash)
            if view and self._examples_digest(view) != evaluation.examples_digest:
                yield "The examples have changed."
            if self._checks != evaluation.checks:
                yield "The checks have changed."
        yield from _changed_models(self._access, evaluation)

    def _find_draft(self, draft_id: UUID) -> Draft | None:
        return self._entry.drafts.filter(pk=draft_id).first()

    def _find_holder(self, draft_id: UUID | None, content_hash: str) -> Candidate | None:
        """The version or draft that has a side's content now."""
        if self._shown_for and self._shown_for.content_hash == content_hash:
            return self._shown_for
        if draft_id and self._draft(draft_id):
            candidate = self._selected(f"{DRAFT}{draft_id}")
            return candidate if candidate and candidate.content_hash == content_hash else None
        version = self._entry.versions.filter(content_hash=content_hash).first()
        return version_candidate(version) if version else None

    def _select(self, selector: str) -> Candidate | None:
        with suppress(ImprintError):
            return find_candidate(self._access, self._entry.name, selector)
        return None

    def _moved(self, baseline: EvaluationSide, candidates: list[EvaluationSide]) -> Iterator[str]:
        """A label that has moved on to the candidate itself outdates nothing."""
        if (now := self._selected(baseline.selector)) is None:
            yield f"{baseline.selector} no longer gives a version."
        elif now.content_hash not in {side.content_hash for side in (baseline, *candidates)}:
            yield f"{baseline.selector} gives {now.source.number} now."

    def _examples_digest(self, view: Candidate) -> str:
        # Only a decision schema has names that differ from one view to another.
        key = view.source if self._entry.type == EntryType.DECISION else None
        if key not in self._digests:
            expected = view.examples(self._access).expected
            self._digests[key] = examples_digest([(each, expected(each)) for each in self._examples])
        return self._digests[key]

    @cached_property
    def _examples(self) -> list[Example]:
        return list(self._entry.examples.defer("inputs_text"))

    @cached_property
    def _checks(self) -> Checks:
        return entry_checks(self._entry)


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
