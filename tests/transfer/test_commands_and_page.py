"""Importing and exporting as people do it: by command, and in a browser."""

import json
import os

import pytest
from playwright.sync_api import expect

from registry.catalog.models import Label, Version
from registry.evaluations.examples import examples_of
from registry.transfer.models import UploadFile
from tests.browser import check_accessibility, click, fits_a_phone, sign_in
from tests.pages.scenery import MARKUP
from tests.support.server import Server
from tests.support.world import choice, prompt
from tests.transfer.support import KEYS, command, run_import, write_files

FILES = {"greeting.md": "Hello {{name}}", "Farewell.txt": "Bye", "logic.prompt": "{{#if a}}b"}


@pytest.fixture
def imprint(server, world):
    env = {"IMPRINT_URL": server.url, "IMPRINT_API_KEY": world.key("publish")}
    return lambda *arguments, **more: command(*arguments, "--registry", "support", **env | more)


def published():
    return sorted(version.ref for version in Version.objects.all())


def test_a_folder_is_tried_imported_and_exported_by_command(imprint, tmp_path):
    folder = write_files(tmp_path / "prompts", FILES)
    tried = imprint("import", folder, "--dry-run")
    assert tried.stdout.endswith(
        "2 created, 0 unchanged, 1 refused. This was a dry run: nothing has changed.\n"
    )
    assert (tried.returncode, published()) == (1, [])
    assert "refused   logic.prompt" in imprint("import", folder).stdout
    assert published() == ["support/farewell@1.0.0", "support/greeting@1.0.0"]
    (folder / "logic.prompt").unlink()
    again = imprint("import", folder, "--json")
    assert (again.returncode, json.loads(again.stdout)["counts"]["unchanged"]) == (0, 2)
    assert imprint("export", tmp_path / "out").returncode == 0
    assert (tmp_path / "out/entries/greeting/1.0.0.md").read_text() == "Hello {{name}}"


def test_langfuse_is_imported_by_command(imprint, langfuse):
    langfuse.add("Team/Greeting", "Hello", ["production"])
    done = imprint("import", langfuse.url, **KEYS)
    assert (done.returncode, len(published())) == (0, 1), done.stdout + done.stderr


def test_a_command_that_cannot_run_says_why(imprint, tmp_path):
    folder = write_files(tmp_path / "prompts", FILES)
    for done, cause in (
        (imprint("import", tmp_path / "absent"), "absent"),
        (imprint("import", folder, IMPRINT_API_KEY=""), "IMPRINT_API_KEY"),
        (imprint("export", folder), "neither an empty folder nor an earlier export"),
    ):
        assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_command_says_that_it_stopped_when_nothing_reads_its_output(imprint, tmp_path, unbuffered):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe:
        done = imprint("import", write_files(tmp_path, FILES), stdout=pipe, PYTHONUNBUFFERED=unbuffered)
    assert done.returncode == 1
    assert done.stderr == "Stopped, because the program that read the output has ended.\n"


def test_the_command_shows_a_conflict_and_can_overrule_it(imprint, world, tmp_path):
    folder = write_files(tmp_path, {"refund.md": "Refund in 14 days."})
    imprint("import", folder)
    world.publish("refund", prompt("Refund in 30 days.", config={"model": "small"}))
    assert imprint("import", folder).returncode == 0
    write_files(folder, {"refund.md": "Refund in 7 days."})
    held = imprint("import", folder)
    assert (held.returncode, len(published())) == (1, 2)
    for said in ("conflict  refund.md", "- Refund in 30 days.", "+ Refund in 7 days.", "add --overwrite"):
        assert said in held.stdout
    assert "1 created (0 new, 1 changed, 0 breaking)" in imprint("import", folder, "--overwrite").stdout


