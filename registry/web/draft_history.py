"""Pages for getting a draft's text back: its revisions, discarding it, and bringing it back."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html
from django.views.decorators.http import require_POST

from imprint_client.errors import Conflict, Invalid
from imprint_core.compare.contents import compare
from registry.catalog import drafts, recovery, revisions
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.entries import find_entry, get_entry
from registry.catalog.models import ClosedDraft, Draft
from registry.web.entries import drafts_of
from registry.web.forms import NAME_RULE, PageForm, name_field
from registry.web.highlighting import with_logic
from registry.web.shortcuts import in_registry, paginate, read_number, render_page, submitted

_VIEWS = {"changes": "Changes", "last": "Against the last", "whole": "Whole text"}


class NameForm(PageForm):
    name = name_field("", NAME_RULE, "New name")


@in_registry(RegistryPermission.EDIT)
def overview(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    entry = get_entry(access, name, drafts=True)
    page = paginate(request, drafts.list_closed(access, name).filter(discarded_entry=None))
    opened = drafts_of(access, entry)
    return render_page(request, "catalog/drafts/overview.html", entry=entry, drafts=opened, page=page)


@in_registry(RegistryPermission.EDIT)
def discarded(request: HttpRequest, access: Access) -> HttpResponse:
    page = paginate(request, drafts.list_discarded(access))
    return render_page(request, "catalog/drafts/discarded.html", tab="registry", page=page)


@in_registry(RegistryPermission.EDIT)
def history(
    request: HttpRequest, access: Access, name: str, id: str, revision: int | None = None
) -> HttpResponse:
    draft = drafts.get_any_draft(access, name, id)
    kept = revisions.list_revisions(access, draft)
    last = kept[0]
    shown = last if revision is None else revisions.get_revision(access, draft, revision)
    views = {key: label for key, label in _VIEWS.items() if key != "last" or shown != last}
    view = request.GET["view"] if request.GET.get("view") in views else "changes"
    other = last if view == "last" else None
    before, renames = ({}, {}) if view == "whole" else revisions.compared_with(access, draft, shown, other)
    return render_page(
        request,
        "catalog/drafts/history.html",
        name=name,
        draft=draft,
        closed=draft if isinstance(draft, ClosedDraft) else None,
        page=paginate(request, kept),
        last=last,
        shown=shown,
        views=views,
        view=view,
        compared=bool(before),
        comparison=with_logic(compare(before, shown.content, renames), before, shown.content),
    )


@in_registry(RegistryPermission.EDIT)
@require_POST
def restore(request: HttpRequest, access: Access, name: str, id: str, revision: int) -> HttpResponse:
    draft = drafts.get_any_draft(access, name, id)
    here = _history_url(access, draft, revision)
    if isinstance(draft, ClosedDraft):
        messages.warning(request, f"{draft.closed_by} has {draft.state} this draft, so nothing was restored.")
        return redirect(here)
    try:
        drafts.restore_revision(access, draft, read_number(request.POST, "revision"), revision)
    except Conflict:
        message = f"{draft.saved_by} has saved this draft since you saw it, so nothing was restored."
        messages.warning(request, message)
        return redirect(f"{here}?view=last")
    messages.success(request, f"Restored revision {revision}. The text that it replaced is in the history.")
    return redirect(draft)


@in_registry(RegistryPermission.EDIT)
@require_POST
def copy(request: HttpRequest, access: Access, name: str, id: str, revision: int) -> HttpResponse:
    kept = revisions.get_revision(access, drafts.get_any_draft(access, name, id), revision)
    return redirect(recovery.fork_draft(access, name, id, kept.content, revision=revision))


@in_registry(RegistryPermission.EDIT)
@require_POST
def discard(request: HttpRequest, access: Access, name: str, id: str) -> HttpResponse:
    draft = drafts.get_any_draft(access, name, id)
    history = _history_url(access, draft)
    if isinstance(draft, ClosedDraft):
        return redirect(history)
    try:
        drafts.discard_draft(access, draft, read_number(request.POST, "revision"))
    except Conflict:
        message = f"{draft.saved_by} has changed this draft since you saw it, so it was kept."
        messages.warning(request, message)
        return redirect(draft)
    words = 'Discarded draft {} of {}. You can <a href="{}">see it or bring it back</a>.'
    messages.success(request, format_html(words, draft.number, draft.entry.name, history))
    return redirect(find_entry(access, name) or access.registry)


@in_registry(RegistryPermission.EDIT)
def bring_back(request: HttpRequest, access: Access, name: str, id: str) -> HttpResponse:
    """One click, unless the name has been taken. Then this page asks for another."""
    closed = drafts.get_any_draft(access, name, id)
    typed = submitted(request)
    form = NameForm(typed if typed and "name" in typed else None)
    if typed is None and not (isinstance(closed, ClosedDraft) and closed.discarded_entry_id):
        return redirect(_history_url(access, closed))
    if typed is not None and (form.is_valid() or not form.is_bound):
        try:
            draft = recovery.bring_back(access, closed, form.cleaned_data["name"] if form.is_bound else None)
        except (Conflict, Invalid) as error:
            if not form.is_bound:
                return redirect(request.path)
            form.add_error("name", error.message)
        else:
            taken = f", because {closed.number} is taken" if draft.number != closed.number else ""
            messages.success(request, f"Brought back as draft {draft.number} of {draft.entry.name}{taken}.")
            return redirect(draft)
    return render_page(request, "catalog/drafts/rename.html", closed=closed, form=form)


@in_registry(RegistryPermission.ADMINISTER)
@require_POST
def erase(request: HttpRequest, access: Access, name: str, id: str) -> HttpResponse:
    draft = drafts.get_any_draft(access, name, id)
    try:
        recovery.erase_history(access, draft, read_number(request.POST, "revision"))
    except Conflict as error:
        messages.warning(request, error.message)
        return redirect(_history_url(access, draft))
    if isinstance(draft, Draft):
        messages.success(request, "Erased the earlier revisions.")
        return redirect(_history_url(access, draft))
    messages.success(request, f"Erased draft {draft.number} of {draft.name}.")
    return redirect(find_entry(access, name) or access.registry)


def _history_url(access: Access, draft: Draft | ClosedDraft, *revision: int) -> str:
    name = draft.entry.name if isinstance(draft, Draft) else draft.name
    route = "revision" if revision else "draft_history"
    return reverse(route, args=[access.registry.slug, name, draft.pk, *revision])
