"""The form fields in which people type an entry's inputs."""

from collections.abc import Mapping
from typing import Any

from imprint_client import templates
from imprint_client.input_types import named_types
from imprint_core.content.inputs import value_text
from registry.evaluations.parsing import parse_inputs

# Keeps an input's field apart from the form's own.
FIELD_PREFIX = "input."


def input_fields(content: dict[str, Any], posted: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "field": FIELD_PREFIX + name,
            "value": posted.get(FIELD_PREFIX + name, ""),
            "type": "" if "string" in (types := named_types(declared)) else " or ".join(types),
            "default": value_text(declared["default"]) if "default" in declared else None,
            "description": declared.get("description", ""),
        }
        for name, declared in templates.declared_inputs(content).items()
    ]


def posted_inputs(content: dict[str, Any], posted: Mapping[str, Any]) -> dict[str, Any]:
    """A message history that is left blank is an empty one."""
    texts = {field["name"]: field["value"].replace("\r\n", "\n") for field in input_fields(content, posted)}
    blank = {name: "[]" for name in templates.placeholders(content) if not texts[name].strip()}
    return parse_inputs(content, texts | blank)
