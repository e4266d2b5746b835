"""Takes values of the environment and the configuration out of what a provider sends back."""

import json
import re
from typing import Any

from imprint_client.node_prompts import without_secrets

# Shorter values are replaced only as whole words: "en" must not tear "payment" apart.
DISTINCTIVE_LENGTH = 8
_PASSAGE_END = re.compile(r"\n|(?<=[.!?])\s|\{\{[^{}]*\}\}")
_RAW_TAG = re.compile(r"\{%[-+]?\s*(?:end)?raw\s*[-+]?%\}")
# Looks like a code, key or address rather than prose, so it is hidden even when quoted alone.
_CODE = re.compile(r"\w[\w@./:+=-]{4,}\w")


class Redactor:
    def __init__(self, values: list[tuple[str, str]], public: frozenset[str] = frozenset()) -> None:
        """`values` pairs each reference with a value. `public` are the types' own words, which stay."""
        self._public = public
        references = {piece.lower(): reference for reference, value in values for piece in _pieces(value)}
        longest_first = sorted(references, key=len, reverse=True)
        self._references = [references[piece] for piece in longest_first]
        self._pattern = re.compile("|".join(map(_pattern, longest_first)), re.IGNORECASE)

    def clean(self, value: Any) -> Any:
        if not self._references or (isinstance(value, str) and value in self._public):
            return value
        if isinstance(value, str):
            return self._pattern.sub(lambda match: self._references[(match.lastindex or 1) - 1], value)
        if isinstance(value, list):
            return [self.clean(member) for member in value]
        if isinstance(value, dict):
            return {self.clean(key): self.clean(member) for key, member in value.items()}
        if isinstance(value, int | float) and len(digits := json.dumps(value)) >= 6:
            cleaned = self.clean(digits)
            return value if cleaned == digits else cleaned
        return value


def printable_text(template: str, is_jinja: bool) -> list[str]:
    """The template, and for Jinja what it can print of its own: the text between tags and strings in them."""
    if not is_jinja:
        return [template]
    from imprint_client import jinja

    template, found = without_secrets(template), []
    for segment in jinja.segments(template):
        if segment.kind in ("text", "raw"):
            found.append(_RAW_TAG.sub("\n", template[segment.start : segment.end]))
        found += (token[1:-1].replace("\\n", "\n") for token in segment.tokens if token[0] in "\"'")
    return [template, "\n".join(found)]


def _pieces(value: str) -> set[str]:
    """The value, its lines and sentences, and the codes in it; plain, and as JSON would spell them."""
    passages = (passage.strip().rstrip(".!?") for passage in _PASSAGE_END.split(value))
    pieces = {value.strip(), *(passage for passage in passages if len(passage) >= DISTINCTIVE_LENGTH)}
    pieces.update(code for code in _CODE.findall(value) if re.search(r"[\d@_]", code))
    pieces.discard("")
    return pieces | {json.dumps(piece, ensure_ascii=only)[1:-1] for piece in pieces for only in (True, False)}


def _pattern(piece: str) -> str:
    text = r"\s+".join(map(re.escape, piece.split()))
    return f"({text})" if len(piece) >= DISTINCTIVE_LENGTH else rf"(?<!\w)({text})(?!\w)"
