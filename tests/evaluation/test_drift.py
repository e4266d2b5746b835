"""A seeded simulation of the drift test, and the command's use of it."""

import random
from statistics import fmean
from types import SimpleNamespace

import pytest

from releases.evaluation import drift
from tests.evaluation.support import answers, case

TRIALS = 1000


def run(chance, rates, repeats):
    """All four scores of a model that gets each case right at its own rate, under one day's load."""
    load = chance.lognormvariate(0, 0.1)
    return [
        SimpleNamespace(
            case_sha256=number,
            scores={
                "success": sum(chance.random() < rate for _ in range(repeats)) / repeats,
                "evidence": chance.random(),
                "unnecessary_tool_calls": int(chance.random() < 0.2),
                "seconds": load * (1 + 2 * chance.random()),
            },
        )
        for number, rate in enumerate(rates)
    ]


def alarms(before, after, repeats, trials=TRIALS):
    chance = random.Random(2027)
    return [
        {score.score: score.verdict for score in drift.compare(*runs).drifted}
        for runs in ([run(chance, rates, repeats) for rates in (before, after)] for _ in range(trials))
    ]


UNEVEN = [1.0] * 70 + [0.8] * 20 + [0.4] * 10


@pytest.mark.parametrize(
    ("rates", "repeats"), [([0.9] * 100, 1), (UNEVEN, 3), ([0.5] * 12, 1), ([0.9] * 40, 3)]
)
def test_at_most_5_percent_of_unchanged_models_drift(rates, repeats):
    assert fmean(map(bool, alarms(rates, rates, repeats))) <= 0.05


@pytest.mark.parametrize(("rates", "repeats"), [([0.9] * 100, 1), (UNEVEN, 3)])
def test_at_least_80_percent_of_falls_to_0_7_are_found(rates, repeats):
    found = alarms(rates, [rate - 0.2 for rate in rates], repeats)
    assert fmean(alarm.get("success") == "worse" for alarm in found) >= 0.8


def test_intervals_hold_the_true_change():
    chance = random.Random(7)
    tests = (drift.compare(run(chance, [0.9] * 100, 1), run(chance, [0.7] * 100, 1)) for _ in range(300))
    intervals = [score.interval for test in tests for score in test.scores if score.score == "success"]
    assert fmean(low <= -0.2 <= high for low, high in intervals) >= 0.95


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [(2, 2.5, "unchanged"), (0.01, 0.1, "unchanged"), (2, 4, "worse"), (4, 1, "better")],
)
def test_time_must_move_by_more_than_a_busy_day_does(before, after, verdict):
    runs = [
        [SimpleNamespace(case_sha256=n, scores={"seconds": time}) for n in range(20)]
        for time in (before, after)
    ]
    assert drift.compare(*runs).scores[0].verdict == verdict


def evaluate_twice(project, provider, cases, repeats, goes_wrong):
    expect = {"output": {"action": "ask"}, "scores": {"success": 0}}
    suite = [case(str(n), live="main", input={"question": str(n)}, expect=expect) for n in range(cases)]
    project.live_suite(suite, repeats=repeats)
    baseline = project.root / "before.json"
    project.eval("--output", baseline)
    provider.respond = lambda request: (
        answers("none" if int(request["messages"][-1]["content"]) < goes_wrong else "ask")
        | {"model": "mock-2028"}
    )
    return "--baseline", baseline


def success_of(report):
    return next(score for score in report["drift_test"]["scores"] if score["score"] == "success")


def test_drift_is_reported_apart_and_fails_only_when_asked(project, provider):
    flags = evaluate_twice(project, provider, 30, 1, goes_wrong=15)
    outcome = project.eval(*flags)
    score = success_of(outcome.json)
    assert (outcome.status, outcome.json["contract_regressions"]) == (0, []) and score in outcome.json[
        "drift"
    ]
    assert (score["before"], score["after"], score["verdict"]) == (1, 0.5, "worse")
    assert score["interval"][0] < -0.5 < score["interval"][1] < 0
    strict = project.eval(*flags, "--fail-on-drift", "--junit", project.root / "junit.xml", summary=True)
    assert strict.status == 1 and "success: 1.00 to 0.50 over 30 cases" in strict.text
    assert "baseline was answered by: mock-2027" in strict.text
    assert "WORSE" in (project.root / "junit.xml").read_text()


def test_repeats_of_one_case_are_one_case(project, provider):
    report = project.eval(*evaluate_twice(project, provider, 10, 15, goes_wrong=1)).json
    assert (success_of(report)["cases"], success_of(report)["verdict"]) == (10, "unchanged")


def test_too_small_a_sample_says_so(project, provider):
    flags = evaluate_twice(project, provider, 3, 10, goes_wrong=3)
    report = project.eval(*flags).json
    assert report["drift"] == [] and report["drift_test"]["sample_too_small"]
    strict = project.eval(*flags, "--fail-on-drift", summary=True)
    assert strict.status == 1 and "too small to tell" in strict.text


def test_an_edited_case_is_not_paired(project, provider):
    flags = evaluate_twice(project, provider, 10, 1, goes_wrong=0)
    project.edit("suites/test.json", '"question": "3"', '"question": "33"')
    assert project.eval(*flags).json["drift_test"]["paired_cases"] == 9
