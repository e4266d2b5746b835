"""An entry's inputs and expected decisions, from a form's fields or a spreadsheet's cells."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from imprint_client import input_types, templates
from imprint_client.errors import ErrorCode, Invalid
from imprint_client.input_types import allowed_types, type_of
from imprint_core import jsontext
from imprint_core.content.inputs import value_text
from imprint_core.content.shapes import sample, shaped_inputs
from imprint_core.evaluation.cells import FLAGS, WRITE_IT_AS, CellType, Choices
from imprint_core.providers.answers import outcome_text


class InputType(CellType):
    """An entry keeps text as it was typed, and takes an input of no type for text."""

    def __init__(self, shape: dict[str, Any], for_jinja: bool, is_history: bool) -> None:
        super().__init__(shape)
        self.for_jinja, self._allowed = for_jinja, allowed_types(shape)
        self.takes_lines &= not is_history

    def read(self, cell: str) -> Any:
        start = cell.lstrip()[:1]
        # Jinja looks into its values, so a list must not stay text, nor an empty cell count as true.
        if self.for_jinja and {"[": "array", "{": "object"}.get(start) in self.types:
            with suppress(Invalid):
                return jsontext.loads(cell)
        may_be_blank = self.types & {"string", "null"}
        if self.for_jinja and not start and not may_be_blank and self.types & {"array", "boolean"}:
            return [] if "array" in self.types else False
        if "string" in self._allowed and not self.enum:
            return cell
        if type_of(value := super().read(cell)) not in self._allowed:
            raise self.refusal(cell)
        return value

    def how_to_write(self) -> str:
        example = sample(self.schema)
        if self.for_jinja and not self.takes_lines and isinstance(example, list | dict):
            return f"{WRITE_IT_AS[type_of(example)]}, such as {value_text(example)}"
        return super().how_to_write()


class InputParser:
    """Reads the inputs of one content, for any number of cases."""

    def __init__(self, content: dict[str, Any]) -> None:
        self.shapes = shaped_inputs(content)
        histories = templates.placeholders(content)
        # The inputs that Jinja reads. A plain prompt only prints its values.
        self.for_jinja = self.shapes.keys() - histories if templates.is_jinja(content) else set()
        self.types = {
            name: InputType(shape, name in self.for_jinja, name in histories)
            for name, shape in self.shapes.items()
        }

    def parse(self, texts: Mapping[str, str]) -> dict[str, Any]:
        """A blank text leaves an input that has a default to that default."""
        inputs, wrong = {}, {}
        for name, shape in self.shapes.items():
            text = texts.get(name)
            if text is not None and (text.strip() or "default" not in shape):
                try:
                    inputs[name] = self.types[name].read(text)
                except ValueError as error:
                    wrong[name] = str(error)
        if wrong:
            raise input_types.invalid_inputs(wrong)
        return inputs

    def takes_lines(self, name: str) -> bool:
        return self.types[name].takes_lines


def parse_inputs(content: dict[str, Any], texts: Mapping[str, str]) -> dict[str, Any]:
    return InputParser(content).parse(texts)


def parse_expected(value: Any, allowed: list[str] | None) -> str:
    """One of `allowed`, in any letter case. With none, as for a prompt, any text. Blank expects nothing."""
    if value is None:
        return ""
    if not isinstance(value, str | bool | int):
        raise Invalid(ErrorCode.INVALID_EXPECTED, "What is expected must be text, true or false.")
    text = str(outcome_text(value) if isinstance(value, bool) else value).strip()
    if not text or allowed is None or text in allowed:
        return text
    if "true" in allowed and "false" in allowed and text.lower() in FLAGS:
        return outcome_text(FLAGS[text.lower()])
    if (found := Choices(allowed).find(text)) is None:
        names = ["yes", "no"] if allowed == ["true", "false"] else allowed
        listed = ", ".join(names[:20]) + (", …" if len(allowed) > 20 else "")
        message = f"'{text[:60]}' is not a decision of this schema. Use one of: {listed}."
        raise Invalid(ErrorCode.INVALID_EXPECTED, message)
    return found
