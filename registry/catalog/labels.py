"""Labels: movable names for versions."""

from enum import Enum

from django.db.models import F, QuerySet
from django.utils import timezone

from imprint_client.errors import Conflict, Forbidden, NotFound
from imprint_client.references import clean_label
from registry.accounts import topics
from registry.accounts.models import AuditRecord
from registry.catalog import numbers
from registry.catalog.access import Access, Need
from registry.catalog.entries import get_entry, record_change
from registry.catalog.models import Entry, Label
from registry.catalog.resolving import get_version
from registry.database.transactions import writing


class Unchecked(Enum):
    """Stands for "wherever it is now". An expectation of None means that the label must not exist."""

    ANYWHERE = 0


Expectation = str | None | Unchecked


def list_labels(access: Access, name: str) -> QuerySet[Label]:
    labels = get_entry(access, name).labels.select_related("version")
    return labels.defer("version__canonical", "version__typed")


def move_label(
    access: Access, name: str, label: str, selector: str, expected: Expectation = Unchecked.ANYWHERE
) -> Label:
    label = _movable(access, label)
    with writing():
        version = get_version(access, name, selector)
        entry = version.entry
        before = _current(entry, label, expected)
        if version.withdrawn:
            raise Conflict(
                "version_withdrawn", f"{version.ref} is withdrawn. Restore it before labelling it."
            )
        if before and before.version_id == version.pk:
            return before
        detail = {"label": label, "from": before.version.number if before else None, "to": version.number}
        moved = before or Label(entry=entry, name=label)
        moved.version, moved.moved_at = version, timezone.now()
        moved.save()
        record_change(access, entry, "label.moved", f"{entry.ref}@{label}", detail)
    return moved


def remove_label(access: Access, name: str, label: str, expected: Expectation = Unchecked.ANYWHERE) -> None:
    label = _movable(access, label)
    with writing():
        entry = get_entry(access, name)
        before = _current(entry, label, expected)
        if before is None:
            raise NotFound("version_not_found", f"{entry.ref} has no label {label}.")
        before.delete()
        detail = {"label": label, "from": before.version.number, "to": None}
        record_change(access, entry, "label.removed", f"{entry.ref}@{label}", detail)


def label_history(access: Access, name: str) -> QuerySet[AuditRecord]:
    """Newest first; each `detail` has label, from and to. Show `actor_name`: `actor` holds an address."""
    access.require(Need.OBSERVE)
    topic = topics.entry(access.registry.slug, get_entry(access, name).name)
    moves = AuditRecord.objects.filter(topic=topic, action__in=["label.moved", "label.removed"])
    # By an expression, or PostgreSQL walks the whole trail backwards in the hope of meeting a page of them.
    return moves.order_by((F("id") + 0).desc())


def _movable(access: Access, label: str) -> str:
    access.require(Need.PUBLISH)
    label = clean_label(label)
    if label in access.registry.protected_labels and not access.allows(Need.ADMINISTER):
        raise Forbidden("forbidden", f"The label {label} is protected: only the registry's admin moves it.")
    return label


def _current(entry: Entry, label: str, expected: Expectation) -> Label | None:
    current = entry.labels.select_related("version").filter(name=label).first()
    at = current.version.number if current else None
    if not isinstance(expected, Unchecked) and at != (expected and numbers.clean_number(expected)):
        message = f"The label {label} is on {at or 'no version'}, not on {expected or 'no version'}."
        raise Conflict("stale_label", message, {"version": at})
    return current
