"""The form fields in which people type an entry's inputs."""

from collections.abc import Collection, Mapping
from typing import Any

from imprint_client import templates
from imprint_client.input_types import named_types
from imprint_core.content.inputs import value_text
from imprint_core.content.shapes import sample
from registry.evaluations.joined_inputs import ONE_SIDED
from registry.evaluations.parsing import InputParser, parse_inputs

# Keeps an input's field apart from the form's own.
FIELD_PREFIX = "input."


def input_fields(content: dict[str, Any], posted: Mapping[str, Any]) -> list[dict[str, Any]]:
    parser = InputParser(content)
    return [
        {
            "name": name,
            "field": FIELD_PREFIX + name,
            "value": posted.get(FIELD_PREFIX + name, ""),
            **_kind(parser, name),
            **_about(declared),
        }
        for name, declared in parser.shapes.items()
    ]


def _about(declared: dict[str, Any]) -> dict[str, Any]:
    description = declared.get("description", "")
    if ONE_SIDED in declared:
        return {"default": "", "description": f"{description} Only some versions need it.".lstrip()}
    default = value_text(declared["default"]) if "default" in declared else None
    return {"default": default, "description": description}


def _kind(parser: InputParser, name: str) -> dict[str, Any]:
    """What the label says of the value, and the field that suits it."""
    types, example = named_types(parser.shapes[name]), sample(parser.shapes[name])
    if "string" in types:
        return {"rows": 2}
    if parser.takes_lines(name):
        return {"type": "one item on each line", "rows": 3}
    if name in parser.for_jinja and isinstance(example, bool):
        return {"choices": ["no", "yes"]}
    if name in parser.for_jinja and isinstance(example, list | dict):
        return {"type": "JSON", "rows": 3, "sample": value_text(example)}
    return {"type": " or ".join(types), "rows": 1}


def posted_inputs(
    content: dict[str, Any], posted: Mapping[str, Any], needed: Collection[str] = ()
) -> dict[str, Any]:
    """A blank message history is an empty one. So is a blank text, but one that is `needed` is left out."""
    texts = {field["name"]: field["value"].replace("\r\n", "\n") for field in input_fields(content, posted)}
    blank = {name: "[]" for name in templates.placeholders(content) if not texts[name].strip()}
    inputs = parse_inputs(content, texts | blank)
    return {name: value for name, value in inputs.items() if value != "" or name not in needed}


def unshared_inputs(draft: dict[str, Any], other: dict[str, Any]) -> set[str]:
    """When a draft renames or drops an input, those that only one side takes, which are easily overlooked."""
    own, others = (set(templates.declared_inputs(each)) for each in (draft, other))
    return own ^ others if others - own else set()
