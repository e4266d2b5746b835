"""A copy of the example project, the eval command, and a chat provider on loopback."""

import hashlib
import io
import json
import shutil
import subprocess
import sys
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from django.core.management import call_command

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples/support"
MANAGE = [sys.executable, str(ROOT / "manage.py")]
LIMITS = {"seconds": 120, "tokens": 1_000_000, "cost": 100}


def advice(action="ask", reply="Which order?"):
    return {"reply": reply, "action": action}


def answers(action="ask", reply="Which order?"):
    return {"output": advice(action, reply)}


def calls(name="lookup_order", **arguments):
    default = {"situation": "late"} if name == "check_policy" else {"order": "A17"}
    return {"tool_calls": [{"name": name, "arguments": arguments or default}]}


def case(id="one", **fields):
    responses = {} if fields.keys() & {"script", "recording", "live"} else {"script": [answers()]}
    return (
        {"id": id, "input": {"question": "Why?"}, "expect": {"output": {"action": "ask"}}}
        | responses
        | fields
    )


@dataclass
class Outcome:
    status: int
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def case(self):
        (only,) = self.json["cases"]
        return only

    @property
    def reasons(self):
        return " ".join(reason for entry in self.json["cases"] for reason in entry["reasons"])

    def refused(self, code):
        assert (self.status, self.json.get("code")) == (1, code), self.text
        return self.json["message"]


class Workspace:
    def __init__(self, root):
        self.root = shutil.copytree(EXAMPLE, root)

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return path

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def program(self, name, source):
        path = self.write(name, f"#!{sys.executable} -S\nimport json, os, sys, time\n{source}\n")
        path.chmod(0o755)
        return path

    def use_provider(self, url, more="input_price = 1000\noutput_price = 2000", name="main"):
        self.write(
            "providers.toml",
            f'[providers.{name}]\nprotocol = "openai-chat"\nurl = "{url}"\nmodel = "mock"\n{more}\n',
        )

    def suite(self, cases, **fields):
        return self.write("suites/test.json", {"node": "support.node.ael", "cases": cases, **fields})

    def live_suite(self, cases, limits=None, **fields):
        self.suite(cases, **{"sample": 1000, "repeats": 1, "limits": LIMITS | (limits or {})} | fields)

    def eval(self, *flags, suite="test", summary=False):
        printed = io.StringIO()
        arguments = ["--root", self.root, "--suite", suite, *flags, *([] if summary else ["--json"])]
        try:
            call_command("eval", *map(str, arguments), stdout=printed)
        except SystemExit as stopped:
            return Outcome(stopped.code, printed.getvalue())
        return Outcome(0, printed.getvalue())

    def run(self, *flags, **fields):
        self.suite([case(**fields)])
        return self.eval(*flags)

    def shell(self, *arguments):
        return subprocess.run([*MANAGE, *map(str, arguments)], cwd=self.root, capture_output=True, text=True)


def as_worker(path):
    return "--worker", path, "--worker-sha256", hashlib.sha256(path.read_bytes()).hexdigest()


class MockProvider(ThreadingHTTPServer):
    """`respond(request)` gives a response as a script would, an HTTP status, or None to hang up."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.respond = lambda request: answers()
        self.requests = []
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, address)

    def say(self, *responses):
        remaining = iter(responses)
        self.respond = lambda request: next(remaining)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request["authorization"] = self.headers.get("Authorization")
        self.server.requests.append(request)
        response = self.server.respond(request)
        if response is None:
            return
        if isinstance(response, int):
            status, body = response, {"error": {"message": f"Cannot take {request['messages']}"}}
        else:
            status, body = 200, _completion(response)
        self.send_response(status)
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


def _completion(response):
    message = {"content": json.dumps(response["output"]) if "output" in response else response.get("text")}
    message["tool_calls"] = [
        {"id": "random", "function": {"name": call["name"], "arguments": json.dumps(call["arguments"])}}
        for call in response.get("tool_calls", ())
    ]
    return {
        "model": response.get("model", "mock-2027"),
        "choices": [{"message": message, "finish_reason": response.get("finish_reason", "stop")}],
        "usage": response.get("usage", {"prompt_tokens": 300, "completion_tokens": 20}),
    }
