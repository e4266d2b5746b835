"""A second import changes what its source has changed, and leaves what was done here."""

from importlib import import_module

import pytest

from registry.catalog import labels, usage, withdrawals
from registry.catalog.entries import describe_entry, get_entry
from registry.catalog.publishing import Origin
from registry.catalog.resolving import get_version
from registry.database import sql
from registry.events.models import AuditRecord
from registry.transfer.items import Item
from registry.transfer.models import Imported
from tests.support.world import Api, prompt
from tests.transfer.support import brief, exported, run_import, sheet

TOOLS = [{"name": "refund"}]
CHAT = {"type": "prompt", "messages": [{"role": "system", "content": "Help."}], "tools": TOOLS}
SOURCES = {
    "text": lambda text: {"refund.md": text},
    "sheet": lambda text: sheet(("Refund", text)),
    "dotprompt": lambda text: {"refund.prompt": text},
}


def latest(world, name="refund"):
    return get_version(world.access, name).content


def where(access, label="production"):
    return get_version(access, "a", label).number


def forget_imports():
    """As 0.1.0 left an installation."""
    Imported.objects.all().delete()
    sql.rows(import_module("registry.transfer.migrations.0002_imported").MARK_UNRECORDED)


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_newer_work_outlasts_the_source_until_it_is_overwritten(world, source, recorded):
    run_import(world.access, source("Old"))
    if not recorded:
        forget_imports()
    reworded = world.publish("refund", prompt("Reworded", config={"model": "small"})).content
    records = AuditRecord.objects.count()
    [same] = run_import(world.access, source("Old"))
    assert (same.status, same.warning) == ("unchanged", not recorded)
    [both] = run_import(world.access, source("Edited"))
    assert (both.status, both.remedies, both.troubled) == ("conflict", ["overwrite"], True)
    assert "by Admin" in both.message and both.differences["text"]
    assert (latest(world), AuditRecord.objects.count()) == (reworded, records)
    assert run_import(world.access, source("Old"), overwrite=True)[0].status == "unchanged"
    assert run_import(world.access, source("Edited"), overwrite=True)[0].status == "created"
    assert "Edited" in str(latest(world)) and latest(world)["config"] == {"model": "small"}
    assert run_import(world.access, source("Edited again"))[0].status == "created"


@pytest.mark.parametrize(("text", "change"), [("Hi", "changed"), ("Hi {{name}}", "breaking")])
def test_a_file_does_not_replace_what_was_written_here(world, text, change):
    world.publish("welcome", "Hello")
    [held] = run_import(world.access, {"Welcome.md": text})
    assert (held.status, held.change, held.remedies) == ("conflict", change, ["overwrite"])
    assert "1.0.0 by Admin, which this source did not bring" in held.message
    assert change in held.message.lower() and latest(world, "welcome") == prompt("Hello")


@pytest.mark.parametrize("first_recorded", [True, False])
def test_a_row_does_not_replace_its_namesake_from_another_table(world, first_recorded):
    sales, support = {"sales.csv": "name,text\nHello,Buy"}, {"support.csv": "name,text\nHello,Ask"}
    run_import(world.access, sales)
    if not first_recorded:
        forget_imports()
        run_import(world.access, sales)
    [held] = run_import(world.access, support)
    assert held.status == "conflict" and "another source brought" in held.message
    assert brief(run_import(world.access, sales | support)) == [
        "unchanged hello@1.0.0",
        "created hello-2@1.0.0",
    ]
    moved = {"new/support.csv": "name,text\nHello,Buy now"}
    assert brief(run_import(world.access, moved)) == ["created hello-2@1.0.1"]


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_an_edited_source_is_published_and_says_whose_version_it_replaces(world, source, recorded):
    for text in ("One", "Two"):
        run_import(world.access, source(text))
    if not recorded:
        forget_imports()
    [edited] = run_import(world.access, source("Three"))
    assert (edited.status, edited.troubled) == ("created", False)
    assert edited.message.startswith("Changed from 1.0.1. It replaces 1.0.1 by Admin.")
    assert ("no record" in edited.message) != recorded


