"""What the inputs of a Jinja prompt look like, so that what people type for them can be read.

A declaration decides. Where it is silent, the way in which the text uses a value is a guess: never enforced
on a caller, and overruled by declaring a type.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from imprint_client import templates
from imprint_client.templates import ContentJson

Schema = dict[str, Any]

# The guess for a value that a filter such as `length` takes either way.
TEXT_OR_JSON = ["string", "array", "object"]

_MAX_DEPTH = 8
_STEP = re.compile(r"\[\]|[^.\[]+")
_BEFORE_A_TEST = {"if", "elif", "not", "and", "or"}
_AFTER_A_TEST = {"", "and", "or", "else", ")"}
_ON_NUMBERS = {"<", ">", "<=", ">=", "==", "!=", "+", "-", "/", "//", "%"}
_FILTERS = {
    **dict.fromkeys("batch join map reject rejectattr select selectattr sort sum unique".split(), "list"),
    **dict.fromkeys(("dictsort", "items"), "object"),
    **dict.fromkeys(("abs", "round"), "number"),
    **dict.fromkeys(("count", "json", "length", "tojson"), "any"),
}
# The first of these uses that a value has decides. A loop takes an object too.
_TYPES = {
    "list": ["array", "object"],
    "object": "object",
    "number": "number",
    "boolean": "boolean",
    "any": TEXT_OR_JSON,
}


def shaped_inputs(content: ContentJson) -> dict[str, Schema]:
    """`declared_inputs`, with guesses added. Text gets no type. The content may be an incomplete draft."""
    declared = templates.declared_inputs(content)
    if not templates.is_jinja(content):
        return declared
    read: dict[str, Any] = {}
    for path in templates.read_paths(content):
        branch = read
        for step in _STEP.findall(path)[:_MAX_DEPTH]:
            branch = branch.setdefault(step, {})
    uses: dict[str, set[str]] = defaultdict(set)
    for name, use in _uses(content):
        uses[name].add(use)
    return {name: _shaped(name, schema, read.get(name, {}), uses) for name, schema in declared.items()}


def sample(schema: Any) -> Any:
    """A value of this shape, to show what is wanted."""
    schema = schema if isinstance(schema, dict) else {}
    if isinstance(schema.get("enum"), list) and schema["enum"]:
        return schema["enum"][0]
    match _named(schema)[:1]:
        case ["array"]:
            return [sample(schema.get("items"))]
        case ["object"]:
            return {key: sample(member) for key, member in _properties(schema).items()}
        case ["boolean"]:
            return True
        case ["number" | "integer"]:
            return 1
    return "…"


def _shaped(name: str, schema: Any, read: dict[str, Any], uses: dict[str, set[str]]) -> Schema:
    """`read` is a tree of what the text reads of this value: attributes, and `[]` for each item."""
    schema = dict(schema) if isinstance(schema, dict) else {}
    if not _named(schema) and (guess := _guess(schema, read, uses[name])):
        schema["type"] = guess
    if "[]" in read and "array" in _named(schema):
        schema["items"] = _shaped("", schema.get("items"), read["[]"], uses)
    if "object" in _named(schema) and (keys := [key for key in read if key != "[]"]):
        known = _properties(schema)
        schema["properties"] = known | {
            key: _shaped(f".{key}", known.get(key), read[key], uses) for key in keys
        }
    return schema


def _guess(schema: Schema, read: dict[str, Any], used: set[str]) -> Any:
    if "enum" in schema:
        return None
    if read.keys() - {"[]"} or "properties" in schema:
        return "object"
    if read or "items" in schema:
        return _TYPES["list"]
    if used - {"presence"} == {"test"} and isinstance(schema.get("default"), bool | None):
        return "boolean"
    return next((types for use, types in _TYPES.items() if use in used), None)


def _uses(content: ContentJson) -> Iterator[tuple[str, str]]:
    """Each name in a tag with how it is used there. An attribute's name starts with a dot."""
    from imprint_client import jinja

    for _, text in templates.texts(content):
        for segment in jinja.segments(text):
            tokens = ["", "", *segment.tokens, "", ""]
            start, in_condition = 2, False
            for at, token in enumerate(tokens[:-2]):
                in_condition = token in ("if", "elif") or (in_condition and token != "else")
                is_attribute = tokens[at - 1] == "."
                if token.isidentifier():
                    start = start if is_attribute else at
                    use = _use(
                        *tokens[start - 2 : start], *tokens[at + 1 : at + 3], in_condition=in_condition
                    )
                    yield "." * is_attribute + token, use


def _use(*around: str, in_condition: bool) -> str:
    """`around` are the two tokens before a value and the two after it."""
    earlier, before, after, then = around
    if after == "|":
        return _FILTERS.get(then, "text")
    if after in ("is", "==", "!=") and then.lower() in ("true", "false"):
        return "boolean"
    if after == "is" and then in ("defined", "undefined", "none", "not"):
        return "presence"
    if after == "." and then in ("items", "keys", "values"):
        return "object"
    if (after in _ON_NUMBERS and then[:1].isdigit()) or (earlier, before, after) == ("range", "(", ")"):
        return "number"
    if before in _ON_NUMBERS and earlier[:1].isdigit() and after not in (".", "["):
        return "number"
    if before == "in":
        return "any"
    opening = earlier if before == "(" else before
    return "test" if in_condition and opening in _BEFORE_A_TEST and after in _AFTER_A_TEST else "text"


def _named(schema: Schema) -> list[Any]:
    named = schema.get("type") or []
    return named if isinstance(named, list) else [named]


def _properties(schema: Schema) -> dict[str, Any]:
    return schema["properties"] if isinstance(schema.get("properties"), dict) else {}
