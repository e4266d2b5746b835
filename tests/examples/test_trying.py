"""Trying a draft through the API, and what the Try tab's own routes refuse."""

import pytest

from registry.catalog import drafts, labels, withdrawals
from registry.decisions.models import Record, Tally
from registry.evaluations.models import Example
from tests.decisions.fake_provider import chat_reply
from tests.decisions.schemas import route
from tests.examples.support import REWORDED, open_draft
from tests.pages.scenery import draft_url
from tests.support.world import prompt


def test_trying_runs_both_sides_and_logs_nothing(api, model, version):
    draft = open_draft(api, REWORDED)
    tried = api.post(f"{draft}/try", json={"inputs": {"message": "courier rude"}}).json()
    assert (tried["draft"]["decision"], tried["published"]["decision"]) == ("delivery", "billing")
    assert api.post(f"{draft}/try", json={}).json()["code"] == "missing_inputs"
    assert api.post(f"{open_draft(api, route(alone=''))}/try").json()["code"] == "invalid_content"
    assert not Record.objects.exists()
    assert not Tally.objects.exists()


def test_trying_a_prompt_writes_includes_out_and_sends_its_settings(api, world, model):
    world.publish("tone", "be kind, ")
    content = prompt(
        "{{> support/tone}}{{name}}", config={"temperature": 0, "model": "dearer", "owner": "sales"}
    )
    tried = api.post(f"{open_draft(api, content)}/try", json={"inputs": {"name": "you"}}).json()
    assert (tried["draft"]["text"], tried["published"]) == ("BE KIND, YOU", None)
    assert model.requests[0]["body"].keys() == {"model", "messages", "temperature"}


def test_the_answer_says_what_a_reply_took_and_what_is_wrong_with_it(api, model, providers_file):
    providers_file.write_text(model.table(more="input_price = 1000.0\noutput_price = 5000.0"))
    reply = chat_reply('{"city": ')
    reply["choices"][0]["finish_reason"] = "length"
    model.says(reply)
    draft = open_draft(api, prompt("Where?", outputSchema={"type": "object"}))
    side = api.post(f"{draft}/try", json={}).json()["draft"]
    assert side.pop("latencyMs") >= 0
    assert side.pop("outputError").startswith("The answer is not JSON")
    assert side == {
        "text": '{"city": ',
        "toolCalls": [],
        "cutShort": True,
        "leftOut": [],
        "model": "fake-1",
        "messages": [{"role": "user", "content": "Where?"}],
        "tokens": 32,
        "cost": 0.04,
    }


def test_published_is_the_latest_version_and_fails_alone_for_an_input_that_it_lacks(api, world, model):
    labels.move_label(world.access, "route", "production", world.publish("route", "Hi {{name}}").number)
    latest = world.publish("route", "Hello {{name}}")
    tried = api.post(f"{open_draft(api, prompt('Hello {{who}}'))}/try", json={"inputs": {"who": "Bo"}}).json()
    assert tried["draft"]["text"] == "HELLO BO"
    assert (tried["published"]["version"], tried["published"]["error"]["code"]) == (
        latest.number,
        "missing_inputs",
    )


def test_the_tab_runs_beside_a_version_that_was_withdrawn_since(client, world, model):
    version = world.publish("route", "Hello {{name}}")
    draft = drafts.open_draft(world.access, "route")
    withdrawals.withdraw(world.access, "route", version.number, "Wrong.")
    client.force_login(world.admin)
    assert client.get(f"{draft_url(draft)}/workbench").status_code == 200
    assert client.post(f"{draft_url(draft)}/try", {"input.name": "Bo"}).text.count("HELLO BO</pre>") == 2


@pytest.mark.parametrize(
    "sent",
    [
        {},
        {"inputs": "{"},
        {"inputs": "[]"},
        {"inputs": '{"message": "\\ud800"}'},
        {"inputs": '{"message": "late"}', "expected": '"refund"'},
        {"inputs": '{"message": "late"}', "expected": "{}"},
    ],
)
def test_what_cannot_be_an_example_is_refused(client, world, version, sent):
    client.force_login(world.admin)
    refused = client.post(f"{draft_url(drafts.open_draft(world.access, 'route'))}/try/keep", sent)
    assert (refused.status_code, Example.objects.count()) == (400, 0)


def test_a_stream_gives_signs_of_life_while_nothing_is_written(client, world, model, monkeypatch):
    monkeypatch.setattr("registry.web.evaluations.trying.QUIET_SECONDS", -1)
    client.force_login(world.admin)
    draft = drafts.open_draft(world.access, "route", content=route())
    assert "\n\n:\n\n" in client.post(f"{draft_url(draft)}/try", {"input.message": "late"}).text
