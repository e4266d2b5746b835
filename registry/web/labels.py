"""Labels and withdrawals: the changes that move callers without a new version."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from imprint_client.errors import Invalid
from imprint_client.references import clean_label
from registry.catalog import inclusions, labels, usage, withdrawals
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.entries import get_entry
from registry.catalog.models import Entry, Label, Version
from registry.catalog.resolving import get_version
from registry.web.entries import version_numbers
from registry.web.forms import PageForm, ProseField, name_field
from registry.web.paging import paginate
from registry.web.shortcuts import in_registry, show, submitted, url_of


class AcceptanceForm(PageForm):
    accept_breaking = forms.BooleanField(
        label="Callers are ready for this: accept the break",
        help_text="The break is recorded in the audit trail.",
        required=False,
    )


class LabelForm(AcceptanceForm):
    label = name_field("production", "A new label, or one to move.", "Label")
    version = forms.CharField()

    label.widget.attrs["list"] = "known-labels"


class WithdrawalForm(PageForm):
    reason = ProseField(max_length=1000, help_text="Shown to everyone who opens this version.")


@in_registry()
def overview(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    entry, current = get_entry(access, name), labels.list_labels(access, name)
    history = (
        paginate(request, labels.label_history(access, name))
        if access.allows(RegistryPermission.OBSERVE)
        else None
    )
    if history:
        left = entry.versions.filter(
            number__in=[each.detail["from"] for each in history.items], withdrawal=None
        )
        standing, places = set(left.values_list("number", flat=True)), _places(current)
        for record in history.items:
            number = record.detail["from"]
            record.can_go_back = number in standing and number != places.get(record.detail["label"])
    return show(request, "labels", access=access, entry=entry, tab="labels", labels=current, history=history)


@in_registry(RegistryPermission.PUBLISH)
def move(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    entry = get_entry(access, name)
    asked = submitted(request) or request.GET
    target = get_version(access, name, asked.get("version") or None)
    form = LabelForm(submitted(request), initial={"label": asked.get("label"), "version": target.number})
    numbers = version_numbers(entry, target.number, standing=True)
    form.fields["version"].widget = forms.Select(choices=[(number, number) for number in numbers])
    if form.is_valid():
        with form.refusals(invalid_label="label", forbidden="label", version_withdrawn="version"):
            label = clean_label(asked["label"])
            # The page knew where every label was, so this holds however quickly the name was typed.
            expected = asked.get(f"seen.{label}")
            # A box that was ticked for one move does not accept another that was typed after it.
            shown = asked.get("judged") == f"{label}@{target.number}"
            accepted = shown and form.cleaned_data["accept_breaking"]
            labels.move_label(access, name, label, target.number, expected, accepted)
            messages.success(request, f"{label} now points to {target.number}.")
            return redirect(f"{url_of(entry)}/labels")
    effects = _label_effects(access, entry, asked.get("label", ""), target)
    return show(request, "label", access=access, entry=entry, tab="labels", form=form, **effects)


@in_registry(RegistryPermission.PUBLISH)
def remove(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    entry = get_entry(access, name)
    label = clean_label(request.GET.get("label", ""))
    form = PageForm(submitted(request))
    if form.is_valid():
        with form.refusals(forbidden="", version_not_found=""):
            labels.remove_label(access, name, label, request.POST.get(f"seen.{label}"))
            messages.success(request, f"Removed the label {label}.")
            return redirect(f"{url_of(entry)}/labels")
    effects = _label_effects(access, entry, label, None)
    return show(request, "label", access=access, entry=entry, tab="labels", form=form, **effects)


def _places(current: Iterable[Label]) -> dict[str, str]:
    return {label.name: label.version.number for label in current}


def _label_effects(access: Access, entry: Entry, typed: str, target: Version | None) -> dict[str, Any]:
    label = ""
    with suppress(Invalid):
        label = clean_label(typed)
    places = _places(labels.list_labels(access, entry.name))
    number = target.number if target else None
    moving = label and places.get(label) != number
    return {
        "step": labels.judge_move(access, label, target) if moving and target else None,
        "label": label,
        "known": places.items(),
        "current": places.get(label),
        "target": target,
        "moves": usage.moved_by_label(access, entry, label, number) if moving else [],
    }


@in_registry(RegistryPermission.PUBLISH)
def withdraw(request: HttpRequest, access: Access, name: str, number: str) -> HttpResponse:
    version = get_version(access, name, number)
    if version.withdrawn:
        messages.info(request, f"{version.number} is withdrawn already, so nothing was changed.")
        return redirect(url_of(version))
    form = WithdrawalForm(submitted(request))
    if form.is_valid():
        with form.refusals(invalid_request="reason"):
            withdrawals.withdraw(access, name, version.number, form.cleaned_data["reason"])
            messages.success(request, f"Withdrew {version.number}.")
            return redirect(url_of(version))
    context = {
        "entry": version.entry,
        "version": version,
        "labels": version.labels.all(),
        "moves": usage.moved_by_withdrawal(access, version),
        "breaks": withdrawals.withdrawal_breaks(access, version),
        "includers": inclusions.includers(access, [version.pk]),
    }
    return show(request, "withdraw", access=access, tab="versions", form=form, **context)


@in_registry(RegistryPermission.PUBLISH)
def restore(request: HttpRequest, access: Access, name: str, number: str) -> HttpResponse:
    version = get_version(access, name, number)
    if not version.withdrawn:
        messages.info(request, f"{version.number} is not withdrawn, so nothing was changed.")
        return redirect(url_of(version))
    form = AcceptanceForm(submitted(request))
    if form.is_valid():
        with form.refusals():
            withdrawals.restore(access, name, version.number, form.cleaned_data["accept_breaking"])
            messages.success(request, f"Restored {version.number}.")
            return redirect(url_of(version))
    context = {
        "entry": version.entry,
        "version": version,
        "moves": usage.moved_by_publish(access, version.entry, version.number),
        "breaks": withdrawals.restoring_breaks(access, version),
    }
    return show(request, "restore", access=access, tab="versions", form=form, **context)
