"""Whether live scores moved by more than chance explains.

The unit is the case: its repeats are averaged first, because they are not independent evidence.
"""

from statistics import fmean

from msgspec import UNSET

from imprint_core.evaluation.paired import ALPHA, MINIMUM_CASES, TEST, paired_test
from imprint_core.evaluation.scores import CEILINGS
from releases.evaluation.report import CaseResult, DriftTest, ScoreChange

# A provider's load slows every case of a run at once, which no test over cases can tell from drift.
SECONDS_MARGIN_SHARE = 0.5
SECONDS_MARGIN_FLOOR = 0.25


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
    differences = [after - before for before, after in pairs]
    before, change = fmean(pair[0] for pair in pairs), fmean(differences)
    old, new, moved = (round(mean, 4) for mean in (before, before + change, change))
    result = ScoreChange(score=name, cases=len(pairs), before=old, after=new, change=moved)
    if test := paired_test(differences, tested):
        margin = max(before * SECONDS_MARGIN_SHARE, SECONDS_MARGIN_FLOOR) if name == "seconds" else 0.0
        result.interval, result.p_value, result.verdict = test.interval, test.p_value, "unchanged"
        if abs(change) - test.half_width > margin:
            result.verdict = "better" if (change < 0) == (name in CEILINGS) else "worse"
    return result
