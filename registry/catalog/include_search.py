"""The text prompts that an entry could include."""

from itertools import islice

from django.db.models import Case, Q, Value, When
from django.db.models.functions import Concat

from imprint_core.content.includes import MAX_DEPTH
from imprint_core.content.models import Prompt
from registry.catalog.access import Access
from registry.catalog.entries import search_entries
from registry.catalog.models import Entry, EntryType, Visibility
from registry.catalog.search import MAX_WORDS
from registry.database.transactions import snapshot


def find_includable(access: Access, name: str, query: str, limit: int) -> list[Entry]:
    """`query` holds words of a reference or a title. A pasted include or selector finds its prompt too."""
    query = query.partition("@")[0].strip("{}> \t").lower()
    found = (
        search_entries(access.actor)
        .filter(Q(registry=access.registry) | Q(registry__visibility=Visibility.PUBLIC))
        .filter(type=EntryType.PROMPT, latest__include_depth__lt=MAX_DEPTH)
        .filter(latest__canonical__contains='"template":')
        .exclude(registry=access.registry, name=name)
        .annotate(reference=Concat("registry__slug", Value("/"), "name"))
    )
    for word in query.split()[:MAX_WORDS]:
        # A reference may start with its organization.
        found = found.filter(Q(reference__contains="/".join(word.split("/")[-2:])) | Q(title__icontains=word))
    exact = Case(When(Q(reference=query) | Q(name=query), then=0), default=1)
    own = Case(When(registry=access.registry, then=0), default=1)
    entries = found.defer(None).order_by(exact, own, "reference")
    # Only a transaction reads rows as they are needed.
    with snapshot():
        # A chat prompt may have a key named "template" in its config.
        return list(islice(filter(_is_text, entries.iterator(limit)), limit))


def _is_text(entry: Entry) -> bool:
    content = entry.latest and entry.latest.parsed
    return isinstance(content, Prompt) and bool(content.template)
