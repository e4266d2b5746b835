"""Recognizes the blocks of a Prompty body that stand for the conversation so far."""

import re
from collections.abc import Container
from typing import NamedTuple

from imprint_client import jinja
from registry.transfer.readers.prompty.pieces import Piece

# Tests that change nothing, because a loop over an empty list writes nothing anyway.
_NOT_EMPTY = re.compile(r"if (\w+)(?: is defined(?: and \1)?| is not none| \| length(?: > 0)?)?")
_LOOP = re.compile(r"for (\w+) in (\w+)")
ATTRIBUTE = r"""\w+(?: \. \w+| \[ ["']\w+["'] \])+"""
_VALUE = re.compile(ATTRIBUTE + r'(?: \| default \( "" \))?')


class History(NamedTuple):
    name: str
    # False if its items are something other than messages, such as questions with their answers.
    holds_messages: bool = True


def recognize(block: list[Piece], threads: Container[str]) -> History | None:
    """An input of kind thread, or a loop that writes only roles, each with one of the item's values."""
    pieces = [piece for piece in block if not piece.is_blank]
    test = _NOT_EMPTY.fullmatch(_words(pieces[0])) if pieces else None
    found = _unconditional(pieces[1:-1] if test else pieces, threads)
    return found if found and (not test or test[1] == found.name) else None


def _unconditional(pieces: list[Piece], threads: Container[str]) -> History | None:
    if len(pieces) == 1 and pieces[0].kind == "print" and _words(pieces[0]) in threads:
        return History(_words(pieces[0]))
    if len(pieces) < 4 or len(pieces) % 2 or not (loop := _LOOP.fullmatch(_words(pieces[0]))):
        return None
    item, name = loop.groups()
    roles, values = pieces[1:-1:2], pieces[2:-1:2]
    if any(role.kind != "role" for role in roles) or not all(_is_value_of(item, each) for each in values):
        return None
    read = jinja.analyze("".join(piece.text for piece in pieces))
    attributes = {path.removeprefix(f"{name}[]") for path in read.paths} - {name, ""}
    return History(name, attributes == {".role", ".content"}) if read.variables == [name] else None


def _is_value_of(item: str, piece: Piece) -> bool:
    return piece.kind == "print" and piece.tokens[0] == item and bool(_VALUE.fullmatch(_words(piece)))


def _words(piece: Piece) -> str:
    return " ".join(piece.tokens)
