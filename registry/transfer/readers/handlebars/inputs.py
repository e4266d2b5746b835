"""The inputs of a translated template: which it reads, and which a caller may leave out."""

from collections.abc import Mapping
from typing import Any

from registry.transfer.readers.handlebars import values
from registry.transfer.readers.handlebars.values import Unconvertible, Value

Declarations = dict[str, dict[str, Any]]

_MAY_REFUSE_EMPTY = {"minLength", "pattern", "const", "anyOf", "oneOf", "allOf", "not", "if", "$ref"}


class Inputs:
    """An optional input is one whose default is null."""

    def __init__(self, declared: Mapping[str, dict[str, Any]]) -> None:
        self.declared = dict(declared)
        # Whether each is written as `@auth`, which a caller of Dotprompt passes beside the inputs.
        self.read: dict[str, bool] = {}
        # Those that are printed outside any block, and those that a block depends on.
        self.printed: set[str] = set()
        self.tested: set[str] = set()
        self.has_reserved_name = False

    def __contains__(self, name: str) -> bool:
        return name in self.declared or name in self.read

    def value(self, name: str, from_context: bool = False) -> Value:
        if not name.isidentifier():
            raise Unconvertible("is no name for an input. Use only letters, digits and underscores.")
        if self.read.setdefault(name, from_context) != from_context:
            raise Unconvertible(f"would make one input of {name} and @{name}. Rename one of them.")
        self.has_reserved_name |= not values.is_variable(name)
        schema = self.declared.get(name, {})
        sure = not _is_optional(schema) and not values.allows_null(schema)
        return Value(name, schema, sure, owner=values.ROOT)

    def settle(self) -> None:
        """Once all is read: an undeclared input is optional unless it is always printed and never tested."""
        for name, from_context in self.read.items():
            is_needed = name in self.printed and name not in self.tested and not from_context
            if name not in self.declared and not is_needed:
                self.declared[name] = {"default": None}

    @property
    def can_be_plain(self) -> bool:
        return all(
            _MAY_REFUSE_EMPTY.isdisjoint(each) for each in self.declared.values() if _is_optional(each)
        )

    def for_jinja(self) -> Declarations:
        """A default of null allows null by itself."""
        return {
            name: without_null(each) if _is_optional(each) else each for name, each in self.declared.items()
        }

    def for_plain(self) -> Declarations:
        """A plain prompt would print `null`, so an input that is left out is an empty text."""
        declared = {name: without_null(each) for name, each in self.declared.items()}
        return {name: _or_empty(each) if _is_optional(each) else each for name, each in declared.items()}


def without_null(schema: dict[str, Any]) -> dict[str, Any]:
    schema = dict(schema)
    if isinstance(schema.get("enum"), list):
        schema["enum"] = [each for each in schema["enum"] if each is not None] or [None]
    if "type" in schema and (kinds := [kind for kind in values.types(schema) if kind != "null"]):
        schema["type"] = kinds[0] if len(kinds) == 1 else kinds
    return schema


def _is_optional(schema: dict[str, Any]) -> bool:
    return "default" in schema and schema["default"] is None


def _or_empty(schema: dict[str, Any]) -> dict[str, Any]:
    schema = schema | {"default": ""}
    if "type" in schema and "string" not in values.types(schema):
        schema["type"] = [*values.types(schema), "string"]
    if isinstance(schema.get("enum"), list) and "" not in schema["enum"]:
        schema["enum"] = [*schema["enum"], ""]
    return schema
