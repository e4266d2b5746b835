"""The versions that a client caches, and the thread that keeps them current."""

import logging
import os
import random
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import lru_cache
from operator import attrgetter
from typing import Any

from .disk import CacheFolder, InstalledPins
from .errors import ErrorCode, ImprintError, Unauthorized
from .references import split_reference
from .results import Version
from .transport import Call, Server, error_from

MAX_REFERENCES = 10_000
# Under the idle time-out of most proxies. It also bounds how long a silent network goes unnoticed.
POLL_SECONDS = 20
# Asking again now and then keeps a long-running process on the server's list of callers.
_REFRESH_SECONDS = 24 * 3600
# Thirty of the largest versions still fit in one answer.
_BATCH = 30
# How Imprint says that a key or a reference is no good. Any other failure may be a proxy's, or pass.
_REFUSALS = {
    (401, ErrorCode.INVALID_KEY),
    (403, ErrorCode.FORBIDDEN),
    (403, ErrorCode.FOREIGN_ORGANIZATION),
    (404, ErrorCode.REGISTRY_NOT_FOUND),
    (404, ErrorCode.ENTRY_NOT_FOUND),
    (404, ErrorCode.VERSION_NOT_FOUND),
}

logger = logging.getLogger("imprint_client")
_identity = attrgetter("ref", "content_hash", "withdrawn")


class Fetch:
    """A request in flight, which all who ask for its reference meanwhile share."""

    def __init__(self, reference: str, timeout: float) -> None:
        self.reference = reference
        self.entry = _entry(reference)
        self.timeout = timeout
        self.deadline = time.monotonic() + timeout
        # Its entry changed meanwhile. The answer may be the old one, so it serves only as the last good one.
        self.overtaken = False
        # A later answer or refusal came meanwhile, so this one is not kept at all.
        self.superseded = False
        # None if its caller left before there was one.
        self.outcome: Future[Version | ImprintError | None] = Future()
        # A waiter who is cancelled must not cancel it for the others.
        self.outcome.set_running_or_notify_cancel()


