"""Seeded ways to damage text and JSON values."""

import copy
import json
from collections.abc import Iterator
from random import Random
from typing import Any

ODD_TEXT = [
    "",
    " ",
    "\n",
    "\r",
    "\t",
    "\0",
    "\ufeff",
    "\u2028",
    "\u00a0",
    "İ",
    "ß",
    "٣",
    "²",
    "名",
    "😀",
    "\\",
    '"',
    "'",
]
ODD_TEXT += ["[", "]", "{", "}", "{{", "}}", "=", "#", "*", "**", "/", "..", ",", ":", "%", "-", "9" * 30]
ODD_VALUES: list[Any] = [
    None,
    True,
    False,
    0,
    -1,
    1.5,
    2**53 + 1,
    1e308,
    [],
    {},
    [[]],
    [{}],
    [None],
    [1],
    ["x", "x"],
]
ODD_VALUES += [
    {"": ""},
    {"type": 1},
    {"$ref": "#"},
    {"$ref": "#/nowhere"},
    "(",
    "x" * 5000,
    ".",
    "../outside.txt",
]


def damage_text(random: Random, text: str, pieces: list[str]) -> str:
    for _ in range(random.randint(1, 3)):
        start = random.randint(0, len(text))
        end = start + random.choice([0, 0, 1, 1, 3, 20])
        piece = random.choice([*pieces, text[start:end] * 2, text[start:end].upper()])
        text = text[:start] + piece * random.choice([1] * 30 + [2, 300]) + text[end:]
    return text


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from _places(value[key])


def damage_value(random: Random, original: Any) -> Any:
    """Drop, swap, repeat or replace a few parts."""
    value = copy.deepcopy(original)
    for _ in range(random.choice([1, 1, 1, 2, 3])):
        if not (places := list(_places(value))):
            break
        (parent, key), (other_parent, other_key) = random.choice(places), random.choice(places)
        other = copy.deepcopy(other_parent[other_key])
        action = random.randrange(7)
        if action == 0:
            del parent[key]
        elif action == 1:
            parent[key] = other
        elif action == 2 and isinstance(parent, list):
            parent.append(copy.deepcopy(parent[key]))
        elif action == 2:
            parent[str(other_key)] = other
        elif action == 3 and isinstance(parent[key], str):
            parent[key] = damage_text(random, parent[key], ODD_TEXT)
        else:
            parent[key] = copy.deepcopy(random.choice(ODD_VALUES + ODD_TEXT[:8]))
    return value


def as_toml(table: dict[str, Any]) -> str:
    def inline(value: Any) -> str:
        if isinstance(value, dict):
            return "{" + ", ".join(f"{inline(key)} = {inline(each)}" for key, each in value.items()) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(map(inline, value)) + "]"
        # TOML has no null, and JSON has no date.
        return "1979-05-27" if value is None else json.dumps(value, ensure_ascii=False)

    return "".join(f"{inline(key)} = {inline(value)}\n" for key, value in table.items())
