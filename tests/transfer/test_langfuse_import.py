from datetime import UTC, datetime

import pytest

from imprint_client.errors import Invalid, Unavailable
from registry.catalog.entries import get_entry
from registry.catalog.models import EntryAlias, VersionAlias
from registry.catalog.resolving import get_version
from registry.transfer.readers import langfuse as reader
from tests.transfer.support import KEYS, brief, run_import

CHAT = [
    {"type": "chatmessage", "role": "system", "content": "Help {{who}}."},
    {"type": "placeholder", "name": "history"},
]


def fetch(mock):
    return reader.read(mock.url, *KEYS.values())


def test_the_mock_speaks_what_the_real_sdk_expects(langfuse):
    from langfuse.api import LangfuseAPI

    langfuse.add("Team/Chat bot", CHAT, ["production"], commitMessage="First")
    username, password = KEYS.values()
    sdk = LangfuseAPI(base_url=langfuse.url, username=username, password=password).prompts
    listed = sdk.list(page=1, limit=100)
    assert (listed.data[0].versions, listed.meta.total_pages) == ([1], 1)
    got = sdk.get("Team%2FChat%20bot", version=1)
    assert (got.type, got.commit_message, got.prompt[1].name) == ("chat", "First", "history")


def test_every_version_comes_in_order_with_its_integer_labels_and_note(world, langfuse):
    name = "Team/Chat bot"
    langfuse.add(name, "One", commitMessage="First", createdAt="2024-03-01T10:00:00.000Z")
    langfuse.add(name, "Two", ["production"], version=5, config={"temperature": 0})
    langfuse.add(name, "One", ["staging"])
    langfuse.add(name, CHAT, tags=["chat"])
    outcomes = run_import(world.access, fetch(langfuse))
    assert [each.ref.split("@")[1] for each in outcomes] == ["1.0.0", "1.1.0", "1.0.0", "2.0.0"]
    assert not any(each.troubled for each in outcomes)
    entry = get_entry(world.access, "team-chat-bot")
    integers = dict(VersionAlias.objects.values_list("number", "version__number"))
    assert integers == {1: "1.0.0", 5: "1.1.0", 6: "1.0.0", 7: "2.0.0"}
    assert {each.name: each.version.number for each in entry.labels.all()} == {
        "production": "1.1.0",
        "staging": "1.0.0",
    }
    first = get_version(world.access, entry.name, "1.0.0")
    assert (first.note, first.published_at) == ("First", datetime(2024, 3, 1, 10, tzinfo=UTC))
    assert entry.latest.content["messages"][1] == {"placeholder": "history"}
    assert (entry.tags, [each.name for each in entry.aliases.all()]) == (["chat"], [name])


def test_a_second_import_brings_only_new_versions_and_moved_labels(world, langfuse):
    langfuse.add("a", "One", ["production"])
    langfuse.add("a", "Two")
    run_import(world.access, fetch(langfuse))
    assert {each.status for each in run_import(world.access, fetch(langfuse))} == {"unchanged"}
    langfuse.prompts["a"][1]["labels"], langfuse.prompts["a"][2]["labels"] = [], ["production"]
    langfuse.add("a", "Three")
    outcomes = run_import(world.access, fetch(langfuse))
    assert brief(outcomes) == ["unchanged a@1.0.0", "updated a@1.0.1", "created a@1.0.2"]


def test_two_names_never_share_an_entry(world, langfuse):
    names = ["Summary", "summary", "SUMMARY", "summary-2", "a/b", "a b", "摘要", "100% #1?"]
    for name in names:
        langfuse.add(name, "The same text")
    first = run_import(world.access, fetch(langfuse))
    assert len({each.ref for each in first}) == len(names)
    assert [each.ref for each in run_import(world.access, fetch(langfuse))] == [each.ref for each in first]
    assert EntryAlias.objects.get(name="a/b").entry != EntryAlias.objects.get(name="a b").entry


def test_what_does_not_carry_over_is_reported(world, langfuse):
    langfuse.add("a", "One", ["v2", "production"])
    langfuse.add("a", "Lost")
    langfuse.add("a", "Three")
    langfuse.add("a", "One")
    langfuse.broken["a", 2] = 500
    labelled, _, reverted, lost = run_import(world.access, fetch(langfuse))
    assert labelled.warning and "label v2" in labelled.message
    assert get_version(world.access, "a", "production").number == "1.0.0"
    assert reverted.warning and "latest stays on 1.0.1" in reverted.message
    assert (lost.status, lost.source) == ("refused", "a, version 2") and "500" in lost.message


def test_all_pages_are_read_through_rate_limits(langfuse, monkeypatch):
    monkeypatch.setattr(reader, "PAGE_SIZE", 2)
    for name in "abcde":
        langfuse.add(name, name)
    langfuse.hiccups = [429, 503]
    assert [each["langfuseName"] for each in fetch(langfuse)] == list("abcde")


def test_a_langfuse_that_cannot_be_read_says_why(langfuse):
    with pytest.raises(Unavailable, match="does not accept these keys"):
        list(reader.read(langfuse.url, "pk-test", "wrong"))
    with pytest.raises(Invalid, match="has no prompts"):
        list(fetch(langfuse))
    with pytest.raises(Invalid, match="Check its address"):
        list(reader.read(f"{langfuse.url}/project/1", *KEYS.values()))
    langfuse.hiccups = [429] * reader.ATTEMPTS
    with pytest.raises(Unavailable, match="answered 429"):
        list(fetch(langfuse))
