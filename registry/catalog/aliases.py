"""The permanent names and integers by which other tools know entries and versions."""

from imprint_client.errors import Conflict, ErrorCode, Invalid
from registry.catalog import queries
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.models import Entry, EntryAlias, Version, VersionAlias
from registry.database.transactions import writing
from registry.events.audit import Action

MAX_NAME = 512
MAX_INTEGER = 999_999_999


def make_last_created(access: Access, version: Version) -> None:
    """Gives a version the next integer, unless it is the last created already. Call inside `writing()`."""
    if queries.last_created(version.entry_id) != version:
        queries.add_next_integer(version)
        access.record(Action.ALIAS_ADDED, version.ref, {"alias": version.aliases.latest("number").number})


def add_integers(access: Access, version: Version, integers: list[int]) -> None:
    """Call inside `writing()`."""
    entry = version.entry
    for integer in integers:
        if not 1 <= integer <= MAX_INTEGER:
            raise Invalid(ErrorCode.INVALID_ALIAS, f"A version's integer is from 1 to {MAX_INTEGER}.")
        alias, added = VersionAlias.objects.get_or_create({"version": version}, entry=entry, number=integer)
        if alias.version_id != version.pk:
            raise Conflict(ErrorCode.ALIAS_TAKEN, f"Integer {integer} already names {alias.version.ref}.")
        if added:
            access.record(Action.ALIAS_ADDED, version.ref, {"alias": integer})


def add_name(access: Access, entry: Entry, name: str) -> None:
    access.require(RegistryPermission.PUBLISH)
    if not 0 < len(name) <= MAX_NAME:
        raise Invalid(ErrorCode.INVALID_ALIAS, f"A name has from 1 to {MAX_NAME} characters.")
    with writing():
        alias, added = EntryAlias.objects.get_or_create({"entry": entry}, registry=access.registry, name=name)
        if alias.entry_id != entry.pk:
            raise Conflict(ErrorCode.ALIAS_TAKEN, f"The name {name!r} already stands for {alias.entry.ref}.")
        if added:
            access.record(Action.ALIAS_ADDED, entry.ref, {"alias": name}, unpublished=not entry.published_at)
