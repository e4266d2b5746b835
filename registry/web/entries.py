"""An entry's pages: a version, the list of versions, callers, compare, and title and tags."""

from collections import defaultdict
from contextlib import nullcontext
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from imprint_client import templates
from imprint_client.templates import ContentJson
from registry.catalog import includes, usage
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.diffs import DRAFT, Side, compare_sides, find_side
from registry.catalog.drafts import list_drafts
from registry.catalog.entries import describe_entry, get_entry
from registry.catalog.models import Draft, Entry, Version
from registry.catalog.resolving import get_version, list_versions
from registry.catalog.withdrawals import withdrawal_history
from registry.database.transactions import writing
from registry.web import snippets
from registry.web.evaluations.cards import card_for
from registry.web.forms import EditForm, ProseField
from registry.web.highlighting import with_logic
from registry.web.shortcuts import UncountedPaginator, in_registry, paginate, render_page, submitted

_SETTINGS = {"config": "Config", "tools": "Tools", "outputSchema": "Output schema"}
_RECENT = 6
_VERSIONS_TO_CHOOSE_FROM = 200


class DetailsForm(EditForm):
    title = forms.CharField(required=False, max_length=200)
    description = ProseField(required=False, max_length=5000)
    tags = forms.CharField(required=False, max_length=2000, help_text="Separated by commas.")

    def clean_tags(self) -> list[str]:
        return self.cleaned_data["tags"].split(",")


def drafts_of(access: Access, entry: Entry) -> list[Draft]:
    may_edit = access.allows(RegistryPermission.EDIT)
    return list(list_drafts(access, entry.name).defer("text")) if may_edit else []


def version_numbers(entry: Entry, *also: str, standing: bool = False) -> list[str]:
    """The highest version numbers and those in `also`, for a menu. `standing` leaves out withdrawn ones."""
    versions = entry.versions.filter(withdrawal=None) if standing else entry.versions
    numbers = versions.order_by("-position").values_list("number", flat=True)
    return list(dict.fromkeys([*numbers[:_VERSIONS_TO_CHOOSE_FROM], *also]))


@in_registry()
def version(request: HttpRequest, access: Access, name: str, selector: str | None = None) -> HttpResponse:
    entry = get_entry(access, name, drafts=selector is None)
    context = {"entry": entry, "tab": "entry", "drafts": drafts_of(access, entry)}
    if entry.published_at is None:
        return render_page(request, "catalog/unpublished.html", **context)
    recent = UncountedPaginator(list_versions(access, name).defer("canonical", "typed"), _RECENT).page(1)
    if selector is None and entry.latest_id is None:
        selector = recent[0].number
    shown = get_version(access, name, selector)
    _add_withdrawals(access, entry, [shown])
    included = [shown.pk] if shown.withdrawn else entry.versions.values_list("pk", flat=True)
    labels = [label.name for label in shown.labels.all()]
    callers = usage.callers(access, entry) if access.allows(RegistryPermission.OBSERVE) else []
    return render_page(
        request,
        "catalog/version.html",
        **context,
        version=shown,
        content=shown.parsed,
        inputs=_inputs(shown.content),
        settings=[(title, shown.content[key]) for key, title in _SETTINGS.items() if key in shown.content],
        labels=labels,
        card=card_for(access, shown),
        recent=recent,
        references=snippets.references(request, access, shown, labels),
        includes=includes.includes_of(access, shown),
        includers=includes.includers(access, included),
        callers=[each for each in callers if each.version_id == shown.pk],
    )


def _inputs(content: ContentJson) -> list[tuple[str, dict[str, Any], list[str]]]:
    """Each input's name, its declaration, and the attributes that the text reads of it."""
    attributes = defaultdict(list)
    for path in filter(templates.ends_in_attribute, templates.read_paths(content)):
        attributes[templates.path_root(path)].append(path)
    return [(name, spec, attributes[name]) for name, spec in templates.declared_inputs(content).items()]


def _add_withdrawals(access: Access, entry: Entry, shown: list[Any]) -> None:
    """Who withdrew a version comes from the audit trail, so the public sees only when it happened."""
    records = withdrawal_history(access, entry, shown) if access.allows(RegistryPermission.OBSERVE) else {}
    for each in shown:
        each.withdrawals = records.get(each.number, [])


@in_registry(find=get_entry)
def versions(request: HttpRequest, access: Access, entry: Entry) -> HttpResponse:
    page = paginate(request, list_versions(access, entry.name).defer("canonical", "typed"))
    _add_withdrawals(access, entry, list(page))
    drafts = drafts_of(access, entry)
    return render_page(request, "catalog/versions.html", entry=entry, page=page, drafts=drafts)


@in_registry(RegistryPermission.OBSERVE, find=get_entry)
def callers(request: HttpRequest, access: Access, entry: Entry) -> HttpResponse:
    return render_page(request, "catalog/callers.html", entry=entry, callers=usage.callers(access, entry))


@in_registry()
def compare(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    entry = get_entry(access, name, drafts=True)
    new = find_side(access, name, request.GET.get("to") or "latest")
    old = find_side(access, name, request.GET.get("from") or _before(entry, new))
    published = [side.selector for side in (old, new) if isinstance(side.source, Version)]
    choices = {f"{DRAFT}{draft.pk}": f"Draft {draft.number}" for draft in drafts_of(access, entry)}
    withdrawn = set(entry.versions.exclude(withdrawal=None).values_list("number", flat=True))
    for number in version_numbers(entry, *published):
        choices[number] = f"{number} (withdrawn)" if number in withdrawn else number
    return render_page(
        request,
        "catalog/compare.html",
        entry=entry,
        tab="entry_versions",
        comparison=with_logic(compare_sides(old, new), old.content, new.content),
        choices=choices.items(),
        old=choices[old.selector],
        new=choices[new.selector],
        split=request.GET.get("view") != "unified",
        note=new.source.note if isinstance(new.source, Version) else "",
    )


def _before(entry: Entry, side: Side) -> str:
    """What a side is compared with by default: the version under it, or the one a draft started from."""
    numbers = entry.versions.order_by("-position").values_list("number", flat=True)
    if isinstance(side.source, Version):
        return numbers.filter(position__lt=side.source.position).first() or side.selector
    return numbers.filter(pk=side.source.base_id or 0).first() or numbers.first() or side.selector


@in_registry(RegistryPermission.EDIT)
def details(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    with writing() if request.method == "POST" else nullcontext():
        entry = get_entry(access, name, drafts=True)
        now = {"title": entry.title, "description": entry.description, "tags": ", ".join(entry.tags)}
        form = DetailsForm(submitted(request), initial=now)
        if form.is_valid():
            with form.catch_errors():
                describe_entry(access, name, **form.cleaned_data)
                messages.success(request, "Details saved.")
                return redirect(entry)
    return render_page(request, "catalog/details.html", entry=entry, form=form)
