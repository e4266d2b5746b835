"""Withdrawing a version hides it from ranges and `latest`, and keeps pins working."""

from imprint_client.errors import Conflict, Invalid
from registry.catalog import numbers
from registry.catalog.access import Access, Need
from registry.catalog.entries import record_change
from registry.catalog.models import Version, Withdrawal
from registry.catalog.resolving import get_version, set_withdrawal
from registry.catalog.search import index_entry
from registry.database.transactions import writing


def withdraw(access: Access, name: str, number: str, reason: str) -> Version:
    access.require(Need.PUBLISH)
    if not reason.strip():
        raise Invalid(
            "invalid_request", "Give a reason, for those who use this version.", {"field": "reason"}
        )
    with writing():
        version = get_version(access, name, numbers.clean_number(number))
        if labels := [label.name for label in version.labels.all()]:
            message = f"{version.ref} is labelled {', '.join(labels)}. Move or remove that first."
            raise Conflict("version_labelled", message, {"labels": labels})
        if not version.withdrawn or version.withdrawal.reason != reason:
            withdrawal, _ = Withdrawal.objects.update_or_create(version=version, defaults={"reason": reason})
            _settle(access, version, withdrawal)
    return version


def restore(access: Access, name: str, number: str) -> Version:
    access.require(Need.PUBLISH)
    with writing():
        version = get_version(access, name, numbers.clean_number(number))
        if version.withdrawn:
            Withdrawal.objects.filter(version=version).delete()
            _settle(access, version, None)
    return version


def _settle(access: Access, version: Version, withdrawal: Withdrawal | None) -> None:
    set_withdrawal(version, withdrawal)
    entry = version.entry
    entry.latest = entry.versions.filter(withdrawal=None).order_by("-position").first()
    entry.save(update_fields=["latest"])
    index_entry(entry, entry.latest.content if entry.latest else None)
    if withdrawal:
        record_change(access, entry, "version.withdrawn", version.ref, {"reason": withdrawal.reason})
    else:
        record_change(access, entry, "version.restored", version.ref)
