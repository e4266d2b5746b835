"""Whether live scores moved by more than chance explains.

The unit is the case: its repeats are averaged first, because they are not independent evidence.
"""

from math import sqrt
from statistics import NormalDist, fmean

from msgspec import UNSET

from releases.evaluation.report import CaseResult, DriftTest, ScoreChange

# Under 5%, so that the true rate of false alarms stays there although the test is an approximation.
ALPHA = 0.04
MINIMUM_CASES = 10
# A provider's load slows every case of a run at once, which no test over cases can tell from drift.
SECONDS_MARGIN_SHARE = 0.5
SECONDS_MARGIN_FLOOR = 0.25
TEST = "paired sign-flip test over cases (normal approximation), two-sided, Bonferroni-corrected"
_LOWER_IS_BETTER = {"unnecessary_tool_calls", "seconds"}


def compare(before: list[CaseResult], after: list[CaseResult]) -> DriftTest:
    """Test each score of the live cases that both reports ran in the same form."""
    earlier = {case.case_sha256: case.scores for case in before if case.case_sha256 is not UNSET}
    pairs: dict[str, list[tuple[float, float]]] = {}
    for case in after:
        scores = earlier.get(case.case_sha256, {}) if case.case_sha256 is not UNSET else {}
        for name in scores.keys() & case.scores.keys():
            pairs.setdefault(name, []).append((scores[name], case.scores[name]))
    tested = sum(len(values) >= MINIMUM_CASES for values in pairs.values())
    return DriftTest(
        test=TEST,
        alpha=ALPHA,
        minimum_cases=MINIMUM_CASES,
        paired_cases=max(map(len, pairs.values()), default=0),
        sample_too_small=not tested,
        scores=[_test(name, pairs[name], tested) for name in sorted(pairs)],
    )


def _test(name: str, pairs: list[tuple[float, float]], tested: int) -> ScoreChange:
    count = len(pairs)
    differences = [after - before for before, after in pairs]
    before, change = fmean(pair[0] for pair in pairs), fmean(differences)
    old, new, moved = (round(mean, 4) for mean in (before, before + change, change))
    result = ScoreChange(score=name, cases=count, before=old, after=new, change=moved)
    if count < MINIMUM_CASES:
        return result
    normal = NormalDist()
    size = sqrt(sum(difference**2 for difference in differences))
    statistic = count * change / size if size else 0.0
    critical = normal.inv_cdf(1 - ALPHA / tested / 2)
    # The interval holds each shift that the test would not reject, so the two always agree.
    spread = sum((difference - change) ** 2 for difference in differences)
    half_width = critical * sqrt(spread / (count * (count - critical**2)))
    margin = max(before * SECONDS_MARGIN_SHARE, SECONDS_MARGIN_FLOOR) if name == "seconds" else 0.0
    result.verdict = "unchanged"
    if abs(change) - half_width > margin:
        result.verdict = "better" if (change < 0) == (name in _LOWER_IS_BETTER) else "worse"
    result.interval = round(change - half_width, 4), round(change + half_width, 4)
    result.p_value = round(min(1.0, 2 * tested * normal.cdf(-abs(statistic))), 6)
    return result
