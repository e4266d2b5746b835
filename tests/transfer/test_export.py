import json

import pytest
from django.db import transaction

from imprint_client.errors import Conflict, Invalid
from registry.catalog import aliases, drafts, labels, withdrawals
from registry.catalog.entries import describe_entry
from registry.catalog.lineage import renames_between
from registry.catalog.models import Version
from registry.catalog.publishing import Origin
from registry.transfer.readers import sources
from registry.transfer.remote.management.commands.export import check_target, write_folder
from tests.support.world import PUBLIC_DATA, Api, choice, needs_public_data, prompt
from tests.transfer.support import brief, everything, exported, run_import, write_files

SCHEMA = {"type": "object", "properties": {"reasoning": {"type": "string"}, "answer": {"type": "string"}}}


def fill(world):
    world.publish("tone", "Be kind.\r\n", note="Kept with its CRLF")
    world.publish("advisor", "{{> support/tone@^1}} Help {{who}}.\n")
    world.publish("advisor", "Help {{who}} with {{what}}.", "1.1.0", accept_breaking=True)
    world.publish("advisor", "\ufeffHelp.", "3.0.0", origin=Origin(aliases=[7, 9]))
    world.publish("advisor", "Help {{who}}!", "1.0.1")
    messages = [
        {"role": "system", "content": "größe\n"},
        {"placeholder": "past"},
        {"role": "user", "content": ""},
    ]
    chat = world.publish("chat", {"type": "prompt", "messages": messages, "outputSchema": SCHEMA})
    world.publish("route", choice("billing", "delivery"))
    aliases.add_name(world.access, chat.entry, "Team/Chat")
    describe_entry(world.access, "chat", "Chat", "For chats.", ["a", "b"])
    labels.move_label(world.access, "advisor", "production", "1.0.1")
    withdrawals.withdraw(world.access, "advisor", "3.0.0", "Too short.")


