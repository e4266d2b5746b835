"""How one package differs from another. The older side is None for a first release."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from releases.documents import Document, same
from releases.marking import Marker, marked
from releases.packages import nodes_of, running_nodes, with_text_of

KINDS = (
    "prompt",
    "source",
    "contract",
    "model",
    "provider",
    "configuration",
    "context_policy",
    "dependencies",
)
_KIND_OF_FIELD = {
    "source_revision": "source",
    "builders_sha256": "source",
    "model": "model",
    "parameters": "model",
    "provider": "provider",
    "configuration_sha256": "configuration",
    "limits": "configuration",
    "context_policy": "context_policy",
    "lock": "dependencies",
}
# A node's name, and its definition on the older and the newer side; empty where it has none.
NodePairs = list[tuple[str, Document, Document]]


def compare(old: Document | None, new: Document | None, mark: Marker = marked) -> Document:
    """Of two package files: the kinds of change, the prompts' text, and all that goes beyond it."""
    prompts: list[Document] = []
    details: list[Document] = []
    for pair in _node_pairs(*(nodes_of(side and side["package"]) for side in (old, new))):
        prompts += _prompt_differences(*pair, mark)
        details += _details(*pair)
    # What a pin changes counts among the kinds. Its values stay out, because the pin may be private.
    kinds = {detail["kind"] for detail in details + running_details(old, new)}
    return {
        "changes": [kind for kind in KINDS if kind in kinds or (kind == "prompt" and prompts)],
        "text_differences": prompts,
        "details": details,
    }


def running_details(old: Document | None, new: Document | None) -> list[Document]:
    """What differs beyond prompt text, with all that the nodes take from their pins."""
    return [detail for pair in _running_pairs(old, new) for detail in _details(*pair)]


def widenings(old: Document | None, new: Document) -> list[str]:
    """What the nodes of the package file `new` may do that those of `old` may not."""
    found = []
    for name, before, node in _running_pairs(old, new):
        known = _by_name(_tools(before))
        for tool in _tools(node):
            was = known.get(tool["name"])
            if was is None:
                holding = f", holding {', '.join(tool['permissions'])}" if tool["permissions"] else ""
                found.append(f"{name} gets the new tool {tool['name']}{holding}")
                continue
            if was["node"] != tool["node"]:
                found.append(f"{name}'s tool {tool['name']} now runs {tool['node'] or 'outside any node'}")
            found += (
                f"{name}'s tool {tool['name']} gets the permission {permission}"
                for permission in tool["permissions"]
                if permission not in was["permissions"]
            )
    return found


def incompatibilities(old: Document | None, new: Document) -> list[str]:
    type_changes = [
        f"{name}'s {side} type changes"
        for name, was, now in _running_pairs(old, new)
        for side in ("input", "output")
        if was and now and not same(was["contract"][side], now["contract"][side])
    ]
    return type_changes + widenings(old, new)


def moved_pins(old: Document | None, new: Document | None) -> list[Document]:
    """Of two packages, or anything else with `pins`: those that changed, are new or were dropped."""
    sides: dict[str, tuple[list[Document], list[Document]]] = defaultdict(lambda: ([], []))
    before, after = ({(pin["id"], pin["archive_sha256"]): pin for pin in _pins(side)} for side in (old, new))
    for index, (ours, theirs) in enumerate(((before, after), (after, before))):
        for key, pin in ours.items():
            if key not in theirs:
                sides[pin["name"]][index].append({key: pin[key] for key in ("version", "archive_sha256")})
    moved = []
    for name, (dropped, added) in sorted(sides.items()):
        for was, now in (pair for _, pair in _paired(dict(enumerate(dropped)), dict(enumerate(added)))):
            change = "changed" if was and now else "new" if now else "dropped"
            moved.append({"name": name, "change": change, "from": was, "to": now})
    return moved


def pin_differences(old: Document | None, new: Document | None) -> list[Document]:
    """The text of each moved pin, on the sides where it travels with the package file."""
    differences = []
    for move in moved_pins(old and old["package"], new and new["package"]):
        contents, missing = moved_contents(move, old, new)
        texts = [_content_text(content) if content else None for content in contents]
        diff = [] if missing else marked(*texts)
        differences.append(
            move | {"before": texts[0], "after": texts[1], "diff": diff, "not_installed": missing}
        )
    return differences


def moved_contents(
    move: Document, old: Document | None, new: Document | None
) -> tuple[list[Document | None], list[str]]:
    """A moved pin's content before and after, and the ids of the sides whose package file lacks it."""
    contents, missing = [], []
    for document, side in ((old, move["from"]), (new, move["to"])):
        pin = side and f"{move['name']}@{side['version']}"
        contents.append(document["dependency_graph"]["installed"].get(pin) if document else None)
        missing += [pin] if pin and not contents[-1] else []
    return contents, missing


