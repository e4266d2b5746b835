"""Values as people type them, in a spreadsheet's cell or a form's field.

Each reader raises a ValueError whose words read on from the value's name: "must be yes or no".
"""

import re
from collections.abc import Sequence
from typing import Any

from imprint_client.errors import Invalid
from imprint_client.input_types import allowed_types, named_types, type_of
from imprint_core import jsontext

FLAGS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)
WRITE_IT_AS = {
    "string": "text",
    "boolean": "yes or no",
    "integer": "a whole number, such as 1200",
    "number": "a number, such as 1200.5",
    "array": "a JSON list",
    "object": "a JSON object",
    "null": "empty",
}
_TWO_READINGS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_LOCAL_NUMBERS = {
    (group, point): re.compile(rf"-?(\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{point}]\d+)?")
    for group, point in (",.", ".,", " ,", " .", "\xa0,", "\u202f,", "'.")
}


class CellType:
    """A cell has no type of its own: a JSON Schema says whether `17` is text or a number."""

    def __init__(self, schema: Any = None) -> None:
        """The schema may be a draft's, and so malformed."""
        self.schema = schema if isinstance(schema, dict) else {}
        self.types = allowed_types(self.schema) if self.schema.get("type") else set()
        listed = self.schema.get("enum")
        self.enum = listed if isinstance(listed, list) else []
        self.choices = Choices([choice for choice in self.enum if isinstance(choice, str)])
        items = self.schema.get("items")
        # A list of texts needs no JSON.
        self.takes_lines = (
            "array" in self.types
            and "string" not in self.types
            and "string" in allowed_types(items if isinstance(items, dict) else {})
        )

    def read(self, cell: str) -> Any:
        """JSON of another type is read too: whether a value fits is for its schema to say."""
        if (choice := self.choices.find(cell)) is not None:
            return choice
        text = cell.strip()
        word = text.lower()
        if "string" in self.types or (self.enum and len(self.choices) == len(self.enum)):
            return text
        if "boolean" in self.types and word in FLAGS:
            if word.isdigit() and "integer" in self.types:
                raise ValueError(f"has two readings: write {str(FLAGS[word]).lower()} or {word}.0")
            return FLAGS[word]
        if "null" in self.types and text in ("", "null"):
            return None
        if "integer" in self.types and (number := read_number(text)) is not None:
            return number
        if text and self.takes_lines and text[0] not in ("[{" if "object" in self.types else "["):
            return _lines(text)
        try:
            return jsontext.loads(text)
        except Invalid:
            if self.types:
                raise self.refusal(text) from None
            return text

    def refusal(self, text: str) -> ValueError:
        if "integer" in self.types and _TWO_READINGS.match(text):
            return ValueError(f"must be {self.how_to_write()}: a comma before three digits has two readings")
        return ValueError(f"must be {self.how_to_write()}")

    def how_to_write(self) -> str:
        if self.takes_lines:
            return "a JSON list, or one item on each line"
        return " or ".join(WRITE_IT_AS[each] for each in named_types(self.schema))


class Choices:
    """Finds the name that a text means, whatever its letter case, spaces, hyphens and underscores."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._alike: dict[str, set[str]] = {}
        for name in names:
            for key in (name.casefold(), self._loosely(name)):
                self._alike.setdefault(key, set()).add(name)

    def __len__(self) -> int:
        return len(self._names)

    def find(self, text: str) -> str | None:
        if not self._names:
            return None
        trimmed = text.strip()
        for exact in (text, trimmed):
            if exact in self._alike.get(exact.casefold(), ()):
                return exact
        alike = self._alike.get(trimmed.casefold()) or self._alike.get(self._loosely(text), set())
        return min(alike) if len(alike) == 1 else None

    @staticmethod
    def _loosely(text: str) -> str:
        return re.sub(r"[\s_-]+", " ", text).strip().casefold()


def read_number(text: str) -> int | float | None:
    """A number or a percentage as a spreadsheet of any country writes it, but not 1,234."""
    digits = text.removesuffix("%").strip()
    if _TWO_READINGS.fullmatch(digits):
        return None
    for (group, point), pattern in _LOCAL_NUMBERS.items():
        if pattern.fullmatch(digits):
            digits = digits.replace(group, "").replace(point, ".")
            break
    try:
        number = jsontext.loads(digits)
    except Invalid:
        return None
    if type_of(number) not in ("integer", "number"):
        return None
    return round(number / 100, 12) if text.endswith("%") else number


def read_texts(cell: str, by_line: bool = True) -> list[str]:
    """A JSON list of texts, or else one on each line. Other brackets, as in `[1]` or `[a-z]+`, are text."""
    text = cell.strip()
    if text.startswith("["):
        try:
            texts = jsontext.loads(text)
        except Invalid:
            # Read as one text, a broken list would be something that no reply contains.
            if re.match(r"""\[\s*(["“'])[^\n]*?["”']\s*,\s*\1""", text):
                raise ValueError('must be a JSON list such as ["a", "b"], or one text on each line') from None
        else:
            if texts and all(isinstance(each, str) for each in texts):
                return list(texts)
    return _lines(text) if by_line else [text]


def read_names(cell: str) -> Any:
    """Names of tools, tags or permissions: a JSON list, or else separated by commas or spaces."""
    if cell.lstrip().startswith("["):
        return CellType({"type": "array"}).read(cell)
    return [name for name in re.split(r"[\s,;|]+", cell) if name]


def read_threshold(cell: str) -> float:
    """A rubric's threshold, written as 0.8, 80% or 8 of 10."""
    text = cell.strip()
    grade = re.fullmatch(r"([\d.,]+) ?(?:of|/) ?10", text)
    number = read_number(grade[1] if grade else text) or 0
    if not 0 < (share := round(number / 10, 12) if grade else number) <= 1:
        raise ValueError("must be a threshold above 0, such as 0.8 or 8 of 10")
    return share


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]
