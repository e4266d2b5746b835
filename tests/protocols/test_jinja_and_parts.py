"""What other tools get of Jinja, parts and tool calls: the text that /render gives, or a refusal."""

import asyncio
import base64
import json
import random

import pytest
from django.test import Client

from imprint_client import templates
from imprint_client.errors import Conflict
from imprint_core.content.protocols import refusal
from registry.catalog import labels
from registry.catalog.models import Version
from tests.protocols.prompts import CALL, IMAGE, LOGIC, REFUSED, SERVED, VALUES, chat, jinja, user
from tests.support.world import Api, prompt


@pytest.fixture
def langfuse(world):
    """Langfuse's API, without an SDK."""
    credentials = base64.b64encode(f"support:{world.key('publish', 'web-app')}".encode()).decode()
    client = Client(headers={"Authorization": f"Basic {credentials}"})

    def call(method, path="", api="v2", **body):
        data = json.dumps(body) if body else ""
        return client.generic(method, f"/api/public/{api}/prompts{path}", data, "application/json")

    return call


@pytest.fixture
def litellm(world):
    client = Client(headers={"Authorization": f"Bearer {world.key('read', 'gateway')}"})
    return lambda ref: client.get("/beta/litellm_prompt_management", {"prompt_id": f"support/{ref}"})


def rendered(world, name):
    answer = Api(world.key()).post("/render", json={"ref": f"support/{name}", "inputs": VALUES}).json()
    return answer.get("messages") or answer["text"]


def cause(response):
    assert (response.status_code, response.json()["code"]) == (400, "unsupported_template")
    return response.json()["message"]


def test_the_python_sdk_compiles_what_the_server_renders_or_is_refused(server, world):
    from langfuse import Langfuse
    from langfuse._client.resource_manager import LangfuseResourceManager

    sdk = Langfuse(base_url=server.url, public_key="support", secret_key=world.key(), tracing_enabled=False)
    fetch = lambda name: sdk.get_prompt(name, label="latest", cache_ttl_seconds=0, max_retries=0)  # noqa: E731
    try:
        for name, content in SERVED.items():
            world.publish(name, content)
            fetched = fetch(name)
            assert fetched.compile(**VALUES) == rendered(world, name), name
            kind = "chat" if "messages" in content else "text"
            assert sdk.create_prompt(name=name, prompt=fetched.compile(), type=kind).version == 1
        for name, (content, words) in REFUSED.items():
            world.publish(name, content)
            with pytest.raises(Exception, match="unsupported_template") as refused:
                fetch(name)
            assert words in refused.value.body["message"]
        assert len(sdk.api.prompts.list().data) == len(SERVED) + len(REFUSED) == Version.objects.count()
    finally:
        LangfuseResourceManager.reset()


def test_litellm_sends_what_the_server_renders(server, world, recorder, monkeypatch):
    import litellm
    from litellm.integrations.generic_prompt_management import GenericPromptManager

    recorder.answer = {"choices": [{"index": 0, "message": {"role": "assistant", "content": "Soon."}}]}
    litellm.logging_callback_manager._reset_all_callbacks()
    monkeypatch.setattr(litellm, "callbacks", [GenericPromptManager(server.url, world.key("read"))])
    settings = {"model": "openai/some-model", "api_base": recorder.url, "api_key": "unused", "messages": []}
    answer = {"role": "tool", "tool_call_id": "c1", "content": "Late, {{ name }}."}
    fixed = {
        "worked": chat(user([{"type": "text", "text": "See:"}, IMAGE]), CALL, answer),
        "filtered": chat(user('See {{ "data:image/png;base64,AAAA"|image }}'), answer, syntax="jinja"),
    }
    for name, content in (SERVED | fixed).items():
        world.publish(name, content)
        call = {"prompt_id": f"support/{name}@1", "prompt_variables": {"name": VALUES["name"]}}
        asyncio.run(litellm.acompletion(**settings, **call))
        expected = rendered(world, name)
        expected = [user(expected)] if isinstance(expected, str) else expected
        given = [{key: value for key, value in message.items() if value} for message in expected]
        assert json.loads(recorder.calls[-1][2])["messages"] == given, name
    litellm.logging_callback_manager._reset_all_callbacks()


def test_litellm_is_refused_what_it_would_leave_unfilled(world, litellm):
    arguments = {"name": "find", "arguments": '{"who": "{{name}}"}'}
    refused = {
        "line 2": jinja(LOGIC),
        "content[0].text": chat(user([{"type": "text", "text": "{{name}}"}])),
        "image_url.url": chat(user([{"type": "image_url", "image_url": {"url": "{{name}}"}}])),
        "function.arguments": chat(CALL | {"tool_calls": [CALL["tool_calls"][0] | {"function": arguments}]}),
        "own text {name}": jinja("{{ name }} and {name}"),
    }
    for number, (words, content) in enumerate(refused.items()):
        world.publish(f"p{number}", content)
        assert words in cause(litellm(f"p{number}@1"))
        assert words in refusal("litellm", content)


def test_placeholders_keep_their_places(world, langfuse):
    dropped = user([{"type": "text", "text": "{% if false %}No.{% endif %}"}])
    world.publish("chat", chat(dropped, {"placeholder": "past"}, user("{{ name }}"), syntax="jinja"))
    assert langfuse("GET", "/chat@1").json()["prompt"] == [
        {"type": "placeholder", "name": "past"},
        user("{{name}}"),
    ]


