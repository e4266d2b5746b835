"""Line differences between two texts, with the changed words marked within changed lines."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, groupby, zip_longest
from typing import Any

from .alignment import shared_runs

Line = dict[str, Any]
# Removed lines, and the added lines that they became.
Passage = tuple[list[Line], list[Line]]

# Scripts that are written without spaces are compared a character at a time.
_LETTERS = r"[^\W\u0e00-\u0eff\u3040-\u9fff]+"
# What opens or closes a tag is one word, or a mark could start between its braces.
_DELIMITER = r"\{[{%#]|[}%#]\}"
_WORD = re.compile(rf"{_LETTERS}|{_DELIMITER}|\s+|.")
# In a very long line a word takes its space along, which halves the work.
_SPACED_WORD = re.compile(rf"{_LETTERS} ?|{_DELIMITER}|\s+|.")
_WORD_OR_SIGN = re.compile(rf"{_LETTERS}|\S")
_VERY_LONG = 20_000
# Two lines belong together when this much of the shorter one is in the other, or a phrase this long.
_ALIKE = 0.45
_PHRASE_WORDS = 6
# Nobody reads the words of more changed lines than this, and marking them is the slow part.
_MAX_MARKED_LINES = 2000


def diff_lines(old: str, new: str) -> list[Line]:
    """Every line of both texts, with each changed block's removed lines before its added ones.

    Texts are split at "\\n" alone, so a final newline is an empty last line, and shows. Lines that became one
    another, as when a paragraph is reworded, split or joined, have `words` and share a `passage` number.
    """
    before, after = (text.split("\n") if text else [] for text in (old, new))
    lines: list[Line] = []
    left = right = 0
    for a, b, size in [(0, 0, len(before))] if old == new else shared_runs(before, after):
        lines += [{"op": "removed", "old": i + 1, "new": None, "text": before[i]} for i in range(left, a)]
        lines += [{"op": "added", "old": None, "new": i + 1, "text": after[i]} for i in range(right, b)]
        for i in range(size):
            lines.append({"op": "same", "old": a + i + 1, "new": b + i + 1, "text": before[a + i]})
        left, right = a + size, b + size
    for number, (removed, added) in enumerate(_passages(lines)):
        marks = _mark_words(*("\n".join(line["text"] for line in side) for side in (removed, added)))
        for side, marked in zip((removed, added), marks, strict=True):
            for line, words in zip(side, _by_line(marked), strict=True):
                line |= {"words": words, "passage": number}
    return lines


def fold(lines: list[Line], context: int = 3) -> list[dict[str, Any]]:
    """Stretches of `{"folded", "lines"}`. Unchanged lines far from any change are folded."""
    hidden = [False] * len(lines)
    start = 0
    for same, run in groupby(lines, key=lambda line: line["op"] == "same"):
        end = start + len(list(run))
        first, last = start + context * (start > 0), end - context * (end < len(lines))
        if same and last - first > 1:
            hidden[first:last] = [True] * (last - first)
        start = end
    stretches = groupby(zip(hidden, lines, strict=True), key=lambda pair: pair[0])
    return [{"folded": folded, "lines": [line for _, line in pairs]} for folded, pairs in stretches]


def side_by_side(lines: list[Line]) -> list[tuple[Line | None, Line | None]]:
    """Rows of an old and a new line, with both sides of a passage starting on one row."""
    rows: list[tuple[Line | None, Line | None]] = []
    for same, run in groupby(lines, key=lambda line: line["op"] == "same"):
        block = list(run)
        if same:
            rows += [(line, line) for line in block]
            continue
        sides = _sides(block)
        in_old, in_new = ({line["passage"] for line in side if "passage" in line} for side in sides)
        shared = in_old & in_new
        for old_lines, new_lines in zip(*(_cut_before(side, shared) for side in sides), strict=True):
            rows += zip_longest(old_lines, new_lines)
    return rows


def _sides(block: list[Line]) -> list[list[Line]]:
    return [[line for line in block if line["op"] == op] for op in ("removed", "added")]


def _cut_before(lines: list[Line], passages: set[int]) -> list[list[Line]]:
    groups: list[list[Line]] = [[]]
    ahead = set(passages)
    for line in lines:
        if line.get("passage") in ahead:
            ahead.remove(line["passage"])
            groups.append([])
        groups[-1].append(line)
    return groups


def _passages(lines: list[Line]) -> Iterator[Passage]:
    allowance = _MAX_MARKED_LINES
    # A blank line does not end a change: the one in a split paragraph may have been matched with any other.
    runs = groupby(lines, key=lambda line: line["op"] == "same" and bool(line["text"].strip()))
    for unchanged, run in runs:
        if not unchanged and allowance > 0:
            removed, added = (side[:allowance] for side in _sides(list(run)))
            allowance -= min(len(removed), len(added))
            yield from _related(removed, added)


def _related(removed: list[Line], added: list[Line]) -> Iterator[Passage]:
    """Groups the removed lines with the lines that they became, keeping their order."""
    spans: list[list[int]] = []
    if removed and added and len(removed) + len(added) > 2:
        for old, new in _alike(removed, added):
            if spans and (old < spans[-1][1] or new < spans[-1][3]):
                spans[-1][1], spans[-1][3] = old + 1, new + 1
            else:
                spans.append([old, old + 1, new, new + 1])
    left = right = 0
    for old_start, old_end, new_start, new_end in [*spans, [len(removed)] * 2 + [len(added)] * 2]:
        # One line in the place of one line is taken for it, however little they share.
        if old_start - left == new_start - right == 1:
            yield [removed[left]], [added[right]]
        if old_end > old_start:
            yield removed[old_start:old_end], added[new_start:new_end]
        left, right = old_end, new_end


def _alike(removed: list[Line], added: list[Line]) -> list[tuple[int, int]]:
    """The places of a removed and an added line that share many words, in rising order."""
    old_words, old_places, old_sizes = _words_of(removed)
    new_words, new_places, new_sizes = _words_of(added)
    shared: Counter[tuple[int, int]] = Counter()
    in_a_phrase: set[tuple[int, int]] = set()
    for a, b, size in shared_runs(old_words, new_words):
        pairs = list(zip(old_places[a : a + size], new_places[b : b + size], strict=True))
        shared.update(pairs)
        if size >= _PHRASE_WORDS:
            in_a_phrase.update(pairs)
    return [
        (old, new)
        for (old, new), count in shared.items()
        if (old, new) in in_a_phrase or count >= _ALIKE * min(old_sizes[old], new_sizes[new])
    ]


def _words_of(lines: list[Line]) -> tuple[list[str], list[int], list[int]]:
    """The words of all the lines, the line that each is in, and how many each line has."""
    found = [_WORD_OR_SIGN.findall(line["text"]) for line in lines]
    places = [place for place, words in enumerate(found) for _ in words]
    return list(chain.from_iterable(found)), places, [len(words) for words in found]


def _by_line(marks: list[list[Any]]) -> list[list[list[Any]]]:
    lines: list[list[list[Any]]] = [[]]
    for text, changed in marks:
        for place, piece in enumerate(text.split("\n")):
            if place:
                lines.append([])
            if piece:
                lines[-1].append([piece, changed])
    return lines


def _mark_words(old: str, new: str) -> tuple[list[list[Any]], list[list[Any]]]:
    word = _SPACED_WORD if len(old) > _VERY_LONG else _WORD
    before, after = word.findall(old), word.findall(new)
    old_marks: list[list[Any]] = []
    new_marks: list[list[Any]] = []
    left = right = 0
    for a, b, size in shared_runs(before, after):
        # A lone space between two changes reads better as part of one change.
        if size == 1 and before[a] == " " and a > left and b > right and a + 1 < len(before):
            continue
        if a > left:
            old_marks.append(["".join(before[left:a]), True])
        if b > right:
            new_marks.append(["".join(after[right:b]), True])
        if size:
            kept = "".join(before[a : a + size])
            old_marks.append([kept, False])
            new_marks.append([kept, False])
        left, right = a + size, b + size
    return old_marks, new_marks
