"""Workers and native tools."""

import psutil
import pytest
from django.core.management import CommandError

from tests.evaluation.support import answers, as_worker, calls, case
from tests.support.server import wait_until

SERVE = """
def ask(message):
    print(json.dumps(message), flush=True)
    return json.loads(input())

for line in sys.stdin:
    case = json.loads(line)
    if case["id"].startswith("odd"):
        {}
    output = {{"action": "ask", "reply": str(os.getpid())}}
    print(json.dumps({{"type": "output", "output": output}}), flush=True)
"""


def worker(project, oddity="pass"):
    return as_worker(project.program("agent", SERVE.format(oddity)))


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_one_process_serves_every_case_and_is_then_stopped(project):
    project.suite([case(name, script=[]) for name in "abc"])
    flags = worker(project)
    report = project.eval(*flags).json
    (pid,) = {entry["output"]["reply"] for entry in report["cases"]}
    assert report["promotable"] and report["worker_sha256"] == flags[-1] and is_gone(int(pid))


def test_a_worker_with_another_digest_is_never_started(project):
    flags = worker(project)
    project.program("agent", "open('started', 'w')")
    project.run(*flags).refused("WORKER_DIGEST_MISMATCH")
    assert not (project.root / "started").exists()
    with pytest.raises(CommandError) as wrong:
        project.run(*flags[:2])
    assert wrong.value.returncode == 2


def test_a_worker_that_changed_is_not_started_again(project):
    project.suite([case("odd", script=[]), case(script=[])])
    project.eval(*worker(project, "open(sys.argv[0], 'a').write('#'); sys.exit()")).refused(
        "WORKER_DIGEST_MISMATCH"
    )


def test_a_worker_that_cannot_start(project):
    path = project.write("agent", "no program")
    assert "chmod" in project.run(*as_worker(path)).refused("WORKER_UNREADABLE")
    path.chmod(0o755)
    assert "cannot be started" in project.run(*as_worker(path)).reasons


@pytest.mark.parametrize(
    ("oddity", "reason"),
    [
        ("sys.exit(3)", "exited with status 3"),
        ("sys.exit(0)", "exited with status 0"),
        ("os.kill(os.getpid(), 9)", "killed by signal 9"),
        ("print('starting up', flush=True)", "Logs belong on standard error"),
        ("ask([1])", "whose type is none of"),
        ("ask({'type': 'model'})", "faulty model message"),
        ("print('x' * 17 * 2**20, flush=True)", "more than 16 MiB"),
        ("ask({'type': 'model', 'messages': []})", "asked for response 1"),
        ("print(json.dumps({'type': 'output', 'output': 7}), flush=True); continue", "invalid_output"),
    ],
)
def test_a_faulty_worker_fails_its_case_and_no_other(project, oddity, reason):
    project.suite([case("odd", script=[]), case(script=[])])
    outcome = project.eval(*worker(project, oddity))
    assert [entry["status"] for entry in outcome.json["cases"]] == ["failed", "passed"]
    assert outcome.status == 1 and reason in outcome.reasons


@pytest.mark.slow
def test_a_worker_that_hangs_is_stopped_with_its_children(project):
    project.suite([case("odd", script=[])])
    flags = worker(project, "open('child', 'a').write(str(os.fork() or time.sleep(99))); time.sleep(99)")
    assert "took more than 3 seconds" in project.eval(*flags, "--timeout", 3).reasons
    wait_until(lambda: is_gone(int((project.root / "child").read_text())))
    project.suite([case(f"odd{n}", script=[]) for n in range(5)])
    outcome = project.eval(*flags, "--timeout", 0.05)
    assert outcome.json["counts"]["failed"] == 5 and outcome.reasons.count("Not run") == 2


@pytest.mark.parametrize(
    ("message", "fields", "errors"),
    [
        ({"type": "tool", **calls()["tool_calls"][0]}, {"deny": ["orders:read"]}, ["permission_denied"] * 3),
        ({"type": "model", "messages": [], "tools": ["send_money"]}, {}, ["permission_denied"] * 3),
        (
            {"type": "model", "messages": []},
            {"script": [answers()] * 2, "limits": {"steps": 2}},
            [None, None, "budget_exhausted"],
        ),
        ({"type": "model", "messages": []}, {"script": [{"error": "x"}] * 2}, ["model_failed"] * 3),
        (
            {"type": "tool", **calls()["tool_calls"][0]},
            {"tools": {"lookup_order": [{"error": "x"}, {"error": "x"}, {"result": 1}]}},
            ["tool_failed"] * 3,
        ),
    ],
)
def test_a_worker_is_held_to_the_node_s_rules(project, message, fields, errors):
    flags = worker(project, f"assert [ask({message}).get('error') for _ in range(3)] == {errors}")
    outcome = project.run(*flags, id="odd", **{"script": []} | fields)
    assert outcome.status == 0, outcome.text


def test_a_worker_is_recorded_and_runs_live(project, provider):
    project.live_suite([case(recording="recordings/one.json"), case("two", live="main")], repeats=3)
    assert project.eval(*as_worker(project.root / "worker.py"), "--record").json["counts"]["passed"] == 2


def native(project, source, *flags, **fields):
    project.program("native/lookup_order", source)
    return project.run("--native-root", project.root / "native", *flags, **fields)


def test_a_native_tool_runs_only_when_allowed_and_not_scripted(project):
    source, ran = "open('ran', 'w').write(input()); print(1)", project.root / "native/ran"
    denied = {"script": [calls()], "deny": ["orders:read"], "expect": {"error": "permission_denied"}}
    assert native(project, source, **denied).status == 0
    script = [calls(order="$(x); ü"), answers()]
    assert native(project, source, script=script, tools={"lookup_order": {"result": 1}}).status == 0
    assert native(project, source, script=[calls()], forbid=["lookup_order"]).status == 1
    assert not ran.exists()
    assert list(native(project, source, script=script).json["native_tools"]) == ["lookup_order"]
    assert ran.read_text() == '{"order": "$(x); ü"}'


@pytest.mark.parametrize(
    ("source", "timeout", "reason"),
    [
        ("print(1); sys.exit(2)", 60, "exited with status 2"),
        ("print('hello')", 60, "did not print JSON"),
        ("while True: print('1' * 2**20)", 60, "more than 16 MiB"),
        ("time.sleep(99)", 0.1, "did not finish"),
    ],
)
def test_a_faulty_native_tool_is_a_tool_failure(project, source, timeout, reason):
    outcome = native(project, source, "--timeout", timeout, script=[calls()])
    assert outcome.case["error"] == "tool_failed" and reason in outcome.reasons


def test_a_native_tool_must_lie_in_its_folder(project):
    (project.root / "empty").mkdir()
    (project.root / "empty/lookup_order").symlink_to(project.root / "native/lookup_order")
    outcome = project.run(
        "--native-root", project.root / "empty", script=[calls()], expect={"error": "tool_failed"}
    )
    assert outcome.status == 1 and "no executable" in outcome.reasons
    project.run("--native-root", project.root / "nowhere").refused("NATIVE_ROOT_UNREADABLE")
