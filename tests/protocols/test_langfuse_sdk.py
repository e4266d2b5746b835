"""The real `langfuse` package against a running server."""

import base64
import gzip

import pytest

from imprint_client.errors import Conflict
from imprint_client.langfuse import prompts_from
from registry.catalog import labels
from registry.catalog.models import Registry, Version
from registry.events.models import AuditRecord
from tests.protocols.prompts import SCHEMA, TOOLED
from tests.support.world import prompt


@pytest.fixture
def connect():
    from langfuse import Langfuse
    from langfuse._client.resource_manager import LangfuseResourceManager

    yield Langfuse
    # The SDK keeps one client for each public key, for the life of the process.
    LangfuseResourceManager.reset()


@pytest.fixture
def langfuse(connect, server, world):
    key = world.key("publish")
    return connect(base_url=server.url, public_key="support", secret_key=key, tracing_enabled=False)


def fetch(langfuse, name, **options):
    return langfuse.get_prompt(name, cache_ttl_seconds=0, max_retries=0, **options)


def test_text_prompts_are_created_fetched_compiled_and_relabelled(langfuse):
    from langfuse.api import NotFoundError

    assert langfuse.auth_check()
    name = "Films/Movie Critic 100% größe"
    first = langfuse.create_prompt(
        name=name,
        prompt="Rate {{movie}}.",
        labels=["production"],
        tags=["films"],
        config={"model": "m", "temperature": 0},
        commit_message="First try",
    )
    assert (first.name, first.version, first.labels) == (name, 1, ["production", "latest"])
    assert langfuse.create_prompt(name=name, prompt="Review {{movie}}.", labels=["staging"]).version == 2
    assert langfuse.create_prompt(name=name, prompt="Review {{movie}} for {{who}}.").version == 3

    live = fetch(langfuse, name)
    assert live.compile(movie="Dune") == "Rate Dune."
    assert (live.config, live.tags, live.commit_message) == (
        {"model": "m", "temperature": 0},
        ["films"],
        "First try",
    )
    assert fetch(langfuse, name, label="latest").version == 3
    assert fetch(langfuse, name, version=2).labels == ["staging"]
    assert fetch(langfuse, f"{name}@^1").version == 2
    assert fetch(langfuse, f"{name}@>=1 <3").version == 3

    langfuse.update_prompt(name=name, version=2, new_labels=["production"])
    assert fetch(langfuse, name).version == 2
    assert fetch(langfuse, name, version=1).labels == []
    langfuse.api.prompt_version.update(name, 2, remove_labels=["production"])
    with pytest.raises(NotFoundError):
        fetch(langfuse, name)
    assert fetch(langfuse, "absent", fallback="Plan B").is_fallback


def test_chat_prompts_keep_their_placeholders_and_are_listed(langfuse, server, world):
    messages = [
        {"role": "system", "content": "You advise {{customer}}."},
        {"type": "placeholder", "name": "history"},
        {"role": "user", "content": "{{question}}"},
    ]
    langfuse.create_prompt(name="advisor", type="chat", prompt=messages, labels=["production"], tags=["core"])
    inputs = {"customer": "Acme", "question": "Why?", "history": [{"role": "user", "content": "Hi"}]}
    compiled = fetch(langfuse, "advisor", type="chat").compile(**inputs)
    rendered = server.api(world.key()).post("/render", json={"ref": "support/advisor", "inputs": inputs})
    assert compiled == rendered.json()["messages"]
    assert [message["content"] for message in compiled] == ["You advise Acme.", "Hi", "Why?"]

    for text in ("One", "Two"):
        langfuse.create_prompt(name="Notes", prompt=text, config={"said": text})
    page = langfuse.api.prompts.list(limit=1, page=2)
    assert (page.meta.total_items, page.meta.total_pages) == (2, 2)
    assert [(each.name, each.versions, each.last_config) for each in page.data] == [
        ("Notes", [1, 2], {"said": "Two"})
    ]
    assert [(each.name, each.type) for each in langfuse.api.prompts.list(tag="core").data] == [
        ("advisor", "chat")
    ]

    first = langfuse.api.prompts.list_v3(limit=1)
    rest = langfuse.api.prompts.list_v3(limit=1, cursor=first.meta.cursor)
    found = [(each.name, each.latest_version, each.production_version) for each in first.data + rest.data]
    assert found == [("advisor", 1, 1), ("Notes", 2, None)]
    assert rest.meta.cursor is None


def test_latest_is_the_one_created_last(langfuse, server, world):
    seen = []
    for text in ("A", "B", "A", "A", "B"):
        created = langfuse.create_prompt(name="letters", prompt=text)
        # The second answer comes from the server's cache, which the next round must outdate.
        first, again = (fetch(langfuse, "letters", label="latest") for _ in range(2))
        assert (first.prompt, again.prompt, again.version) == (text, text, created.version)
        assert created.labels == again.labels == ["latest"]
        assert langfuse.api.prompts.list_v3().data[0].latest_version == created.version
        assert langfuse.api.prompts.list(label="latest").data[0].versions[-1] == created.version
        seen.append(created.version)
    assert (seen, Version.objects.count()) == ([1, 2, 3, 3, 4], 2)

    langfuse.create_prompt(name="letters", prompt="A")
    assert fetch(langfuse, "letters", version=2).labels == []
    whole = langfuse.create_prompt(name="whole", prompt="@@@langfusePrompt:name=letters|label=latest@@@")
    assert whole.prompt == "A"
    assert fetch(langfuse, "letters@latest", label=None).prompt == "B"


