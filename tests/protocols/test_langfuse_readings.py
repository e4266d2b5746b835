"""Whether a version's tags are Mustache for Langfuse's SDKs, or text."""

import gzip
import json
import sqlite3
from contextlib import closing

import httpx
import pytest
from django.db import connection

from imprint_core.content.validation import seal
from registry.catalog import drafts
from registry.catalog.models import Version
from tests.protocols.prompts import TOOLED
from tests.protocols.test_langfuse_api import PROMPTS, Langfuse
from tests.stored.installation import HERE
from tests.support.server import Server
from tests.support.world import Api, prompt
from tests.transfer.support import exported, run_import

BRACES = 'Hi {{{name}}} {{user.name}} {{"k":1}}'
SECTION = "Hi{{#vip}} VIP{{/vip}}"
JAVASCRIPT = {"X-Langfuse-Sdk-Name": "javascript"}
RELEASE = HERE / "0.1.0"


@pytest.fixture
def langfuse(world):
    return Langfuse(world.key("publish"))


def given(langfuse, name, integer, sdk="javascript"):
    answer = langfuse.http.get(f"{PROMPTS}/{name}?version={integer}", headers={"X-Langfuse-Sdk-Name": sdk})
    return answer.json().get("prompt") or answer.json()["code"]


def test_a_create_leaves_other_versions_as_they_read(langfuse, world):
    world.publish("hi", BRACES, accept_literal=True)
    escaped = given(langfuse, "hi", 1)
    assert escaped != BRACES
    for text in ("Other", SECTION, BRACES):
        assert langfuse.create("hi", text).status_code == 201
        assert [given(langfuse, "hi", 1, sdk) for sdk in ("javascript", "python")] == [
            escaped,
            "unsupported_template",
        ]
    assert given(langfuse, "hi", 3) == SECTION


def test_an_escaped_text_that_is_edited_through_the_sdk_keeps_its_escapes(langfuse, world):
    world.publish("hi", BRACES, accept_literal=True)
    edited = given(langfuse, "hi", 1) + " Bye."
    langfuse.create("hi", edited)
    assert given(langfuse, "hi", 2) == edited


def test_an_edit_reads_as_the_version_that_it_started_from(langfuse, world):
    world.publish("hi", BRACES, accept_literal=True)
    langfuse.create("hi", SECTION)
    first, second = Version.objects.order_by("pk")
    world.publish("hi", SECTION + " {{! by API }}", accept_literal=True)
    api, entry = Api(world.key()), "/registries/support/entries/hi"
    for base, text, number in ((first, BRACES + "!", "7.0.0"), (second, SECTION + "!", "8.0.0")):
        asked = {"from": base.number, "content": prompt(text), "version": number}
        assert api.post(f"{entry}/drafts", json=asked).status_code == 201
        draft = base.entry.drafts.get()
        drafts.publish_draft(world.access, draft, draft.revision)
    assert [given(langfuse, "hi", integer) for integer in (3, 4, 5)] == [
        SECTION + " {{! by API }}",
        given(langfuse, "hi", 1) + "!",
        SECTION + "!",
    ]


def test_readings_survive_export_and_import(langfuse, world):
    world.publish("hi", BRACES, accept_literal=True)
    langfuse.create("hi", "Plain")
    world.publish("late", SECTION, accept_literal=True)
    copy = world.add_registry("copy")
    there = Langfuse(world.key("publish"), "copy")
    run_import(copy, exported(world.access))
    assert given(there, "hi", 1) == given(langfuse, "hi", 1) != BRACES
    assert given(there, "late", 1) == "unsupported_template"

    world.publish("hi", SECTION, registry="copy", accept_literal=True)
    assert given(there, "hi", 3) == SECTION
    langfuse.create("late", SECTION)
    run_import(copy, exported(world.access))
    assert given(there, "late", 1) == SECTION


def test_an_import_from_langfuse_marks_only_its_own_versions(langfuse, world):
    world.publish("hi", BRACES, accept_literal=True)
    item = {"source": "hi", "langfuseName": "hi", "integers": [2], "content": prompt(SECTION)}
    Api(world.key()).post("/registries/support/import", json={"items": [item], "overwrite": True})
    assert (given(langfuse, "hi", 1) != BRACES, given(langfuse, "hi", 2)) == (True, SECTION)