def test_any_jinja_text_is_served_with_its_meaning_or_refused(world, langfuse):
    pieces = ["{{ name }}", "{{- name -}}", "{# c #}", "{% raw %}{{name}}{% endraw %}", " ", "\n", "{ ", "}"]
    pieces += ["{% raw %}{{other}}{% if %}{% endraw %}", '{{ "{" }}', "{{ 1 + 1 }}", "{{ name|upper }}", "a"]
    chance, served = random.Random(1), 0
    for number in range(80):
        content = jinja("".join(chance.choices(pieces, k=chance.randint(1, 5))) + ".")
        world.publish(f"p{number}", content)
        answer = langfuse("GET", f"/p{number}@1")
        if answer.status_code == 200:
            served += 1
            kept = ["other"] if templates.variables(content) else ["other", "name"]
            sent = templates.render(prompt(answer.json()["prompt"], literal=kept), VALUES)
            assert sent == templates.render(content, VALUES), content
        else:
            assert cause(answer)
    assert 30 < served < 80


def test_no_form_of_the_answer_holds_logic(world, langfuse):
    world.publish("logic", jinja(LOGIC))
    world.publish("outer", "{{> support/logic@1}}")
    world.publish("quiet", jinja("{# aside #}Hi {{ name }}"))
    for name in ("logic", "outer"):
        assert "{% if vip %}" in cause(langfuse("GET", f"/{name}@1?resolve=false"))
        assert "Nothing was changed" in cause(langfuse("PATCH", f"/{name}/versions/1", newLabels=["live"]))
    assert not Version.objects.filter(labels__isnull=False).exists()
    assert langfuse("GET", "/quiet@1?resolve=false").json()["prompt"] == "Hi {{name}}"
    assert [len(langfuse("GET", api=api).json()["data"]) for api in ("v2", "v3")] == [3, 3]


def test_an_edit_of_a_jinja_prompt_stays_jinja(world, langfuse):
    text = "{% raw %}Keep {{count}} and {% x %}{% endraw %}, {{ name }}."
    world.publish("hi", jinja(text, inputs={"name": {"type": "string"}}))
    edited = langfuse("GET", "/hi@1").json()["prompt"] + " Thanks."
    assert langfuse("POST", name="hi", prompt=edited, labels=["production"]).json()["prompt"] == edited
    version = Version.objects.latest("pk")
    assert (version.number, version.content["syntax"]) == ("1.0.1", "jinja")
    assert version.content["inputs"] == {"name": {"type": "string"}}
    assert rendered(world, "hi") == "Keep {{count}} and {% x %}, Ada <&>. Thanks."


@pytest.mark.parametrize("text", [LOGIC, "{{#vip}}Hi{{/vip}}", "{{{name}}}", "Hi {# aside #}"])
def test_a_tag_that_would_become_text_is_refused_on_top_of_jinja(world, langfuse, text):
    world.publish("hi", jinja(LOGIC))
    world.publish("tone", jinja("{# aside #}Be kind."))
    assert "would be text" in cause(langfuse("POST", name="hi", prompt=text))
    including = text + "@@@langfusePrompt:name=tone|version=1@@@"
    assert "would be text" in cause(langfuse("POST", name="new", prompt=including))
    assert Version.objects.count() == 2
    assert langfuse("POST", name="plain", prompt=text).json()["prompt"] == text


def test_nothing_is_created_that_could_not_be_fetched(world, langfuse):
    world.publish("logic", jinja(LOGIC))
    for sent in ([user([IMAGE])], [CALL], "@@@langfusePrompt:name=logic|version=1@@@"):
        assert "Nothing was changed" in cause(langfuse("POST", name="new", prompt=sent))
    assert Version.objects.count() == 1


@pytest.mark.parametrize("protocol", ["langfuse", "litellm"])
def test_moving_callers_to_a_version_that_they_are_refused_is_a_break(world, langfuse, litellm, protocol):
    fetch = litellm if protocol == "litellm" else lambda ref: langfuse("GET", f"/{ref}")
    shouted = jinja("Hi {{ name|upper }}")
    for name in ("unused", "ranged", "labelled"):
        world.publish(name, jinja("Hi {{ name }}"))
    labels.move_label(world.access, "labelled", "production", "1.0.0")
    assert (fetch("ranged@^1").status_code, fetch("labelled@production").status_code) == (200, 200)

    assert world.publish("unused", shouted).number == "1.0.1"
    with pytest.raises(Conflict, match="cannot run Jinja") as refused:
        world.publish("ranged", shouted, "1.0.1")
    assert refused.value.detail["callers"] == ["gateway" if protocol == "litellm" else "web-app"]
    assert world.publish("ranged", shouted).number == "2.0.0"

    number = world.publish("labelled", shouted).number
    with pytest.raises(Conflict, match="cannot run Jinja"):
        labels.move_label(world.access, "labelled", "production", number)
    labels.move_label(world.access, "labelled", "production", number, ..., True)
    # They are refused already, so more logic takes nothing from them.
    louder = world.publish("labelled", jinja("Hi {{ name|upper }}!"))
    labels.move_label(world.access, "labelled", "production", louder.number)
