"""Entries: finding, listing and describing the names in a registry."""

from typing import Any

from django.db.models import QuerySet

from imprint_client.errors import Conflict, ErrorCode, NotFound
from imprint_client.references import clean_name
from registry.accounts.actors import Actor
from registry.catalog import queries
from registry.catalog.access import Access, RegistryPermission, registries_for
from registry.catalog.models import Entry, EntryType
from registry.catalog.search import index_entry, matching
from registry.database.transactions import writing
from registry.events.audit import Action

# Lists show a version's number and never need its text.
_TEXT_OF_LATEST = ("latest__canonical", "latest__typed")


def find_entry(access: Access, name: str) -> Entry | None:
    """For the catalog's own use: it also finds an entry that has only drafts."""
    return queries.find_entry(access.registry, clean_name(name))


def get_entry(access: Access, name: str, drafts: bool = False) -> Entry:
    """With `drafts`, an editor also finds an entry that has nothing published yet."""
    access.require(RegistryPermission.READ)
    entry = find_entry(access, name)
    if entry is None or not (entry.published_at or (drafts and access.allows(RegistryPermission.EDIT))):
        raise entry_not_found(access, clean_name(name))
    return entry


def entry_not_found(access: Access, name: str) -> NotFound:
    return NotFound(ErrorCode.ENTRY_NOT_FOUND, f"Nothing is published as {access.registry.slug}/{name}.")


def check_type(entry: Entry | None, content: Any) -> None:
    """Refuses content for a name that the other type holds."""
    kind = content.get("type") if isinstance(content, dict) else None
    if entry is not None and kind in EntryType.values and kind != entry.type:
        held = "a prompt" if entry.type == EntryType.PROMPT else "a decision schema"
        message = f"The name {entry.name} is held by {held}."
        raise Conflict(ErrorCode.NAME_TAKEN, message, {"type": entry.type})


def create_entry(access: Access, name: str, kind: str) -> Entry:
    entry = access.registry.entries.create(name=clean_name(name), type=kind)
    index_entry(entry)
    return entry


def describe_entry(
    access: Access,
    name: str,
    title: str | None = None,
    description: str | None = None,
    tags: list[str] | None = None,
) -> Entry:
    access.require(RegistryPermission.EDIT)
    if tags is not None:
        tags = list(dict.fromkeys(tag.strip() for tag in tags if tag.strip()))
    given = {"title": title, "description": description, "tags": tags}
    with writing():
        entry = get_entry(access, name, drafts=True)
        if changed := [key for key, value in given.items() if value not in (None, getattr(entry, key))]:
            for key in changed:
                setattr(entry, key, given[key])
            entry.save(update_fields=changed)
            index_entry(entry)
            detail = {"fields": changed}
            access.record(Action.ENTRY_DESCRIBED, entry.ref, detail, unpublished=not entry.published_at)
    return entry


def list_entries(access: Access, query: str = "") -> QuerySet[Entry]:
    """By name. Only editors see entries that have nothing published."""
    access.require(RegistryPermission.READ)
    entries = access.registry.entries.all()
    if not access.allows(RegistryPermission.EDIT):
        entries = entries.filter(published_at__isnull=False)
    return matching(entries, query).select_related("latest").defer(*_TEXT_OF_LATEST).order_by("name")


def search_entries(actor: Actor, query: str = "") -> QuerySet[Entry]:
    """The published entries that the actor may read, in all registries."""
    entries = Entry.objects.filter(registry__in=registries_for(actor), published_at__isnull=False)
    return matching(entries, query).select_related("registry", "latest").defer(*_TEXT_OF_LATEST)
