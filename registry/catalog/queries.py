"""SQL for resolving, publishing and counting usage, where an ORM query costs more to build than to run."""

from datetime import datetime
from typing import NamedTuple

from django.db import connection

from imprint_client.references import Selector
from registry.catalog import numbers
from registry.catalog.models import Entry, Label, Registry, Version, Withdrawal
from registry.database import sql

# Entry, key, selector, protocol, version.
Use = tuple[int, int, str, str, int]

_REGISTRIES = f"SELECT {sql.columns(Registry, 'r')} FROM catalog_registry r"
_ENTRY = f"SELECT {sql.columns(Entry, 'e')} FROM catalog_entry e WHERE registry_id = %s AND name = %s"
_VERSIONS = f"SELECT {sql.columns(Version, 'v')} FROM catalog_version v"

_RESOLVE = f"""
    SELECT {sql.columns(Version, "v")}, {sql.columns(Withdrawal, "w")},
        {sql.columns(Entry, "e")}, {sql.columns(Registry, "r")}
    FROM catalog_registry r JOIN catalog_entry e ON e.registry_id = r.id
    JOIN catalog_version v ON v.id = ({{}})
    LEFT JOIN catalog_withdrawal w ON w.version_id = v.id
    WHERE r.slug = %s AND e.name = %s AND (r.organization_id = %s OR r.visibility = 'public')"""

_SELECTED = {
    "latest": "e.latest_id",
    "exact": "SELECT id FROM catalog_version WHERE entry_id = e.id AND position = %s",
    "fingerprint": "SELECT id FROM catalog_version WHERE entry_id = e.id AND content_hash = %s",
    "label": "SELECT version_id FROM catalog_label WHERE entry_id = e.id AND name = %s",
    "range": """
        SELECT c.id FROM catalog_version c WHERE c.entry_id = e.id AND c.position >= %s AND c.position < %s
        AND NOT EXISTS (SELECT 1 FROM catalog_withdrawal WHERE version_id = c.id)
        ORDER BY c.position DESC LIMIT 1""",
}
_RESOLVE_BY_KIND = {kind: _RESOLVE.format(selected) for kind, selected in _SELECTED.items()}

_IS_MUSTACHE = "SELECT 1 FROM catalog_reading WHERE version_id = %s AND mustache"
_TOOL_CALLERS = "SELECT 1 FROM catalog_usage WHERE entry_id = %s AND protocol <> 'imprint' LIMIT 1"

_SUMMARY = f"""
    SELECT {sql.columns(Entry, "e")},
        v.id, v.number, v.canonical, EXISTS (SELECT 1 FROM catalog_withdrawal WHERE version_id = v.id),
        (SELECT number FROM catalog_version WHERE entry_id = e.id AND content_hash = %s),
        EXISTS (SELECT 1 FROM catalog_draft WHERE entry_id = e.id), EXISTS ({_TOOL_CALLERS % "e.id"})
    FROM catalog_entry e LEFT JOIN catalog_version v
        ON v.id = (SELECT id FROM catalog_version WHERE entry_id = e.id ORDER BY position DESC LIMIT 1)
    WHERE e.registry_id = %s AND e.name = %s"""


class Summary(NamedTuple):
    """All that most publishes need to know of a name."""

    entry: Entry | None = None
    # These four are of its highest version.
    version_id: int | None = None
    number: str | None = None
    canonical: str = ""
    withdrawn: bool = False
    # The number of the version that has the content already.
    same_content: str | None = None
    has_drafts: bool = False
    has_tool_callers: bool = False


def find_registry(slug: str) -> Registry | None:
    found = sql.rows(f"{_REGISTRIES} WHERE slug = %s", slug)
    return sql.load(Registry, found[0]) if found else None


def own_or_public_registries(organization_id: int) -> list[Registry]:
    found = sql.rows(f"{_REGISTRIES} WHERE organization_id = %s OR visibility = 'public'", organization_id)
    return [sql.load(Registry, row) for row in found]


def find_entry(registry: Registry, name: str) -> Entry | None:
    found = sql.rows(_ENTRY, registry.pk, name)
    return _entry(found[0], registry) if found else None


def summarize(registry: Registry, name: str, content_hash: str = "") -> Summary:
    for row in sql.rows(_SUMMARY, content_hash, registry.pk, name):
        return Summary(_entry(row, registry), *row[sql.width(Entry) :])
    return Summary()


def find_version(
    organization_id: int, slug: str, name: str, selector: Selector, registry: Registry | None = None
) -> Version | None:
    """With its withdrawal, entry and registry, if that is public or the organization's own."""
    for parameters in _parameters(selector):
        for row in sql.rows(_RESOLVE_BY_KIND[selector.kind], *parameters, slug, name, organization_id):
            version, row = sql.load(Version, row), row[sql.width(Version) :]
            version.cache_withdrawal(sql.load(Withdrawal, row) if row[0] else None)
            row = row[sql.width(Withdrawal) :]
            version.entry = _entry(row, registry or sql.load(Registry, row[sql.width(Entry) :]))
            return version
    return None


