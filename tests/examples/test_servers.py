"""Evaluations on real servers, and `imprint eval --ref` against them."""

import json
import os
import subprocess
import threading
import time
from collections import Counter
from xml.etree import ElementTree

import pytest
from django.utils import timezone

from imprint_core.evaluation.cases import Checks
from registry.evaluations.models import EntryChecks
from registry.events.models import Job
from tests.decisions.fake_provider import Raw, by_shared_words
from tests.examples.support import ENTRY, add, score
from tests.support.server import MANAGE, frozen, wait_until

COUNT = 60


@pytest.fixture
def key(world, start_server, model):
    """Two versions of a prompt that the model echoes. Only the first passes the entry's check."""
    entry = world.publish("route", "Please: {{message}}").entry
    world.publish("route", "Now: {{message}}")
    EntryChecks(entry=entry, checks=Checks(contains="PLEASE")).save()
    return world.key("publish")


@pytest.fixture
def gate(model):
    """Lets the model answer half of the cases, and holds the rest until it is set."""
    opened = threading.Event()

    def answer(request):
        if int(request["messages"][0]["content"].split()[-1]) >= COUNT // 2:
            opened.wait(60)
        return by_shared_words(request)

    model.says(answer)
    yield opened
    opened.set()


def add_examples(api, count=COUNT):
    add(api, {f"parcel {number}": None for number in range(count)}).raise_for_status()


def half_run(api):
    add_examples(api)
    started = api.post(f"{ENTRY}/evaluations", json={"candidate": "1.0.1", "baseline": "1.0.0"})
    path = f"/evaluations/{started.json()['id']}"
    wait_until(lambda: api.get(path).json()["finished"] == COUNT // 2)
    return path


def check_whole(api, path):
    wait_until(lambda: api.get(path).json()["status"] != "running")
    found, cases = api.get(path).json(), api.get(f"{path}/cases").json()["results"]
    assert (found["status"], found["finished"], found["verdict"]) == ("done", COUNT, "worse")
    assert (score(found["baseline"]), score(found["candidate"])) == ((COUNT, COUNT), (0, COUNT))
    assert [case["sides"][1]["reply"] for case in cases] == [
        f"NOW: PARCEL {number}" for number in range(COUNT)
    ]
    assert found["candidate"]["tokens"] == 32 * COUNT
    wait_until(lambda: not Job.objects.exists())


def times_asked(model):
    return Counter(request["body"]["messages"][0]["content"] for request in model.requests)


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_a_run_outlives_its_server(start_server, key, model, gate, ending):
    server = start_server()
    path = half_run(server.api(key))
    getattr(server, ending)()
    if ending == "stop":
        assert Job.objects.get().due_at <= timezone.now()
    gate.set()
    check_whole(server.start().api(key), path)
    asked = times_asked(model)
    assert {asked[f"{word}: parcel {n}"] for word in ("Please", "Now") for n in range(COUNT // 2)} == {1}
    assert "Traceback" not in server.output


def test_a_second_server_takes_over_from_a_frozen_one_which_then_saves_nothing(
    start_server, key, model, gate
):
    first = start_server()
    path = half_run(first.api(key))
    second = start_server()
    holder = Job.objects.get().holder
    # So that the freeze meets no renewal of the lease, which would hold a lock.
    due = Job.objects.get().due_at
    wait_until(lambda: Job.objects.get().due_at != due)
    with frozen(first.process.pid):
        wait_until(lambda: Job.objects.get().holder != holder)
    gate.set()
    check_whole(second.api(key), path)
    check_whole(first.api(key), path)


def test_two_servers_run_each_case_once(start_server, key, model):
    apis = [start_server(workers=2).api(key) for _ in range(2)]
    add_examples(apis[0])
    model.says(model.hang)
    body = {"candidate": "1.0.1", "baseline": "1.0.0"}
    [only] = {api.post(f"{ENTRY}/evaluations", json=body).json()["id"] for api in apis}
    time.sleep(1.5)
    model.release.set()
    check_whole(apis[1], f"/evaluations/{only}")
    assert set(times_asked(model).values()) == {1}


def test_a_run_waits_for_its_provider_and_says_so(server, key, model):
    api = server.api(key)
    add_examples(api)
    model.says(*[by_shared_words] * 50, Raw(503))
    started = api.post(f"{ENTRY}/evaluations", json={"candidate": "1.0.1", "baseline": "1.0.0"})
    path = f"/evaluations/{started.json()['id']}"
    assert "HTTP 503" in wait_until(lambda: api.get(path).json()["reason"])
    model.says(by_shared_words)
    check_whole(api, path)


def test_stopping_keeps_what_ran_and_asks_no_more(server, key, model, gate):
    api = server.api(key)
    path = half_run(api)
    assert api.post(f"{path}/stop").json()["status"] == "stopped"
    time.sleep(2)
    asked = len(model.requests)
    gate.set()
    time.sleep(0.5)
    found = api.get(path).json()
    assert (found["finished"], found["verdict"], len(model.requests)) == (COUNT // 2, "unclear", asked)


def test_the_command_gates_a_build(server, key, world, model, tmp_path):
    def run(*arguments):
        env = os.environ | {"IMPRINT_URL": server.url, "IMPRINT_API_KEY": key}
        done = subprocess.run(
            [*MANAGE, "eval", *arguments], env=env, capture_output=True, text=True, cwd=tmp_path
        )
        assert "Traceback" not in done.stderr
        return done.returncode, done.stdout or done.stderr

    files = ("--junit", "results.xml", "--output", "results.json")
    add_examples(server.api(key), 3)
    status, said = run("--ref", "support/route", "--baseline", "1.0.0")
    assert (status, said.splitlines()[-1]) == (
        1,
        "Failed. An example got worse, and there are too few to put that down to chance.",
    )
    add_examples(server.api(key), 12)
    status, said = run("--ref", "support/route", "--baseline", "1.0.0", *files)
    assert (status, said.split(".")[0]) == (1, "support/route: Worse than 1")
    first = server.api(key).get(f"{ENTRY}/examples").json()["results"][0]["id"]
    assert (
        f'WORSE example {first}: {{"message": "parcel 0"}}\n  The output does not contain "PLEASE".' in said
    )
    suites = ElementTree.parse(tmp_path / "results.xml").getroot()
    assert (suites.get("tests"), suites.get("failures")) == ("13", "13")
    assert len(json.loads((tmp_path / "results.json").read_text())["results"]) == 12
    assert run("--ref", "acme/support/route@1.0.0")[0] == 0
    assert run("--ref", "support/route@1.0.1")[0] == 1
    world.publish("route", "At once: {{message}}")
    status, said = run("--ref", "support/route", "--baseline", "1.0.1", "--json")
    assert (status, json.loads(said)["verdict"]) == (0, "unclear")
    status, said = run("--ref", "support/route@1.0.0", "--fresh", "--max-tokens", "100")
    assert (status, "limit on tokens (100)" in said) == (1, True)
    status, said = run("--ref", "other/support/route", *files)
    assert (status, json.loads(said)["code"], list(tmp_path.glob("results.*"))) == (
        1,
        "foreign_organization",
        [],
    )
    for wrong in (("--max-cost", "nan"), ("--max-tokens", "0")):
        assert run("--ref", "support/route", *wrong)[0] == 2
    assert run("--ref", "support/route", "--record")[0] == run("--suite", "a", "--fresh")[0] == run()[0] == 2
