"""Which names in a template are its inputs, and what it reads of them."""

from dataclasses import dataclass, field

from .parser import Node, TagError

MAX_PATH = 300

# Filters whose result has the items of their value, and those that give one item.
_SAME_ITEMS = frozenset("""d default list reject rejectattr reverse select selectattr sort unique""".split())
_ONE_ITEM = frozenset({"first", "last", "max", "min"})
_ATTRIBUTE_FIRST = frozenset({"groupby", "rejectattr", "selectattr"})


@dataclass
class Scopes:
    # All as ordered sets. A path is written `customer.name`, or `docs[].title` for each item of a list.
    variables: dict[str, None] = field(default_factory=dict)
    paths: dict[str, None] = field(default_factory=dict)
    read_outside_macros: set[str] = field(default_factory=set)
    # From each local name to the path of its value. If that is no input's, the path starts with the name.
    # It is empty for what can hold no input's attributes: `loop`, and a namespace.
    frames: list[dict[str, str]] = field(default_factory=lambda: [{}])

    def inputs(self) -> list[str]:
        """At the end of the text. A macro sees the names that are set below it too."""
        return [
            name for name in self.variables if name in self.read_outside_macros or not self.is_local(name)
        ]

    def is_local(self, name: str) -> bool:
        return any(name in frame for frame in self.frames)

    def bind(self, name: str, path: str | None = None) -> None:
        self.frames[-1][_allowed(name)] = name if path is None else path

    def read(self, node: Node) -> None:
        """Notes what this one step of an expression reads."""
        if node.kind == "name" and not self.is_local(node.text):
            self.variables[_allowed(node.text)] = None
            if not self.is_local("caller"):
                self.read_outside_macros.add(node.text)
        self.note(self.path(node))
        if (
            node.kind == "filter"
            and (attribute := _attribute(node))
            and (items := self.items(node.children[0]))
        ):
            self.note(f"{items}.{attribute}")

    def note(self, path: str | None) -> None:
        if path and len(path) > MAX_PATH:
            raise TagError(f"reads a path past the limit of {MAX_PATH} characters")
        if path:
            self.paths[path] = None

    def items(self, node: Node) -> str | None:
        path = self.path(node)
        return path and f"{path}[]"

    def path(self, node: Node) -> str | None:
        match node:
            case ("name", name, _):
                return next((frame[name] for frame in reversed(self.frames) if name in frame), name)
            case ("attribute", step, (value,)):
                return self._step(value, step)
            case ("item", _, (value, key)):
                return self.items(value) if key.string is None else self._step(value, key.string)
            case ("call", _, (("attribute", "get", (value,)), key, *_)) if key.string:
                return self._step(value, key.string)
            case ("call", _, (("name", "namespace", _), *_)):
                return ""
            case ("group" | "slice", _, (value, *_)) | ("binary", "or", (value, _)):
                return self.path(value)
            case ("filter", name, (value, *_)) if name in _SAME_ITEMS:
                return self.path(value)
            case ("filter", name, (value, *_)) if name in _ONE_ITEM:
                return self.items(value)
        return None

    def _step(self, value: Node, step: str) -> str | None:
        path = self.path(value)
        return path and f"{path}.{step}"


def _allowed(name: str) -> str:
    if name == "loop":
        raise TagError("has the name loop, which stands only for the {% for %} around it")
    # The guards' own names start so.
    if name.startswith("__") or name == "self":
        raise TagError(f"has the name {name}, which Jinja keeps for itself")
    return name


def _attribute(node: Node) -> str | None:
    """The attribute of each item that a filter reads."""
    named = [each.children[0] for each in node.children if each[:2] == ("keyword", "attribute")]
    given = named or (node.children[1:2] if node.text in _ATTRIBUTE_FIRST else ())
    return given[0].string if given else None
