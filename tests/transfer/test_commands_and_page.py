"""Importing and exporting as people do it: by command, and in a browser."""

import json

import pytest
from playwright.sync_api import expect

from registry.catalog.models import Version
from tests.browser import check_accessibility, sign_in
from tests.pages.scenery import MARKUP
from tests.transfer.support import KEYS, command, write_files

FILES = {"greeting.md": "Hello {{name}}", "Farewell.txt": "Bye", "logic.prompt": "{{#if a}}b{{/if}}"}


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
