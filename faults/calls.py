"""HTTP calls that tell an acknowledgement from an outage, and both from a fault."""

import asyncio
import itertools
import json
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import Any

import aiohttp

from benchmarks.harness.imprint import Imprint
from faults.findings import Findings

UNANSWERED = "no answer"
Step = Callable[["Calls"], Awaitable[None]]


class NotAcknowledged(Exception):
    """The call may or may not have taken effect."""


class Calls:
    """Takes the servers in turn. `excused` holds the error codes that the fault under way may cause."""

    def __init__(self, session: aiohttp.ClientSession, servers: list[Imprint], found: Findings) -> None:
        self.found = found
        self.excused: set[str] = set()
        self.outages: Counter[str] = Counter()
        self.under_way = 0
        self._session = session
        self._urls = itertools.cycle([server.url for server in servers])
        self._headers = servers[0].headers

    async def answer(
        self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> tuple[int, Any]:
        url = path if "://" in path else f"{next(self._urls)}{path}"
        headers = self._headers if headers is None else headers
        self.under_way += 1
        try:
            async with self._session.request(method, url, json=body, headers=headers) as response:
                status, text = response.status, await response.text()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._outage(UNANSWERED, f"{method} {path}: {error!r}") from None
        finally:
            self.under_way -= 1
        answer = json.loads(text) if text.startswith("{") else {}
        if status >= 500:
            raise self._outage(f"{status} {answer.get('code')}", f"{method} {path}: {text}")
        return status, answer

    async def ok(self, method: str, path: str, body: Any = None) -> Any:
        status, answer = await self.answer(method, path, body)
        if status >= 300:
            raise self._outage(f"{status} {answer.get('code')}", f"{method} {path}: {answer}")
        return answer

    async def listed(self, path: str | None) -> list[Any]:
        results = []
        while path:
            page = await self.ok("GET", path)
            results += page["results"]
            path = page["next"]
        return results

    def _outage(self, kind: str, example: str) -> NotAcknowledged:
        self.outages[kind] += 1
        self.found.expect(kind in self.excused, f"unexpected {kind}", example)
        return NotAcknowledged(example)


async def until(condition: Callable[[], object], seconds: float) -> None:
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.01)


@asynccontextmanager
async def calling(servers: list[Imprint], found: Findings) -> AsyncIterator[Calls]:
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=60)) as session:
        yield Calls(session, servers, found)


@asynccontextmanager
async def repeating(calls: Calls, steps: Iterable[Step], pause: float = 0) -> AsyncIterator[None]:
    """Repeats each step, all at once, while the block runs."""
    running = True

    async def repeat(step: Step) -> None:
        while running:
            try:
                await step(calls)
                await asyncio.sleep(pause)
            except NotAcknowledged:
                await asyncio.sleep(0.02)

    async with asyncio.TaskGroup() as group:
        for step in steps:
            group.create_task(repeat(step))
        yield
        running = False
