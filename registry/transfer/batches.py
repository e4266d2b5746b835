"""Cutting an import into batches, each of which is one request and one short transaction."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from imprint_client.references import split_reference
from registry.content import includes, jsontext
from registry.content.files import MIB, check_size
from registry.transfer.items import Found, Item, Outcome, refused
from registry.transfer.naming import slug

USUAL_ITEMS, USUAL_BYTES = 100, 2 * MIB
# What one entry's versions may take before they are cut, and as much again for what they include.
MOST_ITEMS, MOST_BYTES = 1000, 7 * MIB
# The levels of JSON around an item's content in a request.
ENVELOPE = 3


@dataclass
class Batch:
    items: list[Item] = field(default_factory=list)
    # Items of earlier batches that these include. A dry run kept none of them, so it needs them again.
    needs: list[Item] = field(default_factory=list)

    def to_send(self, dry_run: bool) -> list[Item]:
        return self.needs + self.items if dry_run else self.items

    def own(self, outcomes: list[Outcome]) -> list[Outcome]:
        return outcomes[-len(self.items) :]


@dataclass
class Plan:
    batches: list[Batch]
    # What could not be read, or need not be sent.
    settled: list[Outcome]

    @property
    def total(self) -> int:
        return len(self.settled) + sum(len(batch.items) for batch in self.batches)


@dataclass
class _Group:
    """Items that may end up in one entry, and so must be judged together."""

    items: list[Item] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    includes: dict[str, None] = field(default_factory=dict)


def plan(found: Iterable[Found], limit: int | None = None) -> Plan:
    """`limit` is the most bytes that all items may take."""
    groups: dict[str, _Group] = defaultdict(_Group)
    settled, total = [], 0
    for item in found:
        size = len(json.dumps(item) if isinstance(item, dict) else repr(item))
        total += size
        if limit:
            check_size(total, "Read out, the import", limit)
        if outcome := item if isinstance(item, Outcome) else _unsendable(item, size):
            settled.append(outcome)
        elif isinstance(item, dict):
            group = groups[slug(item.get("name") or item.get("langfuseName") or item["title"])]
            group.items.append(item)
            group.sizes.append(size)
            references = includes.references(item.get("typed", item["content"]))
            group.includes |= dict.fromkeys(split_reference(each).name for each in references)
    for name, group in list(groups.items()):
        if len(list(_pieces(group))) > 1 and any(
            "title" in each and "name" not in each for each in group.items
        ):
            cause = f"More than {MOST_ITEMS:,} items, or {MOST_BYTES // MIB} MiB, have the name {name}."
            settled += [refused(each["source"], cause) for each in groups.pop(name).items]
    return Plan(list(_batches(dict(groups))), settled)


def _unsendable(item: Item, size: int) -> Outcome | None:
    """What would make the server refuse a whole request is refused here, for this item alone."""
    if faults := jsontext.faults(item, envelope=1):
        return refused(item["source"], jsontext.sentence(faults[0]))
    if size > 2 * MOST_BYTES:
        return refused(item["source"], "The content is past the limit of 2 MiB.")
    return None


def _included_first(groups: dict[str, _Group], names: Iterable[str]) -> list[str]:
    """These names and those that they include, each after its includes."""
    seen: set[str] = set()
    order = []

    def visit(name: str, depth: int) -> None:
        if name in groups and name not in seen and depth <= 4 * includes.MAX_DEPTH:
            seen.add(name)
            for included in groups[name].includes:
                visit(included, depth + 1)
            order.append(name)

    for name in names:
        visit(name, 0)
    return order


def _pieces(group: _Group) -> Iterator[tuple[list[Item], int]]:
    piece: list[Item] = []
    total = 0
    for item, size in zip(group.items, group.sizes, strict=True):
        if piece and (len(piece) == MOST_ITEMS or total + size > MOST_BYTES):
            yield piece, total
            piece, total = [], 0
        piece.append(item)
        total += size
    yield piece, total


def _batches(groups: dict[str, _Group]) -> Iterator[Batch]:
    items: list[Item] = []
    names: list[str] = []
    total = 0
    for name in _included_first(groups, groups):
        for piece, size in _pieces(groups[name]):
            if items and (len(items) + len(piece) > USUAL_ITEMS or total + size > USUAL_BYTES):
                yield Batch(items, _needs(groups, names, total))
                items, names, total = [], [], 0
            items += piece
            names.append(name)
            total += size
    if items:
        yield Batch(items, _needs(groups, names, total))


def _needs(groups: dict[str, _Group], names: list[str], used: int) -> list[Item]:
    needs: list[Item] = []
    for group in (groups[name] for name in _included_first(groups, names) if name not in names):
        used += sum(group.sizes)
        if len(needs) + len(group.items) > MOST_ITEMS or used > 2 * MOST_BYTES:
            break
        needs += group.items
    return needs
