"""The example project, and the commands that the manual shows for it."""

import os
import re
import subprocess

from tests.evaluation.support import MANAGE, ROOT, answers


def test_the_example_covers_everything(project):
    report = project.eval(suite="contract").json
    assert report["promotable"] and report["missing_coverage"] == []


def test_the_example_s_recordings_replay(project):
    report = project.eval(suite="recorded").json
    assert report["promotable"] and report["models"] == ["SmolLM2-135M-Instruct"]


def test_the_manual_s_commands_work(project, provider):
    rows = (project.root / "suites/questions.csv").read_text().splitlines()

    def respond(request):
        row = next(row for row in rows if request["messages"][-1]["content"] in row)
        return answers(re.search(r",(refund|ask|none),", row)[1], "Order A17")

    provider.respond = respond
    project.use_provider(provider.url, "input_price = 1\noutput_price = 2")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/evaluations.md").read_text(), re.DOTALL)
    script = "".join(blocks).replace("cd examples/support\n", "")
    assert script.count("imprint eval") >= 6
    done = subprocess.run(
        ["bash", "-ec", f'imprint() {{ "$PYTHON" "$MANAGE" "$@"; }}\n{script}'],
        cwd=project.root,
        env=os.environ | {"PYTHON": MANAGE[0], "MANAGE": MANAGE[1]},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
