"""How old an export of an entry is, so that an older one never undoes what a newer one brought."""

import json
from datetime import datetime
from enum import Enum
from typing import Any

from django.db.models import Max, QuerySet

from registry.catalog.models import Entry, Registry
from registry.events import topics
from registry.events.audit import Action
from registry.events.models import AuditRecord
from registry.transfer.importing.baselines import Baseline, trail
from registry.transfer.items import Item, parse_time
from registry.transfer.models import Imported

# What can be taken back. Versions are only ever added, so their count tells the rest.
LABEL_ACTIONS = (Action.LABEL_MOVED, Action.LABEL_REMOVED)
WITHDRAWAL_ACTIONS = (Action.VERSION_WITHDRAWN, Action.VERSION_RESTORED)
_ACTIONS = (*LABEL_ACTIONS, *WITHDRAWAL_ACTIONS, Action.ENTRY_DESCRIBED)
_LAST_EXPORT, _INHERITED = "export", "changed at"


class Age(Enum):
    """An export's age, compared with the last one that was imported. The values are for the report."""

    CURRENT = ""
    OLDER = "this export is older than the last"
    UNKNOWN = "this export may be older than the last"


def age_of(entry: Entry, item: Item) -> Age:
    last = Baseline(entry, item).value(_LAST_EXPORT)
    if last is None:
        return Age.CURRENT
    this = _stamp(item)
    if this["length"] < last["length"] or this["time"] < last["time"]:
        return Age.OLDER
    is_newer = this["length"] > last["length"] or this["time"] > last["time"]
    return Age.CURRENT if is_newer or this["state"] == last["state"] else Age.UNKNOWN


def remember(entry: Entry, item: Item, age: Age, overwrite: bool) -> None:
    """Saves what the next export is measured against."""
    if overwrite or age is Age.CURRENT:
        Baseline(entry, item).put(_LAST_EXPORT, _stamp(item))
    elif age is Age.UNKNOWN:
        # After two exports in an unknown order, neither can be trusted to be the newer.
        Baseline(entry, item).put(_LAST_EXPORT, _stamp(item) | {"state": None})


def inherit(entry: Entry, item: Item, before: str, overwrite: bool) -> None:
    """Dates the changes that an export has just made by that export, for when this registry is exported.

    `before` is what `changed_at` gave until then.
    """
    time = _stamp(item)["time"]
    if overwrite or time >= before:
        Baseline(entry).put(_INHERITED, time)


def changed_at(entry: Entry) -> str:
    """When its labels, withdrawals or details last changed. Blank if they never have, or nobody knows."""
    return _times([entry], trail(entry), Imported.objects.filter(entry=entry))[entry.pk]


def all_changed_at(registry: Registry, entries: list[Entry]) -> dict[int, str]:
    records = AuditRecord.objects.filter(registry=registry.slug)
    return _times(entries, records, Imported.objects.filter(entry__registry=registry))


def _times(entries: list[Entry], records: QuerySet[AuditRecord], kept: QuerySet[Imported]) -> dict[int, str]:
    changes = records.filter(action__in=_ACTIONS).values_list("topic").annotate(Max("pk"), Max("time"))
    last = {topic: (position, _text(time)) for topic, position, time in changes}
    inherited = {row.entry_id: row for row in kept.filter(subject=_INHERITED)}
    times = {}
    for entry in entries:
        position, time = last.get(topics.entry(entry.registry.slug, entry.name), (0, ""))
        row = inherited.get(entry.pk)
        times[entry.pk] = json.loads(row.value) if row and row.position >= position else time
    return times


def _stamp(item: Item) -> dict[str, Any]:
    history = item.history
    assert history
    time = _text(parse_time(history.changed_at, "changedAt"))
    return {"length": history.length, "time": time, "state": history.state}


def _text(time: datetime | None) -> str:
    """In UTC and of one length, so that texts sort as their times do."""
    return time.isoformat(timespec="microseconds") if time else ""
