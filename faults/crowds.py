"""One caller who asks for too much, beside others who must not notice."""

import asyncio
import http.client
import random
import resource
import socket
import statistics
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import aiohttp

from benchmarks.harness import Bench
from benchmarks.harness.imprint import Imprint
from benchmarks.harness.processes import MIB
from benchmarks.harness.provider import SCHEMA, mock_provider
from benchmarks.harness.servers import prompt_text
from faults.bystander import Bystander, timed
from faults.findings import Findings
from registry.server.scheduler import ANONYMOUS, KNOWN
from tests.support.server import unread

LARGE = 1_900_000
FLOOD_CONNECTIONS = 200


def import_a_long_history(bench: Bench, found: Findings) -> str:
    """An import's time grows with its length, and a publish's does not grow with the history."""
    server = bench.enter_context(bench.new_imprint())
    bystander = Bystander(server, found)

    def import_history(name: str, versions: range) -> float:
        contents = ({"type": "prompt", "template": prompt_text(name, number)} for number in versions)
        items = [{"source": name, "name": name, "content": content} for content in contents]
        started = time.monotonic()
        results = server.call("POST", "/api/v1/registries/bench/import", {"items": items})["results"]
        found.expect({each["status"] for each in results} == {"created"}, "a version is lost", results[-1])
        return time.monotonic() - started

    def publish_seconds(name: str, number: int) -> float:
        started = time.monotonic()
        server.publish_text(name, prompt_text(name, number))
        return time.monotonic() - started

    import_history("short", range(20))
    with bystander.calling():
        quarter = import_history("quarter", range(250))
        first, second = import_history("long", range(1000)), import_history("long", range(1000, 2000))
    found.expect(max(first, second) < 2 * 4 * quarter, "an import is not linear", (quarter, first, second))
    pairs = [(publish_seconds("short", n), publish_seconds("long", n)) for n in range(2000, 2040)]
    short, long = map(statistics.median, zip(*pairs, strict=True))
    found.expect(long < 1.5 * short, "a publish costs more after many", (short, long))
    return (
        f"1,000 versions in {first:.1f} s, and 1,000 more in {second:.1f} s; a publish then takes "
        f"{1000 * long:.1f} ms, and {1000 * short:.1f} ms after 20; {bystander}"
    )


