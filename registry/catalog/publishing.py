"""Publishing: the checks in their order, and the one place where a version is written."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.utils import timezone

from imprint_client.references import clean_name
from imprint_core.compare.changes import Change
from imprint_core.content import langfuse
from imprint_core.content.cautions import unusable
from imprint_core.content.validation import Sealed, invalid_content, seal
from registry.catalog import aliases, numbers, queries, usage
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.breaking import Proposal, audit_detail, require_acceptance
from registry.catalog.entries import check_type, find_entry, record_change
from registry.catalog.history import History, interface_digest
from registry.catalog.includes import Pinned, pin_includes
from registry.catalog.models import Draft, Entry, EntryType, Inclusion, Protocol, Version
from registry.catalog.resolving import get_version
from registry.catalog.search import index_entry
from registry.database import sql
from registry.database.transactions import writing
from registry.events.audit import Action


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
    # Its source has checked it already, and no caller here can be moved by it.
    replayed: bool = False
    accepted_break: bool = False
    # Whether its tags are for Langfuse's SDKs to run. With None, as for the version that it follows.
    mustache: bool | None = None


@dataclass
class PublishCheck:
    """What publishing would do."""

    entry: Entry | None
    pinned: Pinned
    sealed: Sealed
    history: History
    proposal: Proposal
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
        check = judge(access, name, content, number, draft, origin, protocol)
        if check.existing:
            aliases.add_integers(access, check.existing, origin.aliases)
            return Published(check.existing, created=False)
        if check.breaks:
            suggested = check.history.number_without(check.breaks, check.proposal)
            move, way_out = f"Version {check.number}", f"Publish it as {suggested}"
            require_acceptance(
                access, check.breaks, accept_breaking, move, way_out, suggestedVersion=suggested
            )
        typed = origin.typed or (content if "includes" in check.sealed.content else None)
        version = _write(access, name, check, note, typed, origin)
        if version.entry.type == EntryType.PROMPT:
            like_id = _predecessor_id(check, draft) if origin.mustache is None else None
            digest = langfuse.digest(check.sealed.content)
            queries.add_langfuse_metadata(version, digest, bool(origin.mustache), like_id or 0)
        return Published(version, created=True)


def judge(
    access: Access,
    name: str,
    content: Any,
    number: str | None = None,
    draft: Draft | None = None,
    origin: Origin | None = None,
    protocol: str = Protocol.IMPRINT,
) -> PublishCheck:
    """Runs the checks and writes nothing. It returns breaking changes, which the publisher may accept."""
    access.require(RegistryPermission.EDIT)
    origin = origin or Origin()
    entry = find_entry(access, name)
    check_type(entry, content)
    pinned = pin_includes(access, content) if origin.typed is None else Pinned(content, origin.included)
    sealed = seal(pinned.content)
    history = History(entry, draft, sealed.content_hash)
    callers = usage.tool_callers(entry) if entry and history.summary.has_tool_callers else []
    proposal = Proposal(sealed.content, callers, protocol)
    if same := history.summary.same_content:
        return PublishCheck(entry, pinned, sealed, history, proposal, same, get_version(access, name, same))
    # What was published elsewhere comes in whole.
    if not (origin.replayed or origin.published_at) and (problems := unusable(sealed.content)):
        raise invalid_content(problems)
    if number is None:
        return PublishCheck(entry, pinned, sealed, history, proposal, history.next_number(proposal))
    number = numbers.clean_number(number)
    history.require_free(number, proposal)
    breaks = [] if origin.replayed else history.breaks(number, proposal)
    return PublishCheck(entry, pinned, sealed, history, proposal, number, breaks=breaks)


def _predecessor_id(check: PublishCheck, draft: Draft | None) -> int | None:
    """The draft's base, or else the version beneath the new one."""
    if draft and draft.base_id:
        return draft.base_id
    beneath = check.history.served_below(check.number)
    return beneath.version_id if beneath else None


def _write(access: Access, name: str, check: PublishCheck, note: str, typed: Any, origin: Origin) -> Version:
    sealed = check.sealed
    kind = sealed.content["type"]
    entry = check.entry or sql.insert(Entry(registry=access.registry, name=clean_name(name), type=kind))
    version = sql.insert(
        Version(
            entry=entry,
            number=check.number,
            position=numbers.position(check.number),
            content_hash=sealed.content_hash,
            interface=interface_digest(sealed.content),
            accepted_break=origin.accepted_break or bool(check.breaks),
            include_depth=check.pinned.depth,
            author=origin.author or access.actor.name,
            note=note,
            published_at=origin.published_at or timezone.now(),
            canonical=sealed.data.decode(),
            typed=json.dumps(typed, ensure_ascii=False) if typed else "",
        )
    )
    version.cache_withdrawal(None)
    for reference, included in check.pinned.versions.items():
        Inclusion.objects.create(version=version, included=included, reference=reference)
    queries.advance_entry(version)
    if entry.latest_id == version.pk:
        index_entry(entry, sealed.content)
    detail = {"contentHash": version.content_hash, **audit_detail(check.breaks)}
    record_change(access, entry, Action.VERSION_PUBLISHED, version.ref, detail)
    if origin.aliases:
        aliases.add_integers(access, version, origin.aliases)
    else:
        queries.add_next_integer(version)
    return version
