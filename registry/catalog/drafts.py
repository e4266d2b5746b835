"""Drafts: editable content that no reference reaches."""

import json
from collections.abc import Sequence
from typing import Any, TypeVar
from uuid import UUID

from django.core.exceptions import ObjectDoesNotExist
from django.db.models import QuerySet
from django.forms import model_to_dict
from django.utils import timezone

from imprint_client.errors import Conflict, ErrorCode, Invalid, NotFound, TooLarge
from imprint_client.references import clean_name
from imprint_core.compare.changes import Renames
from imprint_core.content import validation
from imprint_core.content.cautions import cautions, unusable
from imprint_core.content.logic import unrendered_tags
from imprint_core.jsontext import problem
from imprint_core.models import MAX_FAULTS
from registry.accounts.actors import Actor
from registry.catalog import lineage, numbers, revisions
from registry.catalog.access import Access, RegistryPermission, access_registry, registries_for
from registry.catalog.entries import check_type, create_entry, entry_not_found, find_entry
from registry.catalog.history import History
from registry.catalog.includes import pin_includes
from registry.catalog.models import (
    ClosedDraft,
    DiscardedEntry,
    Draft,
    DraftRevision,
    Entry,
    EntryType,
    Version,
)
from registry.catalog.option_rows import OptionRows
from registry.catalog.publishing import Published, publish
from registry.catalog.resolving import get_version
from registry.database.transactions import writing
from registry.events.audit import Action

_AnyDraft = TypeVar("_AnyDraft", Draft, ClosedDraft)

BLANK = {
    "prompt": {"type": "prompt", "template": ""},
    "decision": {"type": "decision", "kind": "choice", "instructions": "", "options": []},
}


def access_draft(
    actor: Actor, draft_id: UUID | str, permission: RegistryPermission = RegistryPermission.EDIT
) -> tuple[Access, Draft]:
    draft = _find(Draft.objects.select_related("entry__registry"), draft_id)
    return access_registry(actor, draft.entry.registry.slug, permission), draft


def access_any_draft(actor: Actor, draft_id: UUID | str) -> tuple[Access, Draft | ClosedDraft]:
    """Also finds a draft that was published or discarded."""
    try:
        return access_draft(actor, draft_id)
    except NotFound:
        closed = _find(ClosedDraft.objects.select_related("registry"), draft_id)
        return access_registry(actor, closed.registry.slug, RegistryPermission.EDIT), closed


def get_any_draft(access: Access, name: str, draft_id: UUID | str) -> Draft | ClosedDraft:
    """Also finds a draft that was published or discarded. An open one's text is read when it is asked for."""
    try:
        return _find(list_drafts(access, name).defer("text"), draft_id)
    except NotFound:
        return _find(list_closed(access, name), draft_id)


def get_draft(access: Access, name: str, draft_id: UUID | str) -> Draft:
    return _find(list_drafts(access, name), draft_id)


def list_drafts(access: Access, name: str) -> QuerySet[Draft]:
    """An entry's open drafts, newest first."""
    access.require(RegistryPermission.EDIT)
    if (entry := find_entry(access, name)) is None:
        raise entry_not_found(access, name)
    return entry.drafts.order_by("-created_at")


def open_drafts(actor: Actor) -> QuerySet[Draft]:
    """The drafts that the actor may edit, in all registries, last saved first."""
    drafts = Draft.objects.filter(entry__registry__in=registries_for(actor, RegistryPermission.EDIT))
    return drafts.select_related("entry__registry").defer("text").order_by("-saved_at")


def list_closed(access: Access, name: str | None = None) -> QuerySet[ClosedDraft]:
    """A registry's closed drafts, or those of one name, last closed first."""
    access.require(RegistryPermission.EDIT)
    closed = access.registry.closed_drafts.order_by("-closed_at")
    return closed if name is None else closed.filter(name=clean_name(name))


def list_discarded(access: Access, name: str | None = None) -> QuerySet[ClosedDraft]:
    return list_closed(access, name).filter(published_as=None)


def suggest_number(entry: Entry | None, base: Version | None = None) -> str:
    """The next patch number that is neither published nor a draft's."""
    history = History.of(entry)
    after = base.number if base else history.summary.number
    return history.first_free(numbers.bumped(after, "patch") if after else numbers.FIRST)


