"""The order of an import: each item after the one before it in its entry, and after its includes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from imprint_client.errors import Invalid
from imprint_client.references import split_reference
from imprint_core.content import includes
from registry.transfer import composed
from registry.transfer.items import Item

# Far more than includes may nest, and far less than Python's stack holds.
MAX_DEPTH = 100


@dataclass(eq=False)
class Node:
    item: Item
    size: int
    # Items that may end up in one entry have one stem, and must be judged together.
    stem: str
    place: int = 0
    previous: "Node | None" = None
    included: list["Node"] = field(default_factory=list)


Groups = dict[str, list[Node]]


def in_order(groups: Groups) -> list[Node]:
    """An entry's items stay together, unless two entries include versions of each other."""
    _link(groups)
    order: list[Node] = []
    taken = dict.fromkeys(groups, 0)

    def take_up_to(wanted: Node, waiting: tuple[str, ...]) -> None:
        stem = wanted.stem
        while taken[stem] <= wanted.place and stem not in waiting and len(waiting) < MAX_DEPTH:
            node = groups[stem][taken[stem]]
            for included in node.included:
                take_up_to(included, (*waiting, stem))
            order.append(node)
            taken[stem] += 1

    for stem in _included_first(groups):
        take_up_to(groups[stem][-1], ())
    return order


def _included_first(groups: Groups) -> list[str]:
    seen: set[str] = set()
    order = []

    def visit(stem: str, depth: int) -> None:
        if stem not in seen and depth < MAX_DEPTH:
            seen.add(stem)
            for node in groups[stem]:
                for included in node.included:
                    visit(included.stem, depth + 1)
            order.append(stem)

    for stem in groups:
        visit(stem, 0)
    return order


def _link(groups: Groups) -> None:
    known: dict[str, Node] = {}
    for nodes in groups.values():
        for place, node in enumerate(nodes):
            node.place, node.previous = place, nodes[place - 1] if place else None
            known |= {repr(key): node for key in _known_as(node)}
    for nodes in groups.values():
        for node in nodes:
            node.included = [known[key] for key in map(repr, _asks_for(node.item)) if key in known]


def _known_as(node: Node) -> Iterator[Any]:
    item = node.item
    yield node.stem
    yield node.stem, item.get("contentHash")
    if name := item.get("langfuseName"):
        yield from ((name, "version", str(integer)) for integer in item.get("integers", ()))
        yield from ((name, "label", label) for label in (*item.get("labels", ()), "latest"))


def _asks_for(item: Item) -> Iterator[Any]:
    content = item["content"]
    if "typed" in item:
        # The server says what is wrong with pins that are not pins.
        with suppress(Invalid, LookupError, TypeError):
            yield from ((split_reference(pin["ref"]).name, pin["contentHash"]) for pin in content["includes"])
    elif isinstance(content, dict):
        yield from composed.tags(content) if "langfuseName" in item else ()
        yield from (split_reference(each).name for each in includes.references(content))
