import csv
import io
import random
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imprint_client.errors import Invalid, TooLarge
from imprint_client.references import clean_name
from imprint_core import files
from registry.catalog import withdrawals
from registry.catalog.entries import describe_entry, get_entry
from registry.catalog.models import Entry, Version
from registry.catalog.resolving import get_version
from registry.events.models import AuditRecord
from registry.transfer.importing import import_items
from registry.transfer.items import Options
from registry.transfer.naming import numbered, slug
from registry.transfer.readers import sources
from tests.support.world import PUBLIC_DATA, Api, choice, needs_public_data, prompt
from tests.transfer.support import as_xlsx, brief, run_import, sheet, write_files


def text_of(world, name):
    return get_version(world.access, name, "latest").content["template"]


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("Summary ", "summary"),
        ("create_summary", "create_summary"),
        ("UX/UI Developer", "ux-ui-developer"),
        ("Münchener Straße", "munchener-strasse"),
        ("Marauder’s Map", "marauders-map"),
        ("_draft v1.2", "draft-v1.2"),
    ],
)
def test_a_title_gives_a_name(title, name):
    assert slug(title) == name


def test_signs_that_belong_to_a_word_keep_titles_apart():
    assert len({slug(title) for title in ("C", "C#", "C++")}) == 3


def test_an_edited_text_keeps_its_entry_when_its_namesake_is_gone(world):
    run_import(world.access, {"x.md": "Answer in French, briefly.", "x.txt": "Summarize the ticket below."})
    edited = "Summarize the ticket below for engineers."
    assert brief(run_import(world.access, {"x.txt": edited})) == ["created x-2@1.0.1"]


def test_a_text_file_keeps_the_settings_of_the_prompt_that_it_updates(world):
    settings = {"config": {"model": "small"}, "inputs": {"tone": {"default": "kind"}}}
    before = settings | {"inputs": settings["inputs"] | {"gone": {"type": "string"}}}
    world.publish("rich", {"type": "prompt", "template": "{{tone}} {{gone}}", **before})
    assert brief(run_import(world.access, {"rich.md": "{{tone}} {{gone}}"})) == ["unchanged rich@1.0.0"]
    run_import(world.access, {"rich.md": "Be {{tone}}"})
    assert get_version(world.access, "rich").content == {
        "type": "prompt",
        "template": "Be {{tone}}",
        **settings,
    }


def test_the_text_as_typed_must_give_the_content(world):
    tone = world.publish("tone", "Be brief.")
    pins = [{"ref": tone.ref, "contentHash": tone.content_hash}]
    item = {"source": "a", "name": "a", "typed": {"type": "prompt", "template": "{{> support/tone}}"}}
    items = [
        item | {"content": {"type": "prompt", "template": text, "includes": pins}}
        for text in ("Other", "Be brief.")
    ]
    assert [each.status for each in import_items(world.access, items, Options())] == ["refused", "created"]


def test_titles_in_other_scripts_get_different_names():
    assert len({slug(title) for title in ("论文", "提示词", "prompt 生成", "prompt", "Поиск")}) == 5


@given(st.text(max_size=300), st.integers(1, 5000))
def test_every_title_gives_a_valid_name(title, count):
    name = numbered(slug(title), count)
    assert clean_name(name) == name


def test_a_folder_publishes_only_what_changed(world, tmp_path):
    folder = write_files(
        tmp_path,
        {
            "greet.md": "\ufeffHi\r\n{{who}}\r\n",
            "Billing/Late Fee.TXT": "Pay",
            "logo.png": b"\x89",
            ".git/HEAD.md": "x",
        },
    )
    first = run_import(world.access, sources.read_path(folder))
    assert brief(first) == ["created billing-late-fee@1.0.0", "created greet@1.0.0", "skipped logo.png"]
    assert text_of(world, "greet") == "Hi\n{{who}}\n"
    assert get_entry(world.access, "billing-late-fee").title == "Billing/Late Fee"
    write_files(folder, {"greet.md": "Hello\n{{who}}\n"})
    second = run_import(world.access, sources.read_path(folder))
    assert brief(second)[:2] == ["unchanged billing-late-fee@1.0.0", "created greet@1.0.1"]


