"""The real `langfuse` package against a running server."""

import base64
import gzip

import pytest

from imprint_client.langfuse import prompts_from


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
