"""The manual's first steps run as they are written, and its links lead somewhere."""

import os
import re
import shlex
import subprocess

import pytest

from tests.support.server import MANAGE, ROOT, Server

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def shell(server, page, block):
    script = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)[block]
    script = script.replace("./run", "imprint").replace("http://127.0.0.1:8000", server.url)
    env = os.environ | server.env | {"IMPRINT_URL": server.url, "no_proxy": "127.0.0.1"}
    program = f'imprint() {{ {shlex.join(MANAGE)} "$@"; }}\n'
    done = subprocess.run(["bash", "-ec", program + script], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_the_readme_resolves_a_reference(tmp_path):
    with Server(tmp_path) as server:
        assert '"ref":"support/duplicate-charge@1.0.1"' in shell(server, "README.md", 1)


@pytest.mark.slow
def test_the_start_page_publishes_and_renders(tmp_path):
    with Server(tmp_path) as server:
        assert shell(server, "docs/start.md", 1).endswith('"text":"Hello Ada"}')


def test_every_link_leads_to_a_file_and_a_heading():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\(([^):]+)\)", page.read_text("utf-8"))
    ]
    assert len(links) > 30
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), f"{page.name}: {link}"
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], (
                link
            )
