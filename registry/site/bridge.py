"""Runs a request of granian's RSGI interface through Django's WSGI handler, on the capped pool."""

import asyncio
import io
import sys
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core import signals
from django.core.handlers.base import BaseHandler
from django.core.handlers.exception import convert_exception_to_response
from django.core.handlers.wsgi import WSGIHandler, WSGIRequest
from django.db import close_old_connections, reset_queries
from django.http import HttpResponseBase
from django.middleware.security import SecurityMiddleware
from granian.rsgi import RSGIProtocolClosed

from imprint_client.errors import TooLarge
from registry.database.threads import in_thread
from registry.responses import Deferred
from registry.site.middleware import FOR_PROGRAMS, Refusals

STREAM_CHUNK = 64 * 1024
# A client that stops reading a download gives its thread back after this long.
STALL_SECONDS = 30


@dataclass(slots=True)
class Handled:
    request: WSGIRequest
    response: Any


class KeyedHandler(BaseHandler):
    """For API calls that carry a key, which have no use for the middleware that browsers need."""

    def __init__(self) -> None:
        respond: Any = convert_exception_to_response(self._get_response)  # type: ignore[attr-defined]
        refusals = Refusals(respond)
        self._view_middleware: list[Any] = []
        self._exception_middleware = [refusals.process_exception]
        self._middleware_chain = SecurityMiddleware(refusals)


class Bridge:
    def __init__(self) -> None:
        self._handler = WSGIHandler()
        self._keyed_handler = KeyedHandler()
        # The pool looks after its threads' connections, at less cost than these do.
        signals.request_finished.disconnect(close_old_connections)
        signals.request_started.disconnect(reset_queries)
        # Behind a proxy, the operator's setting says where we are. No forwarded header is trusted for it.
        public = urlsplit(settings.PUBLIC_URL)
        self._address = (
            {"wsgi.url_scheme": public.scheme, "HTTP_HOST": public.netloc} if public.netloc else {}
        )

    async def handle(self, scope: Any, protocol: Any) -> Handled:
        """Has Django answer, and sends its answer."""
        headers = scope.headers
        has_body = "content-length" in headers or "transfer-encoding" in headers or scope.http_version == "2"
        body = await _read_body(headers, protocol) if has_body else b""
        handled = await in_thread(self._respond, scope, body, protocol, asyncio.get_running_loop())
        response = handled.response
        if isinstance(response, Deferred):
            del response["Content-Type"]
            handled.response = await response.finish()
            for name, value in response.items():
                handled.response.setdefault(name, value)
            handled.response.cookies.update(response.cookies)
        if not response.streaming:
            send(protocol, handled.response)
        return handled

    def _respond(self, scope: Any, body: bytes, protocol: Any, loop: asyncio.AbstractEventLoop) -> Handled:
        request = WSGIRequest(self._environ(scope, body))
        keyed = request.META.get("HTTP_AUTHORIZATION") and request.path.startswith(FOR_PROGRAMS)
        response = (self._keyed_handler if keyed else self._handler).get_response(request)
        if response.streaming:
            # Here, because the stream may read from this thread's connection.
            _stream(response, protocol, loop)
        return Handled(request, response)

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


def header_list(response: HttpResponseBase) -> list[tuple[str, str]]:
    return [
        *response.items(),
        *(("Set-Cookie", cookie.OutputString()) for cookie in response.cookies.values()),
    ]


def send(protocol: Any, response: Any) -> None:
    protocol.write_bytes(response.status_code, header_list(response), response.content)


async def _read_body(headers: Any, protocol: Any) -> bytes:
    limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    if declared := headers.get("content-length"):
        if int(declared) <= limit:
            return await protocol.read()
    else:
        body = bytearray()
        async for chunk in protocol.reader():
            body += chunk
            if len(body) > limit:
                break
        else:
            return bytes(body)
    raise TooLarge("too_large", f"A request's body is at most {limit // 2**20} MiB.")


def _stream(response: Any, protocol: Any, loop: asyncio.AbstractEventLoop) -> None:
    writer = protocol.writer(response.status_code, header_list(response))

    async def write(chunk: bytes) -> None:
        await asyncio.wait_for(writer.write_bytes(chunk), STALL_SECONDS)

    def flush() -> None:
        asyncio.run_coroutine_threadsafe(write(bytes(pending)), loop).result()
        pending.clear()

    pending = bytearray()
    try:
        for chunk in response:
            pending += chunk
            if len(pending) >= STREAM_CHUNK:
                flush()
        if pending:
            flush()
    except BaseException as error:
        # A download that was cut short must not look complete.
        writer.abort()
        if not isinstance(error, RSGIProtocolClosed | TimeoutError):
            raise
    finally:
        response.close()
