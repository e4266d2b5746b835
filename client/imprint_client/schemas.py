"""JSON Schemas that users write: never fetched, and checked in bounded time."""

import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import unquote

from .errors import ErrorCode, Invalid, join

MAX_UNFOLDED_PARTS = 100_000
MAX_UNFOLDED_DEPTH = 200
MAX_REASONS = 100_000
# Each member of a value may be tried against each part and each listed value of a schema.
MAX_COMPARISONS = 20_000_000

# Keywords that hold schemas: by name, or else one or a list of them.
NAMED_SCHEMAS = frozenset(
    {"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}
)
_ON_SAME_VALUE = frozenset(
    {"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies"}
)
_ON_MEMBERS = frozenset(
    {"properties", "patternProperties", "additionalProperties", "unevaluatedProperties", "propertyNames"}
    | {"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "contentSchema"}
)
HOLDS_SCHEMAS = NAMED_SCHEMAS | _ON_SAME_VALUE | _ON_MEMBERS
KEYWORDS = HOLDS_SCHEMAS | frozenset(
    """$comment $ref $schema const contentEncoding contentMediaType default dependentRequired deprecated
    description enum examples exclusiveMaximum exclusiveMinimum format maxContains maximum maxItems maxLength
    maxProperties minContains minimum minItems minLength minProperties multipleOf pattern readOnly required
    title type uniqueItems writeOnly""".split()
)

_LARGEST_CACHED = 32_768
_PATTERN_BYTES = 1 << 20


class Validator(NamedTuple):
    compiled: Any
    branching: int
    # With each `$ref` written out.
    parts: int
    # Whether one reason holds all those of its alternatives.
    has_choices: bool
    # How many values its `enum`s list, with each `$ref` written out.
    listed: int

    def is_affordable(self, value: Any) -> bool:
        return (self.parts + self.listed) * _members(value) <= MAX_COMPARISONS

    def is_valid(self, value: Any) -> bool:
        return bool(self.compiled.is_valid(value))

    def errors(self, value: Any) -> list[str]:
        """Up to ten reasons why `value` does not fit, each starting with its path."""
        if self.is_valid(value):
            return []
        # The verdict is memoized but the reasons are not: in a recursive schema they multiply at each level.
        if self.branching ** _depth(value) > MAX_UNFOLDED_PARTS:
            return ["The value does not fit the schema, and nests too deeply to say where"]
        # All reasons are made before the first is given, and each member may have one for each part.
        if self.parts * _members(value) <= MAX_REASONS:
            return [_explain(error) for error in islice(self.compiled.iter_errors(value), 10)]
        import jsonschema_rs

        try:
            if not self.has_choices:
                self.compiled.validate(value)
        except jsonschema_rs.ValidationError as error:
            return [_explain(error)]
        return ["The value does not fit the schema, and is too large to say where"]


def check_schema(schema: Any) -> None:
    validator(schema)


def validator(schema: Any) -> Validator:
    text = json.dumps(schema)
    return _cached(text) if len(text) <= _LARGEST_CACHED else _compile(text)


def follow(root: Any, reference: Any) -> Any:
    """The part of `root` that a `$ref` points to."""
    if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
        raise _refuse(f"$ref {reference!r} must point inside the schema, like #/$defs/name; none is fetched")
    target = root
    for token in unquote(reference).split("/")[1:]:
        step = token.replace("~1", "/").replace("~0", "~")
        try:
            target = target[int(step)] if isinstance(target, list) else target[step]
        except (LookupError, TypeError, ValueError):
            raise _refuse(f"$ref {reference!r} points to nothing") from None
    return target


def _compile(text: str) -> Validator:
    import jsonschema_rs

    schema = json.loads(text)
    if not isinstance(schema, dict | bool):
        raise _refuse("it must be an object")
    parts, listed, recursive = _Unfolding(schema).check() if isinstance(schema, dict) else (1, 0, False)
    # This engine matches in linear time, at the price of lookaround and backreferences.
    patterns = jsonschema_rs.RegexOptions(size_limit=_PATTERN_BYTES)
    try:
        compiled = jsonschema_rs.validator_for(schema, offline=True, pattern_options=patterns)
    except jsonschema_rs.ValidationError as error:
        hint = " (a pattern may not be huge, look around or refer back)" if "regex" in error.message else ""
        raise _refuse(_explain(error) + hint) from None
    except (jsonschema_rs.ReferencingError, ValueError) as error:
        raise _refuse(str(error)[:200]) from None
    branching = text.count('"$ref"') if recursive else 1
    return Validator(
        compiled, branching, parts, has_choices='"anyOf"' in text or '"oneOf"' in text, listed=listed
    )


_cached = lru_cache(maxsize=256)(_compile)


class _Unfolding:
    """Measures a schema with its `$ref`s written out, which is the work that validating can take."""

    def __init__(self, root: dict[str, Any]) -> None:
        self.root = root
        self.sizes: dict[int, tuple[int, int, int]] = {}
        self.parts: list[dict[str, Any]] = []
        self.open: set[int] = set()
        self.recursive = False
        self.loop_free: dict[int, bool] = {}

    def check(self) -> tuple[int, int, bool]:
        """Refuses too much work. Gives the number of parts and listed values, and if it is recursive."""
        count, _, listed = self._measure(self.root, 0)
        for part in self.parts:
            self._refuse_loop(part, 0)
        return count, listed, self.recursive

    def _measure(self, schema: dict[str, Any], depth: int) -> tuple[int, int, int]:
        self.recursive |= id(schema) in self.open
        if id(schema) not in self.sizes and depth <= MAX_UNFOLDED_DEPTH:
            if unsupported := schema.keys() & {"$dynamicRef", "$recursiveRef"}:
                raise _refuse(f"{unsupported.pop()} is not supported: use $ref")
            if schema is not self.root and any(isinstance(schema.get(key), str) for key in ("$id", "id")):
                raise _refuse("only the top of a schema may have an $id")
            self.parts.append(schema)
            self.open.add(id(schema))
            listed = len(schema["enum"]) if isinstance(schema.get("enum"), list) else 0
            self.sizes[id(schema)] = count, height, listed = 1, 1, listed
            for child in self._children(schema, HOLDS_SCHEMAS):
                child_count, child_height, child_listed = self._measure(child, depth + 1)
                count, height = count + child_count, max(height, child_height + 1)
                listed += child_listed
            self.sizes[id(schema)] = count, height, listed
            self.open.remove(id(schema))
        count, height, listed = self.sizes.get(id(schema), (1, 1, 0))
        if count > MAX_UNFOLDED_PARTS or depth + height > MAX_UNFOLDED_DEPTH:
            limit = f"{MAX_UNFOLDED_PARTS:,} parts or {MAX_UNFOLDED_DEPTH} levels"
            raise _refuse(f"with each $ref written out it passes the limit of {limit}")
        return count, height, listed

    def _refuse_loop(self, schema: dict[str, Any], depth: int) -> None:
        if self.loop_free.get(id(schema)):
            return
        if id(schema) in self.loop_free or depth > MAX_UNFOLDED_DEPTH:
            raise _refuse("a $ref leads back to itself without going into a property or an item")
        self.loop_free[id(schema)] = False
        for child in self._children(schema, _ON_SAME_VALUE):
            self._refuse_loop(child, depth + 1)
        self.loop_free[id(schema)] = True

    def _children(self, schema: dict[str, Any], keywords: frozenset[str]) -> Iterator[dict[str, Any]]:
        for keyword, held in schema.items():
            if keyword == "$ref":
                children = [follow(self.root, held)]
            elif keyword not in keywords:
                continue
            elif keyword in NAMED_SCHEMAS and isinstance(held, dict):
                children = list(held.values())
            else:
                children = held if isinstance(held, list) else [held]
            yield from (child for child in children if isinstance(child, dict))


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def _members(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 1
    return 1 + sum(map(_members, value.values() if isinstance(value, dict) else value))


def _explain(error: Any) -> str:
    path = join("", *error.instance_path)
    message = error.message if len(error.message) <= 300 else f"{error.message[:150]}…{error.message[-150:]}"
    return f"{path}: {message}" if path else message


def _refuse(cause: str) -> Invalid:
    return Invalid(ErrorCode.INVALID_SCHEMA, f"Not a usable JSON Schema: {cause}.", {"cause": cause})
