"""Search over an entry's name, title, description, tags and latest text, in any letter case and script."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from registry.catalog.models import Entry
from registry.database import sql

MAX_WORDS = 10

_SAVE = """
    INSERT INTO catalog_searchwords (entry_id, words) VALUES (%s, %s)
    ON CONFLICT (entry_id) DO UPDATE SET words = excluded.words"""


def index_entry(entry: Entry, content: dict[str, Any] | None) -> None:
    """Call when the entry's description or latest content changes."""
    texts = [entry.name, entry.title, entry.description, *entry.tags, *_strings(content)]
    # Folded here, because SQLite's LIKE ignores case in ASCII alone. Each word is kept once.
    sql.rows(_SAVE, entry.pk, " ".join(set(" ".join(texts).casefold().split())))


def matching(entries: QuerySet[Entry], query: str) -> QuerySet[Entry]:
    for word in query.casefold().split()[:MAX_WORDS]:
        entries = entries.filter(search__words__contains=word)
    return entries


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings(
            [inner for key, inner in value.items() if key not in ("type", "role", "includes")]
        )
    elif isinstance(value, list):
        for inner in value:
            yield from _strings(inner)
