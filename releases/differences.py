"""How one package differs from another. The older side is None for a first release."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from typing import Any, TypeVar

from msgspec import UNSET, UnsetType, field
from msgspec.structs import asdict, replace

from imprint_core.models import Model, to_json
from releases.documents import JsonObject, given, same
from releases.packages import Package, PackageFile
from releases.project.definitions import NodeDefinition, Prompt
from releases.project.lock import Pin
from releases.worddiff import word_diff

K = TypeVar("K")
V = TypeVar("V")
# Each kind of change, in the order in which they are listed, with the fields of a node that count as it.
KINDS = {
    "prompt": (),
    "source": ("source_revision", "builders_sha256"),
    "contract": (),
    "model": ("model", "parameters"),
    "provider": ("provider",),
    "configuration": ("configuration_sha256", "limits"),
    "context_policy": ("context_policy",),
    "dependencies": ("lock",),
}
_KIND_OF_FIELD = {name: kind for kind, names in KINDS.items() for name in names}
Differ = Callable[[str | None, str | None], list[str]]
# A node's name, and its definition on the older and the newer side.
NodePairs = Iterator[tuple[str, NodeDefinition | None, NodeDefinition | None]]


class Transition(Model):
    before: str | None
    after: str | None

    def __str__(self) -> str:
        """`a`, or `a -> b` where both sides exist and differ."""
        return " -> ".join(dict.fromkeys(side for side in (self.before, self.after) if side))


class PromptDifference(Model):
    node: str
    prompt: str
    change: str
    origin: Transition
    role: Transition
    before: str | None
    after: str | None
    diff: list[str]
    # Only where a side is Jinja, so that the digest of any other plan is what it always was.
    syntax: Transition | UnsetType = UNSET

    @property
    def facts(self) -> str:
        """Such as `system, file:a.md, plain -> jinja`."""
        return ", ".join(str(fact) for fact in (self.role, self.origin, self.syntax) if fact)


class Detail(Model):
    """A difference in anything but a prompt's text."""

    node: str
    kind: str
    field: str
    before: Any
    after: Any


class Differences(Model):
    # The kinds of change, in the order of KINDS.
    changes: list[str]
    text_differences: list[PromptDifference]
    details: list[Detail]


class PinVersion(Model):
    version: str
    archive_sha256: str


class MovedPin(Model):
    name: str
    change: str
    old: PinVersion | None = field(name="from")
    new: PinVersion | None = field(name="to")

    @property
    def versions(self) -> str:
        return " -> ".join(side.version for side in (self.old, self.new) if side)


class PinDifference(MovedPin):
    before: str | None
    after: str | None
    diff: list[str]
    not_installed: list[str]


def compare(old: PackageFile | None, new: PackageFile | None, differ: Differ = word_diff) -> Differences:
    prompts: list[PromptDifference] = []
    details: list[Detail] = []
    for pair in _node_pairs(*(side.package.nodes if side else {} for side in (old, new))):
        prompts += _prompt_differences(*pair, differ)
        details += _details(*pair)
    # What a pin changes counts among the kinds. Its values stay out, because the pin may be private.
    kinds = {detail.kind for detail in details + running_details(old, new)}
    changes = [kind for kind in KINDS if kind in kinds or (kind == "prompt" and prompts)]
    return Differences(changes=changes, text_differences=prompts, details=details)


def running_details(old: PackageFile | None, new: PackageFile | None) -> list[Detail]:
    """What differs beyond prompt text, with all that the nodes take from their pins."""
    return [detail for pair in _running_pairs(old, new) for detail in _details(*pair)]


def widenings(old: PackageFile | None, new: PackageFile) -> list[str]:
    """What the nodes of `new` may do that those of `old` may not."""
    found = []
    for name, before, node in _running_pairs(old, new):
        known = {tool.name: tool for tool in before.contract.tools} if before else {}
        for tool in node.contract.tools if node else []:
            was = known.get(tool.name)
            if was is None:
                holding = f", holding {', '.join(tool.permissions)}" if tool.permissions else ""
                found.append(f"{name} gets the new tool {tool.name}{holding}")
                continue
            if was.node != tool.node:
                found.append(f"{name}'s tool {tool.name} now runs {tool.node or 'outside any node'}")
            gained = (permission for permission in tool.permissions if permission not in was.permissions)
            found += (f"{name}'s tool {tool.name} gets the permission {permission}" for permission in gained)
    return found


def incompatibilities(old: PackageFile | None, new: PackageFile) -> list[str]:
    type_changes = [
        f"{name}'s {side} type changes"
        for name, was, now in _running_pairs(old, new)
        for side in ("input", "output")
        if was and now and not same(getattr(was.contract, side), getattr(now.contract, side))
    ]
    return type_changes + widenings(old, new)


def moved_pins(old: Sequence[Pin], new: Sequence[Pin]) -> list[MovedPin]:
    """The pins that changed, are new or were dropped."""
    dropped, added = _only_in(old, new), _only_in(new, old)
    return [
        MovedPin(name=name, change="changed" if a and b else "new" if b else "dropped", old=a, new=b)
        for name in sorted(dropped | added)
        for a, b in zip_longest(dropped[name], added[name])
    ]


def pin_differences(old: PackageFile | None, new: PackageFile | None) -> list[PinDifference]:
    """The text of each moved pin, on the sides where it travels with the package file."""
    found = []
    for move in moved_pins(old.pins if old else [], new.pins if new else []):
        contents, absent = moved_contents(move, old, new)
        before, after = (_content_text(content) if content else None for content in contents)
        diff = [] if absent else word_diff(before, after)
        found.append(
            PinDifference(**asdict(move), before=before, after=after, diff=diff, not_installed=absent)
        )
    return found


