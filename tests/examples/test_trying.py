from registry.decisions.models import Record, Tally
from tests.decisions.schemas import route
from tests.examples.support import REWORDED, open_draft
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
