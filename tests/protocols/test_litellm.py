import asyncio
import json

import pytest
from django.test import Client

from imprint_client.errors import Conflict
from registry.catalog import labels
from tests.protocols.prompts import SCHEMA, chat
from tests.support.world import World, choice, prompt

ROUTE = "/beta/litellm_prompt_management"


def test_the_real_litellm_sends_the_prompt_to_the_model(server, world, recorder, monkeypatch):
    import litellm
    from litellm.integrations.generic_prompt_management import GenericPromptManager

    content = chat(
        {"role": "system", "content": 'You advise {{ customer }}. Reply as {"a": {"b": 1}}.'},
        {"placeholder": "history"},
        config={"model": "openai/some-model", "temperature": 0.25, "api_base": f"{recorder.url}/elsewhere"},
        outputSchema=SCHEMA,
        tools=[{"name": "lookup_order", "parameters": {"type": "object"}}],
    )
    world.publish("advisor", content)
    recorder.answer = {"choices": [{"index": 0, "message": {"role": "assistant", "content": "Soon."}}]}
    monkeypatch.setattr(litellm, "callbacks", [GenericPromptManager(server.url, world.key("read"))])

    def ask(complete=lambda **call: asyncio.run(litellm.acompletion(**call))):
        answer = complete(
            model="openai/default-model",
            api_base=recorder.url,
            api_key="unused",
            prompt_id="support/advisor@^1",
            prompt_variables={"customer": "Acme"},
            messages=[{"role": "user", "content": "Where is my order?"}],
        )
        assert answer.choices[0].message.content == "Soon."
        path, _, body = recorder.calls[-1]
        assert path == "/chat/completions"
        return json.loads(body)

    sent = ask()
    assert sent["messages"] == [
        {"role": "system", "content": 'You advise Acme. Reply as {"a": {"b": 1}}.'},
        {"role": "user", "content": "Where is my order?"},
    ]
    assert (sent["model"], sent["temperature"]) == ("some-model", 0.25)
    assert list(sent["response_format"]["json_schema"]["schema"]["properties"]) == ["reasoning", "answer"]
    assert sent["tools"][0]["function"]["name"] == "lookup_order"

    # As the docs say: the sync call takes the messages and the model, and drops the other settings.
    assert ask(litellm.completion) == {"model": sent["model"], "messages": sent["messages"]}

    # And LiteLLM keeps the first answer until its cache is cleared.
    world.publish("advisor", {**content, "config": {"temperature": 1}})
    assert ask()["temperature"] == 0.25
    litellm.callbacks[0].clear_cache()
    assert ask()["temperature"] == 1


@pytest.fixture(params=["completion", "acompletion"])
def complete(request, server, world, recorder, monkeypatch):
    """Calls a model through LiteLLM, and returns the first message that the model got."""
    import litellm
    from litellm.integrations.generic_prompt_management import GenericPromptManager

    recorder.answer = {"choices": [{"index": 0, "message": {"role": "assistant", "content": "Soon."}}]}
    # LiteLLM copies its callbacks into other lists, where an earlier test's would come first.
    litellm.logging_callback_manager._reset_all_callbacks()
    monkeypatch.setattr(
        litellm, "callbacks", [GenericPromptManager(server.url, world.key("read", "gateway"))]
    )

    def complete(**call):
        settings = {
            "model": "openai/some-model",
            "api_base": recorder.url,
            "api_key": "unused",
            "messages": [],
        }
        answer = getattr(litellm, request.param)(**settings, **call)
        if asyncio.iscoroutine(answer):
            asyncio.run(answer)
        return json.loads(recorder.calls[-1][2])["messages"][0]["content"]

    yield complete
    litellm.logging_callback_manager._reset_all_callbacks()


def test_an_id_with_no_selector_is_refused(complete, world, recorder, get):
    labels.move_label(world.access, "tone", "production", world.publish("tone", "Tried").number)
    world.publish("tone", "Untried")
    for ignored in ({"prompt_label": "production"}, {"prompt_version": 1}):
        with pytest.raises(Exception, match="400 Bad Request"):
            complete(prompt_id="support/tone", **ignored)
    assert not recorder.calls
    assert "support/tone@production, support/tone@latest" in get("support/tone").json()["message"]
    assert [complete(prompt_id=f"support/tone@{each}") for each in ("production", "latest")] == [
        "Tried",
        "Untried",
    ]


def test_an_optional_input_is_a_break_that_names_those_who_fetch(complete, world):
    world.publish("hi", "Hi")
    assert complete(prompt_id="support/hi@^1") == "Hi"
    with pytest.raises(Conflict, match="LiteLLM") as refusal:
        world.publish("hi", prompt("Hi {{name}}", inputs={"name": {"default": "you"}}), "1.1.0")
    assert refusal.value.detail["callers"] == ["gateway"]


def test_text_is_filled_in_as_imprint_renders_it_or_refused(complete, world, get):
    world.publish(
        "keep", prompt("{{{n}}} {{ count }} {other}", literal=["count"], inputs={"n": {"type": "integer"}})
    )
    assert complete(prompt_id="support/keep@1", prompt_variables={"n": 3}) == "{3} {{ count }} {other}"
    world.publish("clash", "Greet {{name}}, and write {name} in the template.")
    with pytest.raises(Exception, match="400 Bad Request"):
        complete(prompt_id="support/clash@1", prompt_variables={"name": "Ada"})
    assert "own text {name}" in get("support/clash@1").json()["message"]


@pytest.fixture
def get(world):
    key = world.key("read")
    return lambda reference, key=key, **more: Client().get(
        ROUTE, {"prompt_id": reference, **more}, headers={"Authorization": f"Bearer {key}"}
    )


def test_a_text_prompt_is_one_message(world, get):
    world.publish("sum", prompt("{{text}} {{count}}", literal=["count"]))
    assert get("support/sum@latest").json()["prompt_template"] == [
        {"role": "user", "content": "{text} {{count}}"}
    ]
    assert get("support/sum@latest", role="system").json()["prompt_template"][0]["role"] == "system"


def test_a_placeholder_in_the_middle_needs_a_default(world, get):
    messages = [{"placeholder": "examples"}, {"role": "user", "content": "Go"}]
    example = {"role": "user", "content": "Like so"}
    world.publish("bare", chat(*messages))
    world.publish("filled", chat(*messages, inputs={"examples": {"default": [example]}}))
    assert get("support/bare@latest").json()["code"] == "unsupported_placeholder"
    assert get("support/filled@latest").json()["prompt_template"] == [example, messages[1]]


def test_the_default_messages_of_a_last_placeholder_are_never_lost(world, get):
    rule, slot = {"role": "system", "content": "Be kind"}, {"placeholder": "history"}
    world.publish("filled", chat(rule, slot, inputs={"history": {"default": [rule]}}))
    world.publish("empty", chat(rule, slot, inputs={"history": {"default": []}}))
    refusal = get("support/filled@latest").json()
    assert (refusal["code"], "default messages" in refusal["message"]) == ("unsupported_placeholder", True)
    assert get("support/empty@latest").json()["prompt_template"] == [rule]


def test_refusals(world, get):
    world.publish("route", choice("a", "b"))
    assert get("support/route").json()["code"] == "not_a_prompt"
    assert [get(reference).status_code for reference in ("support/absent", "route", "")] == [404, 400, 400]
    assert get("support/route", key="wrong").status_code == 401
    assert get("support/route", key=World("rival", "theirs").key()).status_code == 403
