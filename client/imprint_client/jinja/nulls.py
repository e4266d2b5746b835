"""What a condition proves about its inputs, so that one which may be left out is never printed as null."""

from .parser import Node

_NULL = ("none", "None")
_NOTHING = ("0", '""', "''", "false", "False")
# The tests that hold only for a value that is there.
_PRESENT = ("defined", "string", "number", "integer", "float", "boolean", "mapping", "true", "false")
# The filters that make nothing of null, where `default` or `string` would make something.
_EMPTY = ("length", "count", "trim", "lower", "upper", "list", "join", "first", "last", "int", "bool")


def given_if(node: Node, holds: bool) -> set[str]:
    """The names that are not null where this condition holds, or where it fails. In doubt, there are none."""
    match node:
        case ("group", _, (inner,)):
            return given_if(inner, holds)
        case ("unary", "not", (inner,)):
            return given_if(inner, not holds)
        case ("binary", "and" | "or" as operator, sides):
            left, right = (given_if(side, holds) for side in sides)
            return left | right if (operator == "and") == holds else left & right
        case ("binary", "==" | "!=" as operator, (value, ("constant", constant, _))):
            if constant in _NULL and value.kind != "name":
                return set()
            is_nothing = constant in (_NOTHING if value.kind == "filter" else _NULL)
            return _source(value) if holds != (is_nothing == (operator == "==")) else set()
        case ("binary", ">" | ">=" as operator, (value, ("constant", constant, _))):
            holds_for_nothing = value.kind == "filter" and (operator, constant) == (">=", "0")
            return _source(value) if holds and not holds_for_nothing else set()
        case ("binary", "in" | "not in" as operator, (_, container)):
            return _source(container) if holds == (operator == "in") else set()
        case ("test", name, (value,)) if value.kind != "filter":
            bare = name.removeprefix("not ")
            absent = ("undefined", "none") if value.kind == "name" else ("undefined",)
            return _source(value) if bare in (_PRESENT if holds == (bare == name) else absent) else set()
    return _source(node) if holds else set()


def _source(node: Node) -> set[str]:
    """The name without which this value is empty."""
    match node:
        case ("name", name, _):
            return {name}
        case ("attribute" | "item" | "call", _, (value, *_)):
            return _source(value)
        case ("filter", name, (value, *_)) if name in _EMPTY:
            return _source(value)
    return set()