@pytest.mark.parametrize("saved", ["as exported", "by git on Windows"])
def test_export_then_import_elsewhere_keeps_everything(world, saved):
    with transaction.atomic():
        fill(world)
        before, export = everything("support"), exported(world.access)
        transaction.set_rollback(True)
    given = export
    if saved != "as exported":
        given = {path: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n") for path, data in export.items()}
    assert {(each.status, each.warning) for each in run_import(world.access, given)} == {("created", False)}
    assert everything("support") == before
    assert exported(world.access) == export
    assert {(each.status, each.warning) for each in run_import(world.access, given)} == {("unchanged", False)}


def test_renames_come_back_from_an_export(world):
    world.publish("route", choice("billing", "delivery"))
    world.publish("route", choice("pay", "delivery"), renames={"billing": "pay"})
    withdrawals.withdraw(world.access, "route", "2.0.0", "Too short.")
    draft = drafts.open_draft(world.access, "route", "3.0.0", "2.0.0")
    drafts.save_draft(world.access, draft, 1, choice("payments", "parcels"), renames={"pay": "payments"})
    drafts.publish_draft(world.access, draft, 2)
    copy = world.add_registry("copy")
    run_import(copy, exported(world.access))
    first, second, third = Version.objects.filter(entry__registry=copy.registry).order_by("position")
    assert renames_between(first, third) == {"billing": "payments"}
    assert renames_between(third, second) == {"payments": "pay"}


def test_texts_are_files_of_their_own(world):
    fill(world)
    export = exported(world.access)
    assert export["entries/chat/1.0.0-1-system.md"].decode() == "größe\n"
    assert export["entries/advisor/1.0.0-typed.md"] == b"{{> support/tone@^1}} Help {{who}}.\n"
    assert json.loads(export["imprint-export.json"])["format"] == 1
    assert b"@acme.example" not in b"".join(export.values())


def test_a_changed_or_incomplete_export_is_refused_by_file(world):
    fill(world)
    export, copy = exported(world.access), world.add_registry("copy")
    export["entries/advisor/1.0.1.md"] += b"\n"
    del export["entries/route/1.0.0.md"]
    export = {path: data for path, data in export.items() if not path.startswith("entries/chat/")}
    causes = {each.source: each.message for each in run_import(copy, export) if each.troubled}
    assert causes.keys() == {"entries/advisor/1.0.1.json", "entries/route/1.0.0.json", "entries/chat"}
    assert "does not match its fingerprint" in causes["entries/advisor/1.0.1.json"]
    assert not Version.objects.filter(entry__registry=copy.registry, number="1.0.1").exists()
    with pytest.raises(Invalid, match="has format 2"):
        run_import(copy, export | {"imprint-export.json": '{"format": 2}'})


def test_what_was_added_to_an_export_is_named(world):
    world.publish("a", "one")
    added = ["entries/a/1.0.1.md", "entries/new.md", "entries/b/1.0.0.md", "notes.md"]
    export = exported(world.access) | dict.fromkeys(added, "More")
    outcomes = run_import(world.add_registry("copy"), export)
    assert sorted(each.source for each in outcomes if each.troubled) == sorted(added)


def test_an_entry_may_be_named_as_windows_names_its_own_files(world, tmp_path):
    world.publish("desktop.ini", "one")
    write_files(tmp_path, exported(world.access) | {"entries/desktop.ini/desktop.ini": "[.ShellClassInfo]"})
    outcomes = run_import(world.add_registry("copy"), sources.read_path(tmp_path))
    assert brief(outcomes) == ["created desktop.ini@1.0.0"]


def test_an_export_never_renumbers_or_replaces(world):
    world.publish("a", "one")
    world.publish("b", "one")
    copy = world.add_registry("copy")
    world.publish("a", "other", registry="copy")
    world.publish("b", "one", "2.0.0", registry="copy")
    taken, renumbered = run_import(copy, exported(world.access))
    assert (taken.status, renumbered.status) == ("refused", "refused")
    assert "already published" in taken.message and "copy/b@2.0.0" in renumbered.message


def test_a_folder_is_brought_up_to_date_and_other_files_stay(tmp_path):
    manifest = {"imprint-export.json": b'{"registry": "support"}'}
    write_folder(tmp_path, manifest | {"entries/a/1.0.0.md": b"a", "entries/b/1.0.0.md": b"b"})
    (tmp_path / "entries/a/notes.md").write_text("Mine")
    check_target(tmp_path, "support")
    write_folder(tmp_path, manifest | {"entries/a/1.0.0.md": b"a"})
    assert sorted(path.name for path in (tmp_path / "entries").rglob("*")) == ["1.0.0.md", "a", "notes.md"]
    for target, registry in ((tmp_path, "other"), (tmp_path / "entries", "support")):
        with pytest.raises(Conflict):
            check_target(target, registry)
    with pytest.raises(Invalid):
        write_folder(tmp_path / "inner", {"../outside": b""})


def test_exporting_takes_a_reader_who_is_known(world):
    world.add_registry("open", "public")
    assert Api(world.key("read")).get("/registries/support/export").status_code == 200
    assert Api(world.person("member@example.com")).get("/registries/support/export").status_code == 403
    assert Api().get("/registries/open/export").status_code == 403


@pytest.mark.slow
@needs_public_data
def test_real_histories_keep_every_number_and_fingerprint(world):
    for path in sorted((PUBLIC_DATA / "prompts/histories").glob("*/*.md")):
        world.publish(path.parent.name, prompt(path.read_bytes().decode()))
    run_import(world.access, sources.read_path(PUBLIC_DATA / "prompts/dotprompt"))
    run_import(world.add_registry("copy"), exported(world.access))
    assert len(everything("copy")) > 129
    assert everything("copy") == everything("support")


def test_jinja_parts_and_tool_calls_come_back_from_an_export(world):
    docs = {"type": "array", "items": {"type": "object", "properties": {"z": {}, "a": {}}}, "default": []}
    loop = "{% for doc in docs %}{{ doc.a }}{% endfor %}"
    world.publish("list", prompt(loop, syntax="jinja", inputs={"docs": docs}))
    world.publish("tone", "Be kind.")
    world.publish("tone", prompt("Say {% if %} {{x}}", literal=["x"]), accept_literal=True)
    world.publish("plain", "{{> support/list}} {#")
    world.publish("mixed", prompt("{{> support/tone}}{# {{> support/none}} #}", syntax="jinja"))
    parts = [{"type": "text", "text": "{{> support/list}}"}, {"type": "file", "file": {"file_id": "{{id}}"}}]
    call = {"id": "1", "type": "function", "function": {"name": "find", "arguments": '{"id": "{{id}}"}'}}
    messages = [
        {"role": "user", "content": parts},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Found"},
    ]
    world.publish("chat", {"type": "prompt", "messages": messages})
    export, copy = exported(world.access), world.add_registry("copy")
    assert export["entries/chat/1.0.0-typed-1-user-1.md"] == b"{{> support/list}}"
    # The entry is there before the version that has tags.
    run_import(copy, {"tone.md": "Be kind."})
    for statuses in ({"created", "updated", "unchanged"}, {"unchanged"}):
        assert {each.status for each in run_import(copy, export)} <= statuses
    for there, here in zip(everything("support"), everything("copy"), strict=True):
        assert (here.facts[2], here.facts[-1]) == (there.facts[2], there.facts[-1])
        assert here.typed == there.typed.replace("support/list", "copy/list").replace("support/t", "copy/t")
