"""The pages that start a draft and publish it."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from imprint_client.errors import Conflict, ErrorCode, Invalid, TooLarge
from registry.catalog import drafts, editing, publish_review
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.entries import get_entry
from registry.catalog.models import Draft, Entry
from registry.catalog.publishing import Publication
from registry.catalog.resolving import get_version
from registry.web import syntax
from registry.web.entries import drafts_of, version_numbers
from registry.web.evaluations.cards import card_for
from registry.web.forms import PageForm, ProseField
from registry.web.highlighting import with_logic
from registry.web.shortcuts import in_registry, render_page, submitted


class NumberForm(PageForm):
    version = forms.CharField(label="Version number", widget=forms.TextInput({"autocomplete": "off"}))
    error_fields = {ErrorCode.INVALID_VERSION: "version", ErrorCode.VERSION_TAKEN: "version"}


class PublishForm(NumberForm):
    revision = forms.IntegerField(widget=forms.HiddenInput)
    newest = forms.IntegerField(required=False)
    fingerprint = forms.CharField(required=False)
    note = ProseField(label="Note (optional)", required=False, max_length=5000)
    accept_breaking = forms.BooleanField(label="Publish under this number anyway", required=False)
    accept_literal = forms.BooleanField(label="Publish these tags as text", required=False)

    error_fields = NumberForm.error_fields | {ErrorCode.UNRENDERED_TAGS: "accept_literal"}

    note.widget.attrs["placeholder"] = "What changed, and why?"


@in_registry(RegistryPermission.EDIT, find=get_entry)
def new(request: HttpRequest, access: Access, entry: Entry) -> HttpResponse:
    """A GET with `?version=` checks that number, which is how the page checks it as it is typed."""
    source = (submitted(request) or request.GET).get("from")
    base = get_version(access, entry.name, source or (None if entry.latest_id else version_numbers(entry)[0]))
    typed = submitted(request) or (request.GET if "version" in request.GET else None)
    form = NumberForm(typed, initial={"version": drafts.suggest_number(entry, base)})
    if form.is_valid():
        with form.catch_errors():
            number = drafts.check_number(access, entry, form.cleaned_data["version"])
            if request.method == "POST":
                return redirect(drafts.open_draft(access, entry.name, number, base.number))
    numbers, others = version_numbers(entry, base.number), drafts_of(access, entry)
    context = {"entry": entry, "base": base, "numbers": numbers, "drafts": others}
    return render_page(request, "catalog/new_draft.html", form=form, **context)


@in_registry(RegistryPermission.EDIT, find=drafts.get_draft)
def review(request: HttpRequest, access: Access, draft: Draft) -> HttpResponse:
    typed = (submitted(request) or request.GET).copy()
    form = PublishForm(typed)
    if request.method != "POST":
        typed.setdefault("version", draft.number)
        typed.setdefault("revision", str(draft.revision))
    if form.is_valid() and request.method == "POST":
        with form.catch_errors():
            return _submit(request, access, draft, form.cleaned_data)
        if form.has_error("accept_literal"):
            form.errors["accept_literal"] = form.error_class(["Tick this, or run the tags as logic."])
    # The page shows the current revision, so that is the one that the next POST publishes.
    form.data["revision"] = str(draft.revision)  # type: ignore[index]
    # A number is checked as it is typed, and that answer has no use for the evaluation.
    card = None if "HX-Request" in request.headers else card_for(access, draft)
    context = {"entry": draft.entry, "draft": draft, "form": form, "card": card}
    return render_page(request, "catalog/review.html", **context, **_review_context(access, draft, form))


def _submit(request: HttpRequest, access: Access, draft: Draft, typed: dict[str, Any]) -> HttpResponse:
    if "renumber" in request.POST:
        draft = editing.renumber(access, draft, typed["revision"], typed["version"])
        messages.success(request, f"This draft will be {draft.number}.")
        return redirect("draft_publish", access.registry.slug, draft.entry.name, draft.pk)
    if "run_tags" in request.POST:
        content = syntax.turn_on(draft.content, run_tags=True)
        draft = editing.renumber(access, draft, typed["revision"], typed["version"])
        drafts.save_draft(access, draft, draft.revision, content)
        messages.success(request, "Logic is on. Look at the draft again before you publish it.")
        return redirect("draft_publish", access.registry.slug, draft.entry.name, draft.pk)
    published = editing.publish_reviewed(access, draft, **typed)
    version, known = published.version, f"This content was already published as {published.version.number}"
    if published.created:
        messages.success(request, f"Published {version.ref}.")
    elif version.pk == version.entry.latest_id:
        messages.info(request, f"{known}. The draft is closed.")
    else:
        advice = "To bring callers back to it, point their label at it, or withdraw the versions above it."
        messages.warning(request, f"{known}, so latest did not move. {advice}")
    return redirect(version)


def _review_context(access: Access, draft: Draft, form: PublishForm) -> dict[str, Any]:
    """What publishing under the typed number would do. A number that is refused is judged as the draft's."""
    number = draft.number
    if "version" in form.cleaned_data:
        with form.catch_errors():
            number = drafts.check_number(access, draft.entry, form.cleaned_data["version"], draft)
    try:
        judged = Publication(access, draft.entry.name, draft.content, number, draft)
    except (Invalid, TooLarge, Conflict) as error:
        return {"problems": error.detail.get("problems") or [{"path": "", "message": error.message}]}
    if judged.existing:
        return {"existing": judged.existing}
    newest = draft.entry.versions.aggregate(newest=Max("pk", default=0))
    review = publish_review.Review(access, draft, judged)
    with_logic(review.comparison, review.before.content if review.before else {}, judged.sealed.content)
    review.cautions = syntax.other_warnings(review.cautions, judged.unrendered)
    return {"review": review, "unrendered": judged.unrendered, **newest}
