"""Search over an entry's name, title, description, tags and latest text, in any letter case and script.

A reference finds its entry too, as people paste one: from code, from an include, or as a page's address.
"""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from django.db.models import Case, Q, QuerySet, When

from imprint_client.references import MAX_REFERENCE_LENGTH
from registry.catalog import queries
from registry.catalog.models import Entry, Version

MAX_WORDS = 10

# An include, a reference whose range has spaces in it, or a word.
_TERM = re.compile(r"\{\{>[^{}]*\}\}|[^\s@]*@\S*(?:\s+[-<>=~^|\d]\S*)*|\S+")
_NAME = r"[a-z0-9][a-z0-9._-]*"
_ADDRESS = re.compile(rf"/(?:r|registries)/({_NAME})/(?:entries/)?({_NAME})")
_REFERENCE = re.compile(rf"(?:({_NAME})/)?((?:{_NAME})?)$")
_FINGERPRINT = re.compile(r"(?:sha256:)?([0-9a-f]{12,64})")
_PUNCTUATION = "\"'`“”‘’()[]{}<>,;:. "


def index_entry(entry: Entry, content: dict[str, Any] | None = None) -> None:
    """Call when the entry's description or latest version changes. Giving its content saves a query."""
    content = content or (entry.latest.content if entry.latest else None)
    texts = [entry.name, entry.title, entry.description, *entry.tags, *_strings(content)]
    # Folded here, because SQLite's LIKE ignores case in ASCII alone. Each word is kept once.
    queries.save_search_words(entry, " ".join(set(" ".join(texts).casefold().split())))


def matching(entries: QuerySet[Entry], query: str) -> QuerySet[Entry]:
    for term in _TERM.findall(query.casefold())[:MAX_WORDS]:
        in_words = Q(*(Q(search__words__contains=word) for word in term.split()[:MAX_WORDS]))
        entries = entries.filter(in_words | _referred_to(term, "name__contains"))
    return entries


def closest_first(entries: QuerySet[Entry], query: str) -> QuerySet[Entry]:
    """The entry that is named, then those whose names hold the query, then the rest."""
    term = query.strip().casefold()
    closeness = Case(
        When(Q(name=term) | _referred_to(term, "name"), then=0),
        When(Q(name__contains=term) | _referred_to(term, "name__contains"), then=1),
        default=2,
    )
    return entries.order_by(closeness, "name", "pk")


def _referred_to(term: str, name_lookup: str) -> Q:
    """The entries that a term stands for as a reference or a fingerprint. Empty for an ordinary word."""
    text = unquote(term).replace("\0", "").strip(_PUNCTUATION)
    if fingerprint := _FINGERPRINT.fullmatch(text):
        versions = Version.objects.filter(content_hash__startswith=f"sha256:{fingerprint[1]}")
        return Q(pk__in=versions.values("entry"))
    if "/" not in text and "@" not in text:
        return Q()
    path = re.split("[@?#]", text)[0][-MAX_REFERENCE_LENGTH:]
    found = _ADDRESS.search(path) or _REFERENCE.search(path)
    registry, name = found.groups() if found else ("", "")
    if registry:
        return Q(registry__slug=registry, **{name_lookup: name})
    return Q(name=name) if name else Q()


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings([value[key] for key in value if key not in ("type", "role", "includes")])
    elif isinstance(value, list):
        for inner in value:
            yield from _strings(inner)
