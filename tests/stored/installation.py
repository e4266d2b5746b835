"""Makes one of everything that users keep, and notes what a server answers about it.

`python -m tests.stored.installation` writes the folder of this release. Commit it, and never change it again.
"""

import gzip
import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
import tomllib
from contextlib import closing
from pathlib import Path

import httpx

from tests.decisions.fake_provider import FakeProvider
from tests.decisions.schemas import route
from tests.evaluation.support import MockProvider
from tests.support.server import MANAGE, ROOT, Server

HERE = Path(__file__).parent
PASSWORD = "a long enough passphrase"
EDITOR = "editor@acme.example"
ENTRIES = "/registries/support/entries"
CHAT = {
    "type": "prompt",
    "messages": [
        {"role": "system", "content": "{{> support/tone@^1}} Größe 😀\r\n"},
        {"placeholder": "history"},
    ],
    "config": {"temperature": 0.5, "big": 1e30},
    "outputSchema": {"type": "object", "properties": {"reasoning": {}, "answer": {}}},
}
ASKED = [
    *("/organization", "/members", "/teams", "/audit", "/registries", "/registries/support/grants", ENTRIES),
    *(f"{ENTRIES}/{name}/versions" for name in ("tone", "advisor", "route")),
    *(f"{ENTRIES}/tone/{part}" for part in ("labels", "label-history", "drafts")),
    *(f"/resolve/support/{ref}" for ref in ("tone@production", "tone@^1", "tone@1.0.2", "advisor", "route")),
    *(f"{ENTRIES}/route/examples", f"{ENTRIES}/route/statistics", "/decisions", "/agents", "/agents/advisor"),
    *(f"{ENTRIES}/advisor/examples", f"{ENTRIES}/advisor/checks", f"{ENTRIES}/route/evaluations"),
]


def run(*arguments, cwd=None, program=MANAGE, **env):
    """A command's JSON, or else its text."""
    command = [*map(str, (*program, *arguments))]
    done = subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout) if done.stdout.startswith("{") else done.stdout


def answers(api, paths=ASKED):
    """Without the server's address, which differs from one start to the next."""
    address = f"http://{api.base_url.netloc.decode()}"
    return {path: json.loads(api.get(path).raise_for_status().text.replace(address, "")) for path in paths}


def evaluated(api):
    """Runs the schema's examples to their end."""
    started = api.post(f"{ENTRIES}/route/evaluations", json={"candidate": "latest"}).raise_for_status()
    deadline = time.monotonic() + 60
    while (found := api.get(f"/evaluations/{started.json()['id']}").json())["status"] == "running":
        assert time.monotonic() < deadline, found
        time.sleep(0.05)
    return found


def submit(url, path, **fields):
    """Sends a page's form as a browser would."""
    with httpx.Client(base_url=url, trust_env=False) as browser:
        browser.get(path).raise_for_status()
        return browser.post(path, data={"csrfmiddlewaretoken": browser.cookies["csrftoken"], **fields})


