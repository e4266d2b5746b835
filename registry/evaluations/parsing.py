"""Parses inputs and expected decisions as people type them, in a form's field or a spreadsheet's cell."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from imprint_client import templates
from imprint_client.errors import ErrorCode, Invalid
from imprint_client.input_types import allowed_types, named_types, type_fault
from imprint_core import jsontext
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


def parse_inputs(content: dict[str, Any], texts: Mapping[str, str]) -> dict[str, Any]:
    """A blank text leaves an input that has a default to that default."""
    inputs, wrong = {}, {}
    for name, declaration in templates.declared_inputs(content).items():
        text = texts.get(name)
        if text is None or (not text.strip() and "default" in declaration):
            continue
        inputs[name] = _value(declaration, text)
        if type_fault(declaration, inputs[name]):
            wrong[name] = "must be " + " or ".join(_WRITE_IT_AS[each] for each in named_types(declaration))
    if wrong:
        raise templates.invalid_inputs(wrong)
    return inputs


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
