"""Labels and withdrawals: the changes that move callers without a new version."""

from contextlib import suppress
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from imprint_client.errors import Invalid
from imprint_client.references import clean_label
from registry.catalog import labels, usage, withdrawals
from registry.catalog.access import Access, Need
from registry.catalog.entries import get_entry
from registry.catalog.models import Entry
from registry.catalog.resolving import get_version
from registry.content.changes import changes
from registry.web.entries import version_numbers
from registry.web.forms import PageForm, ProseField, name_field
from registry.web.paging import paginate
from registry.web.views import in_registry, show, submitted, url_of


class LabelForm(PageForm):
    label = name_field("production", "A new label, or one to move.", "Label")
    version = forms.CharField()

    label.widget.attrs["list"] = "known-labels"


class WithdrawalForm(PageForm):
    reason = ProseField(max_length=1000, help_text="Shown to everyone who opens this version.")


@in_registry()
def overview(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    return show(
        request,
        "labels",
        access=access,
        entry=get_entry(access, name),
        tab="labels",
        labels=labels.list_labels(access, name),
        history=paginate(request, labels.label_history(access, name))
        if access.allows(Need.OBSERVE)
        else None,
    )


@in_registry(Need.PUBLISH)
def move(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    entry = get_entry(access, name)
    asked = submitted(request) or request.GET
    target = get_version(access, name, asked.get("version") or None)
    form = LabelForm(submitted(request), initial={"label": asked.get("label"), "version": target.number})
    numbers = version_numbers(entry, target.number)
    form.fields["version"].widget = forms.Select(choices=[(number, number) for number in numbers])
    if form.is_valid():
        with form.refusals(invalid_label="label", forbidden="label", version_withdrawn="version"):
            moved = labels.move_label(
                access, name, asked["label"], target.number, asked.get("expected") or None
            )
            messages.success(request, f"{moved.name} now points to {target.number}.")
            return redirect(f"{url_of(entry)}/labels")
    effects = _label_effects(access, entry, asked.get("label", ""), target.number)
    return show(request, "label", access=access, entry=entry, tab="labels", form=form, **effects)


@in_registry(Need.PUBLISH)
def remove(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    entry = get_entry(access, name)
    label = clean_label(request.GET.get("label", ""))
    form = PageForm(submitted(request))
    if form.is_valid():
        with form.refusals(forbidden="", version_not_found=""):
            labels.remove_label(access, name, label, request.POST.get("expected") or None)
            messages.success(request, f"Removed the label {label}.")
            return redirect(f"{url_of(entry)}/labels")
    effects = _label_effects(access, entry, label, None)
    return show(request, "label", access=access, entry=entry, tab="labels", form=form, **effects)


def _label_effects(access: Access, entry: Entry, typed: str, number: str | None) -> dict[str, Any]:
    label = ""
    with suppress(Invalid):
        label = clean_label(typed)
    positions = {each.name: each.version.number for each in labels.list_labels(access, entry.name)}
    moving = label and positions.get(label) != number
    breaks = []
    if moving and number and label in positions:
        old, new = (get_version(access, entry.name, each).content for each in (positions[label], number))
        breaks = [change for change in changes(old, new) if change["bump"] == "major"]
    return {
        "breaks": breaks,
        "label": label,
        "known": positions,
        "current": positions.get(label),
        "target": number,
        "moves": usage.moved_by_label(access, entry, label, number) if moving else [],
    }


@in_registry(Need.PUBLISH)
def withdraw(request: HttpRequest, access: Access, name: str, number: str) -> HttpResponse:
    version = get_version(access, name, number)
    form = WithdrawalForm(submitted(request))
    if form.is_valid():
        with form.refusals(invalid_request="reason"):
            withdrawals.withdraw(access, name, version.number, form.cleaned_data["reason"])
            messages.success(request, f"Withdrew {version.number}.")
            return redirect(url_of(version))
    moves = usage.moved_by_withdrawal(access, version)
    context = {"entry": version.entry, "version": version, "labels": version.labels.all(), "moves": moves}
    return show(request, "withdraw", access=access, tab="versions", form=form, **context)


@in_registry(Need.PUBLISH)
def restore(request: HttpRequest, access: Access, name: str, number: str) -> HttpResponse:
    version = get_version(access, name, number)
    if request.method == "POST":
        withdrawals.restore(access, name, version.number)
        messages.success(request, f"Restored {version.number}.")
        return redirect(url_of(version))
    moves = usage.moved_by_publish(access, version.entry, version.number)
    return show(
        request, "restore", access=access, entry=version.entry, tab="versions", version=version, moves=moves
    )
