"""The audit trail of an organization or of one registry, with filters and as CSV."""

import json
import re
from datetime import UTC, datetime, time
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render

from imprint_core.csv_export import csv_lines
from registry.accounts.audit_log import narrow, organization_trail
from registry.catalog.registries import registry_trail
from registry.database.batches import in_batches
from registry.events.models import AuditRecord
from registry.responses import download
from registry.web.forms import PageForm
from registry.web.settings.base import OrganizationView, RegistryView, SettingsView
from registry.web.shortcuts import paginate

IN_A_REGISTRY = {
    "version": "Versions",
    "label": "Labels",
    "draft": "Drafts",
    "entry": "Entries",
    "alias": "Aliases",
    "example": "Examples",
    "grant": "Grants",
    "registry": "Registry settings",
}
IN_AN_ORGANIZATION = {
    "key": "API keys",
    "member": "Members",
    "invitation": "Invitations",
    "team": "Teams",
    "package": "Packages",
    "plan": "Plans",
    "agent": "Releases",
    "decisions": "Decision log",
    "organization": "Organization settings",
}
COLUMNS = ("time", "actor", "action", "target", "registry", "detail")


class FilterForm(PageForm):
    actor = forms.CharField(label="Who", max_length=300, required=False)
    action = forms.ChoiceField(label="What", required=False)
    registry = forms.ChoiceField(required=False)
    since = forms.DateField(label="From (UTC)", required=False, widget=forms.DateInput({"type": "date"}))
    until = forms.DateField(label="To (UTC)", required=False, widget=forms.DateInput({"type": "date"}))

    def clean_since(self) -> datetime | None:
        return self.cleaned_data["since"] and datetime.combine(self.cleaned_data["since"], time.min, UTC)

    def clean_until(self) -> datetime | None:
        return self.cleaned_data["until"] and datetime.combine(self.cleaned_data["until"], time.max, UTC)


class TrailView(SettingsView):
    def render_trail(self, trail: QuerySet[AuditRecord], **choices: Any) -> HttpResponseBase:
        """A filter that is given no choices is left out."""
        request, form = self.request, FilterForm(self.request.GET)
        for name in ("action", "registry"):
            if name in choices:
                field: Any = form.fields[name]
                field.choices = [("", "All"), *choices[name]]
            else:
                del form.fields[name]
        valid = form.is_valid()
        records = narrow(trail, **form.cleaned_data) if valid else AuditRecord.objects.none()
        if valid and request.GET.get("format") == "csv":
            return _download(records)
        page = paginate(request, records)
        rows = [(record, _words(record.action).capitalize(), _facts(record)) for record in page]
        context = self.get_context_data(form=form, page=page, records=rows, filtered=form.has_changed())
        return render(request, self.template_name, context, status=200 if valid else 400)


class OrganizationTrail(TrailView, OrganizationView):
    template_name = "settings/organization_audit.html"

    def get(self, request: HttpRequest) -> HttpResponseBase:
        trail = organization_trail(self.actor, self.organization)
        slugs = self.organization.registries.order_by("slug").values_list("slug", "slug")
        return self.render_trail(trail, action=(IN_A_REGISTRY | IN_AN_ORGANIZATION).items(), registry=slugs)


class RegistryTrail(TrailView, RegistryView):
    template_name = "settings/registry_audit.html"

    def get(self, request: HttpRequest) -> HttpResponseBase:
        return self.render_trail(registry_trail(self.access), action=IN_A_REGISTRY.items())


def _download(records: QuerySet[AuditRecord]) -> StreamingHttpResponse:
    rows = map(_row, in_batches(records, "-pk"))
    response = download(csv_lines(COLUMNS, rows), "audit", "csv")
    response["Cache-Control"] = "private, no-store"
    return response


def _row(record: AuditRecord) -> tuple[str, ...]:
    moment, detail = record.time.isoformat(timespec="seconds"), json.dumps(record.detail, ensure_ascii=False)
    return moment, record.actor, record.action, record.target, record.registry, detail


def _facts(record: AuditRecord) -> list[tuple[str, str]]:
    facts = {name: _text(value) for name, value in record.detail.items() if value is not None}
    if isinstance(before := record.detail.get("before"), dict):
        facts = {name: f"{_text(before[name])} → {facts[name]}" for name in before}
    return [(_words(name), text) for name, text in facts.items()]


def _words(name: str) -> str:
    return re.sub(r"[._]|(?<=[a-z])(?=[A-Z])", " ", name).lower()


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(_text, value)) or "none"
    if isinstance(value, str):
        return re.sub(r"(?:sha256:)?\b([0-9a-f]{12})[0-9a-f]{52}\b", r"\1", value) or "none"
    return json.dumps(value, ensure_ascii=False)
