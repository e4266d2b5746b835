"""An httpx transport that sends each request directly or by proxy, as `network.proxy_for` says.

httpx's own reading of no_proxy fails on IPv6 ranges and bracketed addresses, and matches no range at all.
"""

import re
from typing import Any

import httpx

from .errors import ErrorCode, Invalid
from .network import authorities, proxy_for


class _Routes:
    kind: type

    def __init__(self, **options: Any) -> None:
        self._options = options
        self._transports: dict[str, Any] = {}

    def _transport(self, url: httpx.URL) -> Any:
        origin = f"{url.scheme}://{url.netloc.decode()}"
        if origin not in self._transports:
            self._transports.setdefault(origin, self._open(url.scheme, proxy_for(origin, or_all=True)))
        return self._transports[origin]

    def _open(self, scheme: str, proxy: str | None) -> Any:
        try:
            return self.kind(proxy=proxy, **self._options)
        except OSError as error:
            cause = f"{authorities()}: {error.strerror}"
            message = f"SSL_CERT_FILE must name a file of PEM certificates. {cause}."
        except (ImportError, ValueError, httpx.InvalidURL):
            # The library's own message would show the proxy's password.
            shown = re.sub(r"(?s)(?<=://).*@", "***@", proxy or "")
            advice = f"Set {scheme}_proxy, or else all_proxy, to host:port or http://host:port."
            message = f"The proxy {shown} cannot be used. {advice}"
        raise Invalid(ErrorCode.INVALID_ENVIRONMENT, message)


class Transport(_Routes, httpx.BaseTransport):
    kind = httpx.HTTPTransport

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        return self._transport(request.url).handle_request(request)

    def close(self) -> None:
        for transport in self._transports.values():
            transport.close()


class AsyncTransport(_Routes, httpx.AsyncBaseTransport):
    kind = httpx.AsyncHTTPTransport

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        return await self._transport(request.url).handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()
