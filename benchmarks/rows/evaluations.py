"""Offline evaluations, beside promptfoo with its echo provider. Each time is of a whole process."""

import json
import shutil
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

from benchmarks.harness import ROOT, Bench, Figure, row

ANSWER = {"reply": "Which charge do you mean?", "action": "ask"}


@row("offline-cases", needs=("promptfoo",), each_database=False, order=75)
def offline_cases(bench: Bench) -> Iterator[Figure]:
    """1,000 scripted cases, 1,000 recorded ones, and ten times as many."""
    count = bench.size(1000, 50)
    project = bench.folder() / "advisor"
    shutil.copytree(ROOT / "examples/advisor", project)
    _write_recordings(bench, project, 10 * count)
    peers = {"promptfoo": _time_promptfoo(bench, count)} if bench.with_peers else {}
    for layer in ("scripted", "recorded"):
        few, many = (_time_ours(bench, project, layer, size) for size in (count, 10 * count))
        yield Figure(f"{count:,} {layer} cases", few, "s", against=peers, at_most=1 / 6)
        yield Figure(
            f"{10 * count:,} {layer} cases", many, "s", against={f"{count:,} cases": few}, at_most=10
        )


def _question(number: int) -> str:
    return f"Why was order A{number} charged?"


def _eval(project: Path, layer: str, count: int, *flags: str) -> list[Any]:
    cases = [
        {
            "id": f"case-{number}",
            "input": {"question": _question(number)},
            **(
                {"script": [{"output": ANSWER}]}
                if layer == "scripted"
                else {"recording": f"recordings/{number}.json"}
            ),
            "expect": {"output": {"action": "ask"}, "contains": "charge"},
        }
        for number in range(count)
    ]
    suite = project / f"{layer}-{count}.json"
    suite.write_text(json.dumps({"node": "advisor.node.ael", "cases": cases}))
    return [sys.executable, ROOT / "manage.py", "eval", "--root", project, "--suite", suite, *flags]


def _time_ours(bench: Bench, project: Path, layer: str, count: int) -> float:
    # The command exits 0 only if every case passed.
    return bench.time(_eval(project, layer, count, "--output", str(project / "report.json")))


def _time_promptfoo(bench: Bench, count: int) -> float:
    folder = bench.folder()
    prompt = (ROOT / "examples/advisor/prompts/advisor.md").read_text() + "\n{{question}}"
    tests = [
        {"vars": {"question": _question(number)}, "assert": [{"type": "contains", "value": "charge"}]}
        for number in range(count)
    ]
    (folder / "config.json").write_text(
        json.dumps({"prompts": [prompt], "providers": ["echo"], "tests": tests})
    )
    # Its fastest way to the same result: no history database, no table, and a report as JSON.
    flags = ("--no-write", "--no-cache", "--no-table", "--no-progress-bar", "--output", "report.json")
    return bench.time(bench.promptfoo("eval", "--config", "config.json", *flags), cwd=folder)


class _Provider(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(
            json.dumps({"model": "m", "choices": [{"message": {"content": json.dumps(ANSWER)}}]}).encode()
        )

    def log_message(self, *arguments: Any) -> None:
        pass


def _write_recordings(bench: Bench, project: Path, count: int) -> None:
    """Record one case, and give each other case a copy with its own question."""
    with HTTPServer(("127.0.0.1", 0), _Provider) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        (project / "providers.toml").write_text(
            '[providers.main]\nprotocol = "openai-chat"\nmodel = "m"\n'
            f'url = "http://127.0.0.1:{server.server_port}"\n'
        )
        try:
            bench.run(_eval(project, "recorded", 1, "--record"))
        finally:
            server.shutdown()
    first = (project / "recordings/0.json").read_text()
    for number in range(1, count):
        (project / f"recordings/{number}.json").write_text(first.replace(_question(0), _question(number)))