# Each version that a release without readings stored, and whether JavaScript gets its text as it is.
UNMARKED = [
    ("sec", prompt(SECTION), True),
    ("sec", prompt(SECTION + " {{n}}", inputs={"n": {"default": "x"}}), True),
    ("raw", prompt("Hi {{{name}}} {{! c }}"), True),
    ("phrase", prompt("{{code here}} {{! c }}"), False),
    ("keep", prompt('keep {{ count }} and {{"k":1}}', literal=["count"]), False),
]


def unmarked_database(folder):
    path = folder / "imprint.sqlite3"
    path.write_bytes(gzip.decompress((RELEASE / "imprint.sqlite3.gz").read_bytes()))
    with closing(sqlite3.connect(path)) as database, database:
        for index, (name, content, _) in enumerate(UNMARKED):
            database.execute(
                """INSERT OR IGNORE INTO catalog_entry
                (registry_id, name, type, title, description, tags, published_at, created_at)
                SELECT registry_id, ?, type, '', '', '[]', published_at, created_at
                FROM catalog_entry WHERE name = 'tone'""",
                [name],
            )
            sealed = seal(content)
            database.execute(
                """INSERT INTO catalog_version (entry_id, number, position, content_hash, canonical,
                interface, accepted_break, include_depth, author, note, published_at, typed)
                SELECT id, ?, ?, ?, ?, '', 0, 0, 'app', '', published_at, ''
                FROM catalog_entry WHERE name = ?""",
                [f"1.{index}.0", f"{1:09}{index:09}{0:09}", sealed.content_hash, sealed.data.decode(), name],
            )


def check_unmarked(get):
    texts = [get(f"{name}@1.{index}.0").json()["prompt"] for index, (name, *_) in enumerate(UNMARKED)]
    for text, (_, content, as_it_is) in zip(texts, UNMARKED, strict=True):
        assert (text == content["template"]) == as_it_is, text
    assert texts[3].endswith(" {{! c }}")
    assert '{{"k"' not in texts[4]


@pytest.mark.slow
def test_an_upgrade_keeps_running_what_may_have_come_from_langfuse(tmp_path):
    unmarked_database(tmp_path)
    auth = "support", json.loads((RELEASE / "facts.json").read_text())["key"]
    with Server(tmp_path) as server, httpx.Client(auth=auth, headers=JAVASCRIPT, trust_env=False) as http:
        check_unmarked(lambda name: http.get(f"{server.url}{PROMPTS}/{name}"))


def test_so_does_an_export_that_names_no_reading(langfuse, world):
    for index, (name, content, _) in enumerate(UNMARKED):
        world.publish(name, content, f"1.{index}.0", accept_literal=True)
    export = exported(world.access)
    for path in [path for path in export if path.endswith("entry.json")]:
        entry = json.loads(export[path])
        for version in entry["versions"]:
            version.pop("mustache", None)
        del entry["checksum"]
        export[path] = json.dumps(entry)
    run_import(world.add_registry("copy"), export)
    there = Langfuse(world.key("publish"), "copy")
    check_unmarked(lambda name: there.http.get(f"{PROMPTS}/{name}", headers=JAVASCRIPT))


def test_a_round_trip_finds_its_version_behind_many_with_its_text(langfuse, world):
    world.publish("advisor", TOOLED)
    fetched = langfuse.get("advisor", version=1).json()
    for seed in range(25):
        world.publish("advisor", {**TOOLED, "config": {"seed": seed}})
    again = langfuse.create("advisor", fetched["prompt"], config=fetched["config"]).json()
    assert (again["id"], Version.objects.count()) == (fetched["id"], 26)


@pytest.mark.parametrize("config", [{"n": 2**70}, [1], {"a": "\ud800"}])
def test_a_config_that_cannot_be_stored_is_named(langfuse, config):
    langfuse.create("hi", "Hi")
    assert langfuse.create("hi", "Hi", config=config).status_code == 400


@pytest.mark.skipif(connection.vendor != "sqlite", reason="It counts the steps of SQLite's engine")
def test_a_create_takes_no_more_work_in_a_long_history(langfuse):
    def steps(number):
        taken = []
        connection.connection.set_progress_handler(lambda: taken.append(1), 1)
        answer = langfuse.create("hi", f"Hi {{{{name}}}} {number}", labels=["production"], tags=["a"])
        connection.connection.set_progress_handler(None, 1)
        assert answer.status_code == 201
        return len(taken)

    taken = [steps(number) for number in range(120)]
    assert min(taken[-10:]) < min(taken[10:20]) + 100