def test_a_text_that_was_imported_with_no_record_keeps_config_that_was_added_since(world):
    run_import(world.access, {"refund.md": "One"})
    forget_imports()
    world.publish("refund", prompt("One", config={"model": "small"}))
    assert run_import(world.access, {"refund.md": "Two"})[0].status == "created"
    assert latest(world) == prompt("Two", config={"model": "small"})


@pytest.mark.parametrize(
    ("content", "note"), [(prompt("Ours", config={"model": "small"}), ""), (prompt("Ours"), "Reworded")]
)
def test_what_no_text_file_could_have_brought_is_a_conflict_with_no_record(world, content, note):
    run_import(world.access, {"refund.md": "One"})
    world.publish("refund", content, note=note)
    forget_imports()
    assert brief(run_import(world.access, {"refund.md": "Two"})) == ["conflict refund.md"]


def test_a_history_does_not_replace_what_a_file_brought(world):
    run_import(world.access, {"a.md": "From a file"})
    version = Item(source="a", langfuse_name="a", content=prompt("Other"), integers=[5])
    assert brief(run_import(world.access, [version])) == ["conflict a"]


def test_changes_to_different_fields_both_stay(world):
    def file(model, text):
        return {"refund.prompt": f"---\nmodel: {model}\n---\n{text}"}

    run_import(world.access, file("small", "One"))
    world.publish("refund", latest(world) | {"config": {"model": "large"}, "tools": TOOLS})
    assert run_import(world.access, file("small", "Two"))[0].status == "created"
    merged = latest(world)
    assert (merged["config"], merged["tools"]) == ({"model": "large"}, TOOLS) and "Two" in str(merged)
    [both] = run_import(world.access, file("tiny", "Two"))
    assert both.status == "conflict" and "The config changed both" in both.message


def test_namesakes_keep_their_entries_when_these_are_retitled_and_rewritten(world):
    rows = sheet(("Life Coach", "Be kind"), ("Life Coach", "Be firm"))
    run_import(world.access, rows)
    for name, text in (("life-coach", "Be firm now"), ("life-coach-2", "Be kind now")):
        world.publish(name, prompt(text, config={"model": "small"}))
        describe_entry(world.access, name, title=text)
    assert brief(run_import(world.access, rows)) == [
        "unchanged life-coach@1.0.0",
        "unchanged life-coach-2@1.0.0",
    ]
    assert get_entry(world.access, "life-coach").title == "Be firm now"


def test_a_withdrawn_import_stays_withdrawn_and_its_file_can_be_put_right(world):
    for text in ("One", "Bad"):
        run_import(world.access, {"refund.md": text})
    withdrawals.withdraw(world.access, "refund", "1.0.1", "Bad.")
    [same] = run_import(world.access, {"refund.md": "Bad"})
    assert not same.troubled and "1.0.1 stays withdrawn" in same.message
    assert brief(run_import(world.access, {"refund.md": "Good"})) == ["created refund@1.0.2"]


def test_an_unchanged_file_follows_its_includes_only_when_an_import_changed_them(world):
    files = {"reply.md": "{{> support/tone}} Reply.", "tone.md": "Be kind."}
    run_import(world.access, files)
    files["tone.md"] = "Be brief."
    assert brief(run_import(world.access, files)) == ["created tone@1.0.1", "created reply@1.0.1"]
    world.publish("tone", "Not ready.")
    assert {each.status for each in run_import(world.access, files)} == {"unchanged"}