def create_again(langfuse, fetched, **changed):
    # The SDK gives messages a type that it does not take back.
    messages = [{**each, "type": "chatmessage"} if "role" in each else each for each in fetched.prompt]
    sent = {"name": fetched.name, "type": "chat", "prompt": messages, "config": fetched.config}
    return langfuse.create_prompt(**sent | changed)


def test_tools_and_the_output_schema_are_in_config_and_survive_a_round_trip(langfuse, world):
    first = world.publish("advisor", TOOLED)
    fetched = fetch(langfuse, "advisor", version=1)
    assert fetched.config == {
        "temperature": 0,
        "tools": [{"type": "function", "function": TOOLED["tools"][0]}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "output", "schema": SCHEMA}},
    }
    assert (create_again(langfuse, fetched).version, Version.objects.count()) == (1, 1)
    assert create_again(langfuse, fetched, name="copy").config == fetched.config

    reworded = [{"role": "system", "content": "Stay {{tone}}. Keep {{ count }}."}, fetched.prompt[1]]
    assert create_again(langfuse, fetched, prompt=reworded).config == fetched.config
    second = first.entry.versions.get(number="1.0.1")
    assert second.content == {**TOOLED, "messages": [reworded[0], TOOLED["messages"][1]]}

    create_again(langfuse, fetched, prompt=[{"role": "user", "content": "Bare"}], config={})
    assert set(first.entry.versions.latest("pk").content) == {"type", "messages"}
    assert create_again(langfuse, fetched).config == fetched.config
    assert first.entry.versions.count() == 3


def test_a_config_with_tools_of_its_own_is_left_alone(langfuse, world):
    own = {"tools": ["search"], "response_format": {"type": "json_object"}}
    entry = world.publish("advisor", {**TOOLED, "config": own}).entry
    fetched = fetch(langfuse, "advisor", version=1)
    assert (fetched.config, create_again(langfuse, fetched).version) == (own, 1)
    create_again(langfuse, fetched, config={**own, "seed": 1})
    kept = entry.versions.latest("pk").content
    assert (kept["tools"], kept["outputSchema"], kept["config"]) == (
        TOOLED["tools"],
        SCHEMA,
        {**own, "seed": 1},
    )


def test_includes_come_as_tags_when_they_are_not_resolved(langfuse, world):
    langfuse.create_prompt(name="Shared/Tone", prompt="Be kind.", labels=["production"])
    world.add_registry("common", "public")
    world.publish("bye", "Bye.", registry="common")
    world.publish(
        "advisor", "{{> support/shared-tone@production}} {{> support/shared-tone@^1}} {{> common/bye}}"
    )
    tag = "@@@langfusePrompt:name=Shared/Tone|{}@@@".format
    typed = langfuse.api.prompts.get("advisor", version=1, resolve=False).prompt
    assert typed == f"{tag('label=production')} {tag('version=1')} {{{{> common/bye}}}}"
    resolved = langfuse.api.prompts.get("advisor", version=1, resolve=True).prompt
    assert resolved == fetch(langfuse, "advisor", version=1).prompt == "Be kind. Be kind. Bye."
    assert [langfuse.create_prompt(name="advisor", prompt=each).version for each in (typed, resolved)] == [
        1,
        1,
    ]


def test_text_is_compiled_as_imprint_renders_it_or_refused(langfuse, world):
    from langfuse.api import Error

    world.publish("keep", prompt("keep {{ count }} and {{code here}} for {{name}}", literal=["count"]))
    assert (
        fetch(langfuse, "keep", version=1).compile(name="Ada") == "keep {{ count }} and {{code here}} for Ada"
    )
    for number, text in enumerate(["{{{name}}}", '{{"who": {{name}} }}']):
        world.publish(f"hidden{number}", text)
        with pytest.raises(Error, match="would not fill in name"):
            fetch(langfuse, f"hidden{number}", version=1)


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("Hi {{first-name}}", "2.0.0"),
        ("Hi {{ user.name }}", "2.0.0"),
        ("Hi {{first name}}", "2.0.0"),
        ("Hi{{#vip}}!{{/vip}}", "2.0.0"),
        ('Hi {{"json": 1}} {{! aside }} {{}}', "1.0.1"),
    ],
)
def test_what_the_sdk_fills_in_counts_as_an_input(langfuse, text, number):
    for each in ("Hi", text):
        langfuse.create_prompt(name="hi", prompt=each)
    assert Version.objects.latest("pk").number == number


