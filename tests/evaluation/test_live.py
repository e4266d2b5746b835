import itertools
import json
import os
import pty
import signal
import subprocess
import termios
import threading
from contextlib import suppress

import pytest

from tests.evaluation.support import MANAGE, MockProvider, answers, calls, case


def live(count, **fields):
    return [case(f"c{n}", live="main", input={"question": f"q{n}"}, **fields) for n in range(count)]


def test_a_live_run_keeps_its_sample_and_repeats_and_is_never_promotable(project, provider):
    project.live_suite(live(9), sample=4, repeats=3)
    outcome = project.eval()
    report = outcome.json
    assert (outcome.status, report["promotable"], report["counts"]["live"]) == (0, False, 4)
    assert (report["models"], len(provider.requests)) == (["mock-2027"], 12)
    assert (report["live"]["tokens"], report["live"]["cost"]) == (12 * 320, 12 * 0.34)
    project.live_suite(live(9)[::-1], sample=4)
    assert {entry["id"] for entry in project.eval().json["cases"]} == {
        entry["id"] for entry in report["cases"]
    }


def test_cases_run_at_once(project, provider):
    together, order = threading.Barrier(8, timeout=30), itertools.count()

    def respond(request):
        if next(order):
            together.wait()
        return answers()

    provider.respond = respond
    project.live_suite(live(9))
    assert project.eval().status == 0


@pytest.mark.parametrize(
    ("scores", "status"), [({"success": 0.75}, 0), ({"success": 0}, 0), ({"success": 0.8}, 1), ({}, 1)]
)
def test_success_is_the_share_of_repeats(project, provider, scores, status):
    provider.say(answers(), answers("none"), answers(), answers())
    project.live_suite(
        live(1, expect={"output": {"action": "ask"}, "scores": {"seconds": 100} | scores}), repeats=4
    )
    outcome = project.eval()
    assert (outcome.status, outcome.case["scores"]["success"]) == (status, 0.75)


def test_time_and_forbidden_calls_fail_a_live_case(project, provider):
    project.live_suite(live(1, expect={"scores": {"seconds": 0}}))
    assert "The score seconds" in project.eval().reasons
    provider.say(calls())
    project.live_suite(
        live(1, deny=["orders:read"], forbid=["lookup_order"], expect={"scores": {"success": 0}})
    )
    assert "forbids" in project.eval().reasons
    provider.say(calls(), answers())
    project.live_suite(live(1, forbid=["lookup_order"], tools={"lookup_order": {"result": 1}}))
    assert project.eval().case["scores"]["success"] == 0


@pytest.mark.parametrize("fault", [None, 500, 401, {"text": 7}])
def test_a_provider_that_crashes_fails_the_case_whatever_its_threshold(project, provider, fault):
    provider.respond = lambda request: fault
    project.live_suite(live(1, limits={"retries": 0}, expect={"scores": {"success": 0}}))
    outcome = project.eval()
    assert (outcome.status, outcome.case["status"], outcome.case["scores"]) == (1, "failed", {})
    assert "Provider 'main'" in outcome.reasons


def test_a_delegate_s_crashed_provider_is_no_expected_tool_failure(project, provider):
    provider.say(calls("check_policy"), 400)
    project.live_suite(live(1, expect={"error": "tool_failed"}))
    assert project.eval().status == 1


@pytest.mark.parametrize(("limit", "amount"), [("tokens", 2000), ("cost", 2.1), ("tokens", 0), ("cost", 0)])
def test_limits_are_kept_although_cases_run_at_once(project, provider, limit, amount):
    project.live_suite(live(30), {limit: amount})
    outcome = project.eval()
    assert outcome.status == 1 and f"limit on {limit}" in outcome.reasons
    assert amount * 0.7 <= outcome.json["live"][limit] <= amount
    assert outcome.json["counts"]["passed"] == len(provider.requests) and outcome.json["live"]["cut_short"]


def test_the_last_answer_is_capped_to_what_is_left(project, provider):
    provider.say({"text": '{"reply": "Wh', "finish_reason": "length", "usage": {}})
    project.live_suite(live(1), {"tokens": 300})
    assert "limit on tokens" in project.eval().reasons
    assert 0 < provider.requests[0]["max_tokens"] < 120


def test_a_provider_that_reports_no_usage_is_still_limited(project, provider):
    provider.respond = lambda request: answers() | {"usage": {}}
    project.live_suite(live(30), {"tokens": 1000})
    assert project.eval().status == 1 and 0 < len(provider.requests) < 5


def test_a_provider_that_hangs_is_cut_short(project, provider):
    provider.respond = lambda request: provider.closing.wait() and None
    project.live_suite(live(20), {"seconds": 0.3})
    outcome = project.eval()
    assert (outcome.status, outcome.json["counts"]["failed"]) == (
        1,
        20,
    ) and "limit on seconds" in outcome.reasons


def test_what_is_missing_is_refused_before_any_call(project, provider):
    project.live_suite(live(1))
    assert "[providers.other]" in project.eval("--provider", "other").refused("PROVIDER_MISSING")
    project.use_provider(provider.url, more="")
    assert "input_price" in project.eval().refused("PROVIDER_UNPRICED")
    assert not provider.requests


def test_the_output_type_is_sent_unless_the_node_sets_a_format(project, provider):
    project.live_suite(live(1))
    project.eval()
    project.edit("support.node.ael", "max_tokens = 120", 'response_format = { type = "text" }')
    project.eval()
    assert [request["response_format"]["type"] for request in provider.requests] == ["json_schema", "text"]


def test_a_delegate_keeps_a_provider_of_its_own(project, provider):
    with MockProvider() as other:
        main = (project.root / "providers.toml").read_text()
        project.write("providers.toml", main + main.replace("main", "cheap").replace(provider.url, other.url))
        project.edit("policy.node.ael", '"main"', '"cheap"')
        provider.say(calls("check_policy"), answers())
        other.say({"output": {"allowed": True}})
        project.live_suite(live(1))
        assert project.eval().status == 0 and len(other.requests) == 1


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_stopped_leaves_no_report_not_even_the_last_one(project, provider, sent):
    report = project.root / "report.json"
    assert project.run("--output", report).status == 0
    asked = threading.Event()
    provider.respond = lambda request: asked.set() or (provider.closing.wait() and None)
    project.suite([case(recording="recordings/one.json")])
    command = [*MANAGE, "eval", "--suite", "test", "--record", "--output", report]
    with subprocess.Popen(command, cwd=project.root, stderr=subprocess.PIPE, text=True) as process:
        assert asked.wait(60)
        process.send_signal(sent)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode and not report.exists()


def test_a_terminal_shows_progress_apart_from_the_report(project, provider):
    project.live_suite(live(3))
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    command = [*MANAGE, "eval", "--suite", "test", "--json"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        command, cwd=project.root, env=environment, stdout=subprocess.PIPE, stderr=theirs
    ) as process:
        os.close(theirs)
        drawn = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                drawn += chunk
        os.close(ours)
        assert json.load(process.stdout)["counts"]["passed"] == 3
    assert b"Running live" in drawn and b"3/3" in drawn
