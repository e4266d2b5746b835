"""The decision log of a registry or of one schema, and a single record."""

from datetime import datetime
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Max
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from imprint_client.errors import Conflict, ErrorCode, Invalid, TooLarge
from imprint_client.references import split_reference
from imprint_core.content.models import DecisionSchema
from registry.catalog.access import Access
from registry.catalog.entries import get_entry
from registry.catalog.models import Entry
from registry.decisions import clock, log
from registry.decisions.deciding import require_schema
from registry.decisions.outcomes import outcome_label
from registry.evaluations.examples import examples_of
from registry.responses import download
from registry.web.forms import PageForm
from registry.web.shortcuts import in_registry, render_page

PAGE_SIZE = 50
_MOMENT = forms.DateTimeInput({"type": "datetime-local"})


class FilterForm(PageForm):
    version = forms.CharField(required=False, max_length=512, widget=forms.TextInput({"placeholder": "Any"}))
    decision = forms.CharField(required=False, max_length=1000, strip=False, widget=forms.Select)
    without = forms.Field(required=False, widget=forms.MultipleHiddenInput)
    failed = forms.NullBooleanField(
        label="Result",
        required=False,
        widget=forms.Select(choices=[("", "Any"), ("false", "Decided"), ("true", "Failed")]),
    )
    since = forms.DateTimeField(label="From (UTC)", required=False, widget=_MOMENT)
    until = forms.DateTimeField(label="Before (UTC)", required=False, widget=_MOMENT)
    error_fields = {ErrorCode.INVALID_REFERENCE: "version", ErrorCode.VERSION_NOT_FOUND: "version"}

    def __init__(self, data: Any, entry: Entry | None) -> None:
        """The menu of decisions has those of every version, and the one that is asked for."""
        super().__init__(data)
        if entry is None:
            self.fields["decision"].widget = forms.TextInput({"placeholder": "Any"})
            return
        offered = {"": "Others" if self["without"].value() else "Any", **_decisions_of(entry)}
        asked = self.data.get("decision", "")
        self.fields["decision"].widget.choices = [*(offered | {asked: offered.get(asked, asked)}).items()]

    def clean_without(self) -> list[str]:
        one = forms.CharField(max_length=1000, strip=False)
        return [one.clean(each) for each in self.cleaned_data["without"]]


def _decisions_of(entry: Entry) -> dict[str, str]:
    """Each decision that a version allows, the highest version's first, with its label."""
    # Versions with one interface allow the same decisions, so one of each is read.
    samples = entry.versions.values("interface").annotate(sample=Max("pk")).values("sample")
    labels: dict[str, str] = {}
    for version in entry.versions.filter(pk__in=samples).order_by("-position").iterator():
        if isinstance(schema := version.parsed, DecisionSchema):
            for outcome in schema.outcomes:
                labels.setdefault(outcome, outcome_label(outcome, schema.kind))
    return labels


@in_registry()
def records(request: HttpRequest, access: Access, name: str | None = None) -> HttpResponseBase:
    log.observing_organization(access)
    entry = get_entry(access, name) if name else None
    if entry:
        require_schema(entry)
    form = FilterForm(request.GET, entry)
    found: list[dict[str, Any]] = []
    cursor = None
    if form.is_valid():
        with form.catch_errors():
            chosen = {field: None if value == "" else value for field, value in form.cleaned_data.items()}
            matching = log.in_registry(access, name, log.Filters(**chosen))
            if (suffix := request.GET.get("format")) in ("csv", "jsonl"):
                return download(log.export(matching, suffix), "decisions", suffix)
            found, cursor = log.page(matching, request.GET.get("cursor"), PAGE_SIZE)
    context = {
        "layout": "layouts/entry.html" if entry else "layouts/registry.html",
        "access": access,
        "entry": entry,
        "form": form,
        "filtered": any(request.GET.get(field) for field in form.fields),
        "records": [_shown(each) for each in found],
        "with_inputs": any(each["inputs"] for each in found),
        "cursor": cursor,
        "pruned_before": entry and not cursor and log.pruned_before(access, entry),
    }
    return render(request, "decisions/log.html", context, status=400 if form.errors else 200)


def _shown(record: dict[str, Any]) -> dict[str, Any]:
    name = split_reference(record["schema"]["ref"]).name
    return record | {"time": datetime.fromisoformat(record["time"]), "name": name}


@in_registry()
def record(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    """The id is in the query, because a gateway that reports its own may put anything in it."""
    log.observing_organization(access)
    entry = get_entry(access, name)
    found = log.find_record(access, entry, request.GET.get("id", ""))
    asking = None
    if request.method == "POST":
        try:
            kept = examples_of(access, name).keep_from_log(found.public_id, request.POST.get("replacing", ""))
            if not (asking := next(iter(kept.held_back), None)):
                known = str(kept.changes[0]) if kept.changes else "This is an example already."
                messages.success(request, "Kept as an example." if kept.added else known)
        except (Conflict, Invalid, TooLarge) as error:
            messages.error(request, error.message)
        if not asking:
            return redirect(request.get_full_path())
    version = log.schemas_of([found])[found.version_id]
    shown = log.record_json(found, version) | {"time": clock.moment(found.time)}
    context = {"entry": entry, "tab": "entry_decisions", "record": shown, "asking": asking}
    return render_page(request, "decisions/record.html", **context)
