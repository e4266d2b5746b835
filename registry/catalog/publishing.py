"""Publishing: the checks in their order, and the one place where a version is written."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.utils import timezone

from imprint_client.references import clean_name
from imprint_core.compare.changes import Change
from imprint_core.content.cautions import unusable
from imprint_core.content.validation import Sealed, invalid_content, seal
from registry.catalog import aliases, numbers, readings, usage
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.breaking import audit_detail, require_acceptance
from registry.catalog.entries import check_type, create_entry, find_entry, record_change
from registry.catalog.history import History, interface_digest
from registry.catalog.includes import Pinned, pin_includes
from registry.catalog.models import Draft, Entry, Inclusion, Protocol, Version
from registry.catalog.resolving import get_version, set_withdrawal
from registry.catalog.search import index_entry
from registry.database import sql
from registry.database.transactions import writing
from registry.events.audit import Action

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
    # With `typed`: the versions here that its references stand for.
    included: dict[str, Version] = field(default_factory=dict)
    # Its source has judged it already, and no caller here can be moved by it.
    replayed: bool = False
    accepted_break: bool = False
    # Whether its tags are for Langfuse's SDKs to run. With None, it reads as the version that it follows.
    mustache: bool | None = None


@dataclass
class Judgement:
    """What publishing would do."""

    entry: Entry | None
    pinned: Pinned
    sealed: Sealed
    history: History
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
    protocol: str = Protocol.IMPRINT,
) -> Published:
    access.require(RegistryPermission.PUBLISH)
    origin = origin or Origin()
    with writing():
        judged = judge(access, name, content, number, draft, origin, protocol)
        if judged.existing:
            aliases.add_integers(access, judged.existing, origin.aliases)
            return Published(judged.existing, created=False)
        if judged.breaks:
            suggested = judged.history.way_round(judged.breaks, judged.sealed.content)
            move, way_out = f"Version {judged.number}", f"Publish it as {suggested}"
            require_acceptance(
                access, judged.breaks, accept_breaking, move, way_out, suggestedVersion=suggested
            )
        typed = origin.typed or (content if "includes" in judged.sealed.content else None)
        version = _write(access, name, judged, note, typed, origin)
        readings.add(version, judged.sealed.content, origin.mustache, draft)
        return Published(version, created=True)


def judge(
    access: Access,
    name: str,
    content: Any,
    number: str | None = None,
    draft: Draft | None = None,
    origin: Origin | None = None,
    protocol: str = Protocol.IMPRINT,
) -> Judgement:
    """Runs the checks and writes nothing. It returns breaking changes, which the publisher may accept."""
    access.require(RegistryPermission.EDIT)
    origin = origin or Origin()
    entry = find_entry(access, name)
    check_type(entry, content)
    pinned = pin_includes(access, content) if origin.typed is None else Pinned(content, origin.included)
    sealed = seal(pinned.content)
    history = History(entry, draft, usage.audience(access, entry, protocol))
    if entry and (same := sql.rows(_SAME_CONTENT, entry.pk, sealed.content_hash)):
        existing = get_version(access, name, same[0][0])
        return Judgement(entry, pinned, sealed, history, existing.number, existing)
    # What was published elsewhere comes in whole.
    if not (origin.replayed or origin.published_at) and (problems := unusable(sealed.content)):
        raise invalid_content(problems)
    if number is None:
        return Judgement(entry, pinned, sealed, history, history.next_number(sealed.content))
    number = numbers.clean_number(number)
    history.require_free(number, sealed.content)
    breaks = [] if origin.replayed else history.breaks(number, sealed.content)
    return Judgement(entry, pinned, sealed, history, number, breaks=breaks)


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
            accepted_break=origin.accepted_break or bool(judged.breaks),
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
    detail = {"contentHash": version.content_hash, **audit_detail(judged.breaks)}
    record_change(access, entry, Action.VERSION_PUBLISHED, version.ref, detail)
    if origin.aliases:
        aliases.add_integers(access, version, origin.aliases)
    else:
        aliases.add_next_integer(version)
    return version
