"""Reading from a client and writing to it, on the event loop. However slow it is, it holds no thread."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.http import HttpResponseBase
from granian.rsgi import RSGIProtocolClosed

from imprint_client.errors import ErrorCode, TooLarge, Unavailable
from registry.server.memory import Reservation

# A client that neither sends nor reads a piece in this time is given up.
STALL_SECONDS = 60
PIECE = 128 * 1024
# A larger answer goes out in pieces, because granian would keep it for as long as its client cared to wait.
AT_ONCE = 2**20
# Most waits are shorter, and are spared the cost of watching the connection.
_WATCH_AFTER_SECONDS = 0.05

Headers = list[tuple[str, str]]


class ClientDisconnected(Exception):
    """The client closed its connection."""


async def read_body(scope: Any, protocol: Any, reservation: Reservation) -> bytes:
    if scope.method in ("GET", "HEAD"):
        return b""
    limit, declared = settings.DATA_UPLOAD_MAX_MEMORY_SIZE, scope.headers.get("content-length")
    if declared and int(declared) > limit:
        raise _too_large(limit)
    try:
        async with asyncio.timeout(STALL_SECONDS) as stall:
            if declared and int(declared) <= PIECE:
                reservation.add(int(declared))
                return await protocol.read()
            body = bytearray()
            async for piece in protocol.reader():
                reservation.add(len(piece))
                reservation.require_room()
                if (len(body) + len(piece)) // PIECE > len(body) // PIECE:
                    stall.reschedule(asyncio.get_running_loop().time() + STALL_SECONDS)
                body += piece
                if len(body) > limit:
                    raise _too_large(limit)
            return bytes(body)
    except TimeoutError:
        raise Unavailable(ErrorCode.REQUEST_TIMEOUT, "The request's body arrived too slowly.") from None


def _too_large(limit: int) -> TooLarge:
    return TooLarge(ErrorCode.TOO_LARGE, f"A request's body is at most {limit // 2**20} MiB.")


def header_list(response: HttpResponseBase) -> Headers:
    return [
        *response.items(),
        *(("Set-Cookie", cookie.OutputString()) for cookie in response.cookies.values()),
    ]


async def send(protocol: Any, status: int, headers: Headers, body: bytes) -> None:
    if len(body) <= AT_ONCE:
        return protocol.write_bytes(status, headers, body)

    async def pieces() -> AsyncIterator[bytes]:
        for start in range(0, len(body), AT_ONCE):
            yield body[start : start + AT_ONCE]

    others = [pair for pair in headers if pair[0] != "Content-Length"]
    return await stream(protocol, status, [*others, ("Content-Length", str(len(body)))], pieces())


async def stream(protocol: Any, status: int, headers: Headers, pieces: AsyncIterator[bytes]) -> None:
    writer = protocol.writer(status, headers)
    try:
        async for piece in pieces:
            async with asyncio.timeout(STALL_SECONDS):
                await writer.write_bytes(piece)
    except BaseException as error:
        # A download that was cut short must not look complete.
        writer.abort()
        if not isinstance(error, RSGIProtocolClosed | TimeoutError):
            raise


@contextmanager
def on_disconnect(protocol: Any, action: Callable[[], object]) -> Iterator[None]:
    """Acts if the client closes its connection while the block runs."""

    pending: asyncio.TimerHandle | asyncio.Task[None]

    async def watch() -> None:
        await protocol.watch()
        action()

    def begin() -> None:
        nonlocal pending
        pending = asyncio.create_task(watch())

    pending = asyncio.get_running_loop().call_later(_WATCH_AFTER_SECONDS, begin)
    try:
        yield
    finally:
        pending.cancel()
