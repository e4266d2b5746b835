"""What Imprint adds to a provider's time, alone and in a crowd."""

import asyncio
import statistics
import time
from collections.abc import Iterator

import aiohttp

from benchmarks.harness import Bench, Figure, median_seconds, row
from benchmarks.harness.imprint import Imprint
from benchmarks.harness.provider import SCHEMA, mock_provider

DECISIONS = "/api/v1/decisions"
BODY = {"schema": "bench/route@^1", "inputs": {"message": "I was charged twice"}}
CROWD = 200


@row("decisions", order=40)
def decisions(bench: Bench) -> Iterator[Figure]:
    """A decision's overhead, and 200 at once against a provider that takes a second."""
    with mock_provider() as provider, bench.new_imprint(provider.files) as server:
        server.publish("route", SCHEMA)
        repeats = bench.size(500, 20)
        direct = median_seconds(lambda: server.call("POST", provider.url, BODY), repeats)
        through = median_seconds(lambda: server.call("POST", DECISIONS, BODY), repeats)
        yield Figure("A decision adds to its provider's time", 1000 * (through - direct), "ms", at_most=5)
        provider.delay = 1
        runs = [asyncio.run(_crowd(server)) for _ in range(bench.size(3, 1))]
    seconds, quiet, busy = map(statistics.median, zip(*runs, strict=True))
    yield Figure(f"{CROWD} decisions at once, 1 s provider", seconds, "s", at_most=2)
    yield Figure("Resolve meanwhile, median", 1000 * busy, "ms", {"quiet": 1000 * quiet}, at_most=2)


async def _crowd(server: Imprint) -> tuple[float, float, float]:
    """The crowd's seconds, and a resolve's before and during it."""
    async with aiohttp.ClientSession(
        server.url, headers=server.headers, connector=aiohttp.TCPConnector(limit=0), raise_for_status=True
    ) as session:

        async def timed(method: str, path: str, body: object = None) -> float:
            started = time.perf_counter()
            async with session.request(method, path, json=body) as response:
                await response.read()
            return time.perf_counter() - started

        async def resolve() -> float:
            await asyncio.sleep(0.005)
            return await timed("GET", server.resolve_path("route", "range"))

        quiet, busy = [await resolve() for _ in range(100)], []
        started = time.perf_counter()
        crowd = asyncio.gather(*(timed("POST", DECISIONS, BODY) for _ in range(CROWD)))
        while not crowd.done():
            busy.append(await resolve())
        await crowd
        return time.perf_counter() - started, statistics.median(quiet), statistics.median(busy)
