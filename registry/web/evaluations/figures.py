"""The drawing of a difference with its interval, and confusion matrices."""

from collections import Counter
from typing import Any, NamedTuple

from imprint_core.evaluation.tally import Difference
from registry.catalog.models import Draft, Version
from registry.catalog.option_rows import option_names
from registry.evaluations.reports import Report, points

# The drawing is 240 wide, with zero in its middle.
_MIDDLE, _REACH = 120, 104
_SCALES = (0.05, 0.1, 0.25, 0.5, 1.0)
_MOST_OUTCOMES = 12


def interval_drawing(difference: Difference, beside: list[Difference]) -> dict[str, Any]:
    """On one scale with those beside it, so that their lengths can be compared."""
    assert difference.interval and difference.change is not None
    furthest = max(abs(end) for each in beside for end in each.interval or ())
    scale = next(each for each in _SCALES if each >= furthest)
    shares = dict(zip(("low", "high", "change"), (*difference.interval, difference.change), strict=True))
    return {
        "x": {name: round(_MIDDLE + _REACH * share / scale) for name, share in shares.items()},
        "points": {name: points(share) for name, share in shares.items()},
        "scale": round(scale * 100),
        "verdict": difference.verdict,
    }


class Matrix(NamedTuple):
    title: str
    columns: list[str]
    # Each expected outcome, and for each column a count and whether it is that outcome.
    rows: list[tuple[str, list[tuple[int, bool]]]]
    left_out: int


def matrices(report: Report, written: Draft | Version | None) -> list[Matrix]:
    """One for each side, over the same outcomes. Of many, those that are confused most are kept.

    They stand in the order that `written` gives them, so that a score's near misses lie by the diagonal.
    """
    confused: Counter[str] = Counter()
    for side in report.sides:
        for expected, row in side.totals.matrix.items():
            for given, count in row.items():
                confused.update(dict.fromkeys((expected, given), count * (given != expected)))
    kept = {name for name, _ in confused.most_common(_MOST_OUTCOMES)}
    order = option_names(written.content) if written and kept else []
    names = [name for name in dict.fromkeys([*order, *sorted(kept)]) if name in kept]
    return [
        Matrix(
            side.label,
            names,
            [
                (name, [(matrix[name].get(each, 0), each == name) for each in names])
                for name in names
                if name in matrix
            ],
            len(confused) - len(names),
        )
        for side in report.sides
        if (matrix := side.totals.matrix)
    ]
