"""Runs a request of granian's RSGI interface through Django's WSGI handler, on the capped pool."""

import asyncio
import io
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractContextManager, aclosing, closing, nullcontext
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core import signals
from django.core.handlers.wsgi import WSGIHandler, WSGIRequest
from django.db import close_old_connections, reset_queries
from django.http import HttpResponse

from registry.database import watchdog
from registry.database.threads import in_thread
from registry.events.journal import journal
from registry.responses import Deferred, EventStream
from registry.server import transport
from registry.server.callers import CallerDirectory, changes
from registry.server.memory import Reservation
from registry.server.middleware import refuse
from registry.server.pool import Pool, working_for

# What a download is charged for its batch of rows and its pieces under way.
DOWNLOAD_BYTES = 2 * 2**20

Handled = tuple[WSGIRequest, Any]


class Bridge:
    def __init__(self, handler: WSGIHandler, pool: Pool) -> None:
        self._handler = handler
        self._pool = pool
        self._callers = CallerDirectory()
        # The pool looks after its threads' connections, at less cost than these do.
        signals.request_finished.disconnect(close_old_connections)
        signals.request_started.disconnect(reset_queries)
        # Behind a proxy, the operator's setting says where we are. No forwarded header is trusted for it.
        scheme, host, *_ = urlsplit(settings.PUBLIC_URL)
        self._address = {"wsgi.url_scheme": scheme, "HTTP_HOST": host} if host else {}

    async def handle(self, scope: Any, protocol: Any) -> Handled:
        """Has Django answer when it is the caller's turn, and sends its answer."""
        if watchdog.silent:
            # Until the journal hears the database again, no thread tries to reach it.
            await journal.catch_up()
        caller = await self._callers.identify(scope)
        working_for.set((caller, changes(scope)))
        reservation = Reservation(caller)
        try:
            request, response = await self._in_turn(scope, protocol, reservation)
            while isinstance(response, Deferred):
                response = await _finish(response, protocol)
            await _send(response, protocol, reservation)
        finally:
            reservation.release()
        return request, response

    def refusal(self, scope: Any, error: Exception) -> HttpResponse:
        """For a request that no view answered. It needs no thread and no database."""
        return refuse(WSGIRequest(self._environ(scope, b"")), error)

    async def _in_turn(self, scope: Any, protocol: Any, reservation: Reservation) -> Handled:
        reservation.require_room()
        body = await transport.read_body(scope, protocol, reservation)
        job = self._pool.submit(self._respond, scope, body, reservation, first=True)
        if not job.waiting:
            return await job.result
        with transport.on_disconnect(
            protocol, lambda: self._pool.scheduler.drop(job, transport.ClientDisconnected())
        ):
            return await job.result

    def _respond(self, scope: Any, body: bytes, reservation: Reservation) -> Handled:
        # Answers to the caller's earlier requests may have piled up, unread, while this one waited.
        reservation.require_room()
        request = WSGIRequest(self._environ(scope, body))
        return request, self._handler.get_response(request)

    def _environ(self, scope: Any, body: bytes) -> dict[str, Any]:
        environ: dict[str, Any] = {}
        for name, value in scope.headers.items():
            # X_Name would pass for X-Name, which a proxy may have vouched for.
            if "_" not in name:
                key = "HTTP_" + name.upper().replace("-", "_")
                joint = "; " if name == "cookie" else ","
                environ[key] = environ[key] + joint + value if key in environ else value
        host, _, port = scope.server.rpartition(":")
        if scope.authority:
            environ["HTTP_HOST"] = scope.authority
        return environ | {
            "REQUEST_METHOD": scope.method,
            "SCRIPT_NAME": "",
            "PATH_INFO": scope.path.encode().decode("latin-1"),
            "QUERY_STRING": scope.query_string,
            "CONTENT_TYPE": environ.get("HTTP_CONTENT_TYPE", ""),
            "CONTENT_LENGTH": str(len(body)),
            "SERVER_NAME": host,
            "SERVER_PORT": port,
            "REMOTE_ADDR": scope.client.rpartition(":")[0].strip("[]"),
            "wsgi.url_scheme": scope.scheme,
            "wsgi.input": io.BytesIO(body),
            "wsgi.errors": sys.stderr,
            **self._address,
        }


def _cancelled_on_disconnect(protocol: Any) -> AbstractContextManager[None]:
    task = asyncio.current_task()
    assert task
    return transport.on_disconnect(protocol, task.cancel)


async def _finish(deferred: Deferred, protocol: Any) -> HttpResponse:
    with _cancelled_on_disconnect(protocol) if deferred.only_waits else nullcontext():
        response = await deferred.finish()
    del deferred["Content-Type"]
    for name, value in deferred.items():
        response.setdefault(name, value)
    response.cookies.update(deferred.cookies)
    return response


async def _send(response: Any, protocol: Any, reservation: Reservation) -> None:
    status, headers = response.status_code, transport.header_list(response)
    if isinstance(response, EventStream):
        async with aclosing(response.events):
            with _cancelled_on_disconnect(protocol):
                return await transport.stream(protocol, status, headers, _charged(response, reservation))
    if not response.streaming:
        body = response.content
        reservation.add(len(body))
        return await transport.send(protocol, status, headers, body)
    reservation.add(DOWNLOAD_BYTES)
    with closing(response):
        chunks = iter(response)
        # Before the status is sent, so that a download that cannot begin is refused.
        first = await in_thread(_next_piece, chunks)
        return await transport.stream(protocol, status, headers, _pieces(first, chunks))


async def _charged(stream: EventStream, reservation: Reservation) -> AsyncIterator[bytes]:
    """A stream may keep what it has sent, as Try keeps a reply, so all of it counts until the end."""
    async for piece in stream.pieces():
        reservation.add(len(piece))
        yield piece


def _next_piece(chunks: Iterator[bytes]) -> bytes:
    """Shorter than a whole piece only at the end."""
    piece = bytearray()
    for chunk in chunks:
        piece += chunk
        if len(piece) >= transport.PIECE:
            break
    return bytes(piece)


async def _pieces(piece: bytes, chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Each is made when the client has taken the last, and waits its turn like any other work."""
    while piece:
        yield piece
        piece = await in_thread(_next_piece, chunks) if len(piece) >= transport.PIECE else b""
