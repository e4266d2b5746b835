"""Whether one JSON Schema can be shown to allow all that another does.

The general question is undecidable in practice, so every rule here is a proof and the rest is "no".
"""

from typing import Any

from imprint_client import schemas
from imprint_client.canonical import canonical_bytes
from imprint_client.errors import Invalid
from imprint_client.input_types import allowed_types

_WORDING = frozenset({"title", "description", "$comment", "examples"})
_NO_CONSTRAINT = _WORDING | {"default", "deprecated", "readOnly", "writeOnly", "$id", "$schema"}
_DEFINITIONS = ("$defs", "definitions")
_LOWER_BOUNDS = {"minLength", "minItems", "minProperties", "minimum", "exclusiveMinimum"}
_UPPER_BOUNDS = {"maxLength", "maxItems", "maxProperties", "maximum", "exclusiveMaximum"}
_CONSTRAINS = {
    **dict.fromkeys(("minLength", "maxLength", "pattern", "format"), "string"),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"), "integer"),
    **dict.fromkeys(("items", "minItems", "maxItems", "uniqueItems"), "array"),
    **dict.fromkeys(("properties", "required", "additionalProperties"), "object"),
    **dict.fromkeys(("minProperties", "maxProperties"), "object"),
}
# Keywords whose meaning depends on their neighbours: such a group carries over only as a whole.
_GROUPS = (
    {"if", "then", "else"},
    {"contains", "minContains", "maxContains"},
    {"prefixItems", "items", "additionalItems"},
    {"properties", "patternProperties", "additionalProperties"},
)
_MAX_STEPS = 50_000


class _GaveUp(Exception):
    pass


def allows(wide: Any, narrow: Any) -> bool:
    """True only if every value that `narrow` allows is allowed by `wide` too."""
    try:
        schemas.check_schema(wide)
        schemas.check_schema(narrow)
        return _Proof(wide, narrow).allows(wide, narrow)
    except (Invalid, _GaveUp, RecursionError):
        return False


