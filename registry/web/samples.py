"""The fields in which a person gives a sample of an input, and the value that they make."""

from collections.abc import Callable
from typing import Any, Literal

import msgspec

from imprint_client import jinja, templates
from imprint_client.input_types import named_types
from imprint_client.templates import ContentJson
from imprint_core.content.shapes import shaped_inputs

Kind = Literal["text", "number", "flag", "choice", "list", "object"]

# What lies deeper is typed as JSON.
_MAX_DEPTH = 6
_KINDS: dict[str, Kind] = {
    "number": "number",
    "integer": "number",
    "boolean": "flag",
    "array": "list",
    "object": "object",
}


class Shape(msgspec.Struct, omit_defaults=True):
    kind: Kind = "text"
    item: "Shape | None" = None
    fields: dict[str, "Shape"] = {}
    choices: list[Any] = []
    # Whether the text asks if it has a value, so that leaving it empty means something.
    tested: bool = False

    @property
    def has_fields(self) -> bool:
        """Whether a person gives it through fields. Anything else is typed, as text or as JSON."""
        return bool(self.item or self.fields) or self.kind in ("flag", "choice")

    def fill(self, value: Any, path: str, blank: Callable[[str], str]) -> Any:
        """`value`, with a stand-in wherever it is empty or does not fit. `blank` words one from its path."""
        if self.item:
            items = value if isinstance(value, list) else [None]
            return [self.item.fill(each, f"{path}[{at}]", blank) for at, each in enumerate(items)]
        if self.fields:
            held = value if isinstance(value, dict) else {}
            filled = {key: it.fill(held.get(key), f"{path}.{key}", blank) for key, it in self.fields.items()}
            return held | filled
        match self.kind, value:
            case "choice", _:
                return value if value in self.choices else self.choices[0]
            case "flag", _:
                return value is True
            case ("number", int() | float()) | ("list", list()) | ("object", dict()):
                return value
            case "number" | "list" | "object", _:
                return {"number": 0, "list": [], "object": {}}[self.kind]
        if value is None or value == "":
            return "" if self.tested else blank(path)
        return value

    def sample(self) -> Any:
        return self.fill(None, "", lambda path: "...")


def input_shapes(content: ContentJson) -> dict[str, Shape]:
    """The content may be an incomplete draft."""
    texts = templates.texts(content) if templates.is_jinja(content) else ()
    tags = (segment.tokens for _, text in texts for segment in jinja.segments(text))
    tested = {token for tokens in tags if tokens[:1] in (("if",), ("elif",)) for token in tokens}
    shapes = {name: _shape(name, schema, tested, 0) for name, schema in shaped_inputs(content).items()}
    if templates.is_jinja(content):
        # A list of which nothing more is known is taken to hold texts.
        shapes |= {name: Shape("list", Shape()) for name, shape in shapes.items() if shape == Shape("list")}
    return shapes | {name: Shape("list") for name in templates.placeholders(content)}


def _shape(name: str, schema: Any, tested: set[str], depth: int) -> Shape:
    schema = schema if isinstance(schema, dict) else {}
    named = named_types(schema)
    if isinstance(schema.get("enum"), list) and schema["enum"]:
        return Shape("choice", choices=schema["enum"])
    if named == ["null"]:
        return Shape("choice", choices=[None])
    kinds = [_KINDS[each] for each in named if each in _KINDS]
    kind: Kind = kinds[0] if kinds and "string" not in named else "text"
    if kind == "list" and "items" in schema and depth < _MAX_DEPTH:
        return Shape(kind, item=_shape("", schema["items"], tested, depth + 1))
    if kind == "object" and isinstance(schema.get("properties"), dict) and depth < _MAX_DEPTH:
        members = schema["properties"].items()
        return Shape(kind, fields={key: _shape(key, member, tested, depth + 1) for key, member in members})
    return Shape(kind, tested=kind == "text" and name in tested)
