"""Finds the entry for a title or a Langfuse name, so that two prompts never share one by accident."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import count, takewhile
from typing import Any

from imprint_client import templates
from imprint_client.errors import ImprintError
from imprint_core.content.validation import seal
from registry.catalog.access import Access
from registry.catalog.entries import find_entry
from registry.catalog.models import Entry, EntryAlias
from registry.transfer.importing.baselines import by_source, source_of
from registry.transfer.importing.merging import CONTENT, field_digests
from registry.transfer.items import MAX_TITLE, Item
from registry.transfer.naming import is_name, numbered, slug


def name_for(access: Access, langfuse_name: str) -> str:
    """The entry that has this alias, or that has this very name and no alias, or else a free name.

    Call it inside `writing()`, publish, and keep the Langfuse name as an alias.
    """
    aliased = EntryAlias.objects.filter(registry=access.registry, name=langfuse_name)
    if name := aliased.values_list("entry__name", flat=True).first():
        return name
    stem = slug(langfuse_name)
    entry = find_entry(access, stem)
    if entry is None or (stem == langfuse_name and not entry.aliases.exists()):
        return stem
    return next(_free_names(access, stem, 2))


def names_for_titles(access: Access, items: list[Item]) -> list[str]:
    """A name for each of the items, whose titles all give one slug.

    An item keeps the entry that it had in an earlier import, whatever the order of the rows is now.
    """
    stem = items[0].stem
    taken = list(takewhile(bool, (find_entry(access, numbered(stem, number)) for number in count(1))))
    if not taken and len(items) == 1:
        return [stem]
    texts = [_Incoming(item) for item in items]
    sources = {text.source for text in texts}
    candidates = [
        each
        for each in map(_Candidate, filter(None, taken))
        if stem in (each.entry.name, slug(each.entry.title)) or not sources.isdisjoint(each.baselines)
    ]
    if len(texts) == len(candidates) == 1 and _same_title(texts[0], candidates[0]):
        return [stem]
    holders: dict[str, str] = {}
    for rule in _RULES:
        pairs = [(text, each) for text in texts if not text.name for each in candidates if rule(text, each)]
        if len(pairs) > 1:
            # Edited texts that share a title are told apart by what they still have in common.
            pairs.sort(key=lambda pair: -pair[0].likeness(pair[1].words))
        for text, each in pairs:
            if not text.name and holders.setdefault(each.entry.name, text.content) == text.content:
                text.name = each.entry.name
    placed = {content: name for name, content in holders.items()}
    unused = _free_names(access, stem, len(taken) + 1)
    for text in texts:
        if not text.name:
            text.name = placed[text.content] = placed.get(text.content) or next(unused)
    return [text.name for text in texts]


def _free_names(access: Access, stem: str, first: int) -> Iterator[str]:
    return (name for number in count(first) if not find_entry(access, name := numbered(stem, number)))


class _Incoming:
    """An item that needs a name."""

    def __init__(self, item: Item) -> None:
        self.item, self.stem = item, item.stem
        self.title = item.called.strip()[:MAX_TITLE]
        self.content = json.dumps(item.content)
        self.source = source_of(item)
        self.name = ""

    @cached_property
    def fields(self) -> dict[str, str]:
        with suppress(ImprintError):
            return field_digests(self.item.content)
        return {}

    @cached_property
    def words(self) -> set[str]:
        return _words(self.item.content)

    @cached_property
    def content_hash(self) -> str:
        with suppress(ImprintError):
            return seal(self.item.content).content_hash
        return ""

    def likeness(self, words: set[str]) -> float:
        return len(self.words & words) / (len(self.words | words) or 1)


class _Candidate:
    """An entry that may be an item's."""

    def __init__(self, entry: Entry) -> None:
        self.entry, self.latest = entry, entry.latest_id

    @cached_property
    def baselines(self) -> dict[str, Any]:
        return by_source(self.entry, CONTENT)

    @cached_property
    def hashes(self) -> dict[str, int]:
        return dict(self.entry.versions.values_list("content_hash", "pk"))

    @cached_property
    def words(self) -> set[str]:
        return _words(self.entry.latest.typed_content) if self.entry.latest else set()


def _words(content: Any) -> set[str]:
    return {word for _, text in templates.texts(content) for word in text.split()}


def _same_title(text: _Incoming, candidate: _Candidate) -> bool:
    """The entry has the title, or had it when it was imported."""
    return text.title == (candidate.entry.title or candidate.entry.name) or text.source in candidate.baselines


def _has_the_name(text: _Incoming, candidate: _Candidate) -> bool:
    """The entry is called what the title gives, and was not named after another title."""
    name, title = candidate.entry.name, candidate.entry.title
    if name != text.stem or not title:
        return name == text.stem
    stem, _, number = name.rpartition("-")
    if slug(title) == name:
        return is_name(text.title)
    return not (number.isdigit() and slug(title) == stem)


# Reasons to take a candidate for an item's entry, the strongest first.
_RULES: list[Callable[[_Incoming, _Candidate], bool]] = [
    lambda text, each: text.source in each.baselines and each.baselines[text.source]["fields"] == text.fields,
    lambda text, each: _same_title(text, each) and each.hashes.get(text.content_hash, 0) == each.latest,
    lambda text, each: _same_title(text, each) and text.content_hash in each.hashes,
    lambda text, each: text.source in each.baselines,
    _same_title,
    lambda text, each: text.content_hash in each.hashes,
    _has_the_name,
]
