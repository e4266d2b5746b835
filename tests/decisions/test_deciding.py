import json

import pytest
from django.core.management import call_command

from registry.catalog.registries import update_registry
from registry.decisions import clock, retention
from registry.decisions.models import Record
from tests.admin.helpers import command
from tests.decisions.fake_provider import Raw, chat_reply
from tests.decisions.schemas import MOOD, URGENT, route
from tests.support.world import Api, World

STATISTICS = "/registries/support/entries/route/statistics"


def decide(api, message="I was charged twice", schema="support/route@^1", key=None, **more):
    body = {"schema": schema, "inputs": {"message": message}, **more}
    return api.post("/decisions", json=body, headers={"Idempotency-Key": key} if key else None)


def logged(api, query=""):
    return api.get(f"/decisions{query}").json()["results"]


def refusal(response):
    return response.status_code, response.json()["code"]


@pytest.fixture
def version(world):
    return world.publish("route", route())


def test_a_decision_names_its_schema_and_is_logged(api, model, version):
    answer = decide(api).json()
    schema = {
        "ref": version.ref,
        "version": "1.0.0",
        "contentHash": version.content_hash,
        "requested": "support/route@^1",
    }
    expected = {
        "kind": "choice",
        "decision": "billing",
        "confidence": 0.8,
        "schema": schema,
        "provider": "main",
        "model": "fake-1",
    }
    assert answer.items() >= expected.items()
    assert answer["probabilities"] == {"billing": 0.9, "delivery": 0.1}
    assert logged(api) == [
        answer | {"failure": None, "source": "decided", "caller": "admin (key)", "inputs": None}
    ]