def test_a_preview_tells_new_from_changed_from_breaking(world):
    world.publish("chat", CHAT)
    world.publish("welcome", "Hello there")
    run_import(world.access, {"bill.md": "Pay"})
    files = {"chat.md": "Help.", "Welcome.md": "Hello again", "bill.md": "Pay {{sum}}", "other.md": "x"}
    shown = {each.source: each for each in run_import(world.access, files, dry_run=True)}
    assert {source: (each.status, each.change) for source, each in shown.items()} == {
        "Welcome.md": ("conflict", "changed"),
        "bill.md": ("created", "breaking"),
        "chat.md": ("conflict", "breaking"),
        "other.md": ("created", "new"),
    }
    [text] = shown["Welcome.md"].differences["text"]
    assert [(line["op"], line["text"]) for line in text["lines"]] == [
        *(("removed", "Hello there"), ("added", "Hello again"))
    ]
    assert "sum" in shown["bill.md"].message
    run_import(world.access, files, overwrite=True)
    assert latest(world, "chat") == prompt("Help.", tools=TOOLS)


def test_details_that_were_changed_here_stay(world):
    def file(description, tags):
        return sheet(("a", "x", description, tags), header=("name", "text", "description", "tags"))

    run_import(world.access, file("First", "one"))
    describe_entry(world.access, "a", description="Ours")
    [one_side] = run_import(world.access, file("First", "two"))
    entry = get_entry(world.access, "a")
    assert (entry.description, entry.tags, one_side.warning) == ("Ours", ["two"], False)
    [both] = run_import(world.access, file("Second", "two"))
    assert both.warning and "conflict" in both.message and get_entry(world.access, "a").description == "Ours"
    run_import(world.access, file("Second", "two"), overwrite=True)
    assert get_entry(world.access, "a").description == "Second"


def test_what_was_cleared_or_restored_here_stays_so_with_no_record_of_an_import(world):
    world.publish("a", "One")
    world.publish("a", "Two")
    describe_entry(world.access, "a", "Title", "About", ["tag"])
    labels.move_label(world.access, "a", "staging", "1.0.0")
    withdrawals.withdraw(world.access, "a", "1.0.1", "Bad.")
    export = exported(world.access)
    describe_entry(world.access, "a", "", "", [])
    labels.remove_label(world.access, "a", "staging")
    withdrawals.restore(world.access, "a", "1.0.1")
    now = exported(world.access)
    assert all(each.warning for each in run_import(world.access, export))
    assert exported(world.access) == now
    run_import(world.access, export, overwrite=True)
    assert exported(world.access) == export


@pytest.mark.parametrize("imported_before", [False, True])
def test_a_label_that_was_rolled_back_stays(world, imported_before):
    for text in ("One", "Two"):
        world.publish("a", text)
    labels.move_label(world.access, "a", "production", "1.0.0")
    if imported_before:
        run_import(world.access, exported(world.access))
    labels.move_label(world.access, "a", "production", "1.0.1")
    export = exported(world.access)
    labels.move_label(world.access, "a", "production", "1.0.0")
    _, moved = run_import(world.access, export)
    assert moved.warning and "production stays on 1.0.0, because it was set or moved here" in moved.message
    assert where(world.access) == "1.0.0"
    run_import(world.access, export, overwrite=True)
    assert where(world.access) == "1.0.1"


@pytest.fixture
def copy(world):
    """Another registry, which has imported `a` 1.0.0 with its label."""
    world.publish("a", "x {{a}}")
    labels.move_label(world.access, "a", "production", "1.0.0")
    access = world.add_registry("copy")
    run_import(access, exported(world.access))
    return access


def test_an_older_export_takes_nothing_back(world, copy):
    older = exported(world.access)
    world.publish("a", "y {{a}}")
    labels.move_label(world.access, "a", "production", "1.0.1")
    describe_entry(world.access, "a", description="New")
    run_import(copy, exported(world.access))
    [outcome] = run_import(copy, older)
    assert outcome.warning and "older than the last" in outcome.message
    assert (where(copy), get_entry(copy, "a").description) == ("1.0.1", "New")