def test_the_command_applies_a_preview_whole_or_not_at_all(imprint, world, tmp_path):
    folder = write_files(tmp_path, {f"p{number:03}.md": "Text" for number in range(101)})

    def preview():
        return imprint("import", folder, "--dry-run").stdout.partition("--preview ")[2].split()[0]

    token = preview()
    world.publish("p100", "Text")
    stale = imprint("import", folder, "--preview", token)
    assert (stale.returncode, len(published())) == (1, 1) and "changed p100" in stale.stderr
    token = preview()
    assert "not those of that preview" in imprint("import", folder / "p000.md", "--preview", token).stderr
    assert (imprint("import", folder, "--preview", token).returncode, len(published())) == (0, 101)


def test_the_command_fails_when_it_skips_every_file(imprint, tmp_path):
    done = imprint("import", write_files(tmp_path / "in", {"a.docx": "x", "b.pdf": "y"}))
    assert done.returncode == 1 and "a.docx" in done.stdout and "b.pdf" in done.stdout


def test_the_command_takes_an_encoding(imprint, tmp_path):
    folder = write_files(tmp_path / "in", {"a.csv": "name;text\na;Größe €".encode("cp1252")})
    refused = imprint("import", folder)
    assert refused.returncode == 1 and '"CSV UTF-8"' in refused.stdout and "--encoding" in refused.stdout
    assert imprint("import", folder, "--encoding", "windows-1252").returncode == 0
    mixed = imprint("import", write_files(folder, {"u.md": "café"}), "--encoding", "windows-1252")
    assert mixed.returncode == 1 and "u.md is UTF-8 text" in mixed.stdout
    assert Version.objects.get().content["template"] == "Größe €"


def test_an_export_leaves_files_that_were_edited_in_its_folder(imprint, world, tmp_path):
    world.publish("a", "One")
    imprint("export", tmp_path / "out")
    edits = {"entries/a/1.0.0.md": "Edited", "entries/a/1.0.1.md": "Added"}
    folder = write_files(tmp_path / "out", edits)
    held = imprint("export", folder)
    assert held.returncode == 1 and all(path in held.stderr for path in edits)
    assert imprint("export", folder, "--overwrite").returncode == 0
    assert (folder / "entries/a/1.0.0.md").read_text() == "One"


def test_an_export_tells_an_edited_entry_file_from_an_outdated_one(imprint, world, tmp_path):
    def edit(without=None, **fields):
        entry = json.loads(file.read_text()) | fields
        file.write_text(json.dumps({key: held for key, held in entry.items() if key != without}))

    folder = tmp_path / "out"
    file = folder / "entries/a/entry.json"
    for text in ("One", "Two"):
        world.publish("a", text)
        assert imprint("export", folder).returncode == 0
    edit(description="Mine")
    held = imprint("export", folder)
    assert held.returncode == 1 and "entries/a/entry.json" in held.stderr and "Mine" in file.read_text()
    imprint("import", folder)
    assert imprint("export", folder).returncode == 0 and "Mine" in file.read_text()
    edit(without="checksum")
    world.publish("a", "Three")
    unchecked = imprint("export", folder)
    assert unchecked.returncode == 0 and "entries/a/entry.json" in unchecked.stdout
    edit(without="checksum", versions=[{"version": "1.0.0", "note": "Mine"}])
    assert imprint("export", folder).returncode == 1


def test_what_was_imported_is_remembered_through_a_backup(imprint, world, server, tmp_path):
    folder = write_files(tmp_path / "in", {"refund.md": "Old"})
    imprint("import", folder)
    world.publish("refund", "Reworded")
    key, data = world.key("publish", name="after"), tmp_path / "restored"
    server.command("backup", tmp_path / "backup")
    assert command("restore", tmp_path / "backup", IMPRINT_DATA=str(data), DATABASE_URL="").returncode == 0
    with Server(data) as restored:
        again = imprint("import", folder, IMPRINT_URL=restored.url, IMPRINT_API_KEY=key)
    assert again.returncode == 0 and "as it was last imported" in again.stdout