def test_each_refusal_names_its_item_and_holds_up_no_other(world):
    world.publish("route", choice("a", "b"))
    given = {"blank.md": " \n", "latin.md": b"gr\xf6\xdfe", "nul.md": "a\0b", "route.md": "x", "z.md": "ok"}
    given |= {"big.md": "x" * (2 * files.MIB + 1), "lost.md": "{{> support/nothing}}"}
    causes = {each.source: each.message for each in run_import(world.access, given) if each.troubled}
    expected = {"blank": "blank", "latin": "UTF-8", "nul": "NUL", "route": "decision", "big": "2 MiB"}
    expected["lost"] = "support/nothing"
    assert causes.keys() == {f"{name}.md" for name in expected}
    assert all(cause in causes[f"{name}.md"] for name, cause in expected.items())
    assert sorted(Entry.objects.values_list("name", flat=True)) == ["route", "z"]


def test_the_text_of_an_older_version_is_reported_with_the_way_to_move_latest(world):
    for text in ("one", "two"):
        run_import(world.access, {"a.md": text})
    [older] = run_import(world.access, {"a.md": "one"})
    assert (older.status, older.warning) == ("unchanged", True)
    assert "latest stays on 1.0.1" in older.message
    withdrawals.withdraw(world.access, "a", "1.0.1", "Reverted.")
    assert not run_import(world.access, {"a.md": "one"})[0].warning
    assert "withdrawn" in run_import(world.access, {"a.md": "two"})[0].message


def test_texts_whose_titles_give_one_name_keep_their_entries_in_any_order(world):
    rows = [("Life Coach", "a"), ("Life coach", "b"), ("Life Coach", "a"), ("Life Coach", "c")]
    assert brief(run_import(world.access, sheet(*rows))) == [
        "created life-coach@1.0.0",
        "created life-coach-2@1.0.0",
        "unchanged life-coach@1.0.0",
        "created life-coach-3@1.0.0",
    ]
    edited = sheet(("Life coach", "b2"), ("Life Coach", "c"), ("Life Coach", "a2"))
    assert brief(run_import(world.access, edited)) == [
        "created life-coach-2@1.0.1",
        "unchanged life-coach-3@1.0.0",
        "created life-coach@1.0.1",
    ]
    assert brief(run_import(world.access, sheet(("Life coach", "b3")))) == ["created life-coach-2@1.0.2"]


def test_many_rows_with_one_title_keep_their_entries(world):
    rows = [("Other", "x"), *(("Untitled", f"Text {number}") for number in range(30))]
    foretold = run_import(world.access, sheet(*rows), dry_run=True)
    assert run_import(world.access, sheet(*rows)) == foretold and len({each.ref for each in foretold}) == 31
    assert {each.status for each in run_import(world.access, sheet(*reversed(rows)))} == {"unchanged"}


def test_another_title_never_takes_over_an_entry(world):
    for title in ("C? Tutor", "C! Tutor", "C Tutor 2"):
        run_import(world.access, sheet((title, title)))
    texts = [text_of(world, name) for name in ("c-tutor", "c-tutor-2", "c-tutor-2-2")]
    assert texts == ["C? Tutor", "C! Tutor", "C Tutor 2"]


def test_an_entry_made_or_retitled_here_can_be_overwritten_and_keeps_its_title(world):
    world.publish("life-coach", "old")
    describe_entry(world.access, "life-coach", title="Our coach")
    rows = sheet(("Life Coach", "new"))
    assert brief(run_import(world.access, rows, overwrite=True)) == ["created life-coach@1.0.1"]
    assert get_entry(world.access, "life-coach").title == "Our coach"


