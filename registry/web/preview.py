"""The editor's preview: a draft rendered with sample values."""

from collections.abc import Container
from typing import Any

from imprint_client import templates
from imprint_client.errors import Invalid, TooLarge
from imprint_client.templates import ContentJson
from imprint_core import jsontext
from imprint_core.content import validation
from imprint_core.content.inputs import check_inputs
from registry.evaluations.parsing import InputParser
from registry.web.places import fault, place
from registry.web.samples import Shape, input_shapes

_RENDERED_FIELDS = ("type", "syntax", "template", "messages", "inputs", "literal")


def preview(content: ContentJson, samples: dict[str, str], exact: Container[str]) -> dict[str, Any]:
    """A text with no sample and no default shows as its name. Samples in `exact` were typed as JSON."""
    body: ContentJson = {key: content[key] for key in _RENDERED_FIELDS if key in content}
    if problems := validation.problems(body):
        lined = [f"{place(each)} {fault(each)}." for each in problems if "line" in each]
        return {"title": "Fix the problems to see a preview", "fault": " ".join(lined[:1])}
    declared, shapes, parser = templates.declared_inputs(body), input_shapes(body), InputParser(body)
    blanks = {name: _blank(body, name, shapes[name]) for name in declared if "default" not in declared[name]}
    try:
        given = {
            name: _read(name, samples[name], parser, shapes[name], name in exact)
            for name in declared
            if samples.get(name)
        }
        check_inputs({"inputs": {name: declared[name] for name in given}}, given)
        rendered = templates.render(body, blanks | given)
    except (Invalid, TooLarge) as error:
        is_shifted = "line" in error.detail and "includes" in content
        note = " Lines are counted with the includes written out." if is_shifted else ""
        return {"title": "These sample values give no text", "fault": error.message + note}
    return {"text" if isinstance(rendered, str) else "turns": rendered}


def _tag(path: str) -> str:
    return "{{" + path + "}}"


def _blank(content: ContentJson, name: str, shape: Shape) -> Any:
    if name in templates.placeholders(content):
        return [{"placeholder": name}]
    # Logic may compute with a value, so there a name stands in only for text.
    return shape.fill(None, name, _tag) if templates.is_jinja(content) or shape.has_fields else _tag(name)


def _read(name: str, text: str, parser: InputParser, shape: Shape, exact: bool) -> Any:
    if shape.kind == "text":
        return parser.parse({name: text}).get(name, text)
    try:
        value = jsontext.loads(text)
    except Invalid as error:
        if shape.kind in ("list", "object") and (exact or not shape.has_fields):
            raise error.reworded(f"Check the sample of {name}. {error.message}") from None
        value = text
    return shape.fill(value, name, _tag) if shape.has_fields and not exact else value
