"""What suites and examples share: rubrics, the runner of many cases, and the verdict."""

import asyncio
from collections import Counter
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imprint_core.evaluation import runner
from imprint_core.evaluation.budget import Budget
from imprint_core.evaluation.exchange import Outage
from imprint_core.evaluation.sides import Cell
from imprint_core.evaluation.tally import SideTotals, Tally
from tests.evaluation.support import answers, case

POLITE = {"name": "polite", "rubric": "The reply is polite."}


def grade(score, reasoning="It is curt."):
    return {"output": {"reasoning": reasoning, "score": score}}


def test_a_suites_rubrics_are_recorded_and_reported_with_their_reasons(project, provider):
    provider.say(answers(), grade(6), {"text": '```json\n{"reasoning": "Two words.", "score": 10}\n```'})
    rubrics = [POLITE, {"name": "short", "rubric": "It is short.", "threshold": 1}]
    outcome = project.run("--record", recording="recordings/one.json", expect={"rubrics": rubrics})
    assert (outcome.status, outcome.reasons) == (1, "The rubric polite gave 0.6, and needs 0.7: It is curt.")
    assert outcome.case["grades"][1] == {"name": "short", "score": 1, "threshold": 1, "reason": "Two words."}
    project.edit("suites/test.json", '"name": "polite"', '"name": "polite", "threshold": 0.6')
    assert (project.eval().status, len(provider.requests)) == (0, 3)


@pytest.mark.parametrize(
    ("expect", "status"),
    [
        ({"not_contains": "which"}, 0),
        ({"not_contains": ["never", "Which"]}, 1),
        ({"not_icontains": "WHICH"}, 1),
        ({"icontains": ["WHICH", "ASK"]}, 0),
        ({"icontains": "reply"}, 1),
    ],
)
def test_a_suite_has_the_checks_that_examples_have(project, expect, status):
    assert project.run(expect=expect).status == status


@pytest.mark.parametrize(
    ("expect", "cause"),
    [
        ({"rubrics": [POLITE | {"threshold": 7}]}, "threshold must be above 0 and at most 1"),
        ({"rubrics": [POLITE | {"threshold": 0}]}, "threshold must be above 0"),
        ({"rubrics": [POLITE, POLITE]}, "is the same as an earlier one"),
        ({"rubrics": []}, "rubrics must have 1 to 10 items"),
        ({"not_contain": "a"}, "not_contain is not a known field"),
        ({"error": "invalid_output", "not_contains": "a"}, "has no output to check"),
    ],
)
def test_a_check_that_could_not_work_is_refused(project, expect, cause):
    assert cause in project.run(expect=expect).refused("SUITE_INVALID")


def test_a_live_case_pairs_with_its_run_by_the_first_release(project, provider):
    project.live_suite(
        [case(live="main", expect={"contains": "order", "rubric": "Polite.", "scores": {"evidence": 0}})]
    )
    provider.say(answers(), grade(5))
    assert (
        project.eval().case["case_sha256"]
        == "aaa725ef94ffd4a6c969eb2c3c0a3e16343f9234c54d81f0eb574f1078b11c85"
    )


@given(st.lists(st.integers(0, 3), max_size=30), st.integers(1, 8))
def test_each_case_runs_to_its_end_once_however_often_it_meets_an_outage(outages, lanes):
    left, done, under_way = list(outages), [], set()

    async def work(number):
        under_way.add(number)
        assert len(under_way) <= lanes
        await asyncio.sleep(0)
        under_way.remove(number)
        left[number] -= 1
        if left[number] >= 0:
            raise Outage
        done.append(number)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner, "FIRST_PAUSE", 0)
        asyncio.run(runner.run_all(range(len(outages)), work, lanes, Budget({})))
    assert sorted(done) == list(range(len(outages)))


def verdicts(cases, *rates):
    """The share of 2,000 comparisons in which some side got each verdict. The baseline comes first."""
    random, found = Random(14), Counter()
    cells = {True: Cell(status="passed"), False: Cell(status="failed")}
    for _ in range(2000):
        tally = Tally(sides=[SideTotals() for _ in rates])
        for _ in range(cases):
            tally.add([cells[random.random() < rate] for rate in rates])
        differences = [tally.difference(side) for side in range(1, len(rates))]
        for each in differences:
            assert (each.verdict == "unclear") == (each.interval[0] <= 0 <= each.interval[1])
        found.update({each.verdict for each in differences})
    return {verdict: count / 2000 for verdict, count in found.items()}


@pytest.mark.parametrize(
    ("cases", "rates"), [(10, (0.5, 0.5)), (30, (0.8, 0.8)), (100, (0.8, 0.8)), (100, (0.8,) * 4)]
)
def test_sides_that_are_alike_are_seldom_told_apart(cases, rates):
    found = verdicts(cases, *rates)
    assert found["better"] + found["worse"] <= 0.05


@pytest.mark.parametrize(("cases", "broken"), [(10, 0.1), (30, 0.03), (100, 0.01), (12, 0.95)])
def test_the_interval_holds_a_change_that_the_examples_may_have_missed(cases, broken):
    random, held = Random(14), 0
    for _ in range(1000):
        tally = Tally(sides=[SideTotals(), SideTotals()])
        for _ in range(cases):
            tally.add(
                [Cell(status="passed"), Cell(status="failed" if random.random() < broken else "passed")]
            )
        low, high = tally.difference(1).interval
        held += low <= -broken <= high
    assert held >= 950


@pytest.mark.parametrize(("cases", "least"), [(30, 0.4), (100, 0.9)])
def test_a_fall_from_90_to_70_percent_is_found(cases, least):
    found = verdicts(cases, 0.9, 0.7)
    assert found["worse"] >= least
