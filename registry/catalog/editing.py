"""Rules for a person who edits and publishes from a page that may have gone out of date."""

import hashlib
from collections.abc import Sequence

from imprint_client.canonical import canonical_bytes
from imprint_client.errors import Conflict, ErrorCode
from imprint_client.templates import ContentJson
from registry.catalog import drafts
from registry.catalog.access import Access
from registry.catalog.entries import describe_entry, find_entry
from registry.catalog.models import Draft
from registry.catalog.publishing import Published
from registry.database.transactions import writing


def content_digest(content: ContentJson) -> str:
    return hashlib.sha256(canonical_bytes(content)).hexdigest()


def start_entry(access: Access, name: str, title: str, content: ContentJson) -> Draft:
    """Opens the first draft of a name, and refuses a name that is in use."""
    with writing():
        if entry := find_entry(access, name):
            held = entry.get_type_display().lower()
            message = f"There is already a {held} named {entry.name} in this registry."
            raise Conflict(ErrorCode.NAME_TAKEN, message)
        draft = drafts.open_draft(access, name, content=content)
        describe_entry(access, name, title=title)
    return draft


def autosave(
    access: Access,
    draft: Draft,
    revision: int,
    digest: str,
    content: ContentJson,
    tab: str,
    row_keys: Sequence[str],
) -> Draft:
    """Saves an edit that started from `revision`, whose content had `digest`."""
    # A newer revision is no collision if it holds what this edit started from, or this very edit:
    # someone changed only the number, or the answer to an earlier try was lost.
    if draft.revision != revision and content_digest(draft.content) in (digest, content_digest(content)):
        revision = draft.revision
    return drafts.save_draft(access, draft, revision, content, tab=tab, row_keys=row_keys)


def renumber(access: Access, draft: Draft, revision: int, number: str) -> Draft:
    """Sets the number of a draft that is still at the revision that was reviewed."""
    if draft.revision != revision:
        raise _stale(ErrorCode.STALE_DRAFT, f"{draft.saved_by} changed this draft")
    return draft if number == draft.number else drafts.save_draft(access, draft, revision, number=number)


def publish_reviewed(
    access: Access,
    draft: Draft,
    *,
    revision: int,
    version: str,
    newest: int | None,
    fingerprint: str,
    note: str,
    accept_breaking: bool,
    accept_literal: bool = False,
) -> Published:
    """Publishes only what the review showed. `newest` is the id of the entry's last version at that time."""
    with writing():
        draft = renumber(access, draft, revision, version)
        if newest is not None and (since := draft.entry.versions.filter(pk__gt=newest).last()):
            raise _stale(ErrorCode.STALE_REVIEW, f"{since.author} published {since.number}")
        published = drafts.publish_draft(access, draft, draft.revision, note, accept_breaking, accept_literal)
        if published.version.content_hash != fingerprint:
            # Raised inside the transaction, so nothing is published.
            raise _stale(ErrorCode.STALE_DRAFT, "An include changed")
    return published


def _stale(code: ErrorCode, change: str) -> Conflict:
    return Conflict(code, f"{change} after you opened the review. Look at it again.")
