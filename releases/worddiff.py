"""Two texts as changed lines with those around them. Changed words are [-removed-] and {+added+}."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

Line = dict[str, Any]

_SIGNS = {"same": (" ", "{}"), "removed": ("-", "[-{}-]"), "added": ("+", "{{+{}+}}")}
_ALIKE_PERCENT = 45
_LOOK_AHEAD = 8
_MAX_MARKED_PAIRS = 2000


def word_diff_for_digest(before: str | None, after: str | None) -> list[str]:
    """The diff that a plan's digest covers. A change to it would void every approval that waits."""
    return word_diff(before, after, line_by_line=True)


def word_diff(before: str | None, after: str | None, line_by_line: bool = False) -> list[str]:
    from imprint_core.compare import textdiff

    if before is None or after is None:
        sides = (("-", before), ("+", after))
        return [f"{sign} {line}" for sign, text in sides if text for line in text.split("\n")]
    if before == after:
        return []
    lines = textdiff.diff_lines(before, after)
    if line_by_line:
        _mark_line_by_line(lines)
    shown = []
    for stretch in textdiff.fold(lines):
        if stretch["folded"]:
            shown.append("…")
            continue
        for line in stretch["lines"]:
            sign, mark = _SIGNS[line["op"]]
            words = line.get("words", [(line["text"], False)])
            marked = "".join(mark.format(text) if changed else text for text, changed in words)
            shown.append(f"{sign} {marked}")
    return shown


def _mark_line_by_line(lines: list[Line]) -> None:
    from imprint_core.compare.textdiff import diff_lines

    pairs_left = _MAX_MARKED_PAIRS
    for line in lines:
        line.pop("words", None)
    for _, run in groupby(lines, key=lambda line: line["op"] == "same"):
        block = list(run)
        removed, added = ([line for line in block if line["op"] == op] for op in ("removed", "added"))
        if not (removed and added and pairs_left > 0):
            continue
        for was, now in _partners(removed[:pairs_left], added[:pairs_left]):
            for part in diff_lines(was["text"], now["text"]):
                whole = [(part["text"], part["op"] != "same")]
                (was if part["op"] == "removed" else now)["words"] = part.get("words", whole)
        pairs_left -= min(len(removed), len(added))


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
