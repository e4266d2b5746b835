"""Cutting an import into batches, each of which is one request."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from imprint_core import jsontext
from imprint_core.content.includes import MAX_DEPTH
from imprint_core.files import MIB, check_size
from registry.transfer.items import Found, Item, Outcome, is_by_title, refused
from registry.transfer.naming import stem_of
from registry.transfer.ordering import Groups, Node, in_order

USUAL_ITEMS, USUAL_BYTES = 100, 2 * MIB
# What one entry's versions may take before they are cut, and as much again for what they build on.
MOST_ITEMS, MOST_BYTES = 1000, 7 * MIB
# The levels of JSON around an item's content in a request.
ENVELOPE = 3


@dataclass
class Batch:
    items: list[Item] = field(default_factory=list)
    # Items of earlier batches that these follow or include. A dry run kept none, so it needs them again.
    needs: list[Item] = field(default_factory=list)

    def to_send(self, dry_run: bool, refs: Mapping[str, str]) -> list[Item]:
        """`refs` are the versions that earlier batches gave, by source."""
        return [_numbered(item, refs) for item in self.needs] + self.items if dry_run else self.items

    def own(self, outcomes: list[Outcome]) -> list[Outcome]:
        return outcomes[-len(self.items) :]


def _numbered(item: Item, refs: Mapping[str, str]) -> Item:
    """Without the versions before it, one of a history would get another number."""
    ref = refs.get(item["source"]) if "history" in item else None
    return item | {"version": ref.rpartition("@")[2]} if ref else item


@dataclass
class Plan:
    batches: list[Batch]
    # What could not be read, or need not be sent.
    settled: list[Outcome]

    @property
    def total(self) -> int:
        return len(self.settled) + sum(len(batch.items) for batch in self.batches)


def plan(found: Iterable[Found], limit: int | None = None) -> Plan:
    """`limit` is the most bytes that all items may take."""
    groups: Groups = defaultdict(list)
    settled, total = [], 0
    for item in found:
        size = len(json.dumps(item) if isinstance(item, dict) else repr(item))
        total += size
        if limit:
            check_size(total, "Read out, the import", limit)
        if outcome := item if isinstance(item, Outcome) else _unsendable(item, size):
            settled.append(outcome)
        elif isinstance(item, dict):
            groups[stem_of(item)].append(Node(item, size, stem_of(item)))
    for stem, nodes in list(groups.items()):
        too_many = len(nodes) > MOST_ITEMS or (len(nodes) > 1 and _size(nodes) > MOST_BYTES)
        if too_many and any(is_by_title(node.item) for node in nodes):
            cause = f"More than {MOST_ITEMS:,} items, or {MOST_BYTES // MIB} MiB, have the name {stem}."
            settled += [refused(node.item["source"], cause) for node in groups.pop(stem)]
    if not groups:
        # With nothing else to import, passing over a file is no success.
        for outcome in settled:
            outcome.warning |= outcome.status == "skipped"
    return Plan([Batch(_items(nodes), _items(_needs(nodes))) for nodes in _cut(groups)], settled)


def _unsendable(item: Item, size: int) -> Outcome | None:
    """What would make the server refuse a whole request is refused here, for this item alone."""
    if faults := jsontext.faults(item, envelope=1):
        return refused(item["source"], jsontext.sentence(faults[0]))
    if size > 2 * MOST_BYTES:
        return refused(item["source"], "The content is past the limit of 2 MiB.")
    return None


def _cut(groups: Groups) -> Iterator[list[Node]]:
    """A batch ends between entries, unless it would grow past what a request may hold."""
    nodes: list[Node] = []
    size = unfinished = 0
    for node in in_order(groups):
        group = groups[node.stem]
        coming, most = (
            ([node], (MOST_ITEMS, MOST_BYTES)) if unfinished else (group, (USUAL_ITEMS, USUAL_BYTES))
        )
        if nodes and (len(nodes) + len(coming) > most[0] or size + _size(coming) > most[1]):
            yield nodes
            nodes, size = [], 0
        nodes.append(node)
        size += node.size
        unfinished += (node is group[0]) - (node is group[-1])
    if nodes:
        yield nodes


def _needs(nodes: list[Node]) -> list[Node]:
    seen, size = set(nodes), _size(nodes)
    needs: list[Node] = []

    def need(node: Node, depth: int) -> None:
        nonlocal size
        if node not in seen and depth <= MAX_DEPTH:
            seen.add(node)
            for included in _unwritten(node):
                need(included, depth + 1)
            size += node.size
            if len(needs) < MOST_ITEMS and size <= 2 * MOST_BYTES:
                needs.append(node)

    for node in nodes:
        for earlier in filter(None, [node.previous, *_unwritten(node)]):
            need(earlier, 0)
    return needs


def _unwritten(node: Node) -> list[Node]:
    """An exported version holds the text of its includes, and can be judged without them."""
    return [] if "typed" in node.item else node.included


def _items(nodes: list[Node]) -> list[Item]:
    return [node.item for node in nodes]


def _size(nodes: list[Node]) -> int:
    return sum(node.size for node in nodes)