def test_yes_or_no_and_score(api, world, model):
    world.publish("urgent", URGENT)
    world.publish("mood", MOOD)
    assert decide(api, "no", "support/urgent").json()["decision"] is False
    assert decide(api, "furious", "support/mood").json()["score"] == 1.85
    assert [record["decision"] for record in logged(api)] == ["furious", False]
    assert len(logged(api, "?decision=false")) == 1


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        ({"schema": route(), "inputs": {}}, 400, "inline_schema"),
        ({"schema": "support/greeting"}, 400, "not_a_decision"),
        ({"schema": "support/route"}, 400, "missing_inputs"),
        ({"schema": "support/route", "inputs": {"message": 7}}, 400, "invalid_inputs"),
        ({"schema": "support/route", "inputs": []}, 400, "invalid_inputs"),
        ({"schema": "support/route@^2"}, 404, "version_not_found"),
        (
            {"schema": "support/route", "inputs": {"message": ""}, "provider": "other"},
            400,
            "unknown_provider",
        ),
        ({"schema": "support/route", "url": "http://127.0.0.1/"}, 400, "invalid_request"),
        ({"schema": "support/route", "inputs": {"message": "x" * 2**20}}, 413, "too_large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_reaches_no_model_and_no_log(api, world, model, version, body, status, code):
    world.publish("greeting", "Hello")
    assert refusal(api.post("/decisions", json=body)) == (status, code)
    assert not model.requests
    assert not logged(api)


@pytest.mark.parametrize(
    ("reply", "status", "code"),
    [
        (Raw(500), 502, "provider_error"),
        (chat_reply("Perhaps"), 502, "invalid_answer"),
        (None, 504, "provider_timeout"),
    ],
)
def test_a_failure_is_logged_and_is_no_decision(api, model, providers_file, version, reply, status, code):
    providers_file.write_text(model.table(more="" if reply else "timeout = 0.05"))
    model.says(reply or model.hang)
    response = decide(api)
    assert refusal(response) == (status, code)
    [record] = logged(api, "?failed=true")
    assert (record["id"], record["decision"], record["failure"]) == (
        response.json()["detail"]["id"],
        None,
        code,
    )
    [counts] = api.get(STATISTICS).json()["versions"]
    assert (counts["total"], counts["failures"], counts["decisions"]) == (1, 1, {"billing": 0, "delivery": 0})


def test_a_retry_gets_the_first_answer_even_after_the_reference_moved(api, world, model, version):
    model.says(Raw(404), *model.replies)
    assert decide(api, key="k1").status_code == 502
    first = decide(api, key="k1").json()
    world.publish("route", route(billing="other", delivery="charged"))
    assert decide(api, key="k1").json() == first
    assert refusal(decide(api, "another", key="k1")) == (409, "idempotency_conflict")
    assert (len(model.requests), len(logged(api))) == (2, 2)
    assert refusal(decide(Api(world.key("read")), key="k1")) == (403, "forbidden")


def test_which_provider_answers(api, world, fake, providers_file, version):
    assert refusal(decide(api)) == (409, "no_provider")
    providers_file.write_text(
        fake.table("theirs", more='organizations = ["rival"]') + fake.table("a") + fake.table("b")
    )
    assert decide(api).json()["provider"] == "a"
    update_registry(world.access, provider="b")
    assert decide(api).json()["provider"] == "b"
    assert decide(api, provider="a").json()["provider"] == "a"
    assert refusal(decide(api, provider="theirs")) == (400, "unknown_provider")
    providers_file.write_text(fake.table("a"))
    assert refusal(decide(api)) == (409, "no_provider")
    providers_file.write_text("[providers")
    assert refusal(decide(api)) == (409, "invalid_providers")


def test_a_public_schema_is_logged_for_the_organization_that_called(
    api, world, fake, providers_file, version
):
    providers_file.write_text(fake.table("default") + fake.table("picked"))
    rival = World("rival", "theirs")
    gateway, admin = Api(rival.key("decide")), Api(rival.key())
    assert refusal(decide(gateway)) == (403, "forbidden")
    update_registry(world.access, visibility="public", provider="picked", keep_inputs_days=7)
    assert decide(api, "parcel", key="same").json()["provider"] == "picked"
    assert decide(gateway, key="same").json()["provider"] == "default"
    for reader in (admin, Api(rival.admin)):
        assert [(each["decision"], each["inputs"]) for each in logged(reader)] == [("billing", None)]
        assert reader.get(STATISTICS).json()["versions"][0]["decisions"] == {"billing": 1, "delivery": 0}
    assert Record.objects.get(organization=rival.organization).inputs == ""
    assert [each["decision"] for each in logged(api)] == ["delivery"]
    assert logged(gateway) == []
    for outsider in (gateway, Api(None), Api(world.key("read"))):
        assert outsider.get(STATISTICS).status_code == 403
        assert outsider.get("/decisions?schema=support/route").status_code == 403


def test_the_log_shows_only_registries_that_the_caller_may_observe(api, world, model, version):
    world.add_registry("other")
    decide(api)
    assert logged(Api(world.person("reader@example.com", grant="reader")))
    assert not logged(Api(world.person("member@example.com")))
    assert not logged(Api(world.person("owner@example.com", member="admin")))
    assert not logged(Api(world.key("admin", registries=["other"])))
    assert Api(world.key("read")).get("/decisions").status_code == 403


def test_inputs_are_kept_only_when_and_for_as_long_as_the_admin_chose(api, world, model, version):
    decide(api, "never kept", key="k")
    update_registry(world.access, keep_inputs_days=2)
    old = decide(api, "old").json()["id"]
    decide(api, "new")
    Record.objects.filter(public_id=old).update(time=clock.now() - 3 * clock.DAY)
    assert [each["inputs"] for each in logged(api)] == [{"message": "new"}, None, None]
    retention.forget_expired()
    stored = json.dumps(list(Record.objects.values()))
    assert ("new" in stored, "old" in stored, "never" in stored) == (True, False, False)
    update_registry(world.access, keep_inputs_days=0)
    assert logged(api)[0]["inputs"] is None
    retention.forget_expired()
    assert not Record.objects.exclude(inputs="")


def test_adding_the_local_provider_keeps_the_file_and_can_be_repeated(model, providers_file, monkeypatch):
    monkeypatch.setattr("imprint_core.providers.local.download", lambda provider: [])
    call_command("add-local-provider")
    call_command("add-local-provider")
    assert providers_file.read_text() == model.table() + '\n[providers.local]\nprotocol = "local"\n'


def test_a_key_that_met_a_failure_serves_the_same_request_and_no_other(api, model, version):
    model.says(Raw(404), Raw(404), *model.replies)
    assert decide(api, key="k1").status_code == 502
    assert refusal(decide(api, "another", key="k1")) == (409, "idempotency_conflict")
    assert [decide(api, key="k1").status_code for _ in range(3)] == [502, 200, 200]
    assert [bool(each["failure"]) for each in logged(api)] == [False, True, True]


def test_a_retry_of_a_pruned_decision_is_not_decided_again(api, model, version):
    model.says(Raw(404), Raw(404), *model.replies)
    decide(api, key="failed"), decide(api, key="answered"), decide(api, key="answered")
    Record.objects.update(time=0)
    assert command("prune-decisions", "--keep-days", "1") == {"deleted": 3}
    assert refusal(decide(api, key="answered")) == (409, "decision_pruned")
    assert refusal(decide(api, "another", key="answered")) == (409, "idempotency_conflict")
    assert len(model.requests) == 3
    assert decide(api, key="failed").status_code == 200
