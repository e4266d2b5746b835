"""Publishing: the checks in their order, and the one place where a version is written."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.utils import timezone

from imprint_client.errors import ImprintError
from imprint_client.references import clean_name
from imprint_core.compare.changes import Change, Renames
from imprint_core.content import langfuse, logic
from imprint_core.content.cautions import unusable
from imprint_core.content.validation import invalid_content, seal
from registry.catalog import aliases, lineage, numbers, queries, usage
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.breaking import Proposal, audit_detail, require_acceptance
from registry.catalog.entries import check_type, find_entry
from registry.catalog.history import History, interface_digest
from registry.catalog.includes import Pinned, pin_includes
from registry.catalog.models import Draft, Entry, EntryType, Protocol, Version
from registry.catalog.option_rows import OptionRows, option_names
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
    # Its renames there. Those of options that the version beneath it here lacks are left out.
    renames: Renames = field(default_factory=dict)


class Publication:
    """What publishing would do. Making one runs the checks and writes nothing."""

    def __init__(
        self,
        access: Access,
        name: str,
        content: Any,
        number: str | None = None,
        draft: Draft | None = None,
        origin: Origin | None = None,
        protocol: str = Protocol.IMPRINT,
        renames: Renames | None = None,
    ) -> None:
        access.require(RegistryPermission.EDIT)
        self.name, self._draft, self.renames = clean_name(name), draft, renames or {}
        self.origin = origin = origin or Origin()
        try:
            written_out = origin.typed is not None
            self.pinned = Pinned(content, origin.included) if written_out else pin_includes(access, content)
            self.sealed = seal(self.pinned.content)
        except ImprintError:
            # A name that the other type holds is the first thing to tell.
            check_type(find_entry(access, name), content)
            raise
        summary = queries.summarize(access.registry, self.name, self.sealed.content_hash)
        check_type(summary.entry, content)
        self.typed = origin.typed or (content if "includes" in self.sealed.content else None)
        self.history = History(summary, draft)
        callers = usage.tool_callers(summary.entry) if summary.entry and summary.has_tool_callers else []
        self.proposal = Proposal(self.sealed.content, callers, protocol)
        self.existing = get_version(access, name, summary.same_content) if summary.same_content else None
        # These are no refusal yet, because the publisher may accept them.
        self.breaks: list[Change] = []
        is_asked = not (self.existing or origin.replayed or protocol == Protocol.LANGFUSE)
        self.unrendered = self.history.new_tags(origin.typed or content) if is_asked else []
        self.number = summary.same_content or self._check(number)

    def _check(self, number: str | None) -> str:
        # What was published elsewhere comes in whole.
        imported = self.origin.replayed or self.origin.published_at
        if not imported and (problems := unusable(self.sealed.content)):
            raise invalid_content(problems)
        if number is None:
            return self.history.next_number(self.proposal)
        number = numbers.clean_number(number)
        self.history.require_free(number, self.proposal)
        if (entry := self.history.summary.entry) and entry.type == EntryType.DECISION:
            self.proposal.renames_since = self.names(entry, number).renames_since
        self.breaks = [] if self.origin.replayed else self.history.breaks(number, self.proposal)
        return number

    def names(self, entry: Entry, number: str) -> lineage.Names:
        """Which option is which, between this content and the version that it would follow."""
        content, follows = self.sealed.content, lineage.followed_by(entry.versions.all(), number)
        if self._draft and self._draft.rows:
            rows, base = OptionRows.load(self._draft.rows), self._draft.base
        else:
            before, after = set(option_names(follows.content if follows else {})), set(option_names(content))
            brought = {old: new for old, new in self.origin.renames.items() if old in before and new in after}
            rows, base = lineage.stated(content, self.renames or brought, follows), follows
        return lineage.Names(lineage.Lineage(entry), follows, rows, base)


def publish(
    access: Access,
    name: str,
    content: Any,
    number: str | None = None,
    note: str = "",
    accept_breaking: bool = False,
    *,
    accept_literal: bool = False,
    draft: Draft | None = None,
    origin: Origin | None = None,
    protocol: str = Protocol.IMPRINT,
    renames: Renames | None = None,
) -> Published:
    access.require(RegistryPermission.PUBLISH)
    with writing():
        new = Publication(access, name, content, number, draft, origin, protocol, renames)
        if new.existing:
            aliases.add_integers(access, new.existing, new.origin.aliases)
            return Published(new.existing, created=False)
        if new.unrendered and not accept_literal:
            raise logic.refusal(new.unrendered)
        if new.breaks:
            suggested = new.history.number_without(new.breaks, new.proposal)
            move, way_out = f"Version {new.number}", f"Publish it as {suggested}"
            require_acceptance(access, new.breaks, accept_breaking, move, way_out, suggestedVersion=suggested)
        return Published(_write(access, new, note, draft), created=True)


def _write(access: Access, new: Publication, note: str, draft: Draft | None) -> Version:
    origin, content, entry = new.origin, new.sealed.content, new.history.summary.entry
    entry = entry or sql.insert(Entry(registry=access.registry, name=new.name, type=content["type"]))
    names = new.names(entry, new.number) if entry.type == EntryType.DECISION or new.renames else None
    version = Version(
        entry=entry,
        number=new.number,
        position=numbers.position(new.number),
        content_hash=new.sealed.content_hash,
        interface=interface_digest(content),
        accepted_break=origin.accepted_break or bool(new.breaks),
        include_depth=new.pinned.depth,
        author=origin.author or access.actor.name,
        note=note,
        published_at=origin.published_at or timezone.now(),
        canonical=new.sealed.data.decode(),
        typed=json.dumps(new.typed, ensure_ascii=False) if new.typed else "",
    )
    sql.insert(version).cache_withdrawal(None)
    if names:
        names.record(version, from_draft=draft is not None)
    for reference, included in new.pinned.versions.items():
        version.inclusions.create(included=included, reference=reference)
    queries.advance_entry(version)
    with sql.together():
        if entry.latest_id == version.pk:
            index_entry(entry, content)
        detail = {"contentHash": version.content_hash, **audit_detail(new.breaks)}
        access.record(Action.VERSION_PUBLISHED, version.ref, detail)
        if not origin.aliases:
            queries.add_next_integer(version)
        if entry.type == EntryType.PROMPT:
            like_id = (_predecessor_id(new, draft) if origin.mustache is None else None) or 0
            queries.add_langfuse_metadata(version, langfuse.digest(content), bool(origin.mustache), like_id)
    aliases.add_integers(access, version, origin.aliases)
    return version


def _predecessor_id(new: Publication, draft: Draft | None) -> int | None:
    """The draft's base, or else the version beneath the new one."""
    if draft and draft.base_id:
        return draft.base_id
    beneath = new.history.served_below(new.number)
    return beneath.version_id if beneath else None
