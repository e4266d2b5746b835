"""A template's values as Jinja expressions, with what their schemas promise.

Handlebars prints nothing for a value that is missing, and Jinja refuses to. The more that is promised of a
value, the fewer precautions its expression needs.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from registry.transfer.readers.handlebars.tags import Constant

MAX_EXPRESSION = 1000

# Jinja reads these as something other than a variable.
RESERVED = {"and", "else", "if", "in", "is", "loop", "not", "or", "self"} | {
    form for word in ("true", "false", "none") for form in (word, word.title())
}
# Of a list in a schema, which every tag may ask about again.
_LOOKED_AT = 100
_KIND_OF = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}


class Unconvertible(Exception):
    """Its message reads on from the tag that is being converted."""


@dataclass(frozen=True)
class Value:
    # Empty for all the inputs together, and for the context of a partial that has arguments.
    code: str
    schema: Mapping[str, Any] = field(default_factory=dict)
    # It is neither missing nor null.
    sure: bool = False
    # Its code needs brackets inside a larger expression.
    loose: bool = False
    # The value that it is an attribute or the length of, or whose attributes a partial's arguments add to.
    owner: "Value | None" = None
    is_length: bool = False
    arguments: Mapping[str, "Value"] = field(default_factory=dict)
    constant: Constant | None = None

    def __post_init__(self) -> None:
        if len(self.code) > MAX_EXPRESSION:
            raise Unconvertible(f"needs an expression past the limit of {MAX_EXPRESSION:,} characters.")

    @property
    def kind(self) -> str:
        """Its JSON type apart from null, or "" if that is not known."""
        kinds = {"number" if kind == "integer" else kind for kind in types(self.schema)} - {"null"}
        return kinds.pop() if len(kinds) == 1 else ""

    @property
    def operand(self) -> str:
        if not self.code:
            raise Unconvertible("uses all the inputs as one value. Name the input that it needs.")
        return f"({self.code})" if self.loose else self.code

    @property
    def is_input(self) -> bool:
        return self.owner is ROOT

    @property
    def is_optional(self) -> bool:
        """Whether it is declared so. Of a value with no declaration, nothing is known."""
        return bool(self.schema) and not self.sure

    @property
    def is_joined(self) -> bool:
        """JavaScript prints a list of texts or numbers with commas between them."""
        return self.kind == "array" and self.item("").kind in ("", "string", "number")

    @property
    def lineage(self) -> set[str]:
        """The code of each value that is there if this one is."""
        return {self.code} | (self.owner.lineage if self.owner else set())

    def attribute(self, name: str) -> "Value":
        if self.constant:
            return NOTHING
        if name == "length" and self.kind != "object":
            return self._length()
        return self.member(name)

    def member(self, name: str) -> "Value":
        schema, required = subschema(self.schema.get("properties"), name), self.schema.get("required")
        sure = (
            self.sure
            and isinstance(required, list)
            and name in required[:_LOOKED_AT]
            and not allows_null(schema)
        )
        if name.isascii() and name.isdecimal() and self.kind != "object":
            step, schema = f"[{name.lstrip('0') or 0}]", subschema(self.schema, "items")
        else:
            step = f".{name}" if name.isascii() and name.isidentifier() else f"[{literal(name)}]"
        # A dot binds more tightly than a filter.
        subject = f"({self.code})" if "|" in self.code else self.operand
        return Value(subject + step, schema, sure, owner=self)

    def item(self, name: str) -> "Value":
        """Each of its items, in a loop that calls them `name`."""
        schema = subschema(self.schema, "additionalProperties" if self.kind == "object" else "items")
        return Value(name, schema, sure=not allows_null(schema))

    def _length(self) -> "Value":
        code = f"{self.operand}|length" + ("" if self.sure else f" if {self.is_there()}")
        return Value(code, {"type": "integer"}, sure=True, loose=not self.sure, owner=self, is_length=True)

    def is_there(self) -> str:
        if self.kind == "object":
            return f"{self.operand} is mapping"
        if self.is_input:
            return f"{self.operand} is defined"
        return f"{self.operand}|default(none) is not none"

    def or_else(self, fallback: str) -> str:
        """`default` takes the place of an input that is null, but not of an attribute that is."""
        if self.sure:
            return self.operand
        if self.is_input or (self.kind and not allows_null(self.schema)):
            return f"{self.operand}|default({fallback})"
        return f"({self.operand} or {fallback})"

    def printed(self) -> str:
        if self.is_joined:
            return self.or_else("[]") + '|join(",")'
        if self.sure:
            return self.code or self.operand
        if self.is_input or not allows_null(self.schema):
            return f'{self.operand}|default("")'
        if self.kind in ("number", "boolean"):
            return f"{self.operand} if {self.operand} is {self.kind}"
        if self.kind == "string":
            return f'{self.operand} or ""'
        return f"{self.operand} if {self.is_there()}"


def literal(value: Any) -> str:
    return "none" if value is None else json.dumps(value, ensure_ascii=False)


def constant(given: Constant) -> Value:
    schema = {"enum": [given.value]}
    return Value(literal(given.value), schema, sure=given.value is not None, constant=given)


def is_variable(name: str) -> bool:
    return name.isidentifier() and name not in RESERVED and not name.startswith("__")


def types(schema: Mapping[str, Any]) -> list[str]:
    """The JSON types that a schema allows, or none if it does not say."""
    stated = schema.get("type", "object" if "properties" in schema else None)
    if not stated and isinstance(schema.get("enum"), list):
        # Picoschema puts null last.
        sample = schema["enum"][:_LOOKED_AT] + schema["enum"][-1:]
        return [_KIND_OF.get(type(each), "null") for each in sample]
    return [each for each in (stated if isinstance(stated, list) else [stated]) if isinstance(each, str)]


def allows_null(schema: Mapping[str, Any]) -> bool:
    return "null" in types(schema) or "anyOf" in schema or "oneOf" in schema


def subschema(parent: Any, key: str) -> dict[str, Any]:
    found = parent.get(key) if isinstance(parent, dict) else None
    return found if isinstance(found, dict) else {}


ROOT = Value("", sure=True)
NOTHING = constant(Constant(None))
