"""The rules behind Langfuse's routes, over plain HTTP."""

import base64
from urllib.parse import quote

import httpx
import pytest
from django.test import Client

from registry.catalog import aliases, labels, withdrawals
from registry.catalog.models import Version
from registry.events.models import AuditRecord
from tests.protocols.prompts import TOOLED
from tests.support.world import World, choice

PROMPTS = "/api/public/v2/prompts"


class Langfuse:
    def __init__(self, key, registry="support"):
        credentials = base64.b64encode(f"{registry}:{key}".encode()).decode()
        self.http = Client(headers={"Authorization": f"Basic {credentials}"})

    def create(self, name, prompt, **more):
        return self.http.post(PROMPTS, {"name": name, "prompt": prompt, **more}, "application/json")

    def get(self, name, **query):
        return self.http.get(f"{PROMPTS}/{quote(name, safe='')}", query)

    def relabel(self, name, integer, **body):
        return self.http.patch(f"{PROMPTS}/{name}/versions/{integer}", body, "application/json")

    def names(self, **query):
        return [each["name"] for each in self.http.get(PROMPTS, query).json()["data"]]


@pytest.fixture
def langfuse(world):
    return Langfuse(world.key("publish"))


@pytest.mark.parametrize("order", [1, -1])
def test_two_names_never_share_an_entry(langfuse, order):
    names = [
        "Summary",
        "summary",
        "SUMMARY",
        "summary ",
        "summary-2",
        "a/b",
        "a-b",
        "a b",
        "要約",
        "me@example.com",
    ]
    for name in names[::order]:
        assert langfuse.create(name, f"I am {name}", labels=["production"]).json()["version"] == 1
    for name in names:
        assert langfuse.get(name).json()["prompt"] == f"I am {name}"
    assert sorted(langfuse.names()) == sorted(names)
    assert langfuse.get("sUmmary").status_code == 404


def test_slashes_arrive_raw_or_quoted(langfuse):
    langfuse.create("a/versions/1", "Text")
    assert langfuse.relabel("a/versions/1", 1, newLabels=["production"]).status_code == 200
    assert langfuse.http.get(f"{PROMPTS}/a/versions/1").json() == langfuse.get("a/versions/1").json()
    assert langfuse.get("a/versions/1").json()["prompt"] == "Text"


def test_an_existing_text_gets_the_labels_and_no_new_version(langfuse):
    langfuse.create("tone", "Kind")
    langfuse.create("tone", "Curt", labels=["production"])
    assert langfuse.create("tone", "Kind", labels=["production", "latest"]).json()["version"] == 3
    assert langfuse.get("tone").json()["prompt"] == "Kind"
    assert Version.objects.count() == 2


def test_several_integers_may_name_one_version(langfuse, world):
    aliases.add_integers(world.access, world.publish("tone", "Kind"), [7])
    assert [langfuse.get("tone", version=n).json().get("version") for n in (1, 7, 2, 10**30)] == [
        1,
        7,
        None,
        None,
    ]
    assert langfuse.get("tone", label="latest").json()["version"] == 7
    assert langfuse.create("tone", "Curt").json()["version"] == 8


def test_a_withdrawn_version_keeps_its_integer_and_leaves_latest(langfuse, world):
    langfuse.create("tone", "Kind")
    langfuse.create("tone", "Curt")
    withdrawals.withdraw(world.access, "tone", "1.0.1", "Rude")
    assert langfuse.get("tone", version=2).json()["prompt"] == "Curt"
    assert langfuse.get("tone", label="latest").json()["prompt"] == "Kind"


def test_a_label_is_never_read_as_a_range(langfuse):
    langfuse.create("tone", "Kind")
    assert langfuse.get("tone", label="v1").status_code == 404
    assert langfuse.get("tone@v1").status_code == 200
    assert langfuse.get("tone@^1", version=1).status_code == 400
    assert langfuse.create("tone@^1", "Other").status_code == 409


@pytest.mark.parametrize(
    "body",
    [
        {"labels": ["production", "v2"]},
        {"type": "chat"},
        {"type": "poem"},
        {"prompt": ""},
        {"prompt": [{"role": "user"}], "type": "chat"},
        {"prompt": [5], "type": "chat"},
        {"prompt": [{"type": "placeholder"}], "type": "chat"},
        {"config": "fast"},
        {"acceptBreaking": "yes"},
        {"name": ""},
        {"name": "n" * 513},
        {"tags": "one"},
    ],
)
def test_a_refusal_changes_nothing(langfuse, body):
    before = AuditRecord.objects.count()
    answer = langfuse.create(**{"name": "Tone", "prompt": "Kind", **body})
    assert (answer.status_code, set(answer.json())) == (400, {"code", "message", "detail"})
    assert (Version.objects.count(), AuditRecord.objects.count()) == (0, before)


@pytest.mark.parametrize(
    "body",
    [
        {"config": "fast"},
        {"config": {"seed": 10**30}},
        {"config": {"tools": [{"type": "function", "function": 5}]}},
        {"prompt": [5, {"role": "user", "content": "Be {{tone}}"}]},
        {"prompt": [{"type": "placeholder", "name": ["a"]}]},
        {"prompt": "\0"},
    ],
)
def test_bad_input_for_an_existing_prompt_is_named(langfuse, world, body):
    world.publish("advisor", TOOLED)
    assert langfuse.create(**{"name": "advisor", "prompt": "Be {{tone}}", **body}).status_code == 400


