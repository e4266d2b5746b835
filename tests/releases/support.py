"""A copy of the example project, and the release commands run in it."""

import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from django.core.management import load_command_class

from imprint_client.canonical import canonical_bytes
from releases.documents import sha256

REPOSITORY = Path(__file__).resolve().parents[2]
NODE = "advisor.node.ael"
PROMPT = "prompts/advisor.md"
REFUND_TOOL = '\n[[tools]]\nname = "refund"\npermissions = ["orders:write"]\n'


def files_under(folder):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


class Workshop:
    def __init__(self, folder, store=None):
        self.folder = Path(shutil.copytree(REPOSITORY / "examples" / "advisor", folder))
        if store:
            self.edit("pack.ael", '"releases"', json.dumps(store))

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return name

    def read(self, name):
        text = (self.folder / name).read_text("utf-8")
        return json.loads(text) if name.endswith((".json", ".lock")) else text

    def edit(self, name, old, new):
        text = (self.folder / name).read_text("utf-8")
        assert old in text
        self.write(name, text.replace(old, new))

    def append(self, name, text):
        self.write(name, self.read(name) + text)

    def call(self, command, *arguments):
        """The exit status and all output, from within this process."""
        output = io.StringIO()
        with (
            contextlib.chdir(self.folder),
            contextlib.redirect_stdout(output),
            contextlib.redirect_stderr(output),
        ):
            try:
                load_command_class("releases", command).run_from_argv(
                    ["imprint", command, *map(str, arguments)]
                )
            except SystemExit as stop:
                return stop.code, output.getvalue()
        return 0, output.getvalue()

    def start(self, *arguments, program=(REPOSITORY / "manage.py",), env=None):
        """The same in a process of its own."""
        return subprocess.Popen(
            [sys.executable, *map(str, (*program, *arguments))],
            cwd=self.folder,
            env=os.environ | (env or {}),
            stdout=subprocess.PIPE,
            text=True,
        )

    def text(self, *arguments):
        status, output = self.call(*arguments)
        assert status == 0, output
        return output

    def run(self, *arguments):
        return json.loads(self.text(*arguments))

    def everything(self):
        return files_under(self.folder)

    def refused(self, code, *arguments):
        """Also shows that nothing changed."""
        before = self.everything()
        status, output = self.call(*arguments)
        refusal = json.loads(output)
        assert (status, refusal.get("code")) == (1, code), output
        assert list(refusal) == ["code", "message", "detail"]
        assert self.everything() == before
        return refusal

    def package(self, *flags):
        return self.run("prompt-package", *flags)

    def prepare(self, name, *flags, words=None, publish=True):
        """Writes NAME.json and NAME-report.json, and gives the package's digest."""
        if words:
            self.append(PROMPT, f"{words}\n")
        package = self.package(*flags)
        self.write(f"{name}.json", package)
        self.text("eval", "--suite", "support-regression", "--output", f"{name}-report.json")
        if publish:
            self.run("prompt-publish", "--package", f"{name}.json")
        return package["package_digest"]

    def terms(self, name, baseline="stable", rollout="full"):
        files = ("--candidate", f"{name}.json", "--report", f"{name}-report.json")
        return ("--baseline", baseline, *files, "--rollout", rollout)

    def approval(self, *terms):
        """The arguments that activate the plan of these terms."""
        digest = self.run("prompt-plan", *terms)["plan_digest"]
        return ("prompt-activate", *terms, "--approver", "reviewer", "--approve", digest)

    def activate(self, name, baseline="stable", rollout="full", *flags):
        return self.run(*self.approval(*self.terms(name, baseline, rollout), *flags))

    def release(self, name, *flags):
        """Takes one more line of prompt all the way to stable."""
        digest = self.prepare(name, words=f"Rule {name}.")
        if self.status()["stable"] is None:
            self.activate(name, "none")
        else:
            self.activate(name, "stable", "full", *flags)
            self.run("prompt-promote")
        return digest

    def deploy(self, *flags):
        plan = self.run("deploy", "plan", "--json", *flags)
        return self.run(
            "deploy", "apply", "--json", "--plan", "deploy-plan.json", "--authorize", plan["plan_digest"]
        )

    def status(self):
        return self.run("prompt-status", "--agent", "advisor")

    def admit(self, run, subject="customer", *flags):
        return self.run("run-admit", "--run", run, "--subject", subject, *flags)["package_digest"]

    def depend(self, name="shared/tone", selector="^1"):
        if "[dependencies]" not in self.read("pack.ael"):
            self.append("pack.ael", "\n[dependencies]\n")
        self.append("pack.ael", f'"{name}" = "{selector}"\n')
        self.append(NODE, f'\n[[prompts]]\nname = "{name}"\npackage = "{name}"\n')

    def pin(self, version, text, name="shared/tone", **more):
        """Locks and installs one dependency, with no registry. `text` may be a whole content."""
        content = {"type": "prompt", "template": text, **more} if isinstance(text, str) else text
        data = canonical_bytes(content)
        self.write(f".package/{name}/{version}/content.json", data.decode())
        pin = {"id": f"{name}@{version}", "name": name, "version": version, "archive_sha256": sha256(data)}
        manifest = sha256(self.read("pack.ael").encode())
        packages = [pin | {"dependencies": []}]
        self.write(
            "pack.lock", {"format": 1, "scope": ".", "manifest_sha256": manifest, "packages": packages}
        )

    def use_recordings(self, provider, reply="Which order?"):
        """Makes the suite one recorded case, which this mock provider answers."""
        case = {"id": "real", "input": {"question": "Why?"}, "recording": "recordings/real.json"}
        self.write(
            "suites/support-regression.json", {"node": NODE, "cases": [case | {"expect": {"output": {}}}]}
        )
        provider.respond = lambda request: {"output": {"reply": reply, "action": "ask"}}
        table = f'[providers.main]\nprotocol = "openai-chat"\nurl = "{provider.url}"\nmodel = "mock"\n'
        self.write("providers.toml", table)

    def record(self, *flags):
        return self.run("eval", "--suite", "support-regression", "--record", "--json", *flags)

    def submit(self, name, baseline="stable", rollout="full"):
        """Returns the path of the plan's page."""
        return f"/plans/{self.run('prompt-plan', *self.terms(name, baseline, rollout))['plan_digest']}"

    def add_delegate(self, permissions='["policies:read"]'):
        self.write(
            "policy.node.ael",
            '[[prompts]]\nname = "system"\ninline = "Quote the policy."\n\n'
            f'[[tools]]\nname = "search"\npermissions = {permissions}\n',
        )
        if "ask_policy" not in self.read(NODE):
            self.append(NODE, '\n[[tools]]\nname = "ask_policy"\nnode = "policy"\n')

    def add_agent(self, name):
        self.write(f"{name}.node.ael", '[[prompts]]\nname = "system"\ninline = "Greet."\n')
        case = {"id": "greets", "input": {}, "script": [{"text": "Hello"}], "expect": {"contains": "Hello"}}
        self.write(f"suites/{name}.json", {"node": f"{name}.node.ael", "cases": [case]})


class Shell(Workshop):
    """Each command is a process, for callers that have no Django set up, or an event loop running."""

    def call(self, *arguments):
        process = self.start(*arguments)
        output = process.communicate()[0]
        return process.returncode, output