def moved_contents(
    move: MovedPin, old: PackageFile | None, new: PackageFile | None
) -> tuple[list[JsonObject | None], list[str]]:
    """A moved pin's content before and after, and the ids of the sides whose package file lacks it."""
    contents, missing = [], []
    for file, side in ((old, move.old), (new, move.new)):
        pin = f"{move.name}@{side.version}" if side else None
        contents.append(file.installed.get(pin) if file and pin else None)
        missing += [pin] if pin and not contents[-1] else []
    return contents, missing


def _only_in(ours: Sequence[Pin], theirs: Sequence[Pin]) -> dict[str, list[PinVersion]]:
    seen, versions = {(pin.id, pin.archive_sha256) for pin in theirs}, defaultdict(list)
    for key, pin in {(pin.id, pin.archive_sha256): pin for pin in ours}.items():
        if key not in seen:
            versions[pin.name].append(PinVersion(version=pin.version, archive_sha256=pin.archive_sha256))
    return versions


def _node_pairs(old: dict[str, NodeDefinition], new: dict[str, NodeDefinition]) -> NodePairs:
    """Nodes pair by name, but an agent's entry nodes pair whatever they are called. Each comes first."""
    if old and new:
        (_, entry), *delegates = old.items()
        old = dict(delegates) | {next(iter(new)): entry}
    return _paired(old, new)


def _running_pairs(old: PackageFile | None, new: PackageFile | None) -> NodePairs:
    if old and new:
        old, new = old.with_text_of(new), new.with_text_of(old)
    return _node_pairs(*(side.running_nodes() if side else {} for side in (old, new)))


def _prompt_differences(
    node: str, old: NodeDefinition | None, new: NodeDefinition | None, differ: Differ
) -> Iterator[PromptDifference]:
    before, after = ({prompt.name: prompt for prompt in side.prompts} if side else {} for side in (old, new))
    order = [[name for name in ours if name in theirs] for ours, theirs in ((before, after), (after, before))]
    reordered = {name for name, other in zip(*order, strict=True) if name != other}
    for name, was, now in _paired(before, after):
        if was and now and _unpinned(was) == _unpinned(now):
            if name not in reordered:
                continue
            change = "reordered"
        else:
            change = "changed" if was and now else "added" if now else "removed"
        texts = [given(prompt.text) if prompt else None for prompt in (was, now)]
        syntaxes = [_syntax(prompt) for prompt in (was, now)]
        yield PromptDifference(
            node=node,
            prompt=name,
            change=change,
            origin=Transition(before=_origin(was) if was else None, after=_origin(now) if now else None),
            role=Transition(before=was.role if was else None, after=now.role if now else None),
            before=texts[0],
            after=texts[1],
            diff=differ(*texts),
            syntax=Transition(before=syntaxes[0], after=syntaxes[1]) if "jinja" in syntaxes else UNSET,
        )


def _details(node: str, old: NodeDefinition | None, new: NodeDefinition | None) -> Iterator[Detail]:
    if old and new and old.node != new.node:
        yield Detail(node=node, kind="source", field="name", before=old.node, after=new.node)
    for (kind, name), was, now in _paired(_facts(old) if old else {}, _facts(new) if new else {}):
        # A prompt that comes or goes is among the text differences already.
        if not same(was, now) and (not name.startswith("pin of") or (was and now)):
            yield Detail(node=node, kind=kind, field=name, before=was, after=now)
    before, after = ([tool.name for tool in side.contract.tools] if side else [] for side in (old, new))
    if before != after and set(before) == set(after):
        yield Detail(node=node, kind="contract", field="order of tools", before=before, after=after)


def _facts(node: NodeDefinition) -> dict[tuple[str, str], Any]:
    """All that is compared beyond prompt text, by its kind and its name."""
    facts = {(kind, name): getattr(node, name, None) or None for name, kind in _KIND_OF_FIELD.items()}
    if isinstance(node, Package) and node.overridden:
        for name, value in node.overridden.items():
            facts[_KIND_OF_FIELD[name], f"{name} in the project's files"] = value
    facts["contract", "input type"] = node.contract.input
    facts["contract", "output type"] = node.contract.output
    for tool in node.contract.tools:
        facts["contract", f"tool {tool.name}"] = {k: v for k, v in to_json(tool).items() if k != "name"}
    for prompt in node.prompts:
        if prompt.origin == "package":
            facts["dependencies", f"pin of the prompt {prompt.name}"] = prompt.source
    return facts


def _unpinned(prompt: Prompt) -> Prompt:
    """A pin that moves is a change of dependencies, not of the prompt that uses it."""
    name = str(prompt.source).partition("@")[0]
    return replace(prompt, source=name) if prompt.origin == "package" else prompt


def _origin(prompt: Prompt) -> str:
    return prompt.origin if prompt.source is UNSET else f"{prompt.origin}:{prompt.source}"


def _syntax(prompt: Prompt | None) -> str | None:
    return None if prompt is None or prompt.origin == "package" else prompt.syntax or "plain"


def _content_text(content: JsonObject) -> str:
    """A registry entry as text: a plain prompt as it is, anything more with a title over each part."""
    from imprint_core.compare.contents import compare as compare_content

    if content.keys() <= {"type", "template"}:
        return str(content.get("template", ""))
    syntax = f"## Syntax\n{content['syntax']}\n\n" if "syntax" in content else ""
    return syntax + "\n\n".join(
        "\n".join([f"## {section['title']}", *(line["text"] for line in section["lines"])])
        for section in compare_content(content, content)["text"]
    )


def _paired(old: dict[K, V], new: dict[K, V]) -> Iterator[tuple[K, V | None, V | None]]:
    return ((key, old.get(key), new.get(key)) for key in new | old)
