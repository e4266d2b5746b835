"""Whether two sets of results on the same cases differ by more than chance explains."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple

# Under 5%, so that the true rate of false alarms stays there although the test is an approximation.
ALPHA = 0.04
MINIMUM_CASES = 10
TEST = "paired sign-flip test over cases (normal approximation), two-sided, Bonferroni-corrected"


class PairedTest(NamedTuple):
    change: float
    half_width: float
    p_value: float

    @property
    def interval(self) -> tuple[float, float]:
        return round(self.change - self.half_width, 4), round(self.change + self.half_width, 4)


def paired_test(differences: Sequence[float], tests: int = 1) -> PairedTest | None:
    """One difference for each case, in one of `tests` that are made together. None if they are too few."""
    count = len(differences)
    if count < MINIMUM_CASES:
        return None
    normal, change = NormalDist(), fmean(differences)
    size = sqrt(sum(difference**2 for difference in differences))
    statistic = count * change / size if size else 0.0
    critical = normal.inv_cdf(1 - ALPHA / tests / 2)
    # The interval holds each shift that the test would not reject, so the two always agree.
    spread = sum((difference - change) ** 2 for difference in differences)
    half_width = critical * sqrt(spread / (count * (count - critical**2)))
    return PairedTest(change, half_width, round(min(1.0, 2 * tests * normal.cdf(-abs(statistic))), 6))
