"""The latest evaluation of a draft or a version, in a few lines. Pages include `evaluations/card.html`."""

from contextlib import suppress

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.functional import cached_property
from django.utils.http import urlencode

from imprint_client.errors import ImprintError, NotFound
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.diffs import find_side, selector_of
from registry.catalog.models import Draft, Version
from registry.evaluations.candidates import Candidate, default_baseline, draft_candidate, version_candidate
from registry.evaluations.models import Evaluation, Source, Status
from registry.evaluations.quick_start import start_beside_default
from registry.evaluations.readiness import provider_choice
from registry.evaluations.reports import Report, SideReport, get_evaluation, latest_evaluation
from registry.evaluations.staleness import out_of_date
from registry.web.evaluations.forms import shown_at
from registry.web.shortcuts import in_registry, require_form_methods


class Card:
    def __init__(self, access: Access, subject: Version | Draft, source: str = Source.EXAMPLES) -> None:
        self.access, self.subject, self.source, self.entry = access, subject, source, subject.entry
        self.draft = subject if isinstance(subject, Draft) else None

    @cached_property
    def candidate(self) -> Candidate | None:
        """None for a draft that has a fault."""
        if isinstance(self.subject, Version):
            return version_candidate(self.subject)
        with suppress(ImprintError):
            return draft_candidate(self.access, self.subject)
        return None

    @cached_property
    def evaluation(self) -> Evaluation | None:
        content_hash = self.candidate.content_hash if self.candidate else None
        return latest_evaluation(self.access, self.entry, content_hash, self.draft, self.source)

    @cached_property
    def side(self) -> SideReport:
        """The side that stands for the subject, among as many as three."""
        assert self.evaluation
        report = Report(self.evaluation)
        sides = report.candidates
        same = (
            each for each in sides if self.candidate and each.side.content_hash == self.candidate.content_hash
        )
        earlier = (each for each in sides if self.draft and each.side.draft_id == self.draft.pk)
        return next(same, None) or next(earlier, report.candidate)

    @property
    def ran_on_this_draft(self) -> bool:
        return bool(self.evaluation and self.draft and self.side.side.draft_id == self.draft.pk)

    @cached_property
    def outdated(self) -> list[str]:
        if not self.evaluation or self.evaluation.status == Status.RUNNING:
            return []
        return out_of_date(self.access, self.evaluation, shown_for=self.candidate)

    @cached_property
    def examples(self) -> int:
        return self.entry.examples.count()

    @cached_property
    def baseline(self) -> str | None:
        return default_baseline(self.subject)

    @cached_property
    def provider_problem(self) -> str:
        return provider_choice(self.access).problem

    @property
    def url(self) -> str:
        path = reverse("evaluation_card", args=[self.access.registry.slug, self.entry.name])
        return f"{path}?{urlencode({'of': selector_of(self.subject), 'source': self.source})}"


def card_for(access: Access, subject: Version | Draft) -> Card | None:
    """None for those who may not see examples, and for an entry that has nothing to do with evaluations."""
    if not access.allows(RegistryPermission.EDIT):
        return None
    card = Card(access, subject)
    return card if card.examples or card.entry.evaluations.exists() else None


@in_registry(RegistryPermission.EDIT)
@require_form_methods
def contents(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    """A POST starts a run. `?run=` follows that run to its end, even if it is stopped."""
    run = request.GET.get("run")
    try:
        subject = find_side(access, name, request.GET.get("of") or "latest").source
    except NotFound:
        if not run:
            raise
        evaluation = get_evaluation(access, name, run)
        return render(request, "evaluations/parts/draft_closed.html", {"evaluation": evaluation})
    card = Card(access, subject, Source.LOG if request.GET.get("source") == Source.LOG else Source.EXAMPLES)
    if request.method == "POST":
        provider = request.POST.get("provider")
        card.evaluation = start_beside_default(access, subject, card.source, provider, shown_at(request.POST))
    elif run:
        card.evaluation = get_evaluation(access, name, run)
    return render(request, "evaluations/parts/summary.html", {"card": card, "bare": "bare" in request.GET})