def check_number(access: Access, entry: Entry | None, number: str, draft: Draft | None = None) -> str:
    """The number, cleaned, if a draft may take it."""
    access.require(RegistryPermission.EDIT)
    number = numbers.clean_number(number)
    History.of(entry, draft).require_free(number)
    return number


def open_draft(
    access: Access,
    name: str,
    number: str | None = None,
    source: str | None = None,
    content: Any = None,
    renames: Renames | None = None,
) -> Draft:
    """Starts from `content`, or else from the version that `source` selects, or else from the latest."""
    access.require(RegistryPermission.EDIT)
    with writing():
        entry = find_entry(access, name)
        check_type(entry, content)
        base = get_version(access, name, source) if source is not None else None
        start = base or (entry.latest if entry else None)
        writers = {} if content is None else {access.actor.identity: access.actor.name}
        if content is None:
            content = start.typed_content if start else BLANK[entry.type if entry else "prompt"]
        text = as_text(content)
        number = suggest_number(entry, base) if number is None else check_number(access, entry, number)
        kind = EntryType.DECISION if content.get("type") == "decision" else EntryType.PROMPT
        draft = Draft.objects.create(
            entry=entry or create_entry(access, name, kind),
            number=number,
            base=start,
            created_by=access.actor.user,
            author=access.actor.name,
            saved_by=access.actor.name,
            writers=writers,
            text=text,
            rows=lineage.stated(content, renames or {}, start).dump(),
        )
        revisions.record(draft)
    return draft


def save_draft(
    access: Access,
    draft: Draft,
    revision: int,
    content: Any = None,
    number: str | None = None,
    tab: str = "",
    *,
    renames: Renames | None = None,
    row_keys: Sequence[str] = (),
) -> Draft:
    """`tab` tells apart the places in which one person edits.

    The form says which option is which by `row_keys`, and a program by `renames`.
    """
    access.require(RegistryPermission.EDIT)
    text = None if content is None else as_text(content)
    with writing():
        draft = _at_revision(access, draft, revision)
        if number is not None:
            draft.number = check_number(access, draft.entry, number, draft)
        if text and content.get("type") == EntryType.DECISION and _holds_a_blank_name(draft):
            draft.entry.type = EntryType.DECISION
            draft.entry.save(update_fields=["type"])
        draft.rows = _next_rows(draft, content, renames, row_keys).dump()
        _advance(access, draft, text or draft.text, writer=f"{access.actor.identity} {tab}")
    return draft


def restore_revision(access: Access, draft: Draft, revision: int, earlier: int) -> Draft:
    """Saves an earlier revision's content as the next one. The draft keeps its number."""
    access.require(RegistryPermission.EDIT)
    with writing():
        draft = _at_revision(access, draft, revision)
        kept = revisions.get_revision(access, draft, earlier)
        draft.rows = OptionRows.load(draft.rows).restored(OptionRows.load(kept.rows), kept.content).dump()
        _advance(access, draft, kept.text, restored_from=earlier)
    return draft


def discard_draft(access: Access, draft: Draft, revision: int | None = None) -> None:
    """Discarding the last draft of a name with nothing published frees the name."""
    access.require(RegistryPermission.EDIT)
    with writing():
        draft = _at_revision(access, draft, revision)
        access.record(Action.DRAFT_DISCARDED, f"{draft.entry.ref}@{draft.number}")
        _close(access, draft)


def publish_draft(
    access: Access,
    draft: Draft,
    revision: int,
    note: str = "",
    accept_breaking: bool = False,
    accept_literal: bool = False,
    renames: Renames | None = None,
) -> Published:
    """Publishes exactly the revision that was seen, and closes the draft."""
    access.require(RegistryPermission.PUBLISH)
    with writing():
        draft = _at_revision(access, draft, revision)
        name = draft.entry.name
        draft.rows = _next_rows(draft, None, renames).dump()
        published = publish(
            access,
            name,
            draft.content,
            draft.number,
            note,
            accept_breaking,
            accept_literal=accept_literal,
            draft=draft,
        )
        if published.created:
            writers = [{"identity": identity, "name": writer} for identity, writer in draft.writers.items()]
            access.record(Action.DRAFT_PUBLISHED, published.version.ref, {"writers": writers})
        _close(access, draft, published.version)
    return published


