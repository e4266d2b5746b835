"""Getting work back: a discarded draft, or text that could not be saved in its own draft."""

from collections.abc import Sequence
from typing import Any

from imprint_client.errors import Conflict, ErrorCode, NotFound
from imprint_client.references import clean_name
from registry.catalog import drafts, revisions
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.entries import create_entry, describe_entry, find_entry
from registry.catalog.history import History
from registry.catalog.models import ClosedDraft, DiscardedEntry, Draft, DraftRevision, Entry
from registry.catalog.option_rows import OptionRows
from registry.database.transactions import writing
from registry.events.audit import Action


def bring_back(access: Access, draft: Draft | ClosedDraft, name: str | None = None) -> Draft:
    """Reopens a discarded draft under its id. If its number was taken, it gets the next on that line.

    `name` is for a draft whose entry went with it, when another entry has taken the name.
    """
    with writing():
        closed = drafts.access_any_draft(access.actor, draft.pk)[1]
        if isinstance(closed, Draft):
            return closed
        if closed.published_as:
            number = closed.published_as.number
            message = f"This draft was published as {number}."
            raise Conflict(ErrorCode.DRAFT_PUBLISHED, message, {"version": number})
        entry = _entry_for(access, closed, name)
        last = revisions.list_revisions(access, closed)[0]
        fields = closed.lasting_fields() | {"number": History.of(entry).first_free(closed.number)}
        rows = OptionRows.load(last.rows) if last.rows else OptionRows().saved(last.content)
        reopened = entry.drafts.create(
            **fields, revision=last.revision + 1, saved_by=access.actor.name, text=last.text, rows=rows.dump()
        )
        revisions.record(reopened, restored_from=last.revision)
        closed.delete()
        access.record(Action.DRAFT_RESTORED, f"{entry.ref}@{reopened.number}")
    return reopened


def fork_draft(
    access: Access,
    name: str,
    draft_id: str,
    content: dict[str, Any],
    row_keys: Sequence[str] = (),
    revision: int | None = None,
) -> Draft:
    """A new draft beside an open or closed one: from the same base, and with the next number on its line.

    The content is that of a form with these `row_keys`, or else that of `revision`.
    """
    with writing():
        try:
            source = drafts.get_any_draft(access, name, draft_id)
        except NotFound:
            # It was erased, and the text is still worth keeping.
            return drafts.open_draft(access, name, content=content)
        entry = find_entry(access, name)
        if entry is None:
            assert isinstance(source, ClosedDraft)
            entry = _entry_for(access, source)
        # A second click, or a second try after an answer was lost.
        for earlier in entry.drafts.filter(created_at=source.created_at, revision=1).exclude(pk=source.pk):
            if earlier.content == content:
                return earlier
        draft = drafts.open_draft(access, name, History.of(entry).first_free(source.number), content=content)
        # The text is as old as its source, so the review must name what was published since then.
        draft.base_id, draft.created_at = source.base_id, source.created_at
        draft.writers |= source.writers
        last = revisions.list_revisions(access, source)[0]
        rows = OptionRows.load(revisions.get_revision(access, source, revision or last.revision).rows)
        draft.rows = rows.saved(content, row_keys if revision is None else rows.keys).dump()
        draft.save(update_fields=["base", "created_at", "writers", "rows"])
        DraftRevision.objects.filter(draft_id=draft.pk).update(rows=draft.rows)
    return draft


def erase_history(access: Access, draft: Draft | ClosedDraft, revision: int | None = None) -> None:
    """For text that must not stay, such as a secret. An open draft keeps only what it holds now.

    `revision` is the last one that the admin saw. A colleague's later work is not erased unseen.
    """
    access.require(RegistryPermission.ADMINISTER)
    with writing():
        draft = drafts.access_any_draft(access.actor, draft.pk)[1]
        kept = DraftRevision.objects.filter(draft_id=draft.pk)
        if revision is not None and kept.filter(revision__gt=revision).exists():
            message = "This draft has been saved since you saw it, so nothing was erased."
            raise Conflict(ErrorCode.STALE_DRAFT, message)
        if isinstance(draft, Draft):
            name = draft.entry.name
            if not kept.filter(revision__lt=draft.revision).delete()[0]:
                return
        else:
            name = draft.name
            kept.delete()
            draft.delete()
            DiscardedEntry.objects.filter(pk=draft.discarded_entry_id or 0, drafts=None).delete()
        access.record(Action.DRAFT_HISTORY_ERASED, f"{access.registry.slug}/{name}@{draft.number}")


def _entry_for(access: Access, closed: ClosedDraft, name: str | None = None) -> Entry:
    """An entry that is gone comes back, under its own name or as `name`."""
    gone = closed.discarded_entry
    name = closed.name if name is None else clean_name(name)
    entry = find_entry(access, name)
    if gone is None:
        if name != closed.name:
            message = f"This draft belongs to {closed.name}, which cannot be renamed."
            raise Conflict(ErrorCode.ENTRY_EXISTS, message)
        assert entry
        return entry
    if entry:
        message = f"The name {name} has been taken since this draft was discarded. Choose another."
        raise Conflict(ErrorCode.NAME_TAKEN, message, {"type": entry.type})
    entry = create_entry(access, name, gone.type)
    entry.examples.bulk_create([entry.examples.model(entry=entry, **row) for row in gone.examples], 500)
    if gone.checks_text:
        # Evaluations build on the catalog, so their model is reached through the relation.
        model: Any = Entry.example_checks.related.related_model
        model.objects.create(entry=entry, checks_text=gone.checks_text)
    gone.drafts.update(discarded_entry=None, name=name)
    gone.delete()
    return describe_entry(access, name, gone.title, gone.description, gone.tags)
