"""What `set` and `macro` define in one message of a Prompty, which a later one has to define again."""

import re

from imprint_client import jinja
from imprint_core.tables import shorten
from registry.transfer.readers.prompty.pieces import Piece


class Definitions:
    def __init__(self) -> None:
        self.texts: list[str] = []
        self.names: set[str] = set()
        # Those in a block that also writes text, and so cannot be repeated.
        self.entangled: dict[str, Piece] = {}

    def note(self, block: list[Piece], is_conditional: bool) -> None:
        defined = {name: piece for piece in block for name in _defined_by(piece)}
        if is_conditional or writes(block):
            # What a loop sets ends with it, unless it is set on a namespace.
            is_loop = block[0].tag == "for"
            self.entangled |= {name: at for name, at in defined.items() if not is_loop or name in self.names}
        elif defined:
            self.texts.append("".join(piece.text for piece in block))
            self.names.update(defined)

    def needed_by(self, text: str) -> str:
        for name in jinja.analyze(text).variables if self.entangled else ():
            if name in self.entangled:
                advice = "Set it in the message that uses it."
                raise self.entangled[name].fault(f"{shorten(name)} is set for a later message. {advice}")
        is_needed = any(token in self.names for tag in jinja.segments(text) for token in tag.tokens)
        return "".join(self.texts) if is_needed else ""


def writes(block: list[Piece]) -> bool:
    return not _defined_by(block[0]) and any(not each.is_blank and not each.tag for each in block)


def _defined_by(piece: Piece) -> list[str]:
    if piece.tag not in ("set", "macro"):
        return []
    return re.split(r"[=(|.]", "".join(piece.tokens[1:]), maxsplit=1)[0].split(",")
