"""Line differences between two texts, with the changed words marked within changed lines."""

import re
from collections.abc import Iterator
from itertools import groupby, zip_longest
from typing import Any

Line = dict[str, Any]

# Scripts that are written without spaces are compared a character at a time.
_LETTERS = r"[^\W\u0e00-\u0eff\u3040-\u9fff]+"
_WORD = re.compile(rf"{_LETTERS}|\s+|.")
# In a very long line a word takes its space along, which halves the work.
_SPACED_WORD = re.compile(rf"{_LETTERS} ?|\s+|.")
_VERY_LONG = 20_000
_ALIKE_PERCENT = 45
_LOOK_AHEAD = 8
# Nobody reads the words of more changed lines than this, and marking them is the slow part.
_MAX_MARKED_PAIRS = 2000
_SIGNS = {"same": " ", "removed": "-", "added": "+"}


def diff_lines(old: str, new: str) -> list[Line]:
    """Every line of both texts, with each changed block's removed lines before its added ones.

    Texts are split at "\\n" alone, so a final newline is an empty last line, and shows.
    """
    from .alignment import shared_runs

    before, after = (text.split("\n") if text else [] for text in (old, new))
    lines: list[Line] = []
    allowance = _MAX_MARKED_PAIRS
    left = right = 0
    for a, b, size in [(0, 0, len(before))] if old == new else shared_runs(before, after):
        removed = [{"op": "removed", "old": i + 1, "new": None, "text": before[i]} for i in range(left, a)]
        added = [{"op": "added", "old": None, "new": i + 1, "text": after[i]} for i in range(right, b)]
        if removed and added and allowance > 0:
            for was, now in _partners(removed[:allowance], added[:allowance]):
                was["words"], now["words"] = _mark_words(was["text"], now["text"])
            allowance -= min(len(removed), len(added))
        lines += removed
        lines += added
        lines += [
            {"op": "same", "old": a + i + 1, "new": b + i + 1, "text": before[a + i]} for i in range(size)
        ]
        left, right = a + size, b + size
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
    """Rows of an old and a new line, with partners on one row."""
    rows: list[tuple[Line | None, Line | None]] = []
    for same, run in groupby(lines, key=lambda line: line["op"] == "same"):
        block = list(run)
        if same:
            rows += [(line, line) for line in block]
            continue
        left, right = (_between_partners(block, op) for op in ("removed", "added"))
        for old_lines, new_lines in zip_longest(left, right, fillvalue=()):
            rows += zip_longest(old_lines, new_lines)
    return rows


def unified(old: str, new: str, context: int = 3) -> list[str]:
    """The differences as lines of a unified diff, without file headers."""
    written = []
    if old != new:
        for stretch in fold(diff_lines(old, new), context):
            if not stretch["folded"]:
                lines = stretch["lines"]
                written.append(f"@@ -{_span(lines, 'old')} +{_span(lines, 'new')} @@")
                written += [_SIGNS[line["op"]] + line["text"] for line in lines]
    return written


def _span(lines: list[Line], side: str) -> str:
    numbers = [line[side] for line in lines if line[side]]
    return f"{numbers[0] if numbers else 0},{len(numbers)}"


def _between_partners(block: list[Line], op: str) -> list[list[Line]]:
    groups: list[list[Line]] = [[]]
    for line in block:
        if line["op"] == op:
            if "words" in line:
                groups.append([])
            groups[-1].append(line)
    return groups


def _partners(removed: list[Line], added: list[Line]) -> Iterator[tuple[Line, Line]]:
    """Pair each removed line with the line that it became, keeping their order."""
    from rapidfuzz.fuzz import ratio

    if len(removed) == len(added) == 1:
        yield removed[0], added[0]
        return
    starts = [line["text"].strip()[:200] for line in added]
    position = 0
    for index, line in enumerate(removed):
        start = line["text"].strip()[:200]
        ahead = range(position, min(position + _LOOK_AHEAD, len(added)))
        scores = [ratio(start, starts[candidate]) for candidate in ahead]
        if scores and (best := max(scores)) >= _ALIKE_PERCENT:
            chosen = position + scores.index(best)
            following = removed[index + 1 : index + 2]
            if not following or ratio(following[0]["text"].strip()[:200], starts[chosen]) <= best:
                yield line, added[chosen]
                position = chosen + 1


def _mark_words(old: str, new: str) -> tuple[list[list[Any]], list[list[Any]]]:
    from .alignment import shared_runs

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
