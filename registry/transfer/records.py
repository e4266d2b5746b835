"""What each source last brought to an entry. It tells a change at the source from a change made here."""

import hashlib
import json
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

from django.db.models import QuerySet

from registry.accounts.models import AuditRecord
from registry.catalog.models import Entry, Version
from registry.database import sql
from registry.events import topics
from registry.transfer.items import Item
from registry.transfer.models import Imported

_GET = """
    SELECT value, position FROM transfer_imported WHERE entry_id = %s AND subject = %s AND source = %s"""

_PUT = """
    INSERT INTO transfer_imported (entry_id, subject, source, value, position)
    VALUES (%s, %s, %s, %s, (SELECT max(id) FROM accounts_auditrecord))
    ON CONFLICT (entry_id, subject, source)
    DO UPDATE SET value = excluded.value, position = excluded.position"""


class Brought(NamedTuple):
    value: Any
    # Where the audit trail ended then.
    position: int


class Changed(Enum):
    """Where something has changed since the last import, if the two sides differ."""

    NOWHERE = auto()
    AT_SOURCE = auto()
    HERE = auto()
    # Also when there is no telling, because no import has left a record.
    BOTH = auto()


@dataclass
class Record:
    entry: Entry
    source: str = ""

    @classmethod
    def of(cls, entry: Entry, item: Item) -> "Record":
        return cls(entry, source_of(item))

    def get(self, subject: str) -> Brought | None:
        found = sql.rows(_GET, self.entry.pk, subject, self.source)
        return Brought(json.loads(found[0][0]), found[0][1]) if found else None

    def value(self, subject: str) -> Any:
        brought = self.get(subject)
        return brought.value if brought else None

    def put(self, subject: str, value: Any) -> None:
        sql.rows(_PUT, self.entry.pk, subject, self.source, json.dumps(value))

    def has(self, version: Version) -> bool:
        return self.get(version_subject(version)) is not None

    def labels(self) -> list[str]:
        """Those that the source had, when it was last imported."""
        rows = Imported.objects.filter(entry=self.entry, source=self.source, subject__startswith="label ")
        subjects = rows.exclude(value="null").order_by("subject").values_list("subject", flat=True)
        return [subject.removeprefix("label ") for subject in subjects]

    def compare(self, subject: str, here: Any, there: Any, **edits: Any) -> Changed:
        """`edits` filter the audit trail for this subject: a label moved away and back has changed too."""
        if here == there:
            return Changed.NOWHERE
        base = self.get(subject)
        if base and base.value == there:
            return Changed.HERE
        as_left = here == base.value if base else not here
        if as_left and not trail(self.entry).filter(pk__gt=base.position if base else 0, **edits).exists():
            return Changed.AT_SOURCE
        return Changed.BOTH


def source_of(item: Item) -> str:
    """A source is known by what it calls the entry, and by its file's name.

    So a file may move to another folder or machine, and a text to another row.
    """
    called = next(field for field in ("name", "langfuseName", "title") if field in item)
    return digest([called, "" if called == "name" else item[called].strip(), item.get("file", "")])


def by_source(entry: Entry, subject: str) -> dict[str, Any]:
    rows = Imported.objects.filter(entry=entry, subject=subject)
    return {source: json.loads(value) for source, value in rows.values_list("source", "value")}


def version_subject(version: Version) -> str:
    """Its value is why the source has withdrawn the version, or blank."""
    return f"version {version.number}"


def was_imported(version: Version) -> bool:
    """Whether any source has this version, which is then not work that exists only here."""
    return Imported.objects.filter(entry=version.entry_id, subject=version_subject(version)).exists()


def predates_records(version: Version) -> bool:
    """Whether it was published by a release that kept no record of imports."""
    began = Record(version.entry).get("unrecorded")
    published = trail(version.entry).filter(action="version.published", target=version.ref)
    return began is not None and not published.filter(pk__gt=began.position).exists()


def trail(entry: Entry) -> QuerySet[AuditRecord]:
    return AuditRecord.objects.filter(topic=topics.entry(entry.registry.slug, entry.name))


def digest(value: Any) -> str:
    return hashlib.sha256(value if isinstance(value, bytes) else json.dumps(value).encode()).hexdigest()[:32]