def make(folder):
    with tempfile.TemporaryDirectory() as data, Server(data) as server, FakeProvider() as model:
        (server.data / "providers.toml").write_text(model.table())
        server.command("create-organization", "acme")
        key = server.command("create-key", "--organization", "acme", "--scope", "admin")["key"]
        api, env = server.api(key), {"IMPRINT_URL": server.url, "IMPRINT_API_KEY": key}
        api.event_hooks["response"].append(lambda answer: answer.is_success or fail(answer))
        _fill_registry(api)
        revoked = _add_people(server, api)
        project = _release(folder / "project", env)
        run("export", folder / "export", "--registry", "support", **env)
        facts = {"key": key, "revoked": revoked, "project": project, "answers": answers(api)}
        server.command("backup", folder / "imprint.backup")
        server.stop()
        with closing(sqlite3.connect(server.data / "imprint.sqlite3")) as database:
            database.execute("PRAGMA journal_mode=DELETE")
            (folder / "imprint.sqlite3.gz").write_bytes(gzip.compress(database.serialize(), mtime=0))
    (folder / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
    return folder


def fail(answer):
    raise AssertionError(f"{answer.request.url}: {answer.read()}")


def _fill_registry(api):
    api.post("/registries", json={"slug": "support"})
    api.patch("/registries/support", json={"protectedLabels": ["production"]})
    for text in ("Be brief.", "Be warm.", "Be rude."):
        api.post(
            f"{ENTRIES}/tone/versions", json={"content": {"type": "prompt", "template": text}, "note": text}
        )
    api.put(f"{ENTRIES}/tone/versions/1.0.2/withdrawal", json={"reason": "Rude."})
    api.put(f"{ENTRIES}/tone/labels/production", json={"version": "1.0.0"})
    api.post(f"{ENTRIES}/tone/drafts", json={"content": {"type": "prompt", "unfinished": True}})
    api.post(f"{ENTRIES}/advisor/versions", json={"content": CHAT})
    api.patch(f"{ENTRIES}/advisor", json={"title": "The advisor", "tags": ["chat"]})
    api.post(f"{ENTRIES}/route/versions", json={"content": route()})
    example = {"inputs": {"message": "parcel late"}, "expected": "delivery"}
    api.post(f"{ENTRIES}/route/examples", json={"examples": [example]})
    example = {"inputs": {"history": []}, "expect": {"icontains": ["größe"]}}
    api.post(f"{ENTRIES}/advisor/examples", json={"examples": [example]})
    rubric = {"name": "warm", "rubric": "It is warm."}
    api.put(f"{ENTRIES}/advisor/checks", json={"expect": {"rubrics": [rubric]}})
    evaluated(api)
    for message in ("parcel late", "charged twice"):
        api.post("/decisions", json={"schema": "support/route@^1", "inputs": {"message": message}})


def _add_people(server, api):
    """Returns a key that is revoked."""
    link = httpx.URL(server.command("invite", EDITOR, "--organization", "acme")["link"]).path
    assert submit(server.url, link, name="Editor", password=PASSWORD, repeated=PASSWORD).status_code == 302
    api.post("/teams", json={"slug": "writers"})
    api.put(f"/teams/writers/members/{EDITOR}")
    api.put("/registries/support/grants/writers", json={"role": "reader"})
    api.put(f"/registries/support/grants/{EDITOR}", json={"role": "editor"})
    revoked = api.post("/keys", json={"name": "old", "scope": "read"}).json()
    api.delete(f"/keys/{revoked['id']}")
    return revoked["key"]


def _release(project, env):
    """A locked project with a recording, released twice to its folder store and to the server."""
    shutil.copytree(ROOT / "examples/advisor", project)

    def append(name, text):
        with (project / name).open("a") as file:
            file.write(text)

    def command(*arguments):
        return run(*arguments, cwd=project, **env)

    append("pack.ael", '\n[dependencies]\n"support/tone" = "^1"\n')
    append("advisor.node.ael", '\n[[prompts]]\nname = "tone"\npackage = "support/tone"\n')
    command("pack-install")
    case = {"id": "real", "input": {"question": "Why?"}, "recording": "recordings/real.json"}
    suite = {"node": "advisor.node.ael", "cases": [case | {"expect": {"contains": "order"}}]}
    (project / "suites/recorded.json").write_text(json.dumps(suite))
    for baseline, rollout, run_id in (("none", "full", "first"), ("stable", "percent:100", "second")):
        append("prompts/advisor.md", f"This is the {run_id} edition.\n")
        with MockProvider() as provider:
            table = f'[providers.main]\nprotocol = "openai-chat"\nurl = "{provider.url}"\nmodel = "mock"\n'
            (project / "providers.toml").write_text(table)
            command("eval", "--suite", "recorded", "--record", "--output", "report.json")
        (project / "providers.toml").unlink()
        package = command("prompt-package")
        (project / "package.json").write_text(json.dumps(package))
        for store in (("--store", env["IMPRINT_URL"]), ()):
            command("prompt-publish", "--package", "package.json", *store)
            terms = ("--baseline", baseline, "--candidate", "package.json", "--report", "report.json")
            terms += ("--rollout", rollout, *store)
            digest = command("prompt-plan", *terms)["plan_digest"]
            command("prompt-activate", *terms, "--approver", "reviewer", "--approve", digest)
            command("run-admit", "--run", run_id, "--subject", "customer", *store)
    return {"status": command("prompt-status"), "package_digest": package["package_digest"]}


if __name__ == "__main__":
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    (HERE / version).mkdir()
    make(HERE / version)
