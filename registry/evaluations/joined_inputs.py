"""The inputs of several drafts or versions at once, so that one form or file can feed them all."""

from collections.abc import Sequence
from typing import Any

from imprint_client import templates
from imprint_client.errors import Invalid
from imprint_client.templates import ContentJson
from imprint_core.content.inputs import check_inputs
from imprint_core.content.shapes import shaped_inputs

# Marks an input that has a default only here, because some side can do without it.
ONE_SIDED = "x-one-sided"


def joined_inputs(contents: Sequence[ContentJson]) -> ContentJson:
    """The first content, declaring the others' inputs too. It is for reading inputs, and never run."""
    first, *others = contents
    if not others:
        return first
    needs = [required_inputs(content) for content in contents]
    inputs = dict(templates.declared_inputs(first))
    histories = []
    for other in others:
        histories += [name for name in templates.placeholders(other) if name not in inputs]
        inputs |= {name: shape for name, shape in shaped_inputs(other).items() if name not in inputs}
    for name, declaration in inputs.items():
        if "default" not in declaration and not all(name in needed for needed in needs):
            inputs[name] = {**declaration, "default": "", ONE_SIDED: True}
    messages = [*templates.listed(first, "messages"), *({"placeholder": name} for name in histories)]
    return {**first, "inputs": inputs} | ({"messages": messages} if histories else {})


def only_input(content: ContentJson, name: str) -> ContentJson:
    """A content to read that one input by, in which a blank is a value."""
    shape = shaped_inputs(content).get(name, {})
    return {
        "inputs": {name: {key: value for key, value in shape.items() if key not in ("default", ONE_SIDED)}}
    }


def required_inputs(content: ContentJson) -> list[str]:
    return [name for name, spec in templates.declared_inputs(content).items() if "default" not in spec]


def check_fit_one(contents: Sequence[ContentJson], inputs: Any) -> None:
    """Refuses inputs that fit none of them, with what the first one lacks."""
    first, *others = contents
    try:
        check_inputs(first, inputs)
    except Invalid:
        if not any(_fits(other, inputs) for other in others):
            raise


def _fits(content: ContentJson, inputs: Any) -> bool:
    """One that takes none of the inputs says nothing about them."""
    try:
        return not check_inputs(content, inputs).keys().isdisjoint(inputs)
    except Invalid:
        return False
