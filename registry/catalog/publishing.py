"""Publishing: the checks in their order, and the one place where a version is written."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.utils import timezone

from imprint_client.errors import Conflict
from imprint_client.references import clean_name
from registry.catalog import aliases, numbers
from registry.catalog.access import Access, Need
from registry.catalog.entries import check_type, create_entry, find_entry, record_change
from registry.catalog.history import Change, History, interface_digest
from registry.catalog.includes import Pinned, pin_includes, recover_pins
from registry.catalog.models import Draft, Entry, Inclusion, Version
from registry.catalog.resolving import get_version, set_withdrawal
from registry.catalog.search import index_entry
from registry.content.changes import describe
from registry.content.validation import Sealed, seal
from registry.database import sql
from registry.database.transactions import writing

_SAME_CONTENT = "SELECT number FROM catalog_version WHERE entry_id = %s AND content_hash = %s"

_ADVANCE_ENTRY = """
    UPDATE catalog_entry SET published_at = (SELECT published_at FROM catalog_version WHERE id = %s),
    latest_id = coalesce((SELECT id FROM catalog_version WHERE id = latest_id AND position > %s), %s)
    WHERE id = %s RETURNING latest_id"""


@dataclass
class Published:
    version: Version
    created: bool


@dataclass
class Origin:
    """What an imported version brings from its source."""

    author: str = ""
    published_at: datetime | None = None
    # Its integers there. With none, it takes the entry's next.
    aliases: list[int] = field(default_factory=list)
    # Given when the content's includes are written out already: the content as it was typed.
    typed: dict[str, Any] | None = None


@dataclass
class Judgement:
    """What publishing would do."""

    entry: Entry | None
    pinned: Pinned
    sealed: Sealed
    number: str
    existing: Version | None = None
    breaks: list[Change] = field(default_factory=list)


def publish(
    access: Access,
    name: str,
    content: Any,
    number: str | None = None,
    note: str = "",
    accept_breaking: bool = False,
    *,
    draft: Draft | None = None,
    origin: Origin | None = None,
) -> Published:
    access.require(Need.PUBLISH)
    origin = origin or Origin()
    with writing():
        judged = judge(access, name, content, number, draft, origin.typed)
        if judged.existing:
            aliases.add_integers(access, judged.existing, origin.aliases)
            return Published(judged.existing, created=False)
        if judged.breaks and not (accept_breaking and access.registry.allow_breaking):
            raise _breaking_change(access, judged, History(judged.entry, draft).next_major())
        typed = origin.typed or (content if "includes" in judged.sealed.content else None)
        return Published(_write(access, name, judged, note, typed, origin), created=True)


def judge(
    access: Access,
    name: str,
    content: Any,
    number: str | None = None,
    draft: Draft | None = None,
    typed: dict[str, Any] | None = None,
) -> Judgement:
    """Runs the checks and writes nothing. It returns breaking changes, which the publisher may accept."""
    access.require(Need.EDIT)
    entry = find_entry(access, name)
    check_type(entry, content)
    pinned = pin_includes(access, content) if typed is None else Pinned(content, {})
    sealed = seal(pinned.content)
    if typed is not None:
        pinned = recover_pins(access, sealed.content, typed)
    if entry and (same := sql.rows(_SAME_CONTENT, entry.pk, sealed.content_hash)):
        return Judgement(entry, pinned, sealed, same[0][0], existing=get_version(access, name, same[0][0]))
    history = History(entry, draft)
    if number is None:
        return Judgement(entry, pinned, sealed, history.next_number(sealed.content))
    number = numbers.clean_number(number)
    history.require_free(number, sealed.content)
    return Judgement(entry, pinned, sealed, number, breaks=history.breaks(number, sealed.content))


def _breaking_change(access: Access, judged: Judgement, suggested: str) -> Conflict:
    causes = " ".join(describe(change).rstrip(".") + "." for change in judged.breaks[:5])
    otherwise = (
        ", or accept the break" if access.registry.allow_breaking else ": this registry accepts no break"
    )
    return Conflict(
        "breaking_change",
        f"Version {judged.number} would break callers on a caret range. {causes} "
        f"Publish it as {suggested}{otherwise}.",
        {"changes": judged.breaks, "suggestedVersion": suggested},
    )


def _write(access: Access, name: str, judged: Judgement, note: str, typed: Any, origin: Origin) -> Version:
    sealed = judged.sealed
    entry = judged.entry or create_entry(access, clean_name(name), sealed.content["type"])
    version = sql.insert(
        Version(
            entry=entry,
            number=judged.number,
            position=numbers.position(judged.number),
            content_hash=sealed.content_hash,
            interface=interface_digest(sealed.content),
            accepted_break=bool(judged.breaks),
            include_depth=judged.pinned.depth,
            author=origin.author or access.actor.name,
            note=note,
            published_at=origin.published_at or timezone.now(),
            canonical=sealed.data.decode(),
            typed=json.dumps(typed, ensure_ascii=False) if typed else "",
        )
    )
    set_withdrawal(version, None)
    for reference, included in judged.pinned.versions.items():
        Inclusion.objects.create(version=version, included=included, reference=reference)
    entry.latest_id = sql.rows(_ADVANCE_ENTRY, version.pk, version.position, version.pk, entry.pk)[0][0]
    if entry.latest_id == version.pk:
        index_entry(entry, sealed.content)
    entry.published_at = version.published_at
    detail: dict[str, Any] = {"contentHash": version.content_hash}
    if judged.breaks:
        detail["acceptedBreaking"] = [describe(change) for change in judged.breaks]
    record_change(access, entry, "version.published", version.ref, detail)
    if origin.aliases:
        aliases.add_integers(access, version, origin.aliases)
    else:
        aliases.add_next_integer(version)
    return version
