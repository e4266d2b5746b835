"""A thousand clients that wait on the change feed."""

import asyncio
import contextlib
import resource
import statistics
import threading
import time
from collections.abc import Iterator

import aiohttp

from benchmarks.harness import Bench, Figure, row
from benchmarks.harness.imprint import Imprint
from benchmarks.harness.servers import prompt_text
from benchmarks.rows.resolve import SELECTORS
from imprint_client import Client

FEED = "/api/v1/changes"


class Waiters:
    """Clients that each hold one long poll, until a publish ends them all."""

    def __init__(self, server: Imprint, count: int) -> None:
        self.server = server
        self.count = count
        self.seconds_to_hear: list[float] = []

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        loop = asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        try:
            cursor = self.server.call("GET", FEED)["cursor"]
            last_heard = asyncio.run_coroutine_threadsafe(self._all_hear(cursor), loop)
            # No answer says that a poll has begun to wait, but the server then falls idle.
            self.server.await_idle()
            yield
            assert not last_heard.done(), f"The clients did not wait: {last_heard.result()}"
            published = time.monotonic()
            self.server.publish_text("awaited", prompt_text("awaited", len(self.seconds_to_hear)))
            self.seconds_to_hear.append(last_heard.result(60) - published)
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()

    async def _all_hear(self, cursor: str) -> float:
        async def hear(session: aiohttp.ClientSession) -> float:
            async with session.get(FEED, params={"after": cursor, "wait": 30}) as response:
                body = await response.text()
            assert "awaited" in body, f"A waiting client heard {response.status} {body}"
            return time.monotonic()

        unlimited = aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(
            self.server.url, headers=self.server.headers, connector=unlimited
        ) as session:
            return max(await asyncio.gather(*(hear(session) for _ in range(self.count))))


@row("waiting-clients", order=14)
def waiting_clients(bench: Bench) -> Iterator[Figure]:
    """Resolve while 1,000 clients wait on the change feed."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    server = bench.imprint()
    waiters = Waiters(server, 1000)
    quiet, busy = bench.load_with_and_without(server, server.resolve_paths(*SELECTORS), waiters.waiting)
    yield Figure("Resolve while 1,000 clients wait", busy, "/s", {"quiet": quiet}, at_least=0.8)
    heard = statistics.median(waiters.seconds_to_hear)
    yield Figure("From a publish until the last of 1,000 waiting clients hears", heard * 1000, "ms")


@row("client-follows", order=15)
def client_follows(bench: Bench) -> Iterator[Figure]:
    """From a publish's answer until a client's range has moved."""
    server, delays = bench.imprint(), []
    with Client(server.url, server.key) as client:
        for number in range(bench.size(50, 5)):
            version = server.publish_text("followed", prompt_text("followed", number))
            published = time.monotonic()
            while client.resolve("bench/followed@^1").version != version:
                time.sleep(0.001)
            delays.append(time.monotonic() - published)
    work = "Client: a range moves after a publish"
    yield Figure(work, 1000 * max(delays), "ms", at_most=250, note=f"slowest of {len(delays)}")
