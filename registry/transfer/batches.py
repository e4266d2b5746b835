"""Puts an import's items in order, and cuts them into batches, each of which is one request."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec import UNSET

from imprint_client.errors import Invalid
from imprint_client.references import split_reference
from imprint_core import jsontext
from imprint_core.content import includes
from imprint_core.files import MIB, check_size
from imprint_core.models import to_json
from registry.transfer import langfuse_tags
from registry.transfer.items import Found, Item, Outcome, refused

USUAL_ITEMS, USUAL_BYTES = 100, 2 * MIB
# What one entry's versions may take before they are cut, and as much again for what they build on.
MOST_ITEMS, MOST_BYTES = 1000, 7 * MIB
# The levels of JSON around an item's content in a request.
ENVELOPE = 3
# Far more than includes may nest, and far less than Python's stack holds.
MAX_RECURSION = 100

# An item as it is sent. Only the server checks it, so it may be malformed.
ItemJson = dict[str, Any]


class Batch(NamedTuple):
    items: list[ItemJson]
    # Items of earlier batches that these follow or include. A dry run kept none, so it needs them again.
    needs: list[ItemJson]

    def to_send(self, dry_run: bool, refs: Mapping[str, str]) -> list[ItemJson]:
        """`refs` are the versions that earlier batches gave, by source."""

        def numbered(item: ItemJson) -> ItemJson:
            # Without the versions before it, an item of a history would get another number.
            ref = refs.get(item["source"]) if "history" in item else None
            return item | {"version": ref.rpartition("@")[2]} if ref else item

        return [*map(numbered, self.needs), *self.items] if dry_run else self.items

    def own(self, outcomes: list[Outcome]) -> list[Outcome]:
        """Leaves out the outcomes of `needs`."""
        return outcomes[-len(self.items) :]


class Plan(NamedTuple):
    batches: list[Batch]
    # What could not be read, or need not be sent.
    settled: list[Outcome]

    @property
    def total(self) -> int:
        return len(self.settled) + sum(len(batch.items) for batch in self.batches)


@dataclass(eq=False)
class _Node:
    """An item in the graph of what must be imported before what."""

    item: Item
    json: ItemJson
    size: int
    stem: str
    # Its index in its group, and the node before it there.
    place: int
    previous: "_Node | None"
    included: list["_Node"] = field(default_factory=list)

    @property
    def unexpanded(self) -> list["_Node"]:
        """An exported version holds the text of its includes, and can be judged without them."""
        return self.included if self.item.typed is UNSET else []


# By stem. A group's items may end up in one entry, so the server must see them together.
_Groups = dict[str, list[_Node]]


def plan(found: Iterable[Found], limit: int | None = None) -> Plan:
    """`limit` is the most bytes that all items may take."""
    groups: _Groups = defaultdict(list)
    settled, total = [], 0
    for each in found:
        sent = to_json(each) if isinstance(each, Item) else {}
        size = len(json.dumps(sent) if sent else repr(each))
        total += size
        if limit:
            check_size(total, "Read out, the import", limit)
        if isinstance(each, Outcome):
            settled.append(each)
        # These two faults would make the server refuse a whole request, so the item is refused here.
        elif faults := jsontext.faults(sent, envelope=1):
            settled.append(refused(each.source, jsontext.sentence(faults[0])))
        elif size > 2 * MOST_BYTES:
            settled.append(refused(each.source, "The content is past the limit of 2 MiB."))
        else:
            group = groups[stem := each.stem]
            group.append(_Node(each, sent, size, stem, len(group), group[-1] if group else None))
    for stem, nodes in list(groups.items()):
        too_many = len(nodes) > MOST_ITEMS or (len(nodes) > 1 and _size(nodes) > MOST_BYTES)
        if too_many and any(node.item.is_by_title for node in nodes):
            cause = f"More than {MOST_ITEMS:,} items, or {MOST_BYTES // MIB} MiB, have the name {stem}."
            settled += [refused(node.item.source, cause) for node in groups.pop(stem)]
    if not groups:
        # With nothing else to import, passing over a file is no success.
        for outcome in settled:
            outcome.warning |= outcome.status == "skipped"
    nodes = [node for group in groups.values() for node in group]
    known = {repr(key): node for node in nodes for key in _known_as(node)}
    for node in nodes:
        node.included = [known[key] for key in map(repr, _asks_for(node.item)) if key in known]
    return Plan([Batch([node.json for node in nodes], _needs(nodes)) for nodes in _cut(groups)], settled)


def _known_as(node: _Node) -> Iterator[Any]:
    item = node.item
    yield node.stem
    yield node.stem, item.content_hash
    if name := item.langfuse_name:
        yield from ((name, "version", str(integer)) for integer in item.integers)
        yield from ((name, "label", label) for label in (*item.labels, "latest"))


def _asks_for(item: Item) -> Iterator[Any]:
    content = item.content
    if item.typed is not UNSET:
        # The server says what is wrong with pins that are not pins.
        with suppress(Invalid, LookupError, TypeError):
            yield from ((split_reference(pin["ref"]).name, pin["contentHash"]) for pin in content["includes"])
    elif isinstance(content, dict):
        yield from langfuse_tags.find(content) if item.is_from_langfuse else ()
        yield from (split_reference(each).name for each in includes.references(content))


def _in_order(groups: _Groups) -> list[_Node]:
    """Each item comes after its includes. A group stays together, unless two include each other's items."""
    order: list[_Node] = []
    taken = dict.fromkeys(groups, 0)
    seen: set[str] = set()

    def take_group(stem: str, depth: int) -> None:
        if stem not in seen and depth < MAX_RECURSION:
            seen.add(stem)
            for node in groups[stem]:
                for included in node.included:
                    take_group(included.stem, depth + 1)
            take_up_to(groups[stem][-1], ())

    def take_up_to(wanted: _Node, waiting: tuple[str, ...]) -> None:
        stem = wanted.stem
        while taken[stem] <= wanted.place and stem not in waiting and len(waiting) < MAX_RECURSION:
            node = groups[stem][taken[stem]]
            for included in node.included:
                take_up_to(included, (*waiting, stem))
            order.append(node)
            taken[stem] += 1

    for stem in groups:
        take_group(stem, 0)
    return order