@pytest.mark.parametrize("seed", range(12))
def test_every_text_survives_and_a_shuffled_second_import_changes_nothing(world, seed):
    chance = random.Random(seed)
    titles = ["Test", "test", "test 2", "test-2", "Test!", "TEST", "test-3", "Test 2 2"]
    rows = [(chance.choice(titles), chance.choice("abcdef")) for _ in range(10)]
    first = run_import(world.access, sheet(*rows))
    for outcome in first:
        text = rows[int(outcome.source.split()[2]) - 2][1]
        assert text_of(world, outcome.ref.split("/")[1].split("@")[0]) == text
    chance.shuffle(rows)
    assert {(each.status, each.warning) for each in run_import(world.access, sheet(*rows))} == {
        ("unchanged", False)
    }


def test_a_sheet_also_gives_descriptions_tags_and_notes(world):
    header = ("Title", "Prompt", "Description", "Tags", "Notes")
    rows = [("a", "x", "First", "one, two", "Why"), ("", "x", "", "", ""), ("b", "", "", "", "")]
    outcomes = run_import(world.access, sheet(*rows, header=header))
    assert [each.message for each in outcomes] == ["", "The row has no name.", "The row has no text."]
    entry = get_entry(world.access, "a")
    assert (entry.description, entry.tags, entry.latest.note) == ("First", ["one", "two"], "Why")
    [again] = run_import(world.access, sheet(("a", "x", "Second", "one;two", ""), header=header))
    assert (again.status, again.message) == ("updated", "Changed: description.")


def test_a_system_prompt_beside_a_prompt_makes_a_chat(world):
    rows = [("both", "Be kind.", "Hi {{name}}"), ("system", "Be brief.", ""), ("user", "", "Hi")]
    run_import(world.access, sheet(*rows, header=("Name", "System prompt", "Prompt")))
    assert get_version(world.access, "both").content["messages"] == [
        {"role": "system", "content": "Be kind."},
        {"role": "user", "content": "Hi {{name}}"},
    ]
    assert (text_of(world, "system"), text_of(world, "user")) == ("Be brief.", "Hi")


def test_a_row_whose_formula_has_no_value_is_refused(world):
    rows = [["a", '="Be "&"kind."', "Hi"], ["b", "Be brief.", "Hi", "=LEN(C3)"]]
    book = as_xlsx([["Name", "System prompt", "Prompt", "Length"], *rows])
    created, refused = run_import(world.access, {"p.xlsx": book})
    assert brief([created, refused]) == ["created b@1.0.0", "refused p.xlsx, row 2 (a)"]
    assert '="Be "&"kind."' in refused.message and "no saved value" in refused.message


def test_the_report_names_all_of_a_workbook_that_was_not_read(world):
    english = [
        ["name", "text", "Owner", "Prompt (French)"],
        ["a", "x", "Ana", "y", "ask Bo"],
        [*[None] * 4, "Total"],
    ]
    book = as_xlsx(
        english, [["Title", "Prompt"], ["b", "z"]], [["Read me"]], [["Titel", "Prompt"], ["c", "w"]]
    )
    outcomes = run_import(world.access, {"p.xlsx": book})
    assert [(each.status, each.source, each.warning) for each in outcomes] == [
        ("created", "p.xlsx, sheet Sheet, row 2 (a)", False),
        ("created", "p.xlsx, sheet Sheet1, row 2 (b)", False),
        ("skipped", "p.xlsx, sheet Sheet, row 3", False),
        ("skipped", "p.xlsx, column Prompt (French)", True),
        ("skipped", "p.xlsx, sheet Sheet2", False),
        ("skipped", "p.xlsx, sheet Sheet3", True),
    ]
    assert "'ask Bo'" in outcomes[0].message and "Owner" in outcomes[0].message


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [0, 1])
def test_a_dry_run_foretells_the_import_and_changes_nothing(world, monkeypatch, seconds):
    monkeypatch.setattr("registry.transfer.importing.importer.TRANSACTION_SECONDS", seconds)
    # More than a batch, each of which includes a file that sorts last.
    given = {f"p{number:03}.md": f"{number} {{{{> support/tone}}}}" for number in range(110)}
    given |= {"tone.md": "Be {{> support/word}}.", "word.md": "kind", "blank.md": ""}
    records = AuditRecord.objects.count()
    foretold = run_import(world.access, given, dry_run=True)
    assert (Entry.objects.count(), AuditRecord.objects.count()) == (0, records)
    assert run_import(world.access, given) == foretold
    assert text_of(world, "p109") == "109 Be kind."


