"""A draft's revisions, and bringing a discarded draft back, through the API."""

import gzip
import json
from datetime import timedelta

import pytest
from django.utils import timezone

from registry.catalog import revisions
from registry.catalog.models import ClosedDraft, DiscardedEntry, DraftRevision
from tests.registry.conftest import E
from tests.stored.installation import HERE
from tests.support.server import Server
from tests.support.world import Api, World, choice, prompt

DRAFTS = f"{E}/greeting/drafts"
DISCARDED = "/registries/support/discarded-drafts"


@pytest.fixture
def ann(world):
    return Api(world.key("publish", "Ann"))


@pytest.fixture
def bob(world):
    return Api(world.key("publish", "Bob"))


@pytest.fixture
def path(ann):
    return "/drafts/" + ann.post(DRAFTS, json={"content": prompt("Start")}).json()["id"]


def save(api, path, text):
    answer = api.patch(path, json={"revision": api.get(path).json()["revision"], "content": prompt(text)})
    assert answer.status_code == 200


def kept(api, path):
    """The text of each revision, oldest first."""
    listed = api.get(f"{path}/revisions?limit=500").json()["results"]
    found = [api.get(f"{path}/revisions/{each['revision']}").json() for each in reversed(listed)]
    return [each["content"]["template"] for each in found]


def test_a_revision_says_who_saved_it_and_what_changed(ann, bob, path):
    save(ann, path, "Be kind"), save(bob, path, "Be brief")
    listed = ann.get(f"{path}/revisions").json()["results"]
    assert [(each["revision"], each["savedBy"]) for each in listed] == [
        (3, "Bob (key)"),
        (2, "Ann (key)"),
        (1, "Ann (key)"),
    ]
    assert listed[0]["savedAt"] == ann.get(path).json()["savedAt"]
    assert "kind" in str(ann.get(f"{path}/revisions/3").json()["differences"]["text"])
    assert "Start" in str(ann.get(f"{path}/revisions/3?from=1").json()["differences"]["text"])
    following = ann.get(f"{path}/revisions?limit=2").json()["next"].partition("/api/v1")[2]
    assert ann.get(following).json()["results"] == listed[2:]


def test_a_restore_is_a_new_revision_and_needs_the_current_one(ann, bob, path, refused):
    save(ann, path, "Hers"), save(bob, path, "His")
    refused(409, "stale_draft", lambda: ann.post(f"{path}/revisions/2/restore", json={"revision": 2}))
    for missing in (9, 10**30):
        restore = f"{path}/revisions/{missing}/restore"
        refused(404, "revision_not_found", lambda restore=restore: ann.post(restore, json={"revision": 3}))
    restored = ann.post(f"{path}/revisions/2/restore", json={"revision": 3}).json()
    assert (restored["revision"], restored["content"]) == (4, prompt("Hers"))
    assert ann.get(f"{path}/revisions/4").json()["restoredFrom"] == 2
    assert kept(ann, path) == ["Start", "Hers", "His", "Hers"]


@pytest.mark.slow
def test_autosaves_are_thinned_out_but_no_last_text_is(ann, bob, path, monkeypatch):
    save(ann, path, "Ann"), save(bob, path, "Bob"), save(bob, path, "Bob, before the restore")
    bob.post(f"{path}/revisions/1/restore", json={"revision": 4})
    essay = "An essay that is deleted by accident. " * 20
    save(bob, path, essay)
    start = timezone.now()
    for minute in range(300):
        monkeypatch.setattr(timezone, "now", lambda minute=minute: start + timedelta(minutes=minute))
        save(bob, path, f"Minute {minute}")
    texts = kept(ann, path)
    assert {"Start", "Ann", "Bob, before the restore", essay} <= set(texts)
    assert texts[-10:] == [f"Minute {minute}" for minute in range(290, 300)]
    assert any(f"Minute {minute}" in texts for minute in range(141, 151))
    assert DraftRevision.objects.count() <= 5 + revisions.NEWEST + revisions.DELETIONS + revisions.PERIODS


def test_text_that_was_saved_over_outlasts_publishing(ann, bob, path, refused):
    save(ann, path, "Hers"), save(bob, path, "Hi"), save(bob, path, "His")
    bob.post(f"{path}/publish", json={"revision": 4})
    assert kept(ann, path) == ["Start", "Hers", "His"]
    refused(404, "draft_not_found", lambda: ann.get(path))
    refused(409, "draft_published", lambda: ann.post(f"{path}/restore"))
    assert ann.get(DISCARDED).json()["results"] == []


def test_publishing_records_who_wrote_the_text(api, ann, bob, path):
    save(bob, path, "His")
    api.patch(path, json={"revision": 2, "version": "2.0.0"})
    api.post(f"{path}/publish", json={"revision": 3})
    [record] = api.get("/audit?action=draft.published").json()["results"]
    assert sorted(each["name"] for each in record["detail"]["writers"]) == ["Ann (key)", "Bob (key)"]