def _node_pairs(old: Document, new: Document) -> NodePairs:
    """Nodes pair by name, but an agent's entry nodes pair whatever they are called. Each comes first."""
    if old and new:
        (_, entry), *delegates = old.items()
        old = dict(delegates) | {next(iter(new)): entry}
    return [(name, was or {}, now or {}) for name, (was, now) in _paired(old, new)]


def _running_pairs(old: Document | None, new: Document | None) -> NodePairs:
    if old and new:
        old, new = with_text_of(old, new), with_text_of(new, old)
    return _node_pairs(running_nodes(old), running_nodes(new))


def _prompt_differences(node: str, old: Document, new: Document, mark: Marker) -> Iterator[Document]:
    before, after = _by_name(old.get("prompts", [])), _by_name(new.get("prompts", []))
    order = [[name for name in ours if name in theirs] for ours, theirs in ((before, after), (after, before))]
    reordered = {name for name, other in zip(*order, strict=True) if name != other}
    for name, (was, now) in _paired(before, after):
        if was and now and _unpinned(was) == _unpinned(now):
            if name not in reordered:
                continue
            change = "reordered"
        else:
            change = "changed" if was and now else "added" if now else "removed"
        texts = [prompt and prompt.get("text") for prompt in (was, now)]
        yield {
            "node": node,
            "prompt": name,
            "change": change,
            "origin": {"before": was and _origin(was), "after": now and _origin(now)},
            "role": {"before": was and was["role"], "after": now and now["role"]},
            "before": texts[0],
            "after": texts[1],
            "diff": mark(*texts),
        }


def _details(node: str, old: Document, new: Document) -> Iterator[Document]:
    if old and new and old["node"] != new["node"]:
        yield {"node": node, "kind": "source", "field": "name", "before": old["node"], "after": new["node"]}
    for (kind, field), (was, now) in _paired(_facts(old), _facts(new)):
        # A prompt that comes or goes is among the text differences already.
        if not same(was, now) and (not field.startswith("pin of") or (was and now)):
            yield {"node": node, "kind": kind, "field": field, "before": was, "after": now}
    orders = [[tool["name"] for tool in _tools(side)] for side in (old, new)]
    if orders[0] != orders[1] and set(orders[0]) == set(orders[1]):
        yield {
            "node": node,
            "kind": "contract",
            "field": "order of tools",
            "before": orders[0],
            "after": orders[1],
        }


def _facts(node: Document) -> dict[tuple[str, str], Any]:
    facts = {(kind, field): node.get(field) or None for field, kind in _KIND_OF_FIELD.items()}
    for field, value in node.get("overridden", {}).items():
        facts[_KIND_OF_FIELD[field], f"{field} in the project's files"] = value
    for side in ("input", "output"):
        facts["contract", f"{side} type"] = node.get("contract", {}).get(side)
    for tool in _tools(node):
        facts["contract", f"tool {tool['name']}"] = {key: tool[key] for key in tool if key != "name"}
    for prompt in node.get("prompts", []):
        if prompt["origin"] == "package":
            facts["dependencies", f"pin of the prompt {prompt['name']}"] = prompt["source"]
    return facts


def _unpinned(prompt: Document) -> Document:
    """A pin that moves is a change of dependencies, not of the prompt that uses it."""
    return (
        prompt | {"source": prompt["source"].partition("@")[0]} if prompt["origin"] == "package" else prompt
    )


def _origin(prompt: Document) -> str:
    return f"{prompt['origin']}:{prompt['source']}" if "source" in prompt else prompt["origin"]


def _content_text(content: Document) -> str:
    """A registry entry as text: a plain prompt as it is, anything more with a title over each part."""
    from imprint_core.compare.contents import compare as compare_content

    if content.keys() <= {"type", "template"}:
        return str(content.get("template", ""))
    return "\n\n".join(
        "\n".join([f"## {section['title']}", *(line["text"] for line in section["lines"])])
        for section in compare_content(content, content)["text"]
    )


def _tools(node: Document) -> list[Document]:
    return node["contract"]["tools"] if node else []


def _pins(package: Document | None) -> list[Document]:
    return package.get("pins", []) if package else []


def _by_name(items: list[Document]) -> dict[str, Document]:
    return {item["name"]: item for item in items}


def _paired(old: dict[Any, Any], new: dict[Any, Any]) -> Iterator[tuple[Any, tuple[Any, Any]]]:
    return ((key, (old.get(key), new.get(key))) for key in new | old)