def without_wording(schema: Any) -> Any:
    """The schema without titles and descriptions. A property that is itself called `title` stays."""
    if isinstance(schema, list):
        return [without_wording(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    bare = {keyword: held for keyword, held in schema.items() if keyword not in _WORDING}
    for keyword in bare.keys() & schemas.HOLDS_SCHEMAS:
        held = bare[keyword]
        if keyword in schemas.NAMED_SCHEMAS and isinstance(held, dict):
            bare[keyword] = {name: without_wording(each) for name, each in held.items()}
        else:
            bare[keyword] = without_wording(held)
    return bare


def _dialect(schema: Any) -> str:
    named = schema.get("$schema", "2020-12") if isinstance(schema, dict) else "2020-12"
    return "2020-12" if "2020-12" in named else named


class _Proof:
    def __init__(self, wide_root: Any, narrow_root: Any) -> None:
        self.wide_root, self.narrow_root = wide_root, narrow_root
        # Older drafts ignore what stands beside a $ref, and do not know some keywords.
        self.modern = _dialect(narrow_root) == "2020-12"
        self.assumed: set[tuple[int, int]] = set()
        self.steps = 0

    def allows(self, wide: Any, narrow: Any) -> bool:
        if wide is True or narrow is False:
            return True
        if wide is False:
            return False
        # A pair is met again only for a smaller value, so recursive schemas follow by induction.
        pair = (id(wide), id(narrow))
        if pair in self.assumed:
            return True
        self.assumed.add(pair)
        try:
            constraints = wide.keys() - _NO_CONSTRAINT - {*_DEFINITIONS}
            return all(self._follows(wide, keyword, narrow) for keyword in constraints)
        finally:
            self.assumed.discard(pair)

    def _spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > _MAX_STEPS:
            raise _GaveUp

    def _written(self, schema: Any) -> bytes:
        written = canonical_bytes(without_wording(schema))
        self._spend(len(written) // 50)
        return written

    def _follows(self, wide: dict[str, Any], keyword: str, narrow: Any) -> bool:
        """Whether `narrow` forces one of `wide`'s constraints."""
        self._spend(1 + (len(narrow) if isinstance(narrow, dict) else 0) // 10)
        if narrow is False:
            return True
        if keyword == "$ref":
            return self.allows(schemas.follow(self.wide_root, wide["$ref"]), narrow)
        if keyword == "allOf":
            return all(self.allows(part, narrow) for part in wide["allOf"])
        if keyword == "anyOf" and any(self.allows(branch, narrow) for branch in wide["anyOf"]):
            return True
        narrow = {} if narrow is True else narrow
        if "$ref" in narrow:
            if self._follows(wide, keyword, schemas.follow(self.narrow_root, narrow["$ref"])):
                return True
            if not self.modern:
                return False
        if self._stated(wide, keyword, narrow) or self._holds_for_each_value(wide, keyword, narrow):
            return True
        if any(self._follows(wide, keyword, part) for part in narrow.get("allOf", ())):
            return True
        cases = [narrow[key] for key in ("anyOf", "oneOf") if key in narrow]
        if isinstance(narrow.get("type"), list):
            cases.append([{**narrow, "type": name} for name in narrow["type"]])
        return any(all(self._follows(wide, keyword, case) for case in branches) for branches in cases)

    def _stated(self, wide: dict[str, Any], keyword: str, narrow: dict[str, Any]) -> bool:
        required = wide[keyword]
        if keyword in ("required", "properties", "additionalProperties"):
            listed = (side.get(key, ()) for side in (wide, narrow) for key in ("required", "properties"))
            self._spend(sum(map(len, listed)) // 10)
        if keyword in _CONSTRAINS and _CONSTRAINS[keyword] not in allowed_types(narrow):
            return True
        if keyword == "type":
            return allowed_types(narrow) <= allowed_types(wide)
        if keyword == "required":
            return set(required) <= set(narrow.get("required", ()))
        if keyword in _LOWER_BOUNDS | _UPPER_BOUNDS and not isinstance(required, bool):
            sign = 1 if keyword in _LOWER_BOUNDS else -1
            stricter = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}.get(keyword, keyword)
            bounds = [narrow[key] for key in (keyword, stricter) if type(narrow.get(key)) in (int, float)]
            return any(sign * bound >= sign * required for bound in bounds)
        if keyword == "multipleOf" and isinstance(required, int) and isinstance(narrow.get(keyword), int):
            return narrow[keyword] % required == 0
        if keyword == "uniqueItems" and not required:
            return True
        if keyword in ("properties", "additionalProperties") and "patternProperties" not in {*wide, *narrow}:
            ours, theirs = narrow.get("properties", {}), wide.get("properties", {})
            others = narrow.get("additionalProperties", True)
            if keyword == "properties":
                return all(self.allows(theirs[name], ours.get(name, others)) for name in theirs)
            unlisted = [others, *(ours[name] for name in ours if name not in theirs)]
            return all(self.allows(required, part) for part in unlisted)
        if keyword == "items" and not (_is_tuple(wide) or _is_tuple(narrow)):
            return self.allows(required, narrow.get("items", True))
        if _dialect(self.wide_root) != _dialect(self.narrow_root) and keyword not in ("pattern", "format"):
            return False
        return all(self._alike(wide.get(key), narrow.get(key), key) for key in _group(keyword, wide, narrow))

    def _alike(self, theirs: Any, ours: Any, keyword: str) -> bool:
        """The same words, and the same definitions behind any `$ref` among them."""
        written = self._written({keyword: theirs})
        if written != self._written({keyword: ours}):
            return False
        if b'"$ref":' not in written:
            return True
        roots = self.wide_root, self.narrow_root
        wide, narrow = (self._written({key: root.get(key) for key in _DEFINITIONS}) for root in roots)
        both = written + wide
        into_definitions = sum(both.count(f'"$ref":"#/{key}/'.encode()) for key in _DEFINITIONS)
        return wide == narrow and both.count(b'"$ref":') == into_definitions

    def _holds_for_each_value(self, wide: dict[str, Any], keyword: str, narrow: dict[str, Any]) -> bool:
        values = [narrow["const"]] if "const" in narrow and self.modern else narrow.get("enum")
        if values is None or keyword == "format":
            return False
        constraint = {key: wide[key] for key in _group(keyword, wide, wide) if key in wide}
        written = self._written(constraint)
        if b'"$ref":' in written:
            return False
        self._spend(len(values) * (1 + written.count(b"{")) // 10)
        if "$schema" in self.wide_root:
            constraint["$schema"] = self.wide_root["$schema"]
        return all(map(schemas.validator(constraint).is_valid, values))


def _is_tuple(schema: dict[str, Any]) -> bool:
    return "prefixItems" in schema or isinstance(schema.get("items"), list)


def _group(keyword: str, wide: dict[str, Any], narrow: dict[str, Any]) -> set[str]:
    if keyword.startswith("unevaluated"):
        return {*wide, *narrow} - _NO_CONSTRAINT
    return next((group for group in _GROUPS if keyword in group), {keyword})
