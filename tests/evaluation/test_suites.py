import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.evaluation.support import LIMITS, answers, calls, case

NO_EXPECTATION = {key: value for key, value in case().items() if key != "expect"}


@pytest.mark.parametrize(
    ("cases", "fields", "cause"),
    [
        ([], {}, "no case"),
        ([NO_EXPECTATION], {}, "case 1 (one): it expects nothing"),
        ([case(expect={})], {}, "expects nothing"),
        ([case(expect={"scores": {}})], {}, "expect.scores"),
        ([case(expect={"contains": []})], {}, "expect.contains"),
        ([case(expect={"ouput": {}})], {}, "ouput"),
        ([case(expect={"error": "boom"})], {}, "expect.error"),
        ([case(expect={"error": "tool_failed", "output": {}})], {}, "no output to check"),
        ([case(expect={"matches": "("})], {}, "expect.matches"),
        ([case(expect={"scores": {"success": 90}})], {}, "expect.scores.success"),
        ([case(expect={"scores": {"seconds": 1}})], {}, "only a live case"),
        ([case(expect={"output": {}, "rubric": "Polite."})], {}, "need a threshold"),
        ([case(), case()], {}, "case 2 (one): an earlier case has the same id"),
        ([case(script=[], live="main")], {}, "exactly one of script"),
        ([case(script=[answers() | {"error": "x"}])], {}, "response 1 needs exactly one"),
        ([case(forbid=["lookup_ordre"])], {}, "Did you mean lookup_order?"),
        ([case(recording="prompts/support.md")], {}, "must end in .json"),
        ([case(recording="r.json", expect={"error": "model_failed"})], {}, "only a scripted case"),
        ([case(recording="r.json"), case("two", recording="./r.json", input={})], {}, "recording of one"),
        ([case(live="main")], {}, "declare sample, repeats, limits.seconds, limits.tokens, limits.cost"),
        ([case(live="main")], {"sample": 0, "repeats": 1, "limits": LIMITS}, "sample"),
        ([case()], {"repeat": 2}, "repeat"),
    ],
)
def test_a_faulty_suite_is_refused_with_its_file_and_cause(project, cases, fields, cause):
    project.suite(cases, **fields)
    message = project.eval().refused("SUITE_INVALID")
    assert message.startswith("suites/test.json") and cause in message


def test_a_missing_or_broken_suite(project):
    assert "contract, live, recorded" in project.eval(suite="nope").refused("FILE_UNREADABLE")
    project.write("suites/test.json", '{"node": ')
    assert "line 1" in project.eval().refused("FILE_UNREADABLE")


def test_no_path_leaves_the_project(project):
    (project.root.parent / "outside.json").write_text("{}")
    (project.root / "recordings/link.json").symlink_to(project.root.parent / "outside.json")
    (project.root / "linked").symlink_to(project.root.parent)
    for path in (
        "../outside.json",
        "recordings/link.json",
        "linked/outside.json",
        f"{project.root.parent}/x.json",
    ):
        project.run("--record", recording=path).refused("PATH_OUTSIDE_PROJECT")
    project.suite("../cases.csv")
    project.eval().refused("PATH_OUTSIDE_PROJECT")


def test_a_suite_may_lie_anywhere_with_its_cases_beside_it(project, tmp_path):
    (tmp_path / "mine.json").write_text(json.dumps({"node": "support", "cases": ["more.jsonl", case()]}))
    (tmp_path / "more.jsonl").write_text(
        "\ufeff" + json.dumps(case("a\u2028b"), ensure_ascii=False) + "\r\n\r\n"
    )
    assert [entry["id"] for entry in project.eval(suite=tmp_path / "mine.json").json["cases"]] == [
        "a\u2028b",
        "one",
    ]


CLEAN = "id,input.question,expect.output.action,expect.calls,tags,expect.scores.evidence\n"
CLEAN += '7,17,ask,lookup_order,"budget, tool-error",0.5\n'


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Cases for March\n\n" + CLEAN + ",,,,,\n",
        "ID;Question;Expected action;Expect.Calls;Tags;expect.scores.evidence;Notes\n"
        "7 ; 17;ASK ;lookup_order;Budget tool-error;0,5;seen twice\n",
        'id\tinput\texpect\ttags\n7\t{"question":"17"}\t'
        '{"output":{"action":"ask"},"calls":["lookup_order"],"scores":{"evidence":0.5}}\t["budget","tool-error"]\n',
    ],
)
def test_a_table_gives_the_same_report_as_cases_in_the_suite(project, text):
    defaults = {"script": [calls(), answers()], "tools": {"lookup_order": {"result": 1}}}
    expect = {"output": {"action": "ask"}, "calls": ["lookup_order"], "scores": {"evidence": 0.5}}
    written = project.run(
        id="7", input={"question": "17"}, expect=expect, tags=["budget", "tool-error"], **defaults
    )
    project.write("cases.csv", text)
    project.suite("cases.csv", defaults=defaults)
    assert written.status == 0
    assert project.eval().json == written.json


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("cases.csv", "id,question,expct.error\na,b,c\n", "Did you mean 'expect.error'?"),
        ("cases.csv", "id,question,limits.steps\na,b,many\n", "row 2, column limits.steps: 'many' must be"),
        ("cases.csv", "id,question,expect.output.action\na,b,ask\nc,d,\n", "row 3 (c): it expects nothing"),
        ("cases.csv", "id,question\n", "no case"),
        ("cases.csv", "question,expected\nb,ask\n", "use a heading such as 'expected reply'"),
        ("cases.csv", "question,forbidd\nb,x\n", "Did you mean 'forbid'?"),
        ("cases.jsonl", json.dumps(case()) + "\n{oops\n", "line 2"),
        ("cases.jsonl", "1\n", "line 1"),
        ("cases.txt", "", "must end in"),
    ],
)
def test_a_faulty_file_of_cases_is_refused_with_the_place(project, name, text, cause):
    project.write(name, text)
    project.suite(name, defaults={"script": [answers()]})
    message = project.eval().refused("SUITE_INVALID")
    assert name in message and cause in message


KEYS = st.sampled_from(
    ["output", "error", "result", "name", "tool_calls", "text", "scores", "steps", "calls"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.just(1.0) | KEYS | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=5,
)
FIELDS = st.sampled_from(
    ["id", "input", "script", "recording", "tools", "deny", "forbid", "limits", "expect"]
)


@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(field=FIELDS, value=VALUES)
def test_any_case_is_run_or_refused(project, field, value):
    outcome = project.run(**{field: value})
    assert (outcome.status == 0) == outcome.json.get("promotable", False)


def test_a_file_of_cases_is_read_in_the_encoding_that_its_suite_names(project, capsys):
    table = "id,question,expect.output.action\nüber,Wofür?,ask,ask Jo\n"
    (project.root / "cases.csv").write_bytes(table.encode("windows-1252"))
    defaults = {"script": [{"output": {"reply": "Which order?", "action": "ask"}}]}
    project.suite("cases.csv", defaults=defaults)
    assert "encoding" in project.eval().refused("SUITE_INVALID")
    project.suite("cases.csv", defaults=defaults, encoding="windows-1252")
    assert (project.eval().case["id"], project.eval().status) == ("über", 0)
    assert "ask Jo" in capsys.readouterr().err
