"""The permanent names and integers by which other tools know entries and versions."""

from imprint_client.errors import Conflict, ErrorCode, Invalid
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.entries import record_change
from registry.catalog.models import Entry, EntryAlias, Version, VersionAlias
from registry.database import sql
from registry.database.transactions import writing
from registry.events.audit import Action

MAX_NAME = 512
MAX_INTEGER = 999_999_999

_NEXT_INTEGER = """
    INSERT INTO catalog_versionalias (entry_id, version_id, number)
    VALUES (%s, %s, (SELECT coalesce(max(number), 0) + 1 FROM catalog_versionalias WHERE entry_id = %s))
    RETURNING number"""


def last_created_sql(entry: str) -> str:
    """A query for the id of the version with the highest integer, among those that are not withdrawn."""
    return f"""
        SELECT a.version_id FROM catalog_versionalias a WHERE a.entry_id = {entry}
        AND NOT EXISTS (SELECT 1 FROM catalog_withdrawal WHERE version_id = a.version_id)
        ORDER BY a.number DESC LIMIT 1"""


def last_created(entry_id: int) -> int | None:
    """The id of the version that tools which count 1, 2, 3 call the latest."""
    found = sql.rows(last_created_sql("%s"), entry_id)
    return found[0][0] if found else None


def make_last_created(access: Access, version: Version) -> None:
    """Gives a version the next integer, unless it is the last created already. Call inside `writing()`."""
    if last_created(version.entry_id) != version.pk:
        record_change(
            access, version.entry, Action.ALIAS_ADDED, version.ref, {"alias": add_next_integer(version)}
        )


def add_next_integer(version: Version) -> int:
    """Call inside `writing()`, beside an audited change to the entry."""
    return sql.rows(_NEXT_INTEGER, version.entry_id, version.pk, version.entry_id)[0][0]


def add_integers(access: Access, version: Version, integers: list[int]) -> None:
    """Call inside `writing()`."""
    for integer in integers:
        if not 1 <= integer <= MAX_INTEGER:
            raise Invalid(ErrorCode.INVALID_ALIAS, f"A version's integer is from 1 to {MAX_INTEGER}.")
        alias, added = VersionAlias.objects.get_or_create(
            entry=version.entry, number=integer, defaults={"version": version}
        )
        if alias.version_id != version.pk:
            raise Conflict(ErrorCode.ALIAS_TAKEN, f"Integer {integer} already names {alias.version.ref}.")
        if added:
            record_change(access, version.entry, Action.ALIAS_ADDED, version.ref, {"alias": integer})


def add_name(access: Access, entry: Entry, name: str) -> None:
    access.require(RegistryPermission.PUBLISH)
    if not 0 < len(name) <= MAX_NAME:
        raise Invalid(ErrorCode.INVALID_ALIAS, f"A name has from 1 to {MAX_NAME} characters.")
    with writing():
        alias, added = EntryAlias.objects.get_or_create(
            registry=access.registry, name=name, defaults={"entry": entry}
        )
        if alias.entry_id != entry.pk:
            raise Conflict(ErrorCode.ALIAS_TAKEN, f"The name {name!r} already stands for {alias.entry.ref}.")
        if added:
            record_change(access, entry, Action.ALIAS_ADDED, entry.ref, {"alias": name})
