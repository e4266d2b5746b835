"""A Prompty's declared inputs and its sample, as the inputs of the prompt and an example."""

import re
from collections.abc import Container
from typing import Any

from imprint_client import jinja, templates
from imprint_client.errors import ImprintError
from imprint_client.input_types import type_fault
from imprint_client.templates import ContentJson
from registry.transfer.items import Example
from registry.transfer.readers import credentials
from registry.transfer.readers.prompty import history, properties
from registry.transfer.readers.remarks import Remarks
from registry.transfer.readers.yaml_nodes import Node


def declare(
    content: ContentJson, front: Node, reshaped: Container[str], remarks: Remarks
) -> tuple[dict[str, Any], list[Example]]:
    """Prompty takes an input that the caller leaves out from the sample, so that gives the defaults."""
    fields, used = properties.named(front["inputs"]), templates.declared_inputs(content)
    remarks.name("These inputs are not used, and are left out", *fields.keys() - used.keys())
    sample = front["sample"].value if isinstance(front["sample"].value, dict) else {}
    if front["sample"] and not sample:
        remarks.add("The sample is left out, because it does not give its values by name.")
    histories = set(templates.placeholders(content))
    shapes = _shapes(content)
    inputs, shown = {}, {}
    for name, inferred in used.items():
        field = fields.get(name, front["inputs"].holding({}))
        default = sample.get(name, field["default"].value)
        example = sample.get(name, field.mapping().get("example", field["sample"].value))
        if name in histories:
            default, example = (_messages(each, name in reshaped) for each in (default, example))
            inputs[name] = _history(field, default)
        else:
            inputs[name] = _variable(field, default, "default" in inferred)
            _constrain(inputs[name], field, example, shapes.get(name))
        if example is not None:
            shown[name] = example
            if name in sample and not credentials.is_key(name, default):
                remarks.name("As in Prompty, the sample gives defaults to", name)
    is_whole = shown and all(name in shown or "default" in each for name, each in inputs.items())
    return {name: each for name, each in inputs.items() if each}, [Example(inputs=shown)] if is_whole else []


def fit_to_sample(content: ContentJson, examples: list[Example], remarks: Remarks) -> ContentJson:
    """Jinja2 prints nothing for a missing attribute. A file whose own sample counts on that keeps it."""
    if not templates.is_jinja(content) or not examples or _renders(content, examples[0]):
        return content
    lenient = templates.rewrite_texts(content, lambda _, text: _with_empty_defaults(text))
    if not _renders(lenient, examples[0]):
        remarks.add("The prompt cannot be rendered with its own sample.")
        return content
    remarks.add('The sample lacks attributes that are printed, so each attribute has `|default("")`.')
    return lenient


def _renders(content: ContentJson, example: Example) -> bool:
    try:
        templates.render(content, example.inputs)
    except ImprintError:
        return False
    return True


def _with_empty_defaults(text: str) -> str:
    written = []
    for segment in jinja.segments(text):
        source = text[segment.start : segment.end]
        if segment.kind == "print" and re.fullmatch(history.ATTRIBUTE, " ".join(segment.tokens)):
            end = len(source.rstrip("}-+ \t\n"))
            source = f'{source[:end]}|default(""){source[end:]}'
        written.append(source)
    return "".join(written)


def _shapes(content: ContentJson) -> dict[str, str]:
    """The type that each input is used as, if the template looks into it."""
    steps = filter(None, (re.match(r"(\w+)([.\[])", path) for path in templates.read_paths(content)))
    return {step[1]: "array" if step[2] == "[" else "object" for step in steps}


def _messages(value: Any, is_reshaped: bool) -> list[Any] | None:
    fits = isinstance(value, list) and all(isinstance(each, dict) for each in value) and not is_reshaped
    return value if fits else None


def _described(field: Node) -> dict[str, Any]:
    return {"description": field["description"].text()} if field["description"] else {}


def _history(field: Node, default: list[Any] | None) -> dict[str, Any]:
    is_required = default is None and properties.is_set(field["required"])
    return {"type": "array", **_described(field)} | ({} if is_required else {"default": default or []})


def _variable(field: Node, default: Any, is_only_tested: bool) -> dict[str, Any]:
    if default is not None:
        return _described(field) | {"default": default}
    if properties.is_set(field["required"]):
        return _described(field)
    if is_only_tested:
        return _described(field) | {"default": None}
    # Prompty writes nothing for any input that is missing. Here that takes the author's word.
    is_optional = field["required"].value is not None or properties.is_set(field["optional"])
    return _described(field) | ({"default": ""} if is_optional else {})


def _constrain(declared: dict[str, Any], field: Node, example: Any, shape: str | None) -> None:
    """Prompty checks no value, so a type or a list of values is kept only if the file itself keeps to it."""
    own = [value for value in (declared.get("default"), example) if value is not None]
    nullable = properties.is_set(field["nullable"])
    kind = properties.json_type(field)
    if kind and shape in (None, kind) and not any(type_fault({"type": kind}, value) for value in own):
        declared["type"] = [kind, "null"] if nullable and kind != "null" else kind
    allowed = [each.value for each in field["enumValues"]]
    if allowed and all(value in allowed for value in own):
        declared["enum"] = [*allowed, None] if nullable and None not in allowed else allowed
