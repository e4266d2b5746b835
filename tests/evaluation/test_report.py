import json
import shutil
from xml.etree import ElementTree

import pytest
from django.core.management import CommandError

from releases.evaluation.coverage import HARD_CASES
from releases.evaluation.evaluate import run_offline_suites
from releases.project import Project
from tests.evaluation.support import Workspace, answers, calls, case


def test_an_offline_digest_is_the_same_in_another_folder_with_other_line_ends(project, tmp_path):
    other = Workspace(tmp_path / "elsewhere")
    for path in other.root.rglob("*"):
        if path.suffix in (".json", ".ael", ".md", ".toml"):
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    for suite in ("contract", "recorded"):
        printed = other.shell("eval", "--suite", suite, "--json", "--output", "out/report.json")
        assert (
            printed.stdout == (other.root / "out/report.json").read_text() == project.eval(suite=suite).text
        )
        assert printed.returncode == 0


def test_contract_regressions_passed_before_and_fail_now(project):
    repaired, wrong = [{"text": "Hm."}, answers()], [answers("none")]
    cases = [case("steady"), case("breaks", script=repaired), case("never-worked", script=wrong)]
    project.suite(cases)
    project.eval("--output", project.root / "before.json")
    project.edit("support.node.ael", "repairs = 1", "repairs = 0")
    project.suite([*cases, case("new", script=wrong)])
    flags = ("--baseline", project.root / "before.json")
    report = project.eval(*flags).json
    assert [entry["id"] for entry in report["contract_regressions"]] == ["breaks"]
    assert (report["counts"]["failed"], report["drift"]) == (3, [])
    assert "before.json: breaks\n" in project.eval(*flags, summary=True).text


def test_the_baseline_is_the_stable_release_and_changed_answers_reach_the_plan(project, provider):
    shutil.rmtree(project.root / "suites")
    project.suite(
        [case("repaired", script=[{"text": "Hm."}, answers()]), case(recording="recordings/one.json")]
    )
    assert project.eval("--record").status == 0 and not (project.root / "releases").exists()
    plan = json.loads(project.shell("deploy", "plan", "--output", "plan.json", "--json").stdout)
    done = project.shell("deploy", "apply", "--plan", "plan.json", "--authorize", plan["plan_digest"])
    assert done.returncode == 0, done.stdout
    assert project.eval().json["changed_answers"] == []

    project.edit("prompts/support.md", "short", "brief")
    provider.say(answers(reply="Tell me the order."))
    (changed,) = project.eval("--record").json["changed_answers"]
    assert [changed[side]["output"]["reply"] for side in ("before", "after")] == [
        "Which order?",
        "Tell me the order.",
    ]
    assert "Tell me the order." in project.shell("deploy", "plan", "--output", "plan.json").stdout

    project.edit("support.node.ael", "repairs = 1", "repairs = 0")
    for flags, expected in (
        ((), ["repaired"]),
        (("--baseline", "stable"), ["repaired"]),
        (("--baseline", "none"), []),
    ):
        assert [entry["id"] for entry in project.eval(*flags).json["contract_regressions"]] == expected


def test_a_baseline_must_be_an_unchanged_report_of_the_node(project):
    path = project.root / "before.json"
    project.run("--output", path, script=[answers("none")])
    project.suite([case(input={"situation": ""}, script=[])], node="policy")
    project.eval("--baseline", path).refused("BASELINE_OTHER_NODE")
    project.edit("before.json", '"status": "failed"', '"status": "passed"')
    project.run("--baseline", path).refused("DIGEST_MISMATCH")
    project.run("--baseline", project.write("before.json", [])).refused("REPORT_UNREADABLE")
    project.run("--baseline", "r42").refused("RELEASE_NOT_FOUND")


def test_a_refusal_leaves_no_earlier_result_and_destroys_nothing_else(project):
    report, junit = project.root / "report.json", project.root / "junit.xml"
    project.run("--output", report, "--junit", junit)
    project.run("--output", report, "--baseline", report, expect={}).refused("SUITE_INVALID")
    assert report.exists()
    project.eval("--output", report, "--junit", junit).refused("SUITE_INVALID")
    assert not report.exists() and not junit.exists()
    for flags in (("--output", project.root / "suites/test.json"), ("--output", report, "--junit", report)):
        with pytest.raises(CommandError):
            project.run(*flags)
    assert json.loads((project.root / "suites/test.json").read_text())["node"]


def test_missing_coverage(project):
    definitions = {"$defs": {"mood": {"enum": ["calm", "angry"]}}}
    fields = {
        "urgent": {"type": "boolean"},
        "moods": {"items": {"$ref": "#/$defs/mood"}},
        "more": {"$ref": "#"},
    }
    project.write("schemas/advice.json", {"properties": fields} | definitions)
    output = {"urgent": True, "moods": ["calm"]}
    outcome = project.run(
        script=[calls(), {"output": output}],
        tools={"lookup_order": {"result": 1}},
        expect={"output": output},
        tags=HARD_CASES[1:],
    )
    assert outcome.status == 0
    gaps = [
        (gap["kind"], gap["name"]) for gap in outcome.json["missing_coverage"] if "more." not in gap["name"]
    ]
    assert gaps == [
        ("tool", "check_policy"),
        ("denied_permission", "orders:read"),
        ("output_value", "urgent=false"),
        ("output_value", "moods[]=angry"),
        ("hard_case", "missing-information"),
    ]


def test_junit_and_the_summary_keep_odd_text_as_text(project):
    odd = '<a href="x">&\x1b[2J'
    project.suite(
        [case(), case(odd, script=[answers("none")]), case("three", recording="recordings/no.json")]
    )
    text = project.eval("--junit", project.root / "junit.xml", summary=True).text
    assert "1 passed, 1 failed, 1 incompatible (2 scripted, 1 recorded)" in text and "\x1b" not in text
    root = ElementTree.parse(project.root / "junit.xml").getroot()
    assert [root.get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert [[child.tag for child in entry] for entry in root.iter("testcase")] == [[], ["failure"], ["error"]]
    assert root.find(".//failure/..").get("name") == '<a href="x">&\ufffd[2J'


def test_the_summary_stays_short(project):
    project.suite([case(str(n), expect={"contains": f"#{n % 50}"}) for n in range(500)])
    text = project.eval(summary=True).text
    assert len(text.splitlines()) < 60 and "and 300 more cases" in text


def test_a_deployment_runs_every_offline_case_of_its_node(project):
    project.live_suite([case(), case("two", live="main")])
    loaded = Project(project.root)
    report = run_offline_suites(loaded, loaded.node("support"))
    assert (report.suites, report.promotable) == (["contract", "recorded", "test"], True)
    assert [report.counts.scripted, report.counts.recorded, report.counts.live] == [11, 2, 0]
    assert not run_offline_suites(loaded, loaded.node("policy")).promotable