def _parameters(selector: Selector) -> list[tuple[str, ...]]:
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
    return sorted(bounds, key=lambda pair: pair[1], reverse=True)


def last_created_sql(entry: str, without: str = "0") -> str:
    """A query for the id of the version with the highest integer, among those that are not withdrawn."""
    return f"""
        SELECT a.version_id FROM catalog_versionalias a WHERE a.entry_id = {entry}
        AND a.version_id <> {without}
        AND NOT EXISTS (SELECT 1 FROM catalog_withdrawal WHERE version_id = a.version_id)
        ORDER BY a.number DESC LIMIT 1"""


def last_created(entry_id: int, without_id: int = 0) -> Version | None:
    """The version that tools which count 1, 2, 3 call the latest."""
    found = sql.rows(f"{_VERSIONS} WHERE id = ({last_created_sql('%s', '%s')})", entry_id, without_id)
    return sql.load(Version, found[0]) if found else None


def advance_entry(version: Version) -> None:
    """Notes a new version on its entry, whose latest it becomes unless that is higher."""
    statement = """
        UPDATE catalog_entry SET published_at = %s,
        latest_id = coalesce((SELECT id FROM catalog_version WHERE id = latest_id AND position > %s), %s)
        WHERE id = %s RETURNING latest_id"""
    entry, time = version.entry, version.published_at
    [(latest_id,)] = sql.rows(statement, _time(time), version.position, version.pk, entry.pk)
    entry.latest_id, entry.published_at = latest_id, time


def add_next_integer(version: Version) -> None:
    """Call inside `writing()`, beside an audited change to the entry."""
    statement = """
        INSERT INTO catalog_versionalias (entry_id, version_id, number) VALUES
        (%s, %s, (SELECT coalesce(max(number), 0) + 1 FROM catalog_versionalias WHERE entry_id = %s))"""
    sql.write(statement, version.entry_id, version.pk, version.entry_id)


def save_search_words(entry: Entry, words: str) -> None:
    statement = """
        INSERT INTO catalog_searchwords (entry_id, words) VALUES (%s, %s)
        ON CONFLICT (entry_id) DO UPDATE SET words = excluded.words"""
    sql.write(statement, entry.pk, words)


def save_label(label: Label) -> None:
    statement = """
        INSERT INTO catalog_label (entry_id, name, version_id, moved_at) VALUES (%s, %s, %s, %s)
        ON CONFLICT (entry_id, name)
        DO UPDATE SET version_id = excluded.version_id, moved_at = excluded.moved_at"""
    sql.rows(statement, label.entry_id, label.name, label.version_id, _time(label.moved_at))


def add_langfuse_metadata(version: Version, digest: str, mustache: bool, like_id: int) -> None:
    """It is Mustache if it is said to be, or if the version with that id is."""
    statement = f"""
        INSERT INTO catalog_reading (version_id, entry_id, digest, mustache)
        VALUES (%s, %s, %s, %s OR EXISTS ({_IS_MUSTACHE}))"""
    sql.write(statement, version.pk, version.entry_id, digest, mustache, like_id)


def is_mustache(version: Version) -> bool:
    return bool(sql.rows(_IS_MUSTACHE, version.pk))


def ids_with_langfuse_digest(entry: Entry, digest: str, limit: int) -> list[int]:
    statement = """
        SELECT version_id FROM catalog_reading WHERE entry_id = %s AND digest = %s
        ORDER BY version_id DESC LIMIT %s"""
    return [pk for (pk,) in sql.rows(statement, entry.pk, digest, limit)]


def has_tool_callers(entry: Entry) -> bool:
    return bool(sql.rows(_TOOL_CALLERS, entry.pk))


def is_counted(use: Use) -> bool:
    statement = """
        SELECT 1 FROM catalog_usage WHERE entry_id = %s AND key_id = %s AND selector = %s AND protocol = %s"""
    return bool(sql.rows(statement, *use[:4]))


def add_usage(counts: list[tuple[Use, int, datetime]]) -> None:
    statement = """
        INSERT INTO catalog_usage (entry_id, key_id, selector, protocol, version_id, count, last_seen)
        VALUES (%s, %s, %s, %s, %s, %s, %s)
        ON CONFLICT (entry_id, key_id, selector, protocol) DO UPDATE SET
            count = catalog_usage.count + excluded.count,
            version_id = CASE WHEN excluded.last_seen > catalog_usage.last_seen
                         THEN excluded.version_id ELSE catalog_usage.version_id END,
            last_seen = CASE WHEN excluded.last_seen > catalog_usage.last_seen
                        THEN excluded.last_seen ELSE catalog_usage.last_seen END"""
    with connection.cursor() as cursor:
        cursor.executemany(statement, [(*use, times, _time(at)) for use, times, at in counts])


def _entry(row: tuple, registry: Registry) -> Entry:
    entry = sql.load(Entry, row)
    entry.registry = registry
    return entry


def _time(moment: datetime) -> str | None:
    return connection.ops.adapt_datetimefield_value(moment)
