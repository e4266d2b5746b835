"""Langfuse's names, integers and labels, on top of the catalog."""

from dataclasses import dataclass, replace
from functools import cached_property

from imprint_client.errors import ErrorCode, Invalid, NotFound
from imprint_client.references import clean_label, parse_selector
from registry.catalog import aliases, readings
from registry.catalog.access import Access
from registry.catalog.resolving import Resolved, resolve_in
from registry.database import sql

DEFAULT_LABEL = "production"

# An entry answers to its aliases, or to its own name if it has none.
_ENTRY = """
    SELECT e.id, e.name, e.type FROM catalog_entryalias a JOIN catalog_entry e ON e.id = a.entry_id
    WHERE a.registry_id = %s AND a.name = %s AND e.published_at IS NOT NULL
    UNION ALL
    SELECT e.id, e.name, e.type FROM catalog_entry e
    WHERE e.registry_id = %s AND e.name = %s AND e.published_at IS NOT NULL
    AND NOT EXISTS (SELECT 1 FROM catalog_entryalias WHERE entry_id = e.id)"""

_NUMBER = """
    SELECT v.number FROM catalog_versionalias a JOIN catalog_version v ON v.id = a.version_id
    WHERE a.entry_id = %s AND a.number = %s"""

_LATEST = f"SELECT number FROM catalog_version WHERE id = ({aliases.last_created_sql('%s')})"


@dataclass
class Found:
    name: str
    resolved: Resolved
    # The integer that was asked for, where several name one version.
    integer: int | None = None

    @cached_property
    def is_mustache(self) -> bool:
        return readings.is_mustache(self.resolved.version)


def find(access: Access, name: str, integer: int | None = None, label: str | None = None) -> Found:
    """`name` may end in `@selector`, which Langfuse's SDKs pass through as they find it."""
    selector = None
    entry = find_row(access, name)
    if entry is None and "@" in name:
        stem, _, selector = name.rpartition("@")
        if entry := find_row(access, stem):
            name = stem
    if entry is None:
        raise NotFound(
            ErrorCode.ENTRY_NOT_FOUND, f"No prompt is published as {name!r} in {access.registry.slug}."
        )
    entry_id, entry_name, kind = entry
    if kind != "prompt":
        raise NotFound(
            ErrorCode.ENTRY_NOT_FOUND, f"{name} is a decision schema, which Langfuse's API cannot carry."
        )
    if sum(given is not None for given in (selector, integer, label)) > 1:
        raise Invalid(ErrorCode.INVALID_REQUEST, "Give one of a version, a label and an @selector.")
    if integer is not None:
        numbers = sql.rows(_NUMBER, entry_id, integer) if integer <= aliases.MAX_INTEGER else []
        if not numbers:
            raise NotFound(ErrorCode.VERSION_NOT_FOUND, f"{name} has no version {integer}.")
        selector = numbers[0][0]
    elif label == "latest":
        numbers = sql.rows(_LATEST, entry_id)
        resolved = resolve_in(access, entry_name, numbers[0][0] if numbers else label)
        return Found(name, replace(resolved, selector=parse_selector(label)))
    elif selector is None:
        selector = _as_label(name, DEFAULT_LABEL if label is None else label)
    return Found(name, resolve_in(access, entry_name, selector), integer)


def find_row(access: Access, name: str) -> tuple | None:
    if "\0" in name or len(name) > aliases.MAX_NAME:
        return None
    return next(iter(sql.rows(_ENTRY, *(access.registry.pk, name) * 2)), None)


def _as_label(name: str, label: str) -> str:
    try:
        return clean_label(label)
    except Invalid:
        # Read as a selector, the label `v2` would quietly be the range 2.x.
        raise NotFound(ErrorCode.VERSION_NOT_FOUND, f"{name} has no label {label!r}.") from None