def test_a_discarded_draft_comes_back_on_its_line_with_its_revisions(ann, bob, send, refused):
    send("One", "1.0.0"), send("Two", "2.0.0")
    path = "/drafts/" + ann.post(DRAFTS, json={"from": "1.0.0"}).json()["id"]
    assert ann.get(f"{path}/revisions/1").json()["differences"]["bump"] is None
    save(ann, path, "Fix")
    bob.delete(path)
    for call in (ann.get, ann.delete, lambda path: ann.patch(path, json={"revision": 2})):
        refused(404, "draft_not_found", lambda call=call: call(path))
    [listed] = ann.get(f"{DISCARDED}?name=greeting").json()["results"]
    assert (listed["version"], listed["discardedBy"]) == ("1.0.1", "Bob (key)")
    assert ann.get(f"{DISCARDED}?name=other").json()["results"] == []
    assert send("Another fix", "1.0.1").status_code == 201

    back = ann.post(f"{path}/restore").json()
    assert (back["id"], back["version"], back["content"]) == (listed["id"], "1.0.2", prompt("Fix"))
    assert ann.post(f"{path}/restore").json() == back == ann.get(path).json()
    assert kept(ann, path) == ["One", "Fix", "Fix"]
    assert ann.get(DISCARDED).json()["results"] == []


@pytest.fixture
def unpublished(api):
    """Two discarded drafts of a name with details, examples and no version."""
    paths = ["/drafts/" + api.post(DRAFTS, json={"content": choice("a", "b")}).json()["id"] for _ in range(2)]
    api.patch(f"{E}/greeting", json={"title": "Routing", "description": "Who takes it", "tags": ["x"]})
    cases = [{"inputs": {"message": text}, "expected": "a"} for text in ("Größe", "Late")]
    assert api.post(f"{E}/greeting/examples", json={"examples": cases}).status_code < 300
    for path in paths:
        api.delete(path)
    return paths


def check_whole(api, name):
    entry = api.get(f"{E}/{name}").json()
    assert (entry["title"], entry["description"], entry["tags"]) == ("Routing", "Who takes it", ["x"])
    examples = api.get(f"{E}/{name}/examples").json()["results"]
    assert [(each["inputs"]["message"], each["expected"]) for each in examples] == [
        ("Größe", "a"),
        ("Late", "a"),
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_an_unpublished_entry_comes_back_with_any_of_its_drafts(api, unpublished, order):
    assert api.get(E).json()["results"] == []
    for path in unpublished[::order]:
        assert api.post(f"{path}/restore").status_code == 200
        check_whole(api, "greeting")
    assert not DiscardedEntry.objects.exists()


@pytest.mark.parametrize("content", [prompt("Hi"), choice("x", "y")], ids=["other type", "same type"])
def test_its_name_is_free_and_it_comes_back_under_another(api, unpublished, send, refused, content):
    first, second = unpublished
    assert send(content).status_code == 201
    refused(409, "name_taken", lambda: api.post(f"{first}/restore"))
    refused(400, "invalid_name", lambda: api.post(f"{first}/restore", json={"name": "no good"}))
    assert api.post(f"{first}/restore", json={"name": "routing"}).json()["entry"] == "support/routing"
    check_whole(api, "routing")
    refused(409, "entry_exists", lambda: api.post(f"{second}/restore", json={"name": "greeting"}))
    assert api.post(f"{second}/restore").json()["entry"] == "support/routing"
    assert api.get(f"{E}/greeting").json()["title"] == ""


def test_an_admin_erases_what_must_not_stay(api, ann, path, refused):
    save(ann, path, "A secret"), save(ann, path, "Clean")
    refused(403, "forbidden", lambda: ann.delete(f"{path}/revisions"))
    assert api.delete(f"{path}/revisions").status_code == 204
    assert kept(ann, path) == ["Clean"]
    ann.delete(path), api.delete(f"{path}/revisions")
    assert [model.objects.count() for model in (DraftRevision, ClosedDraft, DiscardedEntry)] == [0, 0, 0]
    refused(404, "draft_not_found", lambda: ann.post(f"{path}/restore"))


@pytest.mark.parametrize("discarded", [False, True])
def test_only_editors_reach_any_of_it(world, api, path, refused, discarded):
    api.patch("/registries/support", json={"visibility": "public"})
    if discarded:
        api.delete(path)
    reader = world.person("reader@acme.example", grant="reader")
    calls = [("GET", DISCARDED), ("POST", f"{path}/restore"), ("DELETE", f"{path}/revisions")]
    calls += [("GET", f"{path}/revisions"), ("GET", f"{path}/revisions/1")]
    calls += [] if discarded else [("POST", f"{path}/revisions/1/restore")]
    for outsider in map(Api, (None, reader, world.key("decide"), World("rival", "theirs").key())):
        assert {outsider.request(*call).status_code for call in calls} == {403}


@pytest.mark.slow
def test_a_draft_of_the_first_release_starts_its_history_with_what_it_held(tmp_path):
    stored = HERE / "0.1.0"
    (tmp_path / "imprint.sqlite3").write_bytes(gzip.decompress((stored / "imprint.sqlite3.gz").read_bytes()))
    with Server(tmp_path) as server:
        api = server.api(json.loads((stored / "facts.json").read_text())["key"])
        [draft] = api.get(f"{E}/tone/drafts").json()["results"]
        path = f"/drafts/{draft['id']}"
        save(api, path, "Saved over")
        first = api.get(f"{path}/revisions/{draft['revision']}").json()
        assert all(first[field] == draft[field] for field in ("content", "savedBy", "savedAt", "version"))
