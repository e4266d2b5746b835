"""Labels and withdrawals: the changes that move callers without a new version."""

from collections.abc import Iterable
from contextlib import suppress

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from imprint_client.errors import ErrorCode, Invalid
from imprint_client.references import clean_label
from registry.catalog import includes, labels, usage, withdrawals
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.entries import get_entry
from registry.catalog.models import Entry, Label, Version
from registry.catalog.resolving import get_version
from registry.web.entries import version_numbers
from registry.web.forms import PageForm, ProseField, name_field
from registry.web.shortcuts import in_registry, paginate, render_page, submitted


class AcceptanceForm(PageForm):
    accept_breaking = forms.BooleanField(
        label="Callers are ready for this: accept the break",
        help_text="The break is recorded in the audit trail.",
        required=False,
    )


class LabelForm(AcceptanceForm):
    label = name_field("production", "A new label, or one to move.", "Label")
    version = forms.CharField()
    error_fields = {
        ErrorCode.INVALID_LABEL: "label",
        ErrorCode.FORBIDDEN: "label",
        ErrorCode.VERSION_WITHDRAWN: "version",
    }

    label.widget.attrs["list"] = "known-labels"


class RemoveLabelForm(PageForm):
    error_fields = {ErrorCode.FORBIDDEN: "", ErrorCode.VERSION_NOT_FOUND: ""}


class WithdrawalForm(PageForm):
    reason = ProseField(max_length=1000, help_text="Shown to everyone who opens this version.")
    error_fields = {ErrorCode.INVALID_REQUEST: "reason"}


@in_registry(find=get_entry)
def overview(request: HttpRequest, access: Access, entry: Entry) -> HttpResponse:
    current, history = labels.list_labels(access, entry.name), None
    if access.allows(RegistryPermission.OBSERVE):
        history = paginate(request, labels.label_history(access, entry.name))
        left = entry.versions.filter(number__in=[each.detail["from"] for each in history], withdrawal=None)
        standing, pointing = set(left.values_list("number", flat=True)), _numbers_by_label(current)
        for record in history:
            number = record.detail["from"]
            record.can_go_back = number in standing and number != pointing.get(record.detail["label"])
    return render_page(request, "catalog/labels.html", entry=entry, labels=current, history=history)


@in_registry(RegistryPermission.PUBLISH, find=get_entry)
def move(request: HttpRequest, access: Access, entry: Entry) -> HttpResponse:
    asked = submitted(request) or request.GET
    target = get_version(access, entry.name, asked.get("version") or None)
    form = LabelForm(submitted(request), initial={"label": asked.get("label"), "version": target.number})
    numbers = version_numbers(entry, target.number, standing=True)
    form.fields["version"].widget = forms.Select(choices=[(number, number) for number in numbers])
    if form.is_valid():
        with form.catch_errors():
            label = clean_label(asked["label"])
            # The page knew where every label was, so this holds however quickly the name was typed.
            expected = asked.get(f"seen.{label}")
            # A box that was ticked for one move does not accept another that was typed after it.
            shown = asked.get("judged") == f"{label}@{target.number}"
            accepted = shown and form.cleaned_data["accept_breaking"]
            labels.move_label(access, entry.name, label, target.number, expected, accepted)
            messages.success(request, f"{label} now points to {target.number}.")
            return redirect("entry_labels", access.registry.slug, entry.name)
    return _label_page(request, access, form, entry, asked.get("label", ""), target)


@in_registry(RegistryPermission.PUBLISH, find=get_entry)
def remove(request: HttpRequest, access: Access, entry: Entry) -> HttpResponse:
    label = clean_label(request.GET.get("label", ""))
    form = RemoveLabelForm(submitted(request))
    if form.is_valid():
        with form.catch_errors():
            labels.remove_label(access, entry.name, label, request.POST.get(f"seen.{label}"))
            messages.success(request, f"Removed the label {label}.")
            return redirect("entry_labels", access.registry.slug, entry.name)
    return _label_page(request, access, form, entry, label, None)


def _numbers_by_label(current: Iterable[Label]) -> dict[str, str]:
    return {label.name: label.version.number for label in current}


def _label_page(
    request: HttpRequest, access: Access, form: PageForm, entry: Entry, typed: str, target: Version | None
) -> HttpResponse:
    """Shows what pointing the typed label at `target` would do, or with None, removing it."""
    label = ""
    with suppress(Invalid):
        label = clean_label(typed)
    pointing = _numbers_by_label(labels.list_labels(access, entry.name))
    number = target.number if target else None
    moving = label and pointing.get(label) != number
    effects = {
        "tab": "entry_labels",
        "step": labels.check_move(access, label, target) if moving and target else None,
        "label": label,
        "known": pointing.items(),
        "current": pointing.get(label),
        "target": target,
        "moves": usage.moved_by_label(access, entry, label, number) if moving else [],
    }
    return render_page(request, "catalog/label.html", entry=entry, form=form, **effects)


@in_registry(RegistryPermission.PUBLISH)
def set_withdrawn(
    request: HttpRequest, access: Access, name: str, number: str, withdrawn: bool
) -> HttpResponse:
    """Withdraws a version, or restores it, after showing whom that would move."""
    version = get_version(access, name, number)
    if version.withdrawn == withdrawn:
        state = "withdrawn already" if withdrawn else "not withdrawn"
        messages.info(request, f"{version.number} is {state}, so nothing was changed.")
        return redirect(version)
    form = (WithdrawalForm if withdrawn else AcceptanceForm)(submitted(request))
    if form.is_valid():
        with form.catch_errors():
            change = withdrawals.withdraw if withdrawn else withdrawals.restore
            change(access, name, version.number, **form.cleaned_data)
            messages.success(request, f"{'Withdrew' if withdrawn else 'Restored'} {version.number}.")
            return redirect(version)
    context = {"entry": version.entry, "version": version, "tab": "entry_versions", "form": form}
    if not withdrawn:
        moves = usage.moved_by_publish(access, version.entry, version.number)
        breaks = withdrawals.restoring_breaks(access, version)
        return render_page(request, "catalog/restore.html", moves=moves, breaks=breaks, **context)
    effects = {
        "labels": version.labels.all(),
        "moves": usage.moved_by_withdrawal(access, version),
        "breaks": withdrawals.withdrawal_breaks(access, version),
        "includers": includes.includers(access, [version.pk]),
    }
    return render_page(request, "catalog/withdraw.html", **context, **effects)
