"""Release 0.1.0 guessed renames. Its examples show after an upgrade what they showed before."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from imprint_client.canonical import canonical_bytes, fingerprint
from registry.catalog.numbers import position
from tests.decisions.schemas import route
from tests.stored.installation import ENTRIES, HERE
from tests.support.server import Server

pytestmark = pytest.mark.slow

STORED, ENTRY = HERE / "0.1.0", f"{ENTRIES}/route"
DRAFT = "0" * 31 + "1"
# They follow the stored 1.0.0, which has `billing` and `delivery`, and were published in this order.
VERSIONS = {
    "3.0.0": route(payments="charged refund invoice", deliveries="Where is it?", billing="address"),
    "2.0.0": route(payments="charged refund invoice", delivery="parcel late lost", spam="Unwanted."),
}
# The stored name, the version that it was written for, and what 0.1.0 showed in 3.0.0 and in the draft.
EXAMPLES = {
    "renamed": ("billing", "1.0.0", "payments", "money"),
    "before any version": ("billing", "", "payments", "money"),
    "alike in its place": ("delivery", "2.0.0", "deliveries", "deliveries"),
    "name used again": ("billing", "3.0.0", "billing", "billing"),
    "removed": ("spam", "2.0.0", "spam", "spam"),
    "ahead of a version": ("payments", "1.0.0", "payments", "money"),
    "ahead of the draft": ("money", "3.0.0", "money", "money"),
    "expects nothing": ("", "1.0.0", None, None),
}


def copy_row(database, table, where, **columns):
    row = dict(database.execute(f"SELECT * FROM {table} WHERE {where}").fetchone()) | {"id": None} | columns
    marks = ", ".join("?" * len(row))
    return database.execute(
        f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", [*row.values()]
    ).lastrowid


def fill(database):
    database.row_factory = sqlite3.Row
    entry = database.execute("SELECT id FROM catalog_entry WHERE name = 'route'").fetchone()["id"]
    ours, ids = f"entry_id = {entry}", {}
    for number, content in VERSIONS.items():
        data = canonical_bytes(content)
        sealed = {"canonical": data.decode(), "content_hash": fingerprint(data), "interface": number}
        ids[number] = copy_row(
            database, "catalog_version", ours, number=number, position=position(number), **sealed
        )
    database.execute("UPDATE catalog_entry SET latest_id = ? WHERE id = ?", [ids["3.0.0"], entry])
    text = json.dumps(route(money="charged refund invoice", deliveries="Where is it?", billing="address"))
    draft = {"id": DRAFT, "entry_id": entry, "base_id": ids["3.0.0"], "number": "4.0.0", "text": text}
    copy_row(database, "catalog_draft", "1", **draft)
    for message, (expected, number, *_) in EXAMPLES.items():
        inputs = {"inputs_text": json.dumps({"message": message}), "inputs_digest": message}
        written_for = number and position(number)
        copy_row(database, "decisions_example", ours, **inputs, expected=expected, written_for=written_for)


def shown(api):
    listed = api.get(f"{ENTRY}/examples").json()["results"]
    return [each["expected"] for each in listed if each["inputs"]["message"] in EXAMPLES]


def test_the_guesses_are_kept_for_versions_and_open_drafts(tmp_path):
    path = tmp_path / "imprint.sqlite3"
    path.write_bytes(gzip.decompress((STORED / "imprint.sqlite3.gz").read_bytes()))
    with closing(sqlite3.connect(path)) as database, database:
        fill(database)
    with Server(tmp_path) as server:
        api = server.api(json.loads((STORED / "facts.json").read_text())["key"])
        assert shown(api) == [each[2] for each in EXAMPLES.values()]
        changes = api.get(f"{ENTRY}/compare?from=1.0.0&to=2.0.0").json()["changes"]
        assert (changes[0]["change"], changes[0]["to"]) == ("renamed", "payments")
        api.post(f"/drafts/{DRAFT}/publish", json={"revision": 1}).raise_for_status()
        assert shown(api) == [each[3] for each in EXAMPLES.values()]
