"""The versions that a client holds, and the thread that keeps them current."""

import logging
import os
import random
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

from .errors import ImprintError, Unauthorized, Unavailable
from .references import split_reference
from .results import Version
from .saved import CacheFolder, InstalledPins
from .transport import Server, error_from

MAX_REFERENCES = 10_000
# Under the idle time-out of most proxies. It also bounds how long a silent network goes unnoticed.
POLL_SECONDS = 20
# Asking again now and then keeps a long-running process on the server's list of callers.
_REFRESH_SECONDS = 24 * 3600
# Thirty of the largest versions still fit in one answer.
_BATCH = 30

logger = logging.getLogger("imprint_client")


class Fetch:
    """A request in flight. If its entry changes meanwhile, its answer may be the old one, and is not kept."""

    def __init__(self, reference: str) -> None:
        self.reference = reference
        self.entry = _entry(reference)
        self.overtaken = False


class Memory:
    def __init__(self, server: Server, disks: Sequence[CacheFolder | InstalledPins], follow: bool) -> None:
        # What is served without asking. Read without the lock, and never rebound.
        self.current: dict[str, Version] = {}
        self._last_good: dict[str, Version] = {}
        self._server = server
        self._disks = disks
        self._follow = follow
        self._start_afresh()
        _memories.add(self)

    @contextmanager
    def fetching(self, reference: str) -> Iterator[Fetch]:
        fetch = Fetch(reference)
        with self._lock:
            self._fetches.add(fetch)
        try:
            yield fetch
        finally:
            with self._lock:
                self._fetches.discard(fetch)

    def keep(self, fetch: Fetch, version: Version) -> None:
        with self._lock:
            if not fetch.overtaken:
                self._store(fetch.reference, version)

    def recover(self, fetch: Fetch, error: ImprintError) -> Version:
        """The last good answer if the server gave none. A refusal evicts instead, and is raised."""
        reference = fetch.reference
        with self._lock:
            if not isinstance(error, Unavailable):
                self._evict(reference, error)
                raise error
            saved = (disk.load(reference) for disk in self._disks)
            version = self._last_good.get(reference) or next(filter(None, saved), None)
            if version is None:
                raise error
            logger.warning("Serving %s for %s, which may be stale. %s", version.ref, reference, error)
            version = version.as_stale()
            # While the feed works, no reconnection is coming that would replace it: ask again next time.
            if not self._connected:
                self.keep(fetch, version)
            return version

    def close(self) -> None:
        with self._lock:
            self._follow = False
            self._stopped.set()
            self.current.clear()

    def _start_afresh(self) -> None:
        """Also after a fork, which copies the lock and the answers but not the thread that tends them."""
        self._lock = threading.RLock()
        self._stopped = threading.Event()
        self._fetches: set[Fetch] = set()
        self._following = self._connected = False
        self.current.clear()

    def _store(self, reference: str, version: Version) -> None:
        before = self._last_good.get(reference)
        self._last_good[reference] = version
        if len(self._last_good) > MAX_REFERENCES:
            self._drop(next(iter(self._last_good)))
        unchanged = before and not before.stale and _identity(before) == _identity(version)
        if not version.stale and not unchanged:
            for disk in self._disks:
                disk.save(reference, version)
        if self._follow:
            self.current[reference] = version
            if not self._following:
                self._following = True
                threading.Thread(target=self._follow_feed, name="imprint-changes", daemon=True).start()

    def _drop(self, reference: str) -> None:
        self.current.pop(reference, None)
        self._last_good.pop(reference, None)

    def _evict(self, reference: str, error: ImprintError) -> None:
        if isinstance(error, Unauthorized):
            self._overtake(None)
            self.current.clear()
            self._last_good.clear()
            for disk in self._disks:
                disk.forget_all()
        else:
            self._drop(reference)
            for disk in self._disks:
                disk.forget(reference)

    def _overtake(self, entries: set[str] | None) -> None:
        for fetch in self._fetches:
            fetch.overtaken |= entries is None or fetch.entry in entries

    def _follow_feed(self) -> None:
        server = Server(self._server.url, self._server.api_key, self._server.timeout)
        pause = 0.0
        try:
            while not self._stopped.wait(pause * random.uniform(0.5, 1)):
                try:
                    for _ in self._follow_connection(server):
                        pause = 0
                except Unauthorized as error:
                    with self._lock:
                        self._evict("", error)
                    return
                except Exception as error:
                    # Whatever went wrong, old answers must not go on passing for current ones.
                    self._mark_stale(error)
                    pause = min(max(pause * 2, 0.05), 1)
        finally:
            with self._lock:
                self._following = self._connected = False
                self.current.clear()
            server.close()

    def _follow_connection(self, server: Server) -> Iterator[None]:
        """Yields after each long poll. The cursor comes before the refresh, so no change falls between."""
        cursor = server.request("GET", "/changes")["cursor"]
        self._connected = True
        self._refresh(server, None)
        until = time.monotonic() + _REFRESH_SECONDS
        while not self._stopped.is_set() and time.monotonic() < until:
            poll = f"/changes?after={cursor}&wait={POLL_SECONDS}"
            page = server.request("GET", poll, timeout=POLL_SECONDS + server.timeout)
            changed = {f"{change['registry']}/{change['name']}" for change in page["changes"]}
            self._refresh(server, None if page["reset"] else changed)
            cursor = page["cursor"]
            yield

    def _refresh(self, server: Server, entries: set[str] | None) -> None:
        """Ask again for what is held of these entries, or of all. Callers get the old answer meanwhile."""
        with self._lock:
            self._overtake(entries)
            references = [held for held in self.current if entries is None or _entry(held) in entries]
        for start in range(0, len(references), _BATCH):
            batch = references[start : start + _BATCH]
            results = server.request("POST", "/resolve", {"refs": batch})["results"]
            with self._lock:
                for reference, result in zip(batch, results, strict=True):
                    if "code" in result:
                        self._evict(reference, error_from(result["status"], result))
                    elif reference in self.current:
                        self._store(reference, Version.from_answer(reference, result))

    def _mark_stale(self, error: Exception) -> None:
        with self._lock:
            self._connected = False
            fresh = {reference: held for reference, held in self.current.items() if not held.stale}
            self.current.update((reference, held.as_stale()) for reference, held in fresh.items())
        if fresh:
            logger.warning("Serving the last good answers, marked stale, until the server is back. %s", error)


@lru_cache(maxsize=MAX_REFERENCES)
def _entry(reference: str) -> str:
    parts = split_reference(reference)
    return f"{parts.registry}/{parts.name}"


def _identity(version: Version) -> tuple[str, str, bool]:
    return version.ref, version.content_hash, version.withdrawn


def _after_fork() -> None:
    for memory in _memories:
        memory._start_afresh()
        memory._server.forget_connections()


_memories: weakref.WeakSet[Memory] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