def test_the_text_of_a_withdrawn_version_is_not_created_again(langfuse, world):
    for text in ("Kind", "Curt"):
        langfuse.create("tone", text)
    withdrawals.withdraw(world.access, "tone", "1.0.1", "Rude")
    assert langfuse.create("tone", "Curt").json()["code"] == "version_withdrawn"


def test_a_prompt_tag_becomes_a_pinned_include(langfuse, api):
    langfuse.create("Shared/Tone", "Be kind.", labels=["production"])
    tags = " ".join(f"@@@langfusePrompt:name=Shared/Tone|{by}@@@" for by in ("label=production", "version=1"))
    created = langfuse.create("advisor", [{"role": "system", "content": tags}], type="chat").json()
    assert created["prompt"] == [{"role": "system", "content": "Be kind. Be kind."}]
    (include,) = api.get("/resolve/support/advisor").json()["content"]["includes"]
    assert include["ref"] == "support/shared-tone@1.0.0"
    assert langfuse.create("other", "@@@langfusePrompt:name=absent|version=1@@@").status_code == 404


def test_lists_filter_and_leave_out_what_is_no_published_prompt(langfuse, world, api):
    langfuse.create("One", "A", labels=["production"], tags=["x"])
    langfuse.create("One", "B")
    langfuse.create("two", "A", tags=["xy"])
    world.publish("route", choice("a", "b"))
    api.post("/registries/support/entries/secret/drafts", json={})
    assert langfuse.names() == langfuse.names(label="latest") == ["One", "two"]
    for query in ({"tag": "x"}, {"label": "production"}, {"name": "One"}, {"version": 2}):
        assert langfuse.names(**query) == ["One"]
    assert langfuse.names(toUpdatedAt="2020-01-01T00:00:00Z") == []
    (shown,) = langfuse.http.get(PROMPTS, {"label": "production"}).json()["data"]
    assert (shown["versions"], shown["labels"]) == ([1], ["production"])
    assert langfuse.http.get(PROMPTS, {"filter": '[{"column": "name"}]'}).status_code == 400
    assert [langfuse.get(name, label="latest").status_code for name in ("route", "secret")] == [404, 404]


def test_access_is_that_of_resolve(langfuse, world):
    langfuse.create("tone", "Kind", labels=["production"])
    reader, rival = Langfuse(world.key("read")), Langfuse(World("rival", "theirs").key())
    assert reader.get("tone").status_code == 200
    assert reader.create("tone", "Curt").status_code == 403
    assert reader.relabel("tone", 1, newLabels=["beta"]).status_code == 403
    refusals = [rival.get("tone"), rival.get("absent@@"), rival.http.get(PROMPTS), rival.create("x", "y")]
    assert {(each.status_code, each.content) for each in refusals} == {(403, refusals[0].content)}
    assert Langfuse("wrong").get("tone").status_code == 401
    assert Langfuse(world.key(), "absent").get("tone").json()["code"] == "registry_not_found"
    for header in ("", "Basic", "Basic !!", "Basic é", "Basic /w==", f"Bearer {world.key()}"):
        assert Client().get(f"{PROMPTS}/tone", headers={"Authorization": header}).status_code == 401


def test_deleting_and_traces_are_refused_with_the_reason(langfuse):
    langfuse.create("tone", "Kind")
    assert "Withdraw" in langfuse.http.delete(f"{PROMPTS}/tone").json()["message"]
    assert langfuse.http.post("/api/public/otel/v1/traces").json()["code"] == "prompts_only"


def test_repeated_answers_are_never_stale(server, world):
    admin = server.api(world.key())
    key = admin.post("/keys", json={"name": "gateway", "scope": "read"}).json()
    with httpx.Client(auth=("support", key["key"]), verify=False) as http:

        def answer():
            first, again = (http.get(f"{server.url}{PROMPTS}/tone") for _ in range(2))
            assert first.content == again.content
            return again.json()

        for text in ("Kind", "Curt"):
            labels.move_label(world.access, "tone", "production", world.publish("tone", text).number)
            assert (answer()["prompt"], answer()["labels"]) == (text, ["production", "latest"])
        world.publish("tone", "Newer")
        assert answer()["labels"] == ["production"]
        admin.delete(f"/keys/{key['id']}")
        assert answer()["code"] == "invalid_key"


def test_no_sdk_gets_the_answer_that_was_written_for_another(server, world):
    world.publish("keep", "{{code here}} {{{x}}}")
    with httpx.Client(auth=("support", world.key()), verify=False) as http:
        answers = [
            http.get(f"{server.url}{PROMPTS}/keep?label=latest", headers={"X-Langfuse-Sdk-Name": sdk}).json()
            for sdk in ("other", "javascript", "python") * 2
        ]
    plain, escaped, refused = answers[:3]
    assert (plain["prompt"], refused["code"]) == ("{{code here}} {{{x}}}", "unsupported_template")
    assert (escaped["prompt"] != plain["prompt"], answers[3:]) == (True, answers[:3])
