"""The commands of docs/releases.md, run as they are written."""

import os
import re
import shutil
import subprocess
import sys

from releases.stores import open_store
from tests.releases.support import REPOSITORY

MANUAL = (REPOSITORY / "docs" / "releases.md").read_text("utf-8")


def test_the_walk_through_and_the_release_in_ci(server, world, tmp_path):
    shutil.copytree(REPOSITORY / "examples" / "advisor", tmp_path / "examples" / "advisor")
    program = f'imprint() {{ "{sys.executable}" "{REPOSITORY / "manage.py"}" "$@"; }}'
    script = "\n".join([program, *re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)])
    env = {"IMPRINT_URL": server.url, "IMPRINT_API_KEY": world.key(), "no_proxy": "127.0.0.1"}
    env |= {"COMMIT": "r5", "BASELINE": "none", "ROLLOUT": "full"}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=os.environ | env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr

    for shown in re.findall(r"```text\n(.*?)```", MANUAL, re.DOTALL):
        assert shown in re.sub(r" +\n", "\n", done.stdout)
    store = open_store(tmp_path / "advisor" / "releases", "acme")
    actions = [event.action for event in store.status("advisor").history]
    assert actions == ["activate", "activate", "promote", "rollback", "deploy", "activate", "promote"]
    revisions = [
        store.admit("advisor", run, "anyone")["package"]["source_revision"] for run in ("run-1", "run-2")
    ]
    assert revisions == ["r1", "r2"]
    assert store.admit("advisor", "run-3", "anyone")["package"]["pins"][0]["id"] == "shared/tone@1.0.1"
    assert re.search(f'"review_url": "{server.url}/plans/[0-9a-f]{{64}}"', done.stdout)


def test_the_example_node_of_the_manual_is_valid(shop):
    text = (REPOSITORY / "docs" / "projects.md").read_text("utf-8")
    shop.write("advisor.node.ael", re.findall(r"```toml\n(.*?)```", text, re.DOTALL)[0])
    shop.write("src/build.py", "")
    assert shop.package()["package"]["limits"] == {"steps": 6, "retries": 0, "repairs": 0, "tokens": None}
