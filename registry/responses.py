"""Responses that the API and the pages share, and what a view can ask of the server through one."""

import math
import secrets
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.http import HttpResponse, StreamingHttpResponse

from imprint_client.errors import ErrorCode, ImprintError

JSON = "application/json"
# The paths that answer with JSON, and never with a page.
FOR_PROGRAMS = ("/api/", "/beta/", "/healthz", "/metrics")
_DOWNLOAD_TYPES = {"csv": "text/csv; charset=utf-8", "jsonl": "application/x-ndjson"}
# Holds the place of raw JSON while the rest is encoded. It is never sent, so no caller can learn it.
_PLACE = secrets.token_hex(16)


class WrongMethod(ImprintError):
    status = 405


class TooManyRequests(ImprintError):
    status = 429

    def __init__(self) -> None:
        message = "You have more requests under way than your share of the server. Try again in a moment."
        super().__init__(ErrorCode.TOO_MANY_REQUESTS, message)


@dataclass(slots=True)
class RawJSON:
    """Bytes that are JSON already, and go into a response unchanged."""

    data: bytes


class _Encoder(DjangoJSONEncoder):
    def __init__(self) -> None:
        super().__init__(ensure_ascii=False, separators=(",", ":"))
        self.raw: list[bytes] = []

    def default(self, value: Any) -> Any:
        if not isinstance(value, RawJSON):
            return super().default(value)
        self.raw.append(value.data)
        return _PLACE


def json_bytes(data: Any) -> bytes:
    encoder = _Encoder()
    # A lone surrogate, echoed from bad input, becomes its JSON escape.
    pieces = encoder.encode(data).encode(errors="backslashreplace").split(f'"{_PLACE}"'.encode())
    return b"".join(chain.from_iterable(zip(pieces, [*encoder.raw, b""], strict=True)))


def json_response(value: Any, status: int = 200) -> HttpResponse:
    """`value` may be bytes that are JSON already."""
    return HttpResponse(value if isinstance(value, bytes) else json_bytes(value), JSON, status)


def download(lines: Iterator[str], name: str, suffix: str) -> StreamingHttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="{name}.{suffix}"'}
    return StreamingHttpResponse(lines, content_type=_DOWNLOAD_TYPES[suffix], headers=headers)


def set_private_cookie(
    response: HttpResponse, name: str, value: str, salt: str, age: Any, path: str = "/"
) -> None:
    """Signed, and hidden from scripts and from other sites' forms."""
    flags = {"secure": settings.SESSION_COOKIE_SECURE, "httponly": True, "samesite": "Lax"}
    response.set_signed_cookie(name, value, salt, max_age=age, path=path, **flags)


def error_response(error: ImprintError) -> HttpResponse:
    response = json_response(error.as_json(), error.status)
    response["Cache-Control"] = "no-store"
    if error.status == 401:
        response["WWW-Authenticate"] = "Bearer"
    if isinstance(error, WrongMethod):
        response["Allow"] = ", ".join(error.detail["allowed"])
    return with_retry_after(response, error)


def with_retry_after(response: HttpResponse, error: ImprintError) -> HttpResponse:
    if error.status == 503 or isinstance(error, TooManyRequests):
        response["Retry-After"] = "1"
    return response


class Deferred(HttpResponse):
    """Frees the view's thread. The server awaits `finish` on its event loop and sends what that returns.

    `finish` may raise as a view does, and reaches the database through `in_thread`. If it `only_waits`, it is
    cancelled when the client leaves.
    """

    def __init__(self, finish: Callable[[], Awaitable[HttpResponse]], only_waits: bool = False) -> None:
        super().__init__()
        self.finish = finish
        self.only_waits = only_waits


def deferred_json(function: Callable[..., Awaitable[Any]], *args: Any, only_waits: bool = False) -> Deferred:
    async def finish() -> HttpResponse:
        return json_response(await function(*args))

    return Deferred(finish, only_waits)


class EventStream(HttpResponse):
    """Frees the view's thread. The server sends each event from its event loop, as JSON, when it is yielded.

    It asks for the next only when the client has taken the last, and closes `events` when the client leaves.
    None keeps a quiet connection open.
    """

    def __init__(self, events: AsyncGenerator[Any, None]) -> None:
        # The second header tells nginx to pass each piece on at once.
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        super().__init__(content_type="text/event-stream", headers=headers)
        self.events = events

    async def pieces(self) -> AsyncGenerator[bytes, None]:
        async for event in self.events:
            yield b":\n\n" if event is None else b"data: " + json_bytes(event) + b"\n\n"


@dataclass(slots=True)
class Reuse:
    """Lets the server repeat a response, to the same credential, until one of these topics changes."""

    topics: tuple[str, ...]
    # When the caller's key expires, in seconds since the epoch.
    until: float = math.inf
    key_id: int | None = None
    use: tuple[int, int, str, str, int] | None = None
