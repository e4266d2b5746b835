"""From a reference to a version."""

from dataclasses import dataclass

from django.db.models import QuerySet

from imprint_client.errors import ErrorCode, NotFound
from imprint_client.references import Selector, clean_name, parse_selector, split_reference
from registry.accounts.actors import Actor
from registry.catalog import numbers
from registry.catalog.access import Access, RegistryPermission, access_registry
from registry.catalog.entries import entry_not_found, get_entry
from registry.catalog.models import Entry, Version, Withdrawal
from registry.database import sql

_SELECT = f"""
    SELECT {sql.columns(Entry, "e")}, {sql.columns(Version, "v")}, {sql.columns(Withdrawal, "w")}
    FROM catalog_entry e
    LEFT JOIN catalog_version v ON v.id = (%s)
    LEFT JOIN catalog_withdrawal w ON w.version_id = v.id
    WHERE e.registry_id = %%s AND e.name = %%s AND e.published_at IS NOT NULL"""

_HIGHEST_BETWEEN = """
    SELECT c.id FROM catalog_version c WHERE c.entry_id = e.id AND c.position >= %s AND c.position < %s
    AND NOT EXISTS (SELECT 1 FROM catalog_withdrawal WHERE version_id = c.id)
    ORDER BY c.position DESC LIMIT 1"""

_STATEMENTS = {
    "latest": _SELECT % "e.latest_id",
    "exact": _SELECT % "SELECT id FROM catalog_version WHERE entry_id = e.id AND position = %s",
    "fingerprint": _SELECT % "SELECT id FROM catalog_version WHERE entry_id = e.id AND content_hash = %s",
    "label": _SELECT % "SELECT version_id FROM catalog_label WHERE entry_id = e.id AND name = %s",
    "range": _SELECT % _HIGHEST_BETWEEN,
}


@dataclass
class Resolved:
    access: Access
    selector: Selector
    version: Version


def resolve(
    actor: Actor, reference: str, permission: RegistryPermission = RegistryPermission.READ
) -> Resolved:
    parts = split_reference(reference)
    access = access_registry(actor, parts.registry, permission, parts.organization)
    return resolve_in(access, parts.name, parts.selector)


def resolve_in(access: Access, name: str, selector: str | None = None) -> Resolved:
    """The version comes with its entry, registry and withdrawal, so using those costs no query."""
    access.require(RegistryPermission.READ)
    name = clean_name(name)
    wanted = parse_selector(selector)
    for parameters in _attempts(wanted):
        found = sql.rows(_STATEMENTS[wanted.kind], *parameters, access.registry.pk, name)
        if not found:
            raise entry_not_found(access, name)
        if found[0][sql.width(Entry)] is not None:
            return Resolved(access, wanted, _load(access, found[0]))
    raise NotFound(
        ErrorCode.VERSION_NOT_FOUND, f"No version of {access.registry.slug}/{name} matches {wanted.text}."
    )


def get_version(access: Access, name: str, selector: str | None = None) -> Version:
    return resolve_in(access, name, selector).version


def list_versions(access: Access, name: str) -> QuerySet[Version]:
    """Highest first, with withdrawals and labels. Add `.defer("canonical", "typed")` to skip the text."""
    versions = get_entry(access, name).versions.select_related("withdrawal").prefetch_related("labels")
    return versions.order_by("-position")


def _attempts(selector: Selector) -> list[tuple[str, ...]]:
    """The parameters to try, best first. Only a union of ranges has more than one set."""
    if selector.kind == "latest":
        return [()]
    if selector.kind == "exact":
        return [(numbers.position(selector.intervals[0][0]),)]
    if selector.kind != "range":
        return [(selector.text,)]
    bounds = [
        (numbers.position(low), numbers.position(high) if high else numbers.BEYOND)
        for low, high in selector.intervals
    ]
    # A range that nothing can match must still tell a missing name from a missing version.
    return sorted(bounds, key=lambda pair: pair[1], reverse=True) or [("", "")]


def _load(access: Access, row: tuple) -> Version:
    entry = sql.load(Entry, row)
    entry.registry = access.registry
    row = row[sql.width(Entry) :]
    version = sql.load(Version, row)
    version.entry = entry
    row = row[sql.width(Version) :]
    set_withdrawal(version, sql.load(Withdrawal, row) if row[0] is not None else None)
    return version


def set_withdrawal(version: Version, withdrawal: Withdrawal | None) -> None:
    """Tells the instance what is already known, which saves it a query."""
    version._state.fields_cache["withdrawal"] = withdrawal
