"""What each source gave for an entry at its last import.

It is the common ancestor in a three-way comparison: it tells a change at the source from one made here.
For an export it also holds its age, so that an older one never undoes what a newer one brought.
"""

import hashlib
import json
from datetime import datetime
from enum import Enum, auto
from typing import Any, NamedTuple

from django.db.models import Max, Q, QuerySet
from msgspec import UNSET

from registry.catalog.models import Entry, Registry, Version
from registry.events import topics
from registry.events.audit import Action
from registry.events.models import AuditRecord
from registry.transfer.importing import queries
from registry.transfer.items import Item, parse_time
from registry.transfer.models import Imported

# What can be taken back. Versions are only ever added, so their count tells the rest.
LABEL_ACTIONS = (Action.LABEL_MOVED, Action.LABEL_REMOVED)
WITHDRAWAL_ACTIONS = (Action.VERSION_WITHDRAWN, Action.VERSION_RESTORED)
_ACTIONS = (*LABEL_ACTIONS, *WITHDRAWAL_ACTIONS, Action.ENTRY_DESCRIBED)
_LAST_EXPORT, _INHERITED = "export", "changed at"


class Saved(NamedTuple):
    value: Any
    # Where the audit trail ended when it was saved.
    position: int


class Changed(Enum):
    """Where something has changed since the last import, if the two sides differ."""

    NOWHERE = auto()
    AT_SOURCE = auto()
    HERE = auto()
    # Also when that cannot be known, because there is no baseline.
    BOTH = auto()


class Age(Enum):
    """An export's age, compared with the last one that was imported. The values are for the report."""

    CURRENT = ""
    OLDER = "this export is older than the last"
    UNKNOWN = "this export may be older than the last"


class Baseline:
    """Values by subject, for one entry and the item's source. With no item, those that all sources share."""

    def __init__(self, entry: Entry, item: Item | None = None) -> None:
        self.entry, self.source = entry, source_of(item) if item else ""

    def get(self, subject: str) -> Saved | None:
        found = queries.get_baseline(self.entry.pk, subject, self.source)
        return Saved(json.loads(found[0]), found[1]) if found else None

    def value(self, subject: str) -> Any:
        saved = self.get(subject)
        return saved.value if saved else None

    def put(self, subject: str, value: Any) -> None:
        queries.put_baseline(self.entry.pk, subject, self.source, json.dumps(value))

    def has(self, version: Version) -> bool:
        return self.get(version_subject(version)) is not None

    def labels(self) -> list[str]:
        rows = Imported.objects.filter(entry=self.entry, source=self.source, subject__startswith="label ")
        subjects = rows.exclude(value="null").order_by("subject").values_list("subject", flat=True)
        return [subject.removeprefix("label ") for subject in subjects]

    def integers(self) -> list[int]:
        rows = Imported.objects.filter(entry=self.entry, source=self.source, subject__startswith="integer ")
        return [int(subject.removeprefix("integer ")) for subject in rows.values_list("subject", flat=True)]

    def compare(self, subject: str, here: Any, there: Any, edits: Q) -> Changed:
        """`edits` finds the subject in the audit trail: a label that moved away and back has changed too."""
        if here == there:
            return Changed.NOWHERE
        base = self.get(subject)
        if base and base.value == there:
            return Changed.HERE
        as_left = here == base.value if base else not here
        if as_left and not trail(self.entry).filter(edits, pk__gt=base.position if base else 0).exists():
            return Changed.AT_SOURCE
        return Changed.BOTH


def source_of(item: Item) -> str:
    """A source is known by what it calls the entry, and by its file's name.

    So a file may move to another folder or machine, and a text to another row.
    """
    if item.name is not UNSET:
        return digest(["name", "", item.file or ""])
    return digest(["title" if item.is_by_title else "langfuseName", item.called.strip(), item.file or ""])


def by_source(entry: Entry, subject: str) -> dict[str, Any]:
    rows = Imported.objects.filter(entry=entry, subject=subject)
    return {source: json.loads(value) for source, value in rows.values_list("source", "value")}


def version_subject(version: Version) -> str:
    """Its value is why the source has withdrawn the version, or blank."""
    return f"version {version.number}"


def was_imported(version: Version) -> bool:
    """Whether any source has this version, which is then not work that exists only here."""
    return Imported.objects.filter(entry=version.entry_id, subject=version_subject(version)).exists()


def predates_baselines(version: Version) -> bool:
    """Whether it was published by a release that kept no baselines."""
    began = Baseline(version.entry).get("unrecorded")
    published = trail(version.entry).filter(action=Action.VERSION_PUBLISHED, target=version.ref)
    return began is not None and not published.filter(pk__gt=began.position).exists()


def trail(entry: Entry) -> QuerySet[AuditRecord]:
    return AuditRecord.objects.filter(topic=topics.entry(entry.registry.slug, entry.name))


def digest(value: Any) -> str:
    return hashlib.sha256(value if isinstance(value, bytes) else json.dumps(value).encode()).hexdigest()[:32]


def age_of(entry: Entry, item: Item) -> Age:
    if not (last := Baseline(entry, item).value(_LAST_EXPORT)):
        return Age.CURRENT
    this = _stamp(item)
    if this["length"] < last["length"] or this["time"] < last["time"]:
        return Age.OLDER
    is_newer = this["length"] > last["length"] or this["time"] > last["time"]
    return Age.CURRENT if is_newer or this["state"] == last["state"] else Age.UNKNOWN


def remember_export(entry: Entry, item: Item, age: Age, overwrite: bool) -> None:
    """Saves what the next export is measured against."""
    if overwrite or age is Age.CURRENT:
        Baseline(entry, item).put(_LAST_EXPORT, _stamp(item))
    elif age is Age.UNKNOWN:
        # After two exports in an unknown order, neither can be trusted to be the newer.
        Baseline(entry, item).put(_LAST_EXPORT, _stamp(item) | {"state": None})


def inherit_time(entry: Entry, item: Item, before: str, overwrite: bool) -> None:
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
    assert item.history
    time = _text(parse_time(item.history.changed_at, "changedAt"))
    return {"length": item.history.length, "time": time, "state": item.history.state}


def _text(time: datetime | None) -> str:
    """In UTC and of one length, so that texts sort as their times do."""
    return time.isoformat(timespec="microseconds") if time else ""
