"""Erases stored inputs when they expire, and deletes records when the operator prunes the log."""

from collections.abc import Callable

from django.db import transaction

from registry.accounts.actors import OPERATOR
from registry.accounts.models import Organization
from registry.catalog.models import Entry, EntryType
from registry.database.transactions import writing
from registry.decisions import clock, idempotency
from registry.decisions.log import Records, kept_since
from registry.decisions.models import Record
from registry.events import audit
from registry.events.audit import Action

# Small enough that a decision never waits long for the write lock.
BATCH = 2000


def forget_expired() -> None:
    """Erases inputs that are past their registry's days."""
    for entry in Entry.objects.filter(type=EntryType.DECISION).select_related("registry"):
        stored = Record.objects.filter(entry=entry, inputs__gt="")
        since = kept_since(entry.registry)
        expired = stored if since is None else stored.filter(time__lt=since)
        _in_batches(expired, lambda some: some.update(inputs=""))


def prune_log(keep_days: int) -> int:
    """Deletes the records of whole days before those to keep. Their tallies and receipts stay."""
    before = clock.floor(clock.now(), clock.DAY) - keep_days * clock.DAY
    total = 0
    for organization in Organization.objects.all():
        if deleted := _in_batches(Record.objects.filter(organization=organization, time__lt=before), _prune):
            detail = {"before": clock.iso(before)[:10], "records": deleted}
            with writing():
                audit.record(OPERATOR, organization.pk, Action.DECISIONS_PRUNED, organization.slug, detail)
        total += deleted
    return total


@transaction.atomic
def _prune(records: Records) -> int:
    idempotency.keep_pruned(records)
    return records.delete()[0]


def _in_batches(records: Records, change: Callable[[Records], int]) -> int:
    total = 0
    while ids := list(records.order_by("time").values_list("pk", flat=True)[:BATCH]):
        total += change(Record.objects.filter(pk__in=ids))
    return total
