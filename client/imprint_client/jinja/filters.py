"""The filters that are written in Python: the guards, and those that minijinja lacks or does not count."""

import html
import json
import math
import re
import secrets
from collections.abc import Callable
from typing import Any, NoReturn

from ..input_types import to_json
from .sandbox import STEP, Budget, List, View, render_failed

# What a costly filter takes for a character, in units.
_COSTLY = 16
_MAX_INDENT = 16
_TAGS = re.compile(r"<!--(?:(?!<!--).)*?-->|<[^>]*>", re.DOTALL)
_HTML_SIGNS = re.compile(r"[<>&']")


def keep(value: Any, budget: Budget) -> Any:
    if isinstance(value, View):
        return value
    return budget.view(budget.copy(value) if isinstance(value, dict | list | tuple) else value)


def view(value: Any, budget: Budget) -> Any:
    """For a value of the caller's, which need not be copied."""
    return budget.view(value) if isinstance(value, dict | list) else keep(value, budget)


def costly(value: Any, budget: Budget, name: str) -> Any:
    value = keep(value, budget)
    text = value if isinstance(value, str) else budget.json(value)
    if name == "format":
        # A field may be a float with 300 digits.
        budget.spend(8 * STEP * (text.count("%") + text.count("{")))
    else:
        budget.spend(_COSTLY * len(text))
    if name == "wordwrap":
        # It goes through the rest of a word again for each piece that it breaks off.
        budget.spend(sum(STEP + len(word) ** 2 // _COSTLY for word in re.split("[ \n]", text)))
    return value


def counted(value: Any, budget: Budget) -> bool:
    """A float takes as long to round as it has digits."""
    budget.spend(abs(math.frexp(value)[1]) if isinstance(value, float) else 0)
    keep(value, budget)
    return True


def attribute(name: Any, budget: Budget) -> Any:
    """A filter reads it again for each item."""
    if not isinstance(name, str | int) or len(str(name)) > 64 or str(name).count(".") > 8:
        budget.fail(render_failed("gives a filter an attribute that is not a short name"))
    return name


def key(value: Any, budget: Budget) -> Any:
    if not isinstance(value, str | int | float):
        budget.fail(render_failed("makes an object with a key that is neither text nor a number"))
    return budget.view(value)


def show(value: Any, budget: Budget, is_float: bool = False) -> str:
    """`is_float` is given apart, because minijinja hands over 2.0 as 2."""
    return value if isinstance(value, str) else budget.json(float(value) if is_float else keep(value, budget))


def quote(value: str, budget: Budget) -> str:
    return budget.json(value)[1:-1]


def missing(name: str, budget: Budget, line: int) -> NoReturn:
    budget.fail(render_failed(f"prints {name}, which is missing", line))


def operand(value: Any, budget: Budget, operator: str) -> bool:
    """Counts what is added or multiplied. minijinja would repeat or join a list at no cost."""
    if isinstance(value, View | list | tuple):
        if operator == "*":
            budget.fail(render_failed("multiplies a list"))
        budget.spend(STEP * len(value))
    return True


def pairs(value: Any, budget: Budget) -> Any:
    return budget.view(dict(budget.copy(value)))


def numbers(budget: Budget, *bounds: int) -> List:
    found = range(*bounds)
    budget.spend(STEP * len(found))
    return budget.view(list(found))


def image(budget: Budget, url: Any, detail: str | None = None) -> str:
    return _part(budget, "image_url", url=url, **({"detail": detail} if detail else {}))


def file(budget: Budget, data: Any, filename: str | None = None, format: str | None = None) -> str:
    named = {"filename": filename, "format": format}
    return _part(budget, "file", file_data=data, **{name: text for name, text in named.items() if text})


def _part(budget: Budget, kind: str, **fields: Any) -> str:
    """A mark for the part. It is random, so that no value can hold one."""
    if not all(isinstance(value, str) for value in fields.values()):
        budget.fail(render_failed("has an image or a file whose address is not text"))
    budget.spend(16 * STEP + sum(map(len, fields.values())))
    mark = f"\0{secrets.randbits(128)}\0"
    budget.parts[mark] = {"type": kind, kind: fields}
    return mark


def tojson(value: Any, budget: Budget, indent: int | None = None) -> str:
    """As Jinja2 writes it: sorted, in ASCII, and safe in HTML."""
    text = _dumps(value, budget, indent, sort_keys=True)
    budget.spend(STEP * sum(map(text.count, "<>&'")))
    return _HTML_SIGNS.sub(lambda sign: f"\\u{ord(sign[0]):04x}", text)


def plain_json(value: Any, budget: Budget, indent: int | None = None) -> str:
    """As JavaScript writes it."""
    return _dumps(
        value, budget, indent or None, ensure_ascii=False, separators=(",", ": " if indent else ":")
    )


def _dumps(value: Any, budget: Budget, indent: int | None, **options: Any) -> str:
    if indent is not None and not (isinstance(indent, int) and indent <= _MAX_INDENT):
        budget.fail(render_failed(f"has an indent that is not a number up to {_MAX_INDENT}"))
    data, chunks = budget.copy(value), []
    budget.spend(4 * len(to_json(data)))
    for chunk in json.JSONEncoder(indent=indent, **options).iterencode(data):
        budget.spend(STEP + len(chunk))
        chunks.append(chunk)
    return "".join(chunks)


def center(value: Any, budget: Budget, width: int = 80) -> str:
    budget.spend(4 * max(width, 0))
    return show(value, budget).center(width)


def indent(value: Any, budget: Budget, width: int | str = 4, first: bool = False, blank: bool = False) -> str:
    """As Jinja2 writes it. minijinja would drop a last newline."""
    text = show(value, budget)
    size = len(width) if isinstance(width, str) else abs(width)
    budget.spend(len(text) + (text.count("\n") + 1) * (STEP + size))
    margin = width if isinstance(width, str) else " " * width
    head, *lines = text.split("\n")
    indented = (margin + line if blank or line.strip("\r") else line for line in lines)
    return "\n".join([margin + head if first else head, *indented])


def striptags(value: Any) -> str:
    """As Jinja2 writes it. minijinja would drop all that follows a `<` that is never closed."""
    tags, end, rest = str(value).rpartition(">")
    return html.unescape(" ".join((_TAGS.sub("", tags + end) + rest).split()))


def escape(value: Any, budget: Budget) -> str:
    """As Jinja2 writes it."""
    return html.escape(show(value, budget), quote=False).replace("'", "&#39;").replace('"', "&#34;")


def wordcount(value: Any, budget: Budget) -> int:
    return sum(1 for _ in re.finditer(r"\w+", show(value, budget)))


# By their names in a guarded source. No template can write those that start with two underscores.
FILTERS: dict[str, Callable[..., Any]] = {
    **{
        f"__{each.__name__}": each
        for each in (keep, view, pairs, costly, attribute, key, show, quote, missing, image, file)
    },
    **{each.__name__: each for each in (center, escape, indent, striptags, tojson, wordcount)},
    "__range": numbers,
    "e": escape,
    "json": plain_json,
}
TESTS: dict[str, Callable[..., bool]] = {"__counted": counted, "__operand": operand}