def choose(page, texts, encoding="utf-8"):
    page.goto("/r/support/-/import")
    page.get_by_label("Encoding").select_option(encoding)
    page.locator("#files").set_input_files(
        [
            {"name": name, "mimeType": "text/plain", "buffer": text.encode(encoding)}
            for name, text in texts.items()
        ]
    )


def test_the_preview_shows_differences_and_a_stale_one_is_not_applied(page, world):
    messages = [{"role": "system", "content": "You help with orders."}]
    world.publish("chat", {"type": "prompt", "messages": messages, "tools": [{"name": "refund"}]})
    run_import(world.access, {"Welcome.md": "Welcome to the shop.", "bill.md": "Pay now."})
    sign_in(page, world.admin)
    texts = {
        "chat.md": "You help.",
        "Welcome.md": "Welcome to the café.",
        "bill.md": "Pay {{sum}}.",
        "new.md": "x",
    }
    choose(page, texts, "windows-1252")
    expect(page.locator(".report .badge:not(.changes .badge)")).to_have_text(
        ["Conflict", "Breaking", "Breaking", "Changed", "New"]
    )
    expect(page.locator(".differences").last).to_contain_text("Welcome to the café.")
    check_accessibility(page)
    assert fits_a_phone(page)
    world.publish("welcome", "Welcome, friend.")
    click(page, "Import 3 items")
    expect(page.get_by_text("Since the preview, someone has changed welcome.")).to_be_visible()
    click(page, "Preview overwriting them")
    expect(page.get_by_text("This import overwrites changes")).to_be_visible()
    assert len(published()) == 4
    click(page, "Import 4 items")
    expect(page.get_by_text("4 new versions are published.")).to_be_visible()


def test_a_tab_confirms_only_the_preview_that_it_shows(page, world):
    for text in ("One", "Two"):
        world.publish("a", text)
    sign_in(page, world.admin)
    choose(page, {"a.md": "Three", "b.md": "New"})
    expect(page.get_by_role("button", name="Import 1 item")).to_be_visible()
    other = page.context.new_page()
    other.goto(page.url)
    click(other, "Preview overwriting them")
    expect(other.get_by_role("button", name="Import 2 items")).to_be_visible()
    click(page, "Import 1 item")
    expect(page.get_by_text("made again in another tab")).to_be_visible()
    assert len(published()) == 2


def test_progress_says_that_a_request_failed_and_goes_on(page, world):
    sign_in(page, world.admin)
    page.route("**/step", lambda route: route.abort())
    choose(page, {"a.md": "x"})
    expect(page.get_by_text("The server did not answer.")).to_be_visible()
    page.route("**/step", lambda route: route.fulfill(status=502, body="Bad gateway"), times=1)
    expect(page.get_by_text("The server answered 502.")).to_be_visible()
    page.unroute("**/step")
    expect(page.get_by_role("button", name="Import 1 item")).to_be_visible()


def test_a_reader_finds_the_export(page, world):
    world.publish("a", "One")
    sign_in(page, world.person("reader@example.com", grant="reader"))
    page.goto("/r/support")
    click(page, "Export", "link")
    check_accessibility(page)
    with page.expect_download() as download:
        click(page, "Download as zip", "link")
    assert download.value.suggested_filename == "support-export.zip"


def test_examples_take_an_encoding_and_keep_a_colleagues_answer(page, world):
    world.publish("route", choice("billing", "delivery", "other"))
    sign_in(page, world.admin)
    page.goto("/r/support/route/examples")
    click(page, "Upload a file")
    data = "message\texpected\t\nGröße\tbilling\task Ana".encode("utf-16")
    page.locator("#file").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": data})
    page.get_by_label("Encoding").select_option("utf-16")
    click(page, "Upload")
    expect(page.get_by_text("Added 1 example.")).to_contain_text("Row 2: Not read")
    examples = examples_of(world.access, "route", None)
    examples.change(examples.rows.get().pk, "delivery")
    click(page, "Change what example 1 expects")
    page.locator("#new-expected").select_option("other")
    click(page, "Save")
    expect(page.get_by_text("Someone changed this to “delivery”")).to_be_visible()
    assert examples.expected(examples.rows.get()) == "delivery"
    click(page, "Save")
    expect(page.get_by_text("The example is changed.")).to_be_visible()
    assert examples.expected(examples.rows.get()) == "other"


