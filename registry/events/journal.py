"""Follows the audit trail from a worker's event loop, for the answer cache and for long polls."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from registry.database import faults, watchdog
from registry.events.tail import PAGE, Tail, TailLost, open_tail

# How soon a waiting client hears of a change made through another worker.
POLL_SECONDS = 0.04
# How soon a silent database is suspected.
IDLE_POLL_SECONDS = 0.25
RETRY_SECONDS = 0.1
# How long callers wait for a new connection. The attempt goes on without them.
OPENING_SECONDS = 2


class News(NamedTuple):
    position: int
    # The topics that concern the waiter, up to that position. None if only the database can tell.
    topics: list[str] | None


Waiter = tuple[int, Callable[[str], bool], "asyncio.Future[News | None]"]


class Journal:
    def __init__(self) -> None:
        self.position = -1
        # Called with the topics that changed, or with None when any may have.
        self.on_change: Callable[[set[str] | None], None] = lambda topics: None
        self._tail: Tail | None = None
        self._next_read: list[asyncio.Future[bool]] = []
        self._reader: asyncio.Task[None] | None = None
        self._opening: asyncio.Task[None] | None = None
        self._reopened = False
        self._read_at = self._retry_at = 0.0
        self._waiters: set[Waiter] = set()
        self._stopping = False

    @property
    def waiting(self) -> int:
        return len(self._waiters)

    def catch_up(self) -> "asyncio.Future[bool]":
        """Resolves after a read that starts later than this call: True, or False if the database is down.

        Callers who wait together share one read. That is what keeps a cached answer both cheap and
        never stale.
        """
        loop = asyncio.get_running_loop()
        done = loop.create_future()
        self._next_read.append(done)
        if self._reader is None:
            self._reader = loop.create_task(self._read_for_all())
        return done

    async def wait(self, after: int, concerns: Callable[[str], bool], deadline: float) -> News | None:
        """What concerns the caller after that position, or None if nothing does before the deadline."""
        loop = asyncio.get_running_loop()
        if self._stopping or loop.time() >= deadline:
            return None
        if self.position > after:
            return News(self.position, None)
        woken = loop.create_future()
        waiter = (after, concerns, woken)
        self._waiters.add(waiter)
        timer = loop.call_at(deadline, _settle, woken, None)
        try:
            return await woken
        finally:
            timer.cancel()
            self._waiters.discard(waiter)

    async def follow(self) -> None:
        while True:
            pause = POLL_SECONDS if self._waiters else IDLE_POLL_SECONDS
            if self._tail is None or self._reopened or time.monotonic() - self._read_at >= pause:
                await self.catch_up()
            await asyncio.sleep(POLL_SECONDS)

    def release_waiters(self) -> None:
        """Ends every long poll, so that the worker can stop."""
        self._stopping = True
        for _, _, woken in self._waiters:
            _settle(woken, None)

    async def _read_for_all(self) -> None:
        try:
            while self._next_read:
                callers, self._next_read = self._next_read, []
                current = False
                try:
                    current = await self._read()
                finally:
                    if not current:
                        # Those who came meanwhile would otherwise wait out a second deadline.
                        callers, self._next_read = callers + self._next_read, []
                        self._fail_waiters()
                    for done in callers:
                        _settle(done, current)
                # Lets the callers answer, and new ones gather, before the next read.
                await asyncio.sleep(0)
        finally:
            self._reader = None

    async def _read(self) -> bool:
        self._read_at = time.monotonic()
        if self._tail is not None:
            # A connection that was only closed, say for being idle, is no outage: a new one is tried at once.
            if await self._read_from(self._tail):
                return True
            if watchdog.silent:
                return False
        if self._opening is None and self._read_at >= self._retry_at:
            self._opening = asyncio.create_task(self._open())
        if self._opening is not None:
            await asyncio.wait([self._opening], timeout=OPENING_SECONDS)
        return self._tail is not None and await self._read_from(self._tail)

    async def _read_from(self, tail: Tail) -> bool:
        try:
            if self._reopened:
                # The database may have been restored to an earlier state meanwhile.
                self._advance(await tail.after(-1), complete=False)
                self._reopened = False
                watchdog.report_answer()
            elif records := await tail.after(self.position):
                self._advance(records, complete=len(records) < PAGE)
        except TailLost as lost:
            self._lose(lost)
            return False
        return True

    async def _open(self) -> None:
        try:
            self._tail, self._reopened = await open_tail(), True
        except TailLost as lost:
            self._retry_at = time.monotonic() + RETRY_SECONDS
            self._lose(lost)
        finally:
            self._opening = None

    def _lose(self, lost: TailLost) -> None:
        self._tail = None
        if lost.silent:
            watchdog.report_silence()
        else:
            watchdog.report_answer()

    def _fail_waiters(self) -> None:
        """A long poll that ended with no news would tell its client that all it holds is current."""
        for _, _, woken in self._waiters:
            if not woken.done():
                woken.set_exception(faults.unavailable())

    def _advance(self, records: list[tuple[int, str]], complete: bool) -> None:
        self.position = records[0][0] if records else 0
        newest = {topic: position for position, topic in reversed(records) if topic}
        self.on_change(set(newest) if complete else None)
        for after, concerns, woken in self._waiters:
            if not complete:
                _settle(woken, News(self.position, None))
            elif topics := [topic for topic, at in newest.items() if at > after and concerns(topic)]:
                _settle(woken, News(self.position, topics))


def _settle(future: "asyncio.Future[Any]", result: Any) -> None:
    if not future.done():
        future.set_result(result)


journal = Journal()