def zipped(texts, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for path, text in texts.items():
            archive.writestr(path, text)
    return {"upload.zip": out.getvalue()}


def test_a_zipped_folder_reads_as_the_folder(world):
    given = zipped({"prompts/a.md": "x", "prompts/sub/b.md": "y", "__MACOSX/prompts/._a.md": "z"})
    assert brief(run_import(world.access, given)) == ["created a@1.0.0", "created sub-b@1.0.0"]
    with pytest.raises(TooLarge, match="Unpacked"):
        run_import(world.access, zipped({"a.md": " " * 65 * files.MIB}))
    with pytest.raises(Invalid, match="Deflate"):
        run_import(world.access, zipped({"a.md": "x"}, zipfile.ZIP_BZIP2))


def test_the_api_refuses_malformed_items_one_by_one(world, api):
    sound = {"source": "s", "name": "a", "content": prompt("x")}
    faults = [{"tags": 1}, {"name": "A B"}, {"publishedAt": "May"}, {"integers": [0]}, {"version": "one"}]
    faults += [{"contentHash": "sha256:0"}, {"withdrawn": ""}, {"aliases": [""]}, {"content": {}}]
    items = [None, 3, {}, *(sound | fault for fault in faults), sound]
    results = api.post("/registries/support/import", json={"items": items}).json()["results"]
    assert [each["status"] for each in results] == ["refused"] * (len(items) - 1) + ["created"]
    assert Version.objects.count() == 1


def test_importing_takes_a_publisher(world):
    body = {"items": [{"source": "s", "name": "a", "content": prompt("x")}], "dryRun": True}
    editor = world.person("editor@example.com", grant="editor")
    for who in (None, world.key("decide"), editor):
        assert Api(who).post("/registries/support/import", json=body).status_code == 403


@pytest.mark.slow
@needs_public_data
def test_all_public_prompts_import_or_are_refused_by_name(world):
    folder = PUBLIC_DATA / "prompts"
    first = run_import(world.access, sources.read_path(folder))
    paths = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    assert {each.source.partition(", row")[0] for each in first} == paths
    assert len(first) == len(paths) - 1 + 300
    texts = [each for each in first if each.source.startswith(("fabric/", "histories/", "awesome-"))]
    assert [each.source for each in texts if each.troubled] == [
        "awesome-chatgpt-prompts.csv, row 111 (Professional Buyer Q&A Creator)",
        "fabric/sanitize_broken_html_to_markdown.md",
    ]
    assert not any(each.troubled for each in first if each.source.startswith(("jinja/", "front-matter/")))
    with (folder / "awesome-chatgpt-prompts.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    for outcome in (each for each in texts if each.ref):
        path, _, row = outcome.source.partition(", row ")
        sent = rows[int(row.split()[0]) - 2]["prompt"] if row else (folder / path).read_text("utf-8")
        assert text_of(world, outcome.ref.split("/")[1].split("@")[0]) == sent.replace("\r\n", "\n")
    records = AuditRecord.objects.count()
    second = run_import(world.access, sources.read_path(folder))
    assert [(each.ref, each.troubled) for each in second] == [(each.ref, each.troubled) for each in first]
    assert AuditRecord.objects.count() == records
