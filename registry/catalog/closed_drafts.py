"""What stays of a draft that was published or discarded, and of an entry that went with it."""

from django.db.models import QuerySet

from imprint_client.errors import Conflict, ErrorCode
from imprint_client.references import clean_name
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.entries import create_entry, describe_entry, find_entry
from registry.catalog.models import ClosedDraft, DiscardedEntry, Draft, DraftRevision, Entry, Version


def list_closed(access: Access, name: str | None = None) -> QuerySet[ClosedDraft]:
    """A registry's closed drafts, or those of one name, last closed first."""
    access.require(RegistryPermission.EDIT)
    closed = access.registry.closed_drafts.order_by("-closed_at")
    return closed if name is None else closed.filter(name=clean_name(name))


def list_discarded(access: Access, name: str | None = None) -> QuerySet[ClosedDraft]:
    return list_closed(access, name).filter(published_as=None)


def close(access: Access, draft: Draft, published_as: Version | None = None) -> None:
    """Call inside `writing()`. It frees the draft's number, and a name that holds nothing else."""
    entry = draft.entry
    access.registry.closed_drafts.create(
        **draft.lasting_fields(), name=entry.name, published_as=published_as, closed_by=access.actor.name
    )
    if published_as:
        DraftRevision.objects.filter(draft_id=draft.pk, interim=True).delete()
    draft.delete()
    if not (published_as or entry.published_at or entry.drafts.exists()):
        _discard_entry(access, entry)


def entry_for(access: Access, closed: ClosedDraft, name: str | None = None) -> Entry:
    """Call inside `writing()`. An entry that is gone comes back, under its own name or as `name`."""
    gone = closed.discarded_entry
    name = closed.name if name is None else clean_name(name)
    entry = find_entry(access, name)
    if gone is None:
        if name != closed.name:
            raise Conflict(
                ErrorCode.ENTRY_EXISTS, f"This draft belongs to {closed.name}, which cannot be renamed."
            )
        assert entry
        return entry
    if entry:
        message = f"The name {name} has been taken since this draft was discarded. Choose another."
        raise Conflict(ErrorCode.NAME_TAKEN, message, {"type": entry.type})
    entry = create_entry(access, name, gone.type)
    entry.examples.bulk_create([entry.examples.model(entry=entry, **row) for row in gone.examples], 500)
    gone.drafts.update(discarded_entry=None, name=name)
    gone.delete()
    return describe_entry(access, name, gone.title, gone.description, gone.tags)


def _discard_entry(access: Access, entry: Entry) -> None:
    columns = [field.name for field in entry.examples.model._meta.fields if field.name not in ("id", "entry")]
    gone = DiscardedEntry.objects.create(
        type=entry.type,
        title=entry.title,
        description=entry.description,
        tags=entry.tags,
        examples=list(entry.examples.order_by("pk").values(*columns)),
    )
    list_closed(access, entry.name).filter(discarded_entry=None).update(discarded_entry=gone)
    entry.delete()