class VersionCache:
    """Each reference's last good version. The change feed says which of them are still current."""

    def __init__(self, server: Server, disks: Sequence[CacheFolder | InstalledPins], follow: bool) -> None:
        # What is served without asking. Read without the lock, and never rebound.
        self.current: dict[str, Version] = {}
        self._last_good: dict[str, Version] = {}
        self._server = server
        self._disks = disks
        self._follow = follow
        self._reset()
        _caches.add(self)

    @contextmanager
    def fetching(self, reference: str, timeout: float) -> Iterator[tuple[Fetch, bool]]:
        """The fetch of a reference, and whether this caller is the one who must carry it out."""
        with self._lock:
            shared = self._shared(reference)
            fetch = shared or Fetch(reference, timeout)
            if not shared and (held := self.current.get(reference)):
                fetch.outcome.set_result(held)
            leading = not shared and not fetch.outcome.done()
            if leading:
                self._fetches.add(fetch)
        try:
            yield fetch, leading
        finally:
            if leading:
                with self._lock:
                    self._fetches.discard(fetch)
                if not fetch.outcome.done():
                    fetch.outcome.set_result(None)

    def last_good(self, reference: str) -> Version | None:
        saved = (disk.load(reference) for disk in self._disks)
        return self._last_good.get(reference) or next(filter(None, saved), None)

    def settle(self, fetch: Fetch, answer: Version | ImprintError) -> None:
        """Keeps a version or acts on a refusal, and hands either to those who wait."""
        with self._lock:
            self._fetches.discard(fetch)
            if isinstance(answer, Version):
                if not fetch.superseded:
                    self._store(fetch.reference, answer, current=not fetch.overtaken)
            elif _is_refusal(answer):
                self._evict(fetch.reference, answer)
        fetch.outcome.set_result(answer)

    def recover(self, reference: str, error: ImprintError) -> Version:
        """The last good answer, unless there is none or Imprint refused. Then the error is raised."""
        with self._lock:
            if held := self.current.get(reference):
                return held
            version = None if _is_refusal(error) else self.last_good(reference)
            if version is None:
                raise error
            logger.warning("Serving %s for %s, which may be stale. %s", version.ref, reference, error)
            version = version.as_stale()
            # While the feed works, no reconnection is coming that would replace it: ask again next time.
            self._store(reference, version, current=not self._connected)
            return version

    def close(self) -> None:
        with self._lock:
            self._follow = False
            self._stopped.set()
            self.current.clear()

    def _reset(self) -> None:
        """Runs again after a fork, which copies the lock and the answers but not the feed's thread."""
        self._lock = threading.RLock()
        self._stopped = threading.Event()
        self._fetches: set[Fetch] = set()
        self._following = self._connected = False
        self.current.clear()

    def _shared(self, reference: str) -> Fetch | None:
        # Without the feed, a request that began earlier may miss a change. Only a cold start takes that risk.
        if not self._follow and reference in self._last_good:
            return None
        now = time.monotonic()
        usable = (each for each in self._fetches if not each.superseded and now < each.deadline)
        return next((each for each in usable if each.reference == reference), None)

    def _store(self, reference: str, version: Version, current: bool = True) -> None:
        before = self._last_good.get(reference)
        self._last_good[reference] = version
        if len(self._last_good) > MAX_REFERENCES:
            self._drop(next(iter(self._last_good)))
        unchanged = before and not before.stale and _identity(before) == _identity(version)
        if not version.stale and not unchanged:
            for disk in self._disks:
                disk.save(reference, version)
        if self._follow and current:
            self.current[reference] = version
            if not self._following:
                self._following = True
                threading.Thread(target=self._follow_feed, name="imprint-changes", daemon=True).start()

    def _drop(self, reference: str) -> None:
        self.current.pop(reference, None)
        self._last_good.pop(reference, None)

    def _evict(self, reference: str, error: ImprintError) -> None:
        if isinstance(error, Unauthorized):
            self._supersede(None)
            self.current.clear()
            self._last_good.clear()
            for disk in self._disks:
                disk.forget_all()
        else:
            self._supersede(reference)
            self._drop(reference)
            for disk in self._disks:
                disk.forget(reference)

    def _supersede(self, reference: str | None) -> None:
        for fetch in self._fetches:
            fetch.superseded |= reference in (None, fetch.reference)

    def _follow_feed(self) -> None:
        server = Server(self._server.url, self._server.api_key, self._server.timeout)
        pause = asked = 0.0
        try:
            while not self._stopped.wait(asked + pause * random.uniform(0.5, 1)):
                try:
                    for _ in self._follow_connection(server):
                        pause = asked = 0
                except Exception as error:
                    if isinstance(error, Unauthorized) and _is_refusal(error):
                        with self._lock:
                            self._evict("", error)
                        return
                    # Whatever went wrong, old answers must not go on passing for current ones.
                    self._mark_stale(error)
                    pause = min(max(pause * 2, 0.05), 1)
                    asked = server.longest_pause()
        finally:
            with self._lock:
                self._following = self._connected = False
                self.current.clear()
            server.close()

    def _follow_connection(self, server: Server) -> Iterator[None]:
        """Yields after each long poll. The cursor comes before the refresh, so no change falls between."""
        cursor = _ask(server, "GET", "/changes")["cursor"]
        self._connected = True
        self._refresh(server, None)
        until = time.monotonic() + _REFRESH_SECONDS
        while not self._stopped.is_set() and time.monotonic() < until:
            poll = f"/changes?after={cursor}&wait={POLL_SECONDS}"
            page = _ask(server, "GET", poll, timeout=POLL_SECONDS + server.timeout)
            changed = {f"{change['registry']}/{change['name']}" for change in page["changes"]}
            self._refresh(server, None if page["reset"] else changed)
            cursor = page["cursor"]
            yield

    def _refresh(self, server: Server, entries: set[str] | None) -> None:
        """Ask again for what is held of these entries, or of all. Callers get the old answer meanwhile."""
        with self._lock:
            for fetch in self._fetches:
                fetch.overtaken |= entries is None or fetch.entry in entries
            references = [held for held in self._last_good if entries is None or _entry(held) in entries]
        for start in range(0, len(references), _BATCH):
            batch = references[start : start + _BATCH]
            results = _ask(server, "POST", "/resolve", {"refs": batch})["results"]
            with self._lock:
                for reference, result in zip(batch, results, strict=True):
                    if "code" in result:
                        error = error_from(result["status"], result)
                        if not _is_refusal(error):
                            raise error
                        self._evict(reference, error)
                    elif reference in self._last_good:
                        self._supersede(reference)
                        self._store(reference, Version.from_answer(reference, result))

    def _mark_stale(self, error: Exception) -> None:
        with self._lock:
            self._connected = False
            fresh = {reference: held for reference, held in self.current.items() if not held.stale}
            self.current.update((reference, held.as_stale()) for reference, held in fresh.items())
        if fresh:
            logger.warning("Serving the last good answers, marked stale, until the server is back. %s", error)


def _ask(server: Server, method: str, path: str, json: Any = None, timeout: float | None = None) -> Any:
    """Fails at a 429, so that answers are marked stale while the feed waits it out."""
    return server.parse(server.send(Call(method, path, json, timeout, wait_if_limited=False)))


def _is_refusal(error: ImprintError) -> bool:
    return (error.status, error.code) in _REFUSALS


@lru_cache(maxsize=MAX_REFERENCES)
def _entry(reference: str) -> str:
    parts = split_reference(reference)
    return f"{parts.registry}/{parts.name}"


def _after_fork() -> None:
    for cache in _caches:
        cache._reset()
        cache._server.forget_connections()


_caches: weakref.WeakSet[VersionCache] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
