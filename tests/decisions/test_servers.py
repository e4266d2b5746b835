"""Real servers: concurrency, a kill, and real messages through the local model."""

import csv
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.util import find_spec

import httpx
import pytest

from benchmarks.rows.banking import WORDINGS, banking_schema
from tests.decisions.schemas import reported, route
from tests.support.server import wait_until
from tests.support.world import PUBLIC_DATA, needs_public_data

BODY = {"schema": "support/route", "inputs": {"message": "parcel late"}}


def whole_log(api):
    return [json.loads(line) for line in api.get("/decisions?format=jsonl").iter_lines()]


def check_statistics_equal(api, records):
    versions = api.get("/registries/support/entries/route/statistics").json()["versions"]
    counted = Counter(
        {(each["version"], name): n for each in versions for name, n in each["decisions"].items()}
    )
    assert counted == Counter((record["schema"]["version"], record["decision"]) for record in records)


def test_a_killed_server_has_logged_every_decision_that_it_answered(start_server, world, model):
    world.publish("route", route())
    server = start_server(workers=2)
    api = server.api(world.key("decide"))
    answered = []

    def keep_asking():
        with suppress(httpx.TransportError):
            while True:
                answered.append(api.post("/decisions", json=BODY).json()["id"])

    for goal in (100, 200, 300):
        with ThreadPoolExecutor(16) as pool:
            callers = [pool.submit(keep_asking) for _ in range(16)]
            try:
                wait_until(lambda goal=goal: len(answered) >= goal, 120)
            finally:
                server.kill()
        assert not any(caller.exception() for caller in callers)
        server.start()
    records = whole_log(api)
    assert set(answered) <= {record["id"] for record in records}
    check_statistics_equal(api, records)


def test_racing_retries_and_reports_count_once_while_resolve_goes_on(start_server, world, model):
    version = world.publish("route", route())
    api = start_server(workers=2).api(world.key("decide"))
    model.says(model.hang)
    with ThreadPoolExecutor(40) as pool:
        # More than the workers have threads, and all wait at once.
        calls = [
            pool.submit(api.post, "/decisions", json=BODY, headers={"Idempotency-Key": "k"})
            for _ in range(40)
        ]
        wait_until(lambda: len(model.requests) == 40)
        assert api.get("/resolve/support/route").status_code == 200
        model.release.set()
        assert len({call.result().raise_for_status().text for call in calls}) == 1
        batch = [reported(version, f"r{n}") for n in range(100)]
        sent = pool.map(
            lambda step: api.post("/decision-log", json={"decisions": batch[::step]}), [1, -1] * 4
        )
        assert sum(response.json()["accepted"] for response in sent) == 100
    records = whole_log(api)
    assert len(records) == 101
    check_statistics_equal(api, records)


@needs_public_data
@pytest.mark.skipif(not find_spec("onnxruntime"), reason="the local extra is not installed")
def test_real_messages_through_the_local_model_on_two_versions(server, world):
    (server.data / "providers.toml").write_text('[providers.local]\nprotocol = "local"\ntimeout = 300')
    with (PUBLIC_DATA / "decisions" / "banking77-8-intents.csv").open(newline="") as file:
        cases = list(csv.DictReader(file))
    api = server.api(world.key("decide"))
    right = {}
    for wording in WORDINGS:
        version = world.publish("route", banking_schema(wording))
        bodies = [{"schema": version.ref, "inputs": {"message": case["text"]}} for case in cases]
        with ThreadPoolExecutor(4) as pool:
            answers = pool.map(lambda body: api.post("/decisions", json=body, timeout=300).json(), bodies)
            right[wording] = sum(
                answer["decision"] == case["intent"] for answer, case in zip(answers, cases, strict=True)
            )
    assert right["described"] > 0.85 * len(cases)
    assert right["described"] > right["names alone"] > 0.7 * len(cases)
    records = whole_log(api)
    assert len(records) == 1200
    check_statistics_equal(api, records)
