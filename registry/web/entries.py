"""An entry's pages: a version, the list of versions, callers, compare, and title and tags."""

import json
import shlex
from typing import Any
from urllib.parse import quote

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from imprint_client import templates
from registry.catalog import includes, usage
from registry.catalog.access import Access, Need
from registry.catalog.comparing import DRAFT, Side, compare_sides, find_side
from registry.catalog.drafts import list_drafts
from registry.catalog.entries import describe_entry, get_entry
from registry.catalog.models import Draft, Entry, Version
from registry.catalog.resolving import get_version, list_versions
from registry.web.forms import PageForm, ProseField
from registry.web.paging import paginate
from registry.web.views import caret, in_registry, show, submitted, url_of

_SETTINGS = {"config": "Config", "tools": "Tools", "outputSchema": "Output schema"}
_RECENT_VERSIONS = 6
_VERSIONS_TO_CHOOSE_FROM = 200


class DetailsForm(PageForm):
    title = forms.CharField(required=False, max_length=200)
    description = ProseField(required=False, max_length=5000)
    tags = forms.CharField(required=False, max_length=2000, help_text="Separated by commas.")


def drafts_of(access: Access, entry: Entry) -> list[Draft]:
    return list(list_drafts(access, entry.name).defer("text")) if access.allows(Need.EDIT) else []


def version_numbers(entry: Entry, *also: str) -> list[str]:
    """The highest numbers, for a menu, and any others that it must offer."""
    numbers = entry.versions.order_by("-position").values_list("number", flat=True)
    return list(dict.fromkeys([*numbers[:_VERSIONS_TO_CHOOSE_FROM], *also]))


@in_registry()
def version(request: HttpRequest, access: Access, name: str, selector: str | None = None) -> HttpResponse:
    entry = get_entry(access, name, drafts=selector is None)
    context = {"access": access, "entry": entry, "tab": "version", "drafts": drafts_of(access, entry)}
    if entry.published_at is None:
        return show(request, "unpublished", **context)
    recent = list(list_versions(access, name).defer("canonical", "typed")[: _RECENT_VERSIONS + 1])
    if selector is None and entry.latest_id is None:
        selector = recent[0].number
    shown = get_version(access, name, selector)
    labels = [label.name for label in shown.labels.all()]
    callers = usage.callers(access, entry) if access.allows(Need.OBSERVE) else []
    return show(
        request,
        "version",
        **context,
        version=shown,
        content=shown.content,
        answers=shown.content.get("options") or shown.content.get("scale"),
        literal=templates.literals(shown.content),
        inputs=list(templates.declared_inputs(shown.content).items()),
        settings=[(title, shown.content[key]) for key, title in _SETTINGS.items() if key in shown.content],
        labels=labels,
        recent=recent[:_RECENT_VERSIONS],
        more=len(recent) > _RECENT_VERSIONS,
        references=_references(request, access, shown, labels),
        includes=includes.includes_of(access, shown),
        included_by=includes.included_by(access, shown),
        callers=[each for each in callers if each.version_id == shown.pk],
    )


def _references(
    request: HttpRequest, access: Access, shown: Version, labels: list[str]
) -> list[dict[str, str]]:
    """The ways to ask for a version, each with what it means and the code that uses it."""
    ways = [
        ("Range", caret(shown.number), "Follows fixes and compatible changes. Never crosses a major number."),
        ("Exact", shown.number, "Always this content, whatever is published later."),
    ]
    if shown.pk != shown.entry.latest_id:
        ways.reverse()
    if labels:
        label = "production" if "production" in labels else labels[0]
        ways.append(("Label", label, f"Moves only when a publisher moves {label}."))
    return [
        {"way": way, "meaning": meaning, **_code(request, access, shown, f"{shown.entry.ref}@{selector}")}
        for way, selector, meaning in ways
    ]


def _code(request: HttpRequest, access: Access, shown: Version, reference: str) -> dict[str, str]:
    inputs = templates.declared_inputs(shown.content)
    blanks = {"array": [], "object": {}, "integer": 0, "number": 0, "boolean": False}
    values: dict[str, Any] = {
        name: blanks.get(str(declared.get("type")), "...")
        for name, declared in inputs.items()
        if "default" not in declared
    }
    arguments = [f"{name}={value!r}".replace("'", '"') for name, value in values.items()]
    api = request.build_absolute_uri("/api/v1")
    curl = 'curl -H "Authorization: Bearer $IMPRINT_API_KEY"'
    python = "from imprint_client import Client\n\nimprint = Client()\n"
    if shown.entry.type == "decision":
        body = shlex.quote(json.dumps({"schema": reference, "inputs": values}, ensure_ascii=False))
        curl += f" \\\n  -H 'Content-Type: application/json' \\\n  -d {body} \\\n  {api}/decisions"
        python += f"answer = imprint.decide({', '.join([json.dumps(reference), *arguments])})"
    else:
        curl = "curl" if access.registry.public else f"{curl} \\\n "
        curl += f" {api}/resolve/{quote(reference, safe='/@')}"
        result = "messages" if "messages" in shown.content else "text"
        python += f'prompt = imprint.resolve("{reference}")\n{result} = prompt.render({", ".join(arguments)})'
    return {"reference": reference, "curl": curl, "python": python}


@in_registry()
def versions(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    entry = get_entry(access, name)
    page = paginate(request, list_versions(access, name).defer("canonical", "typed"))
    drafts = drafts_of(access, entry)
    return show(request, "versions", access=access, entry=entry, tab="versions", page=page, drafts=drafts)


@in_registry(Need.OBSERVE)
def callers(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    entry = get_entry(access, name)
    found = usage.callers(access, entry)
    return show(request, "callers", access=access, entry=entry, tab="callers", callers=found)


@in_registry()
def compare(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    entry = get_entry(access, name, drafts=True)
    new = find_side(access, name, request.GET.get("to") or "latest")
    old = find_side(access, name, request.GET.get("from") or _before(entry, new))
    published = [side.selector for side in (old, new) if isinstance(side.source, Version)]
    choices = [(f"{DRAFT}{draft.pk}", f"Draft {draft.number}") for draft in drafts_of(access, entry)]
    choices += [(number, number) for number in version_numbers(entry, *published)]
    return show(
        request,
        "compare",
        access=access,
        entry=entry,
        tab="versions",
        comparison=compare_sides(old, new),
        choices=choices,
        old=dict(choices)[old.selector],
        new=dict(choices)[new.selector],
        split=request.GET.get("view") != "unified",
        note=new.source.note if isinstance(new.source, Version) else "",
    )


def _before(entry: Entry, side: Side) -> str:
    """What a side is compared with by default: the version under it, or the one a draft started from."""
    numbers = entry.versions.order_by("-position").values_list("number", flat=True)
    if isinstance(side.source, Version):
        return numbers.filter(position__lt=side.source.position).first() or side.selector
    return numbers.filter(pk=side.source.base_id or 0).first() or numbers.first() or side.selector


@in_registry(Need.EDIT)
def details(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    entry = get_entry(access, name, drafts=True)
    now = {"title": entry.title, "description": entry.description, "tags": ", ".join(entry.tags)}
    form = DetailsForm(submitted(request), initial=now)
    if form.is_valid():
        typed = form.cleaned_data
        # A tag from the API may hold a comma, so tags that were not touched are not split again.
        tags = typed["tags"].split(",") if "tags" in form.changed_data else None
        with form.refusals():
            describe_entry(access, name, typed["title"], typed["description"], tags)
            messages.success(request, "Details saved.")
            return redirect(url_of(entry))
    return show(request, "details", access=access, entry=entry, form=form)
