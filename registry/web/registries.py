"""A registry's list of entries, and a new entry in it."""

from collections import defaultdict
from typing import Any

from django import forms
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from imprint_client.errors import ErrorCode, NotFound
from imprint_client.templates import ContentJson
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.drafts import list_discarded
from registry.catalog.editing import start_entry
from registry.catalog.entries import list_entries
from registry.catalog.models import Draft, EntryType, Label
from registry.web.forms import NAME_RULE, PageForm, name_field
from registry.web.shortcuts import in_registry, paginate, render_page, submitted

_ORDERS: dict[str, tuple[Any, ...]] = {
    "name": ("name",),
    "published": (F("published_at").desc(nulls_first=True), "name"),
}

_BLANK_CONTENT: dict[str, ContentJson] = {
    "text": {"type": "prompt", "template": ""},
    "chat": {
        "type": "prompt",
        "messages": [{"role": "system", "content": ""}, {"role": "user", "content": ""}],
    },
    "decision": {
        "type": "decision",
        "kind": "choice",
        "instructions": "",
        "inputs": {"message": {"type": "string"}},
        "options": [{"value": ""}, {"value": ""}],
    },
}


class EntryForm(PageForm):
    type = forms.ChoiceField(choices=[(name, name) for name in _BLANK_CONTENT])
    name = name_field(
        "summarize-ticket", f"Callers ask for it by this name, so it cannot change. {NAME_RULE}"
    )
    title = forms.CharField(label="Title (optional)", required=False, max_length=200)
    error_fields = {ErrorCode.INVALID_NAME: "name", ErrorCode.NAME_TAKEN: "name"}


@in_registry()
def registry(request: HttpRequest, access: Access) -> HttpResponse:
    query, kind, sort = (request.GET.get(name, "").strip() for name in ("q", "type", "sort"))
    entries = list_entries(access, query).order_by(*_ORDERS.get(sort, _ORDERS["name"]))
    if kind in EntryType.values:
        entries = entries.filter(type=kind)
    columns = ("pk", "name", "type", "title", "tags", "published_at")
    page = paginate(request, entries.values(*columns, number=F("latest__number")), 100)
    listed = [row["pk"] for row in page]
    labels = _by_entry(Label.objects.filter(entry__in=listed).values_list("entry", "name", "version__number"))
    drafts = Draft.objects.filter(entry__in=listed if access.allows(RegistryPermission.EDIT) else [])
    open_drafts = _by_entry(drafts.values_list("entry", "pk", "number"))
    for row in page:
        row["labels"], row["drafts"] = labels[row["pk"]], open_drafts[row["pk"]]
    discarded = access.allows(RegistryPermission.EDIT) and list_discarded(access).exists()
    context = {"page": page, "query": query, "kind": kind, "sort": sort, "discarded": discarded}
    return render_page(request, "catalog/registry.html", **context)


def _by_entry(rows: Any) -> dict[int, list[Any]]:
    grouped = defaultdict(list)
    for entry, *rest in rows:
        grouped[entry].append(rest)
    return grouped


@in_registry(RegistryPermission.EDIT)
def new_entry(request: HttpRequest, access: Access) -> HttpResponse:
    start = request.GET.get("type")
    form = EntryForm(submitted(request), initial={"type": start if start in _BLANK_CONTENT else "text"})
    if form.is_valid():
        kind, name, title = (form.cleaned_data[key] for key in ("type", "name", "title"))
        with form.catch_errors():
            return redirect(start_entry(access, name, title, _BLANK_CONTENT[kind]))
    return render_page(request, "catalog/new_entry.html", form=form)


@in_registry()
def unknown(request: HttpRequest, access: Access, rest: str) -> HttpResponse:
    """Checks access before it answers 404, so that a private registry answers alike on every path."""
    if not rest:
        return redirect(access.registry)
    raise NotFound(ErrorCode.NOT_FOUND, "There is no such page.")
