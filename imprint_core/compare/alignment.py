"""Matching two sequences of lines or words, in time that grows no faster than they do."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence

# A run that both sides share: where it starts in each, and its length.
Run = tuple[int, int, int]

_WINDOW = 3000
_ANCHOR_LENGTH = 4


def shared_runs(old: Sequence[str], new: Sequence[str]) -> list[Run]:
    """Runs in rising order, ending with an empty one at the end of both.

    The best match costs the product of the lengths. Long inputs are first cut at passages that occur
    once on each side, and what is still long is matched a window at a time.
    """
    if len(old) * len(new) <= _WINDOW**2:
        return _best(old, new)
    runs: list[Run] = []
    left = right = 0
    for old_cut, new_cut in [*_cuts(old, new), (len(old), len(new))]:
        for a, b, size in _between_cuts(old[left:old_cut], new[right:new_cut]):
            runs.append((left + a, right + b, size))
        left, right = old_cut, new_cut
    return [*runs, (len(old), len(new), 0)]


def _best(old: Sequence[str], new: Sequence[str]) -> list[Run]:
    from rapidfuzz.distance import Indel

    return [(run.a, run.b, run.size) for run in Indel.editops(old, new).as_matching_blocks()]


def _between_cuts(old: Sequence[str], new: Sequence[str]) -> Iterator[Run]:
    from rapidfuzz.distance import Postfix, Prefix

    if head := Prefix.similarity(old, new):
        yield 0, 0, head
    tail = Postfix.similarity(old[head:], new[head:])
    for a, b, size in _by_windows(old[head : len(old) - tail], new[head : len(new) - tail]):
        yield head + a, head + b, size
    if tail:
        yield len(old) - tail, len(new) - tail, tail


def _by_windows(old: Sequence[str], new: Sequence[str]) -> Iterator[Run]:
    left = right = 0
    while left < len(old) and right < len(new):
        runs = _best(old[left : left + _WINDOW], new[right : right + _WINDOW])[:-1]
        step = (_WINDOW, _WINDOW)
        if max(len(old) - left, len(new) - right) > _WINDOW and runs:
            # Matches near a window's end were chosen without seeing what follows.
            runs = [run for run in runs if max(run[:2]) < _WINDOW // 2] or runs[:1]
            a, b, size = runs[-1]
            reached = max(a, b) + size
            extra = max(0, _WINDOW // 4 - reached)
            step = (a + size + extra, b + size + extra)
        yield from ((left + a, right + b, size) for a, b, size in runs)
        left, right = left + step[0], right + step[1]


def _cuts(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Places to cut both sides: the longest rising chain of passages that each side has once."""
    old_passages, new_passages = _passages(old), _passages(new)
    old_counts, new_counts = Counter(old_passages), Counter(new_passages)
    place = dict(zip(new_passages, range(len(new_passages)), strict=True))
    sampled = range(0, len(old_passages), 7)
    pairs = [(a, place[p]) for a in sampled if old_counts[p := old_passages[a]] == 1 == new_counts.get(p)]
    ends: list[int] = []
    lengths = []
    for _, b in pairs:
        length = bisect_left(ends, b)
        ends[length : length + 1] = [b]
        lengths.append(length)
    chain: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(chain) - 1:
            chain.append(pair)
    chain.reverse()
    # Neighbouring anchors add nothing: keep those on either side of a jump, and one now and then.
    drift = [b - a for a, b in chain]
    return [
        pair
        for index, pair in enumerate(chain)
        if index % 32 == 0 or any(abs(near - drift[index]) > 100 for near in drift[index - 1 : index + 2])
    ]


def _passages(items: Sequence[str]) -> list[int]:
    return list(map(hash, zip(*(items[start:] for start in range(_ANCHOR_LENGTH)), strict=False)))