def test_a_blank_chat_that_was_once_published_comes_into_an_entry_that_is_here(world, copy):
    blank = {"type": "prompt", "messages": [{"role": "user", "content": ""}]}
    world.publish("a", blank, origin=Origin(replayed=True))
    assert brief(run_import(copy, exported(world.access)))[1] == "created a@2.0.0"


def test_a_withdrawal_waits_for_the_label_to_move_on(world, copy):
    world.publish("a", "y {{a}}")
    labels.move_label(world.access, "a", "production", "1.0.1")
    withdrawals.withdraw(world.access, "a", "1.0.0", "Old.")
    assert not any(each.troubled for each in run_import(copy, exported(world.access)))
    assert get_version(copy, "a", "1.0.0").withdrawn and where(copy) == "1.0.1"


def test_an_export_does_not_replace_a_version_that_it_has_never_seen(world, copy):
    world.publish("a", "ours {{a}}", registry="copy")
    world.publish("a", "theirs {{a}}", "1.1.0")
    assert run_import(copy, exported(world.access))[1].status == "conflict"
    assert where(copy, "^1") == "1.0.1"
    run_import(copy, exported(world.access), overwrite=True)
    assert where(copy, "^1") == "1.1.0"


def test_a_history_is_no_way_round_the_rule_for_callers_who_are_here(world, copy):
    world.publish("a", "x {{a}} {{b}}", "1.1.0", accept_breaking=True)
    world.publish("a", "y {{a}} {{b}}", "1.1.1")
    withdrawals.withdraw(world.access, "a", "1.1.0", "Typo.")
    world.publish("a", "z {{c}}", "2.0.0")
    labels.move_label(world.access, "a", "production", "2.0.0", accept_breaking=True)
    export = exported(world.access)
    _, _, patch, major = run_import(copy, export)
    assert (patch.status, patch.change, patch.remedies) == ("refused", "breaking", ["acceptBreaking"])
    assert (major.status, major.warning, major.remedies) == ("created", True, ["acceptBreaking"])
    assert where(copy, "^1") == where(copy) == "1.0.0"
    copy.registry.allow_breaking = False
    assert run_import(copy, export, accept_breaking=True)[2].status == "refused"
    copy.registry.allow_breaking = True
    assert not any(each.troubled for each in run_import(copy, export, accept_breaking=True))
    assert (where(copy, "^1"), where(copy)) == ("1.1.1", "2.0.0")


def test_a_label_that_callers_ask_for_outlasts_its_removal_at_the_source(world, copy):
    Api(world.key("read", name="shop")).get("/resolve/copy/a@production")
    usage.flush()
    labels.remove_label(world.access, "a", "production")
    [held] = run_import(copy, exported(world.access))
    assert held.warning and "shop asks for it" in held.message and where(copy) == "1.0.0"
    run_import(copy, exported(world.access), accept_breaking=True)
    assert not get_entry(copy, "a").labels.exists()


def test_the_api_applies_a_preview_only_while_it_holds(world, api):
    def send(**asked):
        items = [{"source": name, "title": name, "content": prompt(f"New {name}")} for name in "ab"]
        return api.post("/registries/support/import", json={"items": items, **asked})

    first, second = (send(dryRun=True).json()["preview"] for _ in range(2))
    run_import(world.access, [Item(source="b", title="b", content=prompt("Meanwhile"))])
    stale = send(preview=first)
    assert (stale.status_code, stale.json()["code"]) == (409, "stale_preview")
    assert stale.json()["detail"] == {"entries": ["b"]} and world.registry.entries.count() == 1
    first, second = (send(dryRun=True).json()["preview"] for _ in range(2))
    world.publish("unrelated", "x")
    assert [each["change"] for each in send(preview=first).json()["results"]] == ["new", "changed"]
    assert [each["status"] for each in send(preview=first).json()["results"]] == ["unchanged"] * 2
    assert send(preview=second).status_code == 409
    assert send(preview="nonsense").status_code == 400