def test_a_name_that_is_no_identifier_is_filled_in(langfuse):
    langfuse.create_prompt(name="hi", prompt="Hi {{first-name}}", labels=["production"])
    assert fetch(langfuse, "hi").compile(**{"first-name": "Ada"}) == "Hi Ada"


def test_an_optional_input_is_a_break_that_names_those_who_fetch(langfuse, world):
    optional = prompt("Hi {{name}}", inputs={"name": {"default": "you"}})
    for name in ("fetched", "unfetched"):
        labels.move_label(world.access, name, "production", world.publish(name, "Hi").number)
    fetch(langfuse, "fetched")
    assert world.publish("unfetched", optional).number == "1.1.0"
    with pytest.raises(Conflict, match="Langfuse’s SDK") as refusal:
        world.publish("fetched", optional, "1.1.0")
    assert refusal.value.detail["callers"] == ["publish"]
    assert world.publish("fetched", optional).number == "2.0.0"
    with pytest.raises(Conflict, match="Langfuse’s SDK"):
        labels.move_label(world.access, "fetched", "production", "2.0.0")


def test_a_label_crosses_a_break_only_when_that_is_accepted(langfuse, world):
    from langfuse.api.core import ApiError

    def refusal(call, **arguments):
        before = AuditRecord.objects.count(), Version.objects.count()
        with pytest.raises(ApiError) as raised:
            call(name="hi", **arguments)
        assert (raised.value.status_code, raised.value.body["code"]) == (409, "breaking_change")
        assert (AuditRecord.objects.count(), Version.objects.count()) == before
        return str(raised.value)

    create, update, accepting = (
        langfuse.create_prompt,
        langfuse.update_prompt,
        ["production", "acceptBreaking"],
    )
    create(name="hi", prompt="Hi", labels=["production"])
    advice = 'accept it with the labels ["production", "acceptBreaking"]'
    assert advice in refusal(
        create, prompt="Hi {{first-name}}", labels=["staging", "production"], tags=["new"]
    )
    create(name="hi", prompt="Hi {{first-name}}")
    assert advice in refusal(update, version=2, new_labels=["staging", "production"])
    assert fetch(langfuse, "hi").prompt == "Hi"

    assert update(name="hi", version=2, new_labels=accepting).labels == ["production", "latest"]
    assert create(name="hi", prompt="Hi {{a}}", labels=accepting).labels == ["production", "latest"]
    assert update(name="hi", version=2, new_labels=["production"]).labels == ["production"]
    Registry.objects.update(allow_breaking=False)
    assert advice not in refusal(create, prompt="Hi {{b}}", labels=accepting)


def trace_a_generation(langfuse):
    from langfuse import get_client, observe

    @observe(as_type="generation")
    def answer():
        prompt = get_client().get_prompt("Team/Greeting")
        get_client().update_current_generation(prompt=prompt)
        return prompt.compile(name="Ada")

    assert answer() == "Hello Ada"
    langfuse.flush()


def sent_to(recorder, path):
    ((headers, body),) = [
        (headers, body) for where, headers, body in recorder.calls if where.startswith(path)
    ]
    assert base64.b64decode(headers["Authorization"].split()[1]) == b"pk-lf-1:sk-lf-1"
    return gzip.decompress(body) if headers["Content-Encoding"] == "gzip" else body


def test_traces_and_scores_stay_with_langfuse(connect, server, world, recorder):
    from opentelemetry.sdk.trace import TracerProvider

    key = world.key("publish")
    recorder.answer = {"successes": [], "errors": []}
    langfuse = connect(
        base_url=recorder.url,
        public_key="pk-lf-1",
        secret_key="sk-lf-1",
        httpx_client=prompts_from("support", server.url, key),
        tracer_provider=TracerProvider(),
    )
    langfuse.create_prompt(name="Team/Greeting", prompt="Hello {{name}}", labels=["production"])
    langfuse.create_score(name="helpful", value=1, trace_id="a" * 32)
    trace_a_generation(langfuse)

    assert b"Team/Greeting" in sent_to(recorder, "/api/public/otel/v1/traces")
    assert any(b"helpful" in body for _, _, body in recorder.calls)
    assert not any("prompts" in path or key in f"{headers}{body}" for path, headers, body in recorder.calls)


def test_traces_alone_can_go_to_langfuse_by_an_exporter(connect, server, world, recorder):
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider

    exporter = OTLPSpanExporter(
        endpoint=f"{recorder.url}/api/public/otel/v1/traces",
        headers={"Authorization": "Basic " + base64.b64encode(b"pk-lf-1:sk-lf-1").decode()},
    )
    langfuse = connect(
        base_url=server.url,
        public_key="support",
        secret_key=world.key("publish"),
        span_exporter=exporter,
        tracer_provider=TracerProvider(),
    )
    langfuse.create_prompt(name="Team/Greeting", prompt="Hello {{name}}", labels=["production"])
    trace_a_generation(langfuse)
    assert b"Team/Greeting" in sent_to(recorder, "/api/public/otel/v1/traces")