def read_slowly(bench: Bench, found: Findings) -> str:
    server = bench.enter_context(bench.new_imprint())
    for number in range(7):
        server.publish_text(f"large-{number}", random.Random(number).randbytes(LARGE // 2).hex())
    version = server.publish("route", SCHEMA)
    schema = {"ref": version["ref"], "contentHash": version["contentHash"]}
    for batch in range(16):
        ids = (f"{batch}-{number:0190}" for number in range(1000))
        reports = [{"id": each, "schema": schema, "decision": "billing"} for each in ids]
        server.call("POST", "/api/v1/decision-log", {"decisions": reports})
    bystander, sizes = Bystander(server, found), []
    # More than the threads of both workers.
    count = bench.size(24, 18)
    for path in ("/api/v1/registries/bench/export", "/api/v1/decisions?format=csv"):
        whole = server.http.get(path).content
        sizes.append(len(whole) / 1e6)
        with ExitStack() as stack, bystander.calling(read_seconds=2, write_seconds=2):
            for _ in range(count):
                reader = stack.enter_context(unread(server.port, path, server.key))
                found.expect(reader.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 200", f"{path} is refused")
            time.sleep(bench.size(20, 5))
            own, seconds = timed(lambda: server.http.get("/api/v1/registries"))
            found.expect(own.is_success and seconds < 1, "the readers' own key is held up", seconds)
            answer = http.client.HTTPResponse(reader)
            answer.begin()
            found.expect(answer.read() == whole, f"{path} is not whole after a pause")
    return f"{count} stalled readers of a {sizes[0]:.0f} MB export and a {sizes[1]:.0f} MB CSV; {bystander}"


def ask_for_a_huge_batch(bench: Bench, found: Findings) -> str:
    server = _public_server(bench)
    server.publish_text("large", "x" * LARGE)
    before = _peak_mib(server)
    body = {"refs": [f"bench/large@<2.0.{number}" for number in range(500)]}
    answer, seconds = timed(
        lambda: server.http.post("/api/v1/resolve", json=body, headers={"Authorization": ""})
    )
    grown = _peak_mib(server) - before
    found.expect(answer.status_code == 413, f"the batch answers {answer.status_code}")
    found.expect(grown < 128, "it is refused too late", f"{grown:.0f} MiB")
    return f"500 ranges of a 1.9 MB prompt, no key: refused in {seconds:.1f} s, with {grown:.0f} MiB more"


def flood_with_batches(bench: Bench, found: Findings) -> str:
    server = _public_server(bench)
    server.publish_text("small", prompt_text("small", 0))
    body = {"refs": [f"bench/small@<2.0.{number}" for number in range(500)]}
    return _flood(bench, found, server, "POST", "/api/v1/resolve", body)


def flood_with_comparisons(bench: Bench, found: Findings, keyed: bool = False) -> str:
    server = _public_server(bench)
    for number in range(2):
        server.publish_text("large", prompt_text("large", number, LARGE))
    path = f"{server.entry_path('large')}/compare?from=1.0.0&to=1.0.1"
    return _flood(bench, found, server, "GET", path, keyed=keyed)


def flood_with_a_key(bench: Bench, found: Findings) -> str:
    return flood_with_comparisons(bench, found, keyed=True)


def _flood(
    bench: Bench,
    found: Findings,
    server: Imprint,
    method: str,
    path: str,
    body: Any = None,
    keyed: bool = False,
) -> str:
    """The caller ignores Retry-After, and at the end leaves with all its requests open."""
    bystander, seconds = Bystander(server, found), bench.size(30, 15)
    headers, threads = (server.headers, KNOWN.reads) if keyed else ({}, ANONYMOUS.reads)
    statuses: Counter[int] = Counter()

    async def keep_asking(session: aiohttp.ClientSession) -> None:
        while True:
            async with session.request(method, server.url + path, json=body, headers=headers) as answer:
                await answer.read()
            statuses[answer.status] += 1
            found.expect(
                answer.ok or "Retry-After" in answer.headers, f"a {answer.status} without Retry-After"
            )

    async def flood(seconds: float) -> None:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            callers = [asyncio.create_task(keep_asking(session)) for _ in range(FLOOD_CONNECTIONS)]
            ended, _ = await asyncio.wait(callers, timeout=seconds)
            found.expect(not ended, "a request gets no answer", [each.exception() for each in ended][:1])
            for caller in callers:
                caller.cancel()

    # A key's threads each compete with the bystander's for the interpreter.
    most = 4 if keyed else 2
    with bystander.calling(read_seconds=most, write_seconds=most):
        asyncio.run(flood(seconds))
    found.expect(statuses.keys() - {503} == {200, 429}, "the flood is not both served and refused", statuses)
    # Too short for any to be refused, so all are still waiting when their caller leaves.
    server.await_idle()
    spent = server.cpu_seconds()
    server.http.request(method, path, json=body)
    one = server.cpu_seconds() - spent
    asyncio.run(flood(0.5))
    spent = server.cpu_seconds()
    server.await_idle()
    after = server.cpu_seconds() - spent
    # What has begun, on each of the two workers, runs to its end.
    found.expect(after < 0.5 + 1.5 * 2 * threads * one, "work goes on for callers who left", f"{after:.1f} s")
    return (
        f"{FLOOD_CONNECTIONS} connections for {seconds} s: {statuses[200]:,} served and "
        f"{statuses[429]:,} refused; {after:.1f} s of work after they left; {bystander}"
    )


def behave_well(bench: Bench, found: Findings) -> str:
    """A busy gateway, from a cold start, is refused nothing."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    provider = bench.enter_context(mock_provider())
    provider.delay = 1
    server = bench.enter_context(bench.new_imprint(provider.files))
    server.publish("route", SCHEMA)
    headers = {"Authorization": f"Bearer {server.create_key('decide')}"}
    cursor = server.call("GET", "/api/v1/changes")["cursor"]
    statuses: Counter[int] = Counter()

    async def call_for(seconds: float) -> None:
        deadline = time.monotonic() + seconds

        async def repeat(method: str, path: str, body: Any = None) -> None:
            while time.monotonic() < deadline:
                async with session.request(method, f"/api/v1{path}", json=body) as answer:
                    await answer.read()
                statuses[answer.status] += 1

        decision = {"schema": "bench/route", "inputs": {"message": "I was charged twice"}}
        batch = {"refs": [f"bench/route@<2.0.{number}" for number in range(30)]}
        connector = aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(server.url, headers=headers, connector=connector) as session:
            await asyncio.gather(
                *(repeat("GET", f"/changes?wait=5&after={cursor}") for _ in range(1000)),
                *(repeat("POST", "/decisions", decision) for _ in range(200)),
                *(repeat("POST", "/resolve", batch) for _ in range(32)),
            )

    asyncio.run(call_for(bench.size(30, 6)))
    found.expect(statuses.keys() == {200}, "the gateway is refused", statuses)
    return (
        f"{statuses.total():,} calls with one key: 1,000 long polls, 200 decisions and 32 batches at a time"
    )


def _public_server(bench: Bench) -> Imprint:
    server = bench.enter_context(bench.new_imprint())
    server.call("PATCH", "/api/v1/registries/bench", {"visibility": "public"})
    return server


def _peak_mib(server: Imprint) -> float:
    statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in server.processes)
    return sum(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) * 1024 / MIB
