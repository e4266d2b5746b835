"""What each source gave for an entry at its last import.

It is the common ancestor in a three-way comparison: it tells a change at the source from one made here.
"""

import hashlib
import json
from enum import Enum, auto
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet
from msgspec import UNSET

from registry.catalog.models import Entry, Version
from registry.events import topics
from registry.events.audit import Action
from registry.events.models import AuditRecord
from registry.transfer.importing import queries
from registry.transfer.items import Item
from registry.transfer.models import Imported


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
