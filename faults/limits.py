"""Input past each stated limit, sent to a server and to `import` under a cap on memory."""

import io
import json
import resource
import subprocess
import time
import zipfile
from collections.abc import Iterator
from typing import Any

import openpyxl

from benchmarks.harness import Bench
from benchmarks.harness.imprint import Imprint
from benchmarks.harness.processes import MIB
from benchmarks.harness.provider import SCHEMA, mock_provider
from faults.findings import Findings
from tests.support.server import MANAGE

# For each process.
CAP = 768 * MIB
QUICK_SECONDS = 5
PUBLISH = "/registries/bench/entries/limit/versions"


def prompt(template: str = "Hi", **more: Any) -> dict[str, Any]:
    return {"content": {"type": "prompt", "template": template, **more}}


def requests() -> Iterator[tuple[str, str, str, Any]]:
    """What is past a limit, the method, the path and the body."""
    doubling = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)} | {"d60": {}}
    options = [{"value": f"v{n}"} for n in range(256)]
    schemas = {
        "a pattern that compiles huge": {"pattern": "((a{1000}){1000}){1000}"},
        "a pattern that refers back": {"pattern": r"(a+)+\1$"},
        "references that double 60 times": {"$defs": doubling, "$ref": "#/$defs/d0"},
        "a reference to itself": {"$ref": "#"},
    }
    for what, schema in schemas.items():
        yield what, "POST", PUBLISH, prompt(outputSchema=schema)
    for what, body in {
        "content of 3 MiB": prompt("x" * 3 * MIB),
        "a body of 20 MiB": prompt("x" * 20 * MIB),
        "15 MiB of empty lists": b'{"content":{"type":"prompt","config":{"a":['
        + b"[]," * 5 * MIB
        + b"[]]}}}",
        "nesting of a million": b'{"content":' + b"[" * MIB + b"]" * MIB + b"}",
        "an integer of a million digits": b'{"content":{"type":"prompt","config":{"a":' + b"9" * MIB + b"}}}",
        "a number with ten digits": prompt() | {"version": "1234567890.0.0"},
        "a note of a megabyte": prompt() | {"note": "x" * MIB},
        "256 options": {"content": SCHEMA | {"options": options}},
        "includes 9 deep": prompt("{{> bench/level-8}}"),
        "includes that write out to 50 GB": prompt("{{> bench/large}}" * 50_000),
    }.items():
        yield what, "POST", PUBLISH, body
    yield "a reference of 10,000 characters", "GET", "/resolve/bench/large@" + "1||" * 3333, None
    yield "501 references", "POST", "/resolve", {"refs": ["bench/route"] * 501}
    yield "500 references to a megabyte each", "POST", "/resolve", {"refs": ["bench/large"] * 500}
    yield "a render of 50 GB", "POST", "/render", {"ref": "bench/echo", "inputs": {"a": "x" * MIB}}
    yield "1,001 reported decisions", "POST", "/decision-log", {"decisions": [{}] * 1001}
    examples = [{"inputs": {"message": str(n)}} for n in range(5001)]
    yield "5,001 examples", "POST", "/registries/bench/entries/route/examples", {"examples": examples}
    yield "a page of a million", "GET", "/registries/bench/entries?limit=1000000", None


def requests_past_the_limits(bench: Bench, found: Findings) -> str:
    server = bench.enter_context(bench.new_imprint(bench.enter_context(mock_provider()).files))
    _publish_what_requests_need(server)
    workers, slowest = server.processes, 0.0
    for process in workers:
        process.rlimit(resource.RLIMIT_DATA, (CAP, CAP))
    cases = list(requests())
    for what, method, path, body in cases:
        content = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        started = time.monotonic()
        answer = server.http.request(method, f"/api/v1{path}", content=content)
        seconds = time.monotonic() - started
        slowest = max(slowest, seconds)
        found.expect(answer.status_code in (400, 413), f"{what}: {answer.status_code}", answer.text[:300])
        found.expect(seconds < QUICK_SECONDS, f"{what} is slow", seconds)
    found.expect(server.processes == workers, "a worker died", server.output)
    return f"{len(cases)} requests under a cap of {CAP // MIB} MiB; the slowest took {slowest:.1f} s"


def _publish_what_requests_need(server: Imprint) -> None:
    server.publish("route", SCHEMA)
    server.publish_text("large", "x" * MIB)
    server.publish_text("echo", "{{a}}" * 50_000)
    server.publish_text("level-0", "The bottom")
    for level in range(1, 9):
        server.publish_text(f"level-{level}", f"{{{{> bench/level-{level - 1}}}}}")


def zipped(parts: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def workbook(rows: bytes, prolog: bytes = b"") -> bytes:
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.worksheets[0].append(["name", "text"])
    book.save(buffer)
    with zipfile.ZipFile(buffer) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    return zipped(parts | {sheet: prolog + parts[sheet].replace(b"</sheetData>", rows + b"</sheetData>")})


def files() -> Iterator[tuple[str, bytes]]:
    entities = b"".join(b'<!ENTITY e%d "%s">' % (n + 1, b"&e%d;" % n * 10) for n in range(12))
    laughs = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(12))
    yield "large.md", b"x" * 100 * MIB
    yield "many-rows.csv", b"name,text\n" + b"a,b\n" * 5_000_000
    yield "many-columns.csv", b"name,text" + b"," * 30 * MIB + b"\na,b\n"
    yield "unpacks-large.zip", zipped({"a.md": b" " * 1024 * MIB})
    yield "unpacks-large.xlsx", workbook(b" " * 1024 * MIB)
    yield "many-rows.xlsx", workbook(b"<row/>" * 5_000_000)
    yield "entities.xlsx", workbook(b"<row>&e12;</row>", b'<!DOCTYPE w [<!ENTITY e0 "x">' + entities + b"]>")
    yield "aliases.prompt", f"---\na0: &a0 x\n{laughs}---\nHi".encode()
    yield "nesting.prompt", b"---\na: " + b"[" * 100_000 + b"]" * 100_000 + b"\n---\nHi"
    yield "long-front-matter.prompt", b"---\n" + b"a: b\n" * 5_000_000 + b"---\nHi"
    yield "many-tags.prompt", b"{{role 'user'}}{{a}}" * 100_000


def files_past_the_limits(bench: Bench, found: Findings) -> str:
    server, folder = bench.enter_context(bench.new_imprint()), bench.folder()
    env, times = {"IMPRINT_URL": server.url, "IMPRINT_API_KEY": server.key}, []
    for name, data in files():
        (folder / name).write_bytes(data)
        started = time.monotonic()
        done = subprocess.run(
            [*MANAGE, "import", folder / name, "--registry", server.registry],
            env=env,
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
        )
        times.append(time.monotonic() - started)
        said = done.stdout + done.stderr
        found.expect(done.returncode == 1 and name in said, f"{name} is not refused by name", said[-600:])
        found.expect("Traceback" not in said, f"{name} gives a traceback", said[-600:])
        found.expect(times[-1] < QUICK_SECONDS, f"{name} is slow", times[-1])
    return f"{len(times)} files under a cap of {CAP // MIB} MiB; the slowest took {max(times):.1f} s"
