"""The decision log of a registry or of one schema, and a single record."""

from datetime import datetime
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from imprint_client.errors import Conflict, Invalid, TooLarge
from registry.catalog.access import Access
from registry.catalog.entries import get_entry
from registry.catalog.models import Entry
from registry.decisions import clock, log
from registry.decisions.deciding import require_schema
from registry.decisions.downloads import log_download
from registry.decisions.examples import examples_of
from registry.decisions.providers import outcomes
from registry.web.decisions.wording import outcome_words
from registry.web.forms import PageForm
from registry.web.views import in_registry

PAGE_SIZE = 50
_MOMENT = forms.DateTimeInput({"type": "datetime-local"})


class Filters(PageForm):
    version = forms.CharField(required=False, max_length=512, widget=forms.TextInput({"placeholder": "Any"}))
    decision = forms.CharField(required=False, max_length=1000, strip=False, widget=forms.Select)
    failed = forms.NullBooleanField(
        label="Result",
        widget=forms.Select(choices=[("", "Any"), ("false", "Decided"), ("true", "Failed")]),
    )
    since = forms.DateTimeField(label="From (UTC)", required=False, widget=_MOMENT)
    until = forms.DateTimeField(label="Before (UTC)", required=False, widget=_MOMENT)

    def offer(self, entry: Entry | None) -> None:
        """The latest version's decisions, and the one asked for, which may be an older version's."""
        if entry is None:
            self.fields["decision"].widget = forms.TextInput({"placeholder": "Any"})
            return
        content = entry.latest.content if entry.latest else {}
        offered = dict.fromkeys([*(outcomes(content) if content else ()), self.data.get("decision")])
        named = [(each, outcome_words(each, content.get("kind", ""))) for each in offered if each]
        self.fields["decision"].widget.choices = [("", "Any"), *named]

    def chosen(self) -> log.Filters:
        return log.Filters(
            **{name: None if value == "" else value for name, value in self.cleaned_data.items()}
        )


@in_registry()
def records(request: HttpRequest, access: Access, name: str | None = None) -> HttpResponseBase:
    log.observing_organization(access)
    entry = get_entry(access, name) if name else None
    if entry:
        require_schema(entry)
    form = Filters(request.GET)
    form.offer(entry)
    found: list[dict[str, Any]] = []
    cursor = None
    if form.is_valid():
        with form.refusals(invalid_reference="version", version_not_found="version"):
            matching = log.in_registry(access, name, form.chosen())
            if request.GET.get("format") in ("csv", "jsonl"):
                return log_download(matching, request.GET["format"])
            found, cursor = log.page(matching, request.GET.get("cursor"), PAGE_SIZE)
    context = {
        "layout": "layouts/entry.html" if entry else "layouts/registry.html",
        "access": access,
        "entry": entry,
        "tab": "decisions",
        "form": form,
        "filtered": form.has_changed(),
        "records": [_shown(each) for each in found],
        "with_inputs": any(each["inputs"] for each in found),
        "cursor": cursor,
    }
    return render(request, "decisions/log.html", context, status=400 if form.errors else 200)


def _shown(record: dict[str, Any]) -> dict[str, Any]:
    entry_ref = record["schema"]["ref"].partition("@")[0]
    return record | {
        "time": datetime.fromisoformat(record["time"]),
        "entry_ref": entry_ref,
        "name": entry_ref.partition("/")[2],
    }


@in_registry()
def record(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    """The id is in the query, because a gateway that reports its own may put anything in it."""
    log.observing_organization(access)
    entry = get_entry(access, name)
    found = log.find_record(access, entry, request.GET.get("id", ""))
    if request.method == "POST":
        try:
            added = examples_of(access, name).add_from_log(found.public_id)["added"]
        except (Conflict, Invalid, TooLarge) as error:
            messages.error(request, error.message)
        else:
            messages.success(
                request, "Kept as an example." if added else "An example has these inputs already."
            )
        return redirect(request.get_full_path())
    version = log.schemas_of([found])[found.version_id]
    shown = log.record_json(found, version) | {"time": clock.moment(found.time)}
    context = {"access": access, "entry": entry, "tab": "decisions", "record": shown}
    return render(request, "decisions/record.html", context)
