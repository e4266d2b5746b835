"""The wheels, unpacked outside the checkout. Their dependencies come from this environment."""

import json
import re
import shutil
import subprocess
import sys
import zipfile

import httpx
import pytest

from tests.stored.installation import run
from tests.support.server import ROOT, Server

pytestmark = pytest.mark.slow


def unpacked_wheel(source, folder):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def python(site, code):
    """Isolated, so that neither the checkout nor PYTHONPATH can fill in what the wheel lacks."""
    return [sys.executable, "-I", "-c", f"import sys; sys.path.insert(0, {str(site)!r}); {code}"]


def test_the_wheel_serves_pages_resolves_and_runs_release_commands(tmp_path):
    site = unpacked_wheel(ROOT, tmp_path)
    entry_points = next(site.glob("*.dist-info/entry_points.txt")).read_text()
    module, function = re.search(r"imprint = (.+):(.+)", entry_points).groups()
    imprint = python(site, f"import {module}; {module}.{function}()")
    with Server(tmp_path / "data", program=imprint) as server:
        server.command("create-organization", "acme")
        server.command("load-samples", "--organization", "acme")
        key = server.command("create-key", "--organization", "acme", "--scope", "read")["key"]
        assert server.api(key).get("/resolve/support/duplicate-charge@^1").json()["type"] == "decision"
        with httpx.Client(base_url=server.url, trust_env=False) as browser:
            files = re.findall(r'"(/static/[^"]+)"', browser.get("/accounts/login/").raise_for_status().text)
            assert files and {browser.get(path).status_code for path in files} == {200}
    project = shutil.copytree(ROOT / "examples/advisor", tmp_path / "advisor")
    assert run("eval", "--suite", "support-regression", "--json", cwd=project, program=imprint)["promotable"]
    assert run("prompt-package", cwd=project, program=imprint) == run("prompt-package", cwd=project)


def test_the_overview_names_every_command():
    commands = {path.stem for path in ROOT.glob("re*/**/management/commands/[a-z]*.py")}
    assert "serve" in commands and commands <= set(re.findall(r"[\w-]+", run("help")))


def test_the_clients_wheel_needs_no_server_code(tmp_path):
    site = unpacked_wheel(ROOT / "client", tmp_path)
    assert (site / "imprint_client/py.typed").exists()
    assert "django" not in next(site.glob("*.dist-info/METADATA")).read_text().lower()
    modules = ", ".join(f"imprint_client.{path.stem}" for path in (site / "imprint_client").glob("[a-z]*.py"))
    code = f"import json, {modules}; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.run(python(site, code), capture_output=True, check=True).stdout)
    assert not {"django", "registry", "releases"} & set(loaded)
