"""Replies and inputs as the grid shows them: cut to a size, with the words that differ marked."""

from typing import NamedTuple

from rapidfuzz.distance import Prefix

from imprint_core.compare.textdiff import diff_lines

# Text, and whether it is marked.
Piece = tuple[str, bool]

# Marks on two texts that share less than this would hide more than they show.
_ALIKE = 0.3
# How much is shown before the first difference, when a long reply starts alike on all sides.
_LEAD_IN = 80
_LONG_WORD = 20


class Size(NamedTuple):
    characters: int
    lines: int
    # More is compared than shown, so that the place of the cut makes no marks of its own.
    compared: int


SHORT = Size(600, 10, 2_000)
INPUT = Size(280, 5, 0)
BRIEF = Size(110, 2, 0)
WHOLE = Size(200_000, 200_000, 20_000)


class Excerpt(NamedTuple):
    pieces: list[Piece]
    cut_before: bool = False
    cut_after: bool = False

    @property
    def is_cut(self) -> bool:
        return self.cut_before or self.cut_after


def excerpt(text: str, size: Size) -> Excerpt:
    return _cut([(text, False)], size)


def compared(replies: list[str | None], size: Size) -> list[Excerpt | None]:
    """Each reply is marked where it differs from the first. Of two, the first is marked as well."""
    start = _start([reply for reply in replies if reply], size)
    texts = [reply and reply[start:] for reply in replies]
    marked = [[(text or "", False)] for text in texts]
    for position, text in enumerate(texts):
        if not (texts[0] and text) or text == texts[0]:
            continue
        if (marks := _marks(texts[0], text, size.compared)) is None:
            continue
        marked[position] = marks[1]
        if len(texts) == 2:
            marked[0] = marks[0]
    return [
        _cut(pieces, size)._replace(cut_before=start > 0) if reply else None
        for reply, pieces in zip(replies, marked, strict=True)
    ]


def _start(replies: list[str], size: Size) -> int:
    """Where to begin, so that the first difference is in view."""
    if size is WHOLE or len(set(replies)) < 2:
        return 0
    shared = replies[0][: Prefix.similarity(min(replies), max(replies))]
    if len(shared) < size.characters - _LEAD_IN and shared.count("\n") < size.lines - 1:
        return 0
    lead_in = "\n".join(shared[-_LEAD_IN:].split("\n")[-2:])
    return len(shared) - len(lead_in.partition(" ")[2] or lead_in)


def _marks(old: str, new: str, most: int) -> tuple[list[Piece], list[Piece]] | None:
    lines = diff_lines(old[:most], new[:most])
    sides: tuple[list[Piece], list[Piece]] = ([], [])
    for pieces, own, text in zip(sides, ("removed", "added"), (old, new), strict=True):
        for line in lines:
            if line["op"] in ("same", own):
                pieces += [*map(tuple, line.get("words", [[line["text"], line["op"] == own]])), ("\n", False)]
        pieces[-1] = text[most:], False
    kept = sum(len(text.strip()) for text, changed in sides[0][:-1] if not changed)
    return sides if kept >= _ALIKE * min(len(old), len(new), most) else None


def _cut(pieces: list[Piece], size: Size) -> Excerpt:
    whole = "".join(text for text, _ in pieces)
    room = len("\n".join(whole[: size.characters].split("\n")[: size.lines]))
    if room == size.characters and (space := whole.rfind(" ", room - _LONG_WORD, room + 1)) > 0:
        room = space
    cut_after, kept = bool(whole[room:].strip()), []
    for text, changed in pieces:
        if shown := text[:room]:
            kept.append((shown, changed))
            room -= len(shown)
    return Excerpt(kept, cut_after=cut_after)
