"""SQL for resolving a prompt by Langfuse's names and integers."""

from collections import namedtuple

from registry.catalog.aliases import MAX_INTEGER, MAX_NAME
from registry.catalog.queries import last_created_sql
from registry.database import sql

# An entry answers to its aliases, or to its own name if it has none.
_ENTRY = """
    SELECT e.id, e.name, e.type FROM catalog_entryalias a JOIN catalog_entry e ON e.id = a.entry_id
    WHERE a.registry_id = %s AND a.name = %s AND e.published_at IS NOT NULL
    UNION ALL
    SELECT e.id, e.name, e.type FROM catalog_entry e
    WHERE e.registry_id = %s AND e.name = %s AND e.published_at IS NOT NULL
    AND NOT EXISTS (SELECT 1 FROM catalog_entryalias WHERE entry_id = e.id)"""

_BY_INTEGER = """
    SELECT v.number FROM catalog_versionalias a JOIN catalog_version v ON v.id = a.version_id
    WHERE a.entry_id = %s AND a.number = %s"""

_LAST_CREATED = f"SELECT number FROM catalog_version WHERE id = ({last_created_sql('%s')})"

_FACTS = f"""
    SELECT (SELECT max(number) FROM catalog_versionalias WHERE version_id = v.id),
    ({last_created_sql("v.entry_id")}), (SELECT mustache FROM catalog_reading WHERE version_id = v.id), l.name
    FROM catalog_version v LEFT JOIN catalog_label l ON l.version_id = v.id WHERE v.id = %s"""


EntryRow = namedtuple("EntryRow", "id name type")
VersionFacts = namedtuple("VersionFacts", "integer labels is_mustache")


def find_entry(registry_id: int, name: str) -> EntryRow | None:
    if "\0" in name or len(name) > MAX_NAME:
        return None
    found = sql.rows(_ENTRY, registry_id, name, registry_id, name)
    return EntryRow(*found[0]) if found else None


def number_by_integer(entry_id: int, integer: int) -> str | None:
    found = sql.rows(_BY_INTEGER, entry_id, integer) if integer <= MAX_INTEGER else []
    return found[0][0] if found else None


def last_created_number(entry_id: int) -> str | None:
    found = sql.rows(_LAST_CREATED, entry_id)
    return found[0][0] if found else None


def version_facts(version_id: int) -> VersionFacts:
    """Its highest integer, and its labels, with `latest` if it was created last."""
    found = sql.rows(_FACTS, version_id)
    integer, last_created, is_mustache, _ = found[0]
    labels = sorted(label for *_, label in found if label)
    latest = ["latest"] if last_created == version_id else []
    return VersionFacts(integer, labels + latest, bool(is_mustache))