def draft_findings(access: Access, entry: Entry, content: Any) -> dict[str, list[Any]]:
    """The `problems` that would keep this content from being published under that name, the tags that
    publishing would ask about, and `warnings`."""
    found: dict[str, list[Any]] = {"problems": [], "unrenderedTags": [], "warnings": []}
    try:
        check_type(entry, content)
        written = pin_includes(access, content).content
        found["problems"] = validation.problems(written) or unusable(written)
    except Conflict as error:
        return found | {"problems": [problem("type", error.message)]}
    except (Invalid, TooLarge) as error:
        return found | {"problems": error.detail.get("problems") or [problem("", error.message)]}
    if unrendered_tags(content):
        found["unrenderedTags"] = History.of(entry).new_tags(content)[:MAX_FAULTS]
    return found | {"warnings": cautions(written)}


def draft_json(access: Access, draft: Draft) -> dict[str, Any]:
    content = draft.content
    return {
        "id": str(draft.pk),
        "entry": f"{access.registry.slug}/{draft.entry.name}",
        "version": draft.number,
        "revision": draft.revision,
        "savedBy": draft.saved_by,
        "savedAt": draft.saved_at.isoformat(),
        **draft_findings(access, draft.entry, content),
        "content": content,
    }


def as_text(content: Any) -> str:
    """Content as a draft stores it."""
    if not isinstance(content, dict):
        raise validation.invalid_content(validation.problems(content))
    text = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
    validation.check_size(len(text.encode()))
    return text


def _next_rows(draft: Draft, content: Any, renames: Renames | None, keys: Sequence[str] = ()) -> OptionRows:
    rows = OptionRows.load(draft.rows)
    if not renames:
        return rows if content is None else rows.saved(content, keys)
    base = draft.base.content if draft.base else {}
    return rows.with_origins(renames, base) if content is None else rows.renamed(content, renames, base)


def _advance(access: Access, draft: Draft, text: str, **how: Any) -> None:
    if text != draft.text:
        draft.writers[access.actor.identity] = access.actor.name
    draft.text = text
    draft.revision += 1
    draft.saved_by = access.actor.name
    draft.saved_at = timezone.now()
    draft.save(update_fields=["number", "text", "rows", "writers", "revision", "saved_by", "saved_at"])
    revisions.record(draft, **how)


def _close(access: Access, draft: Draft, published_as: Version | None = None) -> None:
    """Frees the draft's number, and a name that holds nothing else."""
    entry = draft.entry
    access.registry.closed_drafts.create(
        **draft.lasting_fields(), name=entry.name, published_as=published_as, closed_by=access.actor.name
    )
    if published_as:
        DraftRevision.objects.filter(draft_id=draft.pk, interim=True).delete()
    draft.delete()
    if not (published_as or entry.published_at or entry.drafts.exists()):
        _discard_entry(access, entry)


def _discard_entry(access: Access, entry: Entry) -> None:
    columns = [field.name for field in entry.examples.model._meta.fields if field.name not in ("id", "entry")]
    about = model_to_dict(entry, ["type", "title", "description", "tags"])
    about["checks_text"] = entry.example_checks.checks_text if hasattr(entry, "example_checks") else ""
    gone = DiscardedEntry.objects.create(**about, examples=[*entry.examples.order_by("pk").values(*columns)])
    list_closed(access, entry.name).filter(discarded_entry=None).update(discarded_entry=gone)
    entry.delete()


def _holds_a_blank_name(draft: Draft) -> bool:
    """A name that was opened with no content is a prompt's only until its first save."""
    entry = draft.entry
    return entry.published_at is None and draft.content == BLANK["prompt"] and entry.drafts.count() == 1


def _find(drafts: QuerySet[_AnyDraft], draft_id: UUID | str) -> _AnyDraft:
    try:
        return drafts.get(pk=UUID(str(draft_id)))
    except (ValueError, ObjectDoesNotExist):
        message = "There is no such draft. It may have been published or discarded."
        raise NotFound(ErrorCode.DRAFT_NOT_FOUND, message) from None


def _at_revision(access: Access, draft: Draft, revision: int | None) -> Draft:
    """Reads the draft again, inside `writing()`, and refuses if someone has saved it since."""
    current = _find(Draft.objects.filter(entry__registry=access.registry).select_related("entry"), draft.pk)
    current.entry.registry = access.registry
    if revision is not None and current.revision != revision:
        message = f"{current.saved_by} saved revision {current.revision} of this draft; you have {revision}."
        raise Conflict(ErrorCode.STALE_DRAFT, message, {"draft": draft_json(access, current)})
    return current
