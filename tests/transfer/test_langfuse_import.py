import json
from datetime import UTC, datetime

import pytest

from imprint_client.errors import Invalid, Unavailable
from registry.catalog import labels
from registry.catalog.entries import describe_entry, get_entry
from registry.catalog.models import EntryAlias, Label, Version, VersionAlias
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
    assert [each.langfuse_name for each in fetch(langfuse)] == list("abcde")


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


def tag(name, selector):
    return f"@@@langfusePrompt:name={name}|{selector}@@@"


def compose(langfuse):
    langfuse.add(
        "Answer", f"{tag('Parts/Tone', 'label=production')} {tag('Parts/Tone', 'version=2')} Answer."
    )
    langfuse.add("Chat", [{"role": "system", "content": tag("Answer", "label=latest")}], ["production"])
    langfuse.add("Parts/Tone", "Be kind.", ["production"])
    langfuse.add("Parts/Tone", "Be brief.")
    langfuse.add("Parts/Tone", "Be kind.")
    langfuse.add("Parts/Tone", "Be {{how}}.")


@pytest.mark.parametrize("in_pieces", [False, True])
def test_composed_prompts_become_includes_and_can_be_imported_again(world, langfuse, monkeypatch, in_pieces):
    if in_pieces:
        monkeypatch.setattr("registry.transfer.importing.importer.TRANSACTION_SECONDS", 0)
        monkeypatch.setattr("registry.transfer.batches.USUAL_ITEMS", 1)
    compose(langfuse)
    foretold = run_import(world.access, fetch(langfuse), dry_run=True)
    assert run_import(world.access, fetch(langfuse)) == foretold
    answer = get_version(world.access, "answer")
    assert answer.typed_content["template"] == (
        "{{> support/parts-tone@production}} {{> support/parts-tone@1.0.1}} Answer."
    )
    assert get_version(world.access, "chat").content["messages"][0]["content"] == "Be kind. Be brief. Answer."
    langfuse.add("Parts/Tone", "Be warm.", ["production"])
    again = run_import(world.access, fetch(langfuse))
    assert not any(each.troubled for each in again)
    assert brief(again)[-3:] == ["created parts-tone@2.1.0", "unchanged answer@1.0.0", "unchanged chat@1.0.0"]
    assert "earlier text than support/parts-tone@2.1.0" in again[-2].message


def test_a_composed_prompt_that_was_imported_written_out_is_known_again(world, langfuse):
    world.publish("tone", "Be kind.")
    world.publish("answer", "Be kind. Answer.")
    langfuse.add("tone", "Be kind.")
    langfuse.add("tone", "Be brief.", ["production"])
    langfuse.add("answer", tag("tone", "label=production") + " Answer.")
    langfuse.add("answer", tag("tone", "label=production") + " Reply.")
    outcomes = run_import(world.access, fetch(langfuse))
    assert [each.ref for each in outcomes[2:]] == ["support/answer@1.0.0", "support/answer@1.0.1"]
    assert not any(each.troubled for each in outcomes)


def test_what_was_done_here_outlasts_a_later_import(world, langfuse):
    langfuse.add("a", "One")
    langfuse.add("a", "Two", ["production"], tags=["theirs"])
    run_import(world.access, fetch(langfuse))
    labels.move_label(world.access, "a", "production", "1.0.0")
    describe_entry(world.access, "a", tags=["ours"])
    world.publish("a", "Ours")
    langfuse.add("a", "Three", tags=["theirs"])
    _, second, third = run_import(world.access, fetch(langfuse))
    assert "production stays on 1.0.0" in second.message and third.status == "conflict"
    entry = get_entry(world.access, "a")
    assert (entry.latest.number, entry.tags, entry.labels.get().version.number) == (
        "1.0.2",
        ["ours"],
        "1.0.0",
    )
    third = run_import(world.access, fetch(langfuse), overwrite=True)[2]
    assert (third.ref, third.warning) == (
        "support/a@1.0.3",
        True,
    ) and "integer 3 names 1.0.2" in third.message
    assert not any(each.troubled for each in run_import(world.access, fetch(langfuse)))


def test_a_dry_run_numbers_a_history_that_takes_several_requests(world, langfuse, monkeypatch):
    monkeypatch.setattr("registry.transfer.batches.MOST_ITEMS", 2)
    for text in ("One", "Two", "{{three}}", "{{three}}!", "{{five}}"):
        langfuse.add("a", text)
    foretold = run_import(world.access, fetch(langfuse), dry_run=True)
    assert run_import(world.access, fetch(langfuse)) == foretold and foretold[-1].ref == "support/a@3.0.0"


def export_of(langfuse, latest_only=False):
    """As the Prompts page writes it, under a name with the day in it."""
    kept = (each for versions in langfuse.prompts.values() for each in versions.values())
    listed = [each for each in kept if "latest" in each["labels"] or not latest_only]
    return {f"langfuse-prompts-{len(listed)}.json": json.dumps(listed, indent=2)}


def test_an_export_is_the_same_source_as_the_api(world, langfuse):
    langfuse.add("tone", "Be {{#if a}}kind{{/if}}.", ["production"], commitMessage="First")
    langfuse.add("tone", "Be brief.")
    system = {"role": "system", "content": "@@@langfusePrompt:name=tone|version=2@@@"}
    langfuse.add("Team/Chat", [system, {"type": "placeholder", "name": "past"}], config={"model": "small"})
    first = run_import(world.access, export_of(langfuse))
    assert brief(first) == ["created tone@1.0.0", "created tone@1.1.0", "created team-chat@1.0.0"]
    assert Version.objects.get(entry__name="team-chat").content["messages"][0]["content"] == "Be brief."
    from_api = run_import(world.access, fetch(langfuse))
    assert {(each.status, each.warning) for each in from_api} == {("unchanged", False)}
    langfuse.add("tone", "Be clear.")
    assert "created tone@1.1.1" in brief(run_import(world.access, export_of(langfuse, latest_only=True)))
    assert Label.objects.get().version.note == "First"


def test_earlier_versions_do_not_land_on_top_of_a_later_one(world, langfuse):
    for text in ("One", "Two"):
        langfuse.add("a", text)
    run_import(world.access, {"answer.json": json.dumps(langfuse.prompts["a"][2])})
    earlier, _ = run_import(world.access, export_of(langfuse))
    assert earlier.status == "conflict" and "later version 2 is here already" in earlier.message


def test_a_file_that_is_not_quite_an_export_says_why(world, langfuse):
    langfuse.add("a", "One")
    good = langfuse.prompts["a"][1]
    [listing] = run_import(world.access, {"list.json": json.dumps(langfuse.listing(1, 50))})
    assert "has no texts" in listing.message
    odd = [
        good,
        None,
        good | {"prompt": "Other"},
        good | {"name": "b", "labels": 1},
        good | {"name": "c", "prompt": 1},
    ]
    statuses = [each.status for each in run_import(world.access, {"odd.json": json.dumps(odd)})]
    assert statuses == ["created", *["refused"] * 4]
    [quoted] = run_import(world.access, {"quoted.json": json.dumps(good | {"version": "1"})})
    assert "a whole number as its version" in quoted.message
