"""Parses inputs and expected decisions as people type them, in a form's field or a spreadsheet's cell."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from imprint_client import input_types, templates
from imprint_client.errors import ErrorCode, Invalid
from imprint_client.input_types import allowed_types, named_types, type_of
from imprint_core import jsontext
from imprint_core.content.inputs import value_text
from imprint_core.content.shapes import sample, shaped_inputs
from imprint_core.providers.answers import outcome_text

_YES = {"true", "yes", "y", "1"}
_NO = {"false", "no", "n", "0"}
_WRITE_IT_AS = {
    "boolean": "yes or no",
    "integer": "a whole number, such as 1200",
    "number": "a number, such as 1200.5",
    "array": "a JSON list",
    "object": "a JSON object",
    "null": "empty",
}


class InputParser:
    """Reads the inputs of one content, for any number of cases."""

    def __init__(self, content: dict[str, Any]) -> None:
        self.shapes = shaped_inputs(content)
        histories = templates.placeholders(content)
        # The inputs that Jinja reads. A plain prompt only prints its values.
        self.for_jinja = self.shapes.keys() - histories if templates.is_jinja(content) else set()

    def parse(self, texts: Mapping[str, str]) -> dict[str, Any]:
        """A blank text leaves an input that has a default to that default."""
        inputs, wrong = {}, {}
        for name, shape in self.shapes.items():
            text = texts.get(name)
            if text is None or (not text.strip() and "default" in shape):
                continue
            inputs[name] = self._jinja_value(name, text) if name in self.for_jinja else _value(shape, text)
            if type_of(inputs[name]) not in allowed_types(shape):
                wrong[name] = f"must be {self.how_to_write(name)}"
        if wrong:
            raise input_types.invalid_inputs(wrong)
        return inputs

    def how_to_write(self, name: str) -> str:
        shape = self.shapes[name]
        if self.takes_lines(name):
            return "a JSON list, or one item on each line"
        if name in self.for_jinja and isinstance(example := sample(shape), list | dict):
            kind = "array" if isinstance(example, list) else "object"
            return f"{_WRITE_IT_AS[kind]}, such as {value_text(example)}"
        return " or ".join(_WRITE_IT_AS[each] for each in named_types(shape))

    def takes_lines(self, name: str) -> bool:
        """Whether it is a list of texts, which needs no JSON."""
        shape = self.shapes[name]
        items = shape["items"] if isinstance(shape.get("items"), dict) else {}
        is_list = "array" in allowed_types(shape) and "string" not in allowed_types(shape)
        return name in self.for_jinja and is_list and "string" in allowed_types(items)

    def _jinja_value(self, name: str, text: str) -> Any:
        """Jinja looks into its values, so a list must not stay text, nor an empty cell count as true."""
        shape, start = self.shapes[name], text.lstrip()[:1]
        allowed = allowed_types(shape)
        if "type" in shape and {"[": "array", "{": "object"}.get(start) in allowed:
            with suppress(Invalid):
                return jsontext.loads(text)
        elif not start and not allowed & {"string", "null"} and allowed & {"array", "boolean"}:
            return [] if "array" in allowed else False
        elif start and self.takes_lines(name):
            return [line.strip() for line in text.split("\n") if line.strip()]
        return _value(shape, text)


def parse_inputs(content: dict[str, Any], texts: Mapping[str, str]) -> dict[str, Any]:
    return InputParser(content).parse(texts)


def _value(declaration: dict[str, Any], text: str) -> Any:
    allowed, word = allowed_types(declaration), text.strip().lower()
    if "string" in allowed:
        return text
    if "boolean" in allowed and word in _YES | _NO:
        return word in _YES
    if not word and "null" in allowed:
        return None
    with suppress(Invalid):
        return jsontext.loads(_plain_number(word) or text)
    return text


def _plain_number(word: str) -> str | None:
    """A number as a spreadsheet of any country writes it. Not 1,234, which has two readings."""
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", word):
        return None
    for group, point in (",.", ".,", " ,", " .", "\xa0,", "\u202f,", "'."):
        if re.fullmatch(rf"-?(\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{point}]\d+)?", word):
            return word.replace(group, "").replace(point, ".")
    return None


def parse_expected(value: Any, allowed: list[str] | None) -> str:
    """One of `allowed`, in any letter case. With none, as for a prompt, any text. Blank expects nothing."""
    if value is None:
        return ""
    if not isinstance(value, str | bool | int):
        raise Invalid(ErrorCode.INVALID_EXPECTED, "What is expected must be text, true or false.")
    text = str(outcome_text(value) if isinstance(value, bool) else value).strip()
    if not text or allowed is None or text in allowed:
        return text
    word = _folded(text)
    if "true" in allowed and "false" in allowed and word in _YES | _NO:
        word = outcome_text(word in _YES)
    alike = [each for each in allowed if _folded(each) == word]
    if len(alike) != 1:
        listed = ", ".join(allowed[:20]) + (", …" if len(allowed) > 20 else "")
        message = f"'{text[:60]}' is not a decision of this schema. Use one of: {listed}."
        raise Invalid(ErrorCode.INVALID_EXPECTED, message)
    return alike[0]


def _folded(text: str) -> str:
    return re.sub(r"[\s_-]+", " ", text).strip().casefold()
