"""What each worker runs: cached answers straight from the event loop, and all else through Django."""

import asyncio
import signal
import sys
import time
from contextlib import suppress
from typing import Any

from django.core.handlers.wsgi import WSGIHandler
from django.urls import get_resolver
from granian.rsgi import RSGIProtocolError, RSGIReadError

from imprint_client.errors import ImprintError
from registry.database import deadlines, faults, threads
from registry.events.journal import journal
from registry.responses import JSON, TooManyRequests
from registry.server import bridge, housekeeping, transport
from registry.server.background import Background
from registry.server.cache import CachedResponse, CacheKey, ResponseCache
from registry.server.metrics import Metrics
from registry.server.middleware import refusal_for
from registry.server.pool import Pool

# A caller who ignores Retry-After would otherwise keep the event loop busy with refusing it.
FLOOD_PAUSE_SECONDS = 0.5
# The status that nginx made known for a request whose client did not wait for it.
CLIENT_LEFT = 499
# The headers that a cached response keeps. Nothing of one browser's session is repeated to another.
_REPEATED = frozenset({"ETag", "Cache-Control", "X-Content-Type-Options", "Strict-Transport-Security"})


class Application:
    def __init__(self) -> None:
        self._handler = WSGIHandler()
        self._cache = ResponseCache()
        # Loads every view now, and not in the first request.
        get_resolver().url_patterns  # noqa: B018

    def __rsgi_init__(self) -> None:
        self._metrics = Metrics()
        journal.on_change = self._cache.outdate
        deadlines.transactions = deadlines.IN_A_SERVER
        pool = Pool()
        threads.pool = pool.run
        self._bridge = bridge.Bridge(self._handler, pool)
        loop = asyncio.get_event_loop()
        self._background = Background()
        loops = [
            pool.keep_deadlines(),
            journal.follow(),
            housekeeping.run(self._tally),
            self._background.run(),
        ]
        self._tasks = [loop.create_task(each) for each in loops]
        for number in (signal.SIGTERM, signal.SIGINT):
            _also_on(number, lambda: loop.call_soon_threadsafe(journal.release_waiters))
        # The event loop waits this long for the interpreter while a view computes.
        sys.setswitchinterval(0.001)

    def __rsgi_del__(self) -> None:
        self._tally()
        housekeeping.finish()
        self._background.hand_over()

    async def __rsgi__(self, scope: Any, protocol: Any) -> None:
        key = None
        if scope.method == "GET":
            headers = scope.headers
            key = (scope.path, scope.query_string, headers.get("authorization"))
            if key in self._cache.responses:
                if not await journal.catch_up():
                    return await self._refuse(scope, protocol, faults.unavailable())
                if cached := self._cache.get(key):
                    if cached.etag in headers.get("if-none-match", ""):
                        return protocol.write(304, cached.headers)
                    if len(cached.body) > transport.AT_ONCE:
                        return await transport.send(protocol, 200, cached.headers, cached.body)
                    return protocol.write_bytes(200, cached.headers, cached.body)
        return await self._through_django(scope, protocol, key)

    async def _through_django(self, scope: Any, protocol: Any, key: CacheKey | None) -> None:
        started, clock = time.perf_counter(), self._cache.clock
        try:
            request, response = await self._bridge.handle(scope, protocol)
        except (RSGIReadError, transport.ClientDisconnected):
            self._metrics.observe("refused", CLIENT_LEFT, time.perf_counter() - started)
            return
        except Exception as error:
            refusal = refusal_for(error, "the server")
            self._metrics.observe("refused", refusal.status, time.perf_counter() - started)
            await self._refuse(scope, protocol, refusal)
            return
        if key and (marked := request.META.get("imprint.reuse")):
            reuse, body = marked
            kept = [pair for pair in response.items() if pair[0] in _REPEATED]
            cached = CachedResponse([*kept, ("Content-Type", JSON)], body, response["ETag"], reuse)
            self._cache.store(key, cached, clock)
        route = request.resolver_match.route if request.resolver_match else "other"
        self._metrics.observe(route, response.status_code, time.perf_counter() - started)

    async def _refuse(self, scope: Any, protocol: Any, refusal: ImprintError) -> None:
        if isinstance(refusal, TooManyRequests):
            await asyncio.sleep(FLOOD_PAUSE_SECONDS)
        response = self._bridge.refusal(scope, refusal)
        # A download may have begun.
        with suppress(RSGIProtocolError):
            await transport.send(protocol, refusal.status, transport.header_list(response), response.content)

    def _tally(self) -> None:
        self._metrics.cached.inc(self._cache.tally())
        self._metrics.cache_bytes.set(self._cache.size)
        self._metrics.waiting.set(journal.waiting)


def _also_on(number: int, action: Any) -> None:
    """Adds to granian's own handler of a signal."""
    earlier: Any = signal.getsignal(number)

    def handle(*arguments: Any) -> None:
        action()
        earlier(*arguments)

    signal.signal(number, handle)