def test_files_are_previewed_and_then_imported_in_a_browser(page, world):
    sign_in(page, world.admin)
    page.goto("/r/support/-/import")
    check_accessibility(page)
    sheet = 'name,text\n"{}",Marked\n'.format(MARKUP.replace('"', '""'))
    files = [
        {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
        for name, text in (FILES | {"sheet.csv": sheet}).items()
    ]
    page.locator("#files").set_input_files(files)
    expect(page.get_by_text("1 item cannot be imported.")).to_be_visible()
    assert published() == [] and not page.locator(".injected").count()
    check_accessibility(page)
    page.get_by_role("button", name="Import 3 items").click()
    expect(page.get_by_text("3 new versions are published.")).to_be_visible()
    assert len(published()) == 3
    with page.expect_download() as download:
        page.get_by_role("link", name="Import more").click()
        page.get_by_role("link", name="Download as zip").click()
    page.locator("#files").set_input_files(
        {"name": "export.zip", "mimeType": "application/zip", "buffer": download.value.path().read_bytes()}
    )
    expect(page.get_by_text("There is nothing new to import.")).to_be_visible()


LOGIC = {"greet.md": "{% if vip %}Dear {% endif %}{% include 'name.txt' %}", "name.txt": "{{name}}"}


def test_the_command_takes_a_syntax_and_a_label(imprint, tmp_path):
    folder = write_files(tmp_path / "in", LOGIC)
    refused = imprint("import", folder, "--dry-run")
    assert refused.returncode == 1 and "greet.md: Line 1 has {% if vip %}" in refused.stdout
    assert "--syntax plain" in refused.stdout
    assert imprint("import", folder, "--syntax", "jinja", "--label", "staging").returncode == 0
    assert Label.objects.get(entry__name="greet").version.content["syntax"] == "jinja"


def test_the_preview_takes_a_syntax_and_a_label(page, world):
    sign_in(page, world.admin)
    choose(page, LOGIC | {"größe.txt": "Größe"}, "windows-1252")
    expect(page.get_by_text("Line 1 has {% if vip %}")).to_be_visible()
    page.get_by_label("Syntax of text files").select_option("Jinja")
    expect(page.get_by_role("button", name="Import 2 items")).to_be_disabled()
    page.get_by_label("Label", exact=True).fill("latest")
    click(page, "Update the preview")
    expect(page.get_by_text("cannot be a label")).to_be_visible()
    expect(page.get_by_role("button", name="Import 2 items")).to_be_disabled()
    check_accessibility(page)
    assert fits_a_phone(page)
    page.get_by_label("Label", exact=True).fill("staging")
    click(page, "Update the preview")
    click(page, "Import 3 items")
    expect(page.get_by_text("3 new versions are published.")).to_be_visible()
    assert [each.version.content["syntax"] for each in Label.objects.all()] == ["jinja"] * 3
    assert not UploadFile.objects.exists()


def test_a_stale_tab_changes_no_choice_of_a_confirmed_import(page, world):
    sign_in(page, world.admin)
    choose(page, {"a.md": "Hello {name}"})
    page.get_by_label("Syntax of text files").select_option("f-string")
    other = page.context.new_page()
    other.goto(page.url)
    click(other, "Import 1 item")
    expect(other.get_by_text("1 new version is published.")).to_be_visible()
    click(page, "Update the preview")
    expect(page.get_by_text("1 new version is published.")).to_be_visible()
    assert Version.objects.get().content["template"] == "Hello {name}"
