"""What each release stored opens whole in this one. So does what this one stores."""

import gzip
import json
import os
import shutil
import subprocess

import pytest

from imprint_client import Client
from tests.decisions.fake_provider import FakeProvider
from tests.stored.installation import EDITOR, ENTRIES, HERE, PASSWORD, answers, evaluated, make, run, submit
from tests.support.postgres import Cluster, find_binaries
from tests.support.server import MANAGE, Server, free_port

pytestmark = pytest.mark.slow

UNKNOWN_FIELD = "is not a known field"
RELEASES = sorted(path.parent.name for path in HERE.glob("*/facts.json"))


@pytest.fixture(scope="module", params=[*RELEASES, "today"])
def stored(request, tmp_path_factory):
    return make(tmp_path_factory.mktemp("today")) if request.param == "today" else HERE / request.param


@pytest.fixture
def facts(stored):
    return json.loads((stored / "facts.json").read_text())


def as_then(now, then):
    """An answer without the fields that it has gained since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_then(now.get(key), value) for key, value in then.items()}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_then, now, then))
    if isinstance(now, str) and isinstance(then, str) and UNKNOWN_FIELD in then:
        # The fields that it goes on to offer have grown too.
        return then if now.startswith(then.partition(UNKNOWN_FIELD)[0] + UNKNOWN_FIELD) else now
    return now


def check_whole(server, facts):
    api = server.api(facts["key"])
    assert as_then(answers(api, facts["answers"]), facts["answers"]) == facts["answers"]
    with FakeProvider() as model:
        (server.data / "providers.toml").write_text(model.table())
        scored = evaluated(api)["candidate"]
    assert (scored["passed"], scored["total"]) == (1, 1)
    assert server.command("verify")["verified"] == 5
    assert server.api(facts["revoked"]).get("/resolve/support/tone").status_code == 401
    assert submit(server.url, "/accounts/login/", login=EDITOR, password=PASSWORD).status_code == 302
    first = api.put("/agents/advisor/runs/first", json={"subject": "customer"}).json()
    assert first["packageDigest"] == facts["project"]["status"]["stable"]
    # New rows find their numbers free.
    assert api.post("/agents/advisor/promote").is_success
    assert api.post(
        f"{ENTRIES}/tone/versions", json={"content": {"type": "prompt", "template": "New"}}
    ).is_success
    assert api.get("/resolve/support/tone").json()["version"] == "1.0.4"  # The draft holds 1.0.3.


def restore(backup, data, url=""):
    run("restore", backup, IMPRINT_DATA=str(data), DATABASE_URL=url)


def test_there_is_a_stored_release():
    assert RELEASES


def test_the_database_opens(stored, facts, tmp_path):
    (tmp_path / "imprint.sqlite3").write_bytes(gzip.decompress((stored / "imprint.sqlite3.gz").read_bytes()))
    with Server(tmp_path) as server:
        check_whole(server, facts)


@pytest.mark.skipif(not find_binaries(), reason="PostgreSQL is not installed")
def test_the_backup_goes_from_sqlite_to_postgresql_and_back(stored, facts, tmp_path):
    with Cluster(durable=False) as cluster:
        restore(stored / "imprint.backup", tmp_path / "postgres", cluster.url())
        with Server(tmp_path / "postgres", cluster.url()) as server:
            server.command("backup", tmp_path / "again.backup")
            check_whole(server, facts)
    restore(tmp_path / "again.backup", tmp_path / "sqlite")
    with Server(tmp_path / "sqlite") as server:
        check_whole(server, facts)


def test_a_restore_refuses_a_damaged_backup_and_a_database_in_use(stored, tmp_path):
    def refusal(*arguments):
        env = os.environ | {"IMPRINT_DATA": str(tmp_path / "data"), "DATABASE_URL": ""}
        done = subprocess.run([*MANAGE, *arguments], env=env, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (1, "")
        return json.loads(done.stdout)["code"]

    whole = (stored / "imprint.backup").read_bytes()
    for damaged in (whole[:-200], gzip.compress(gzip.decompress(whole).replace(b"warm", b"cold")), b"text"):
        (tmp_path / "damaged").write_bytes(damaged)
        assert refusal("restore", tmp_path / "damaged") == "damaged_backup"
    assert refusal("backup", tmp_path / "empty") == "nothing_to_back_up"
    restore(stored / "imprint.backup", tmp_path / "data")
    assert refusal("restore", stored / "imprint.backup") == "database_not_empty"
    assert refusal("backup", tmp_path / "damaged") == "file_exists"


def test_the_export_imports_with_its_numbers_and_fingerprints(stored, facts, tmp_path):
    with Server(tmp_path) as server:
        server.command("create-organization", "acme")
        key = server.command("create-key", "--organization", "acme", "--scope", "admin")["key"]
        api = server.api(key)
        api.post("/registries", json={"slug": "support"})
        run("import", stored / "export", "--registry", "support", IMPRINT_URL=server.url, IMPRINT_API_KEY=key)
        resolved = {path: then for path, then in facts["answers"].items() if path.startswith("/resolve/")}
        for path, then in resolved.items():
            kept = {field: then[field] for field in ("ref", "contentHash", "content", "withdrawn")}
            assert as_then(api.get(path).json(), kept) == kept


def test_files_do_not_replace_the_newer_versions_of_a_stored_database(stored, facts, tmp_path):
    (tmp_path / "imprint.sqlite3").write_bytes(gzip.decompress((stored / "imprint.sqlite3.gz").read_bytes()))
    with Server(tmp_path) as server:
        api = server.api(facts["key"])
        for text, status in (("Be brief.", "unchanged"), ("Be short.", "conflict")):
            item = {"source": "tone.md", "title": "tone", "content": {"type": "prompt", "template": text}}
            [outcome] = api.post("/registries/support/import", json={"items": [item]}).json()["results"]
            assert outcome["status"] == status
        assert api.get("/resolve/support/tone").json()["version"] == "1.0.1"


def test_a_file_may_have_brought_only_what_a_release_without_records_stored(stored, facts, tmp_path):
    restore(stored / "imprint.backup", tmp_path)
    with Server(tmp_path) as server:
        api = server.api(facts["key"])
        content = {"type": "prompt", "template": "Be short."}
        items = [{"source": "tone.csv", "file": "tone.csv", "title": "tone", "content": content}]
        [outcome] = api.post("/registries/support/import", json={"items": items}).json()["results"]
        assert outcome["status"] == ("created" if stored.name == "0.1.0" else "conflict")
        assert "1.0.1 by " in outcome["message"]


def test_the_store_lock_package_and_recording_open(stored, facts, tmp_path):
    project = shutil.copytree(stored / "project", tmp_path / "project")
    status, digest = facts["project"]["status"], facts["project"]["package_digest"]
    assert as_then(run("prompt-status", cwd=project), status) == status
    run("pack-install", "--frozen", cwd=project)
    assert run("prompt-package", cwd=project)["package_digest"] == digest
    assert run("eval", "--suite", "recorded", "--json", cwd=project)["counts"]["passed"] == 1
    terms = ("--baseline", "stable", "--candidate", "package.json", "--report", "report.json")
    assert run("prompt-plan", *terms, "--rollout", "full", cwd=project)["candidate_digest"] == digest
    run("prompt-promote", cwd=project)
    admitted = run("run-admit", "--run", "first", "--subject", "customer", cwd=project)
    assert admitted["package_digest"] == status["stable"]
    with Client(f"http://127.0.0.1:{free_port()}", lock=project / "pack.lock") as offline:
        assert offline.resolve("support/tone@^1").render() == "Be warm."