def _cut(groups: _Groups) -> Iterator[list[_Node]]:
    """A batch ends between entries, unless it would grow past what a request may hold."""
    nodes: list[_Node] = []
    size = unfinished = 0
    for node in _in_order(groups):
        group = groups[node.stem]
        coming = [node] if unfinished else group
        most_items, most_bytes = (MOST_ITEMS, MOST_BYTES) if unfinished else (USUAL_ITEMS, USUAL_BYTES)
        if nodes and (len(nodes) + len(coming) > most_items or size + _size(coming) > most_bytes):
            yield nodes
            nodes, size = [], 0
        nodes.append(node)
        size += node.size
        unfinished += (node is group[0]) - (node is group[-1])
    if nodes:
        yield nodes


def _needs(nodes: list[_Node]) -> list[ItemJson]:
    seen, size = set(nodes), _size(nodes)
    needs: list[ItemJson] = []

    def need(node: _Node, depth: int) -> None:
        nonlocal size
        if node not in seen and depth <= includes.MAX_DEPTH:
            seen.add(node)
            for included in node.unexpanded:
                need(included, depth + 1)
            size += node.size
            if len(needs) < MOST_ITEMS and size <= 2 * MOST_BYTES:
                needs.append(node.json)

    for node in nodes:
        for earlier in filter(None, [node.previous, *node.unexpanded]):
            need(earlier, 0)
    return needs


def _size(nodes: list[_Node]) -> int:
    return sum(node.size for node in nodes)
