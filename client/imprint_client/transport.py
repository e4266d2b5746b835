"""Calls to a server: where it is, and its answers as values or typed errors."""

import math
import os
import time
from _thread import allocate_lock  # Importing `threading` would add a tenth to this package's import.
from collections.abc import Iterator
from contextlib import contextmanager
from json import dumps
from typing import TYPE_CHECKING, Any, NamedTuple

from .errors import BY_STATUS, ErrorCode, ImprintError, Invalid, Unavailable
from .network import open_client, retry_after

if TYPE_CHECKING:
    import httpx

DEFAULT_TIMEOUT = 10.0
# How often a call is sent while the answer is 429. Such a call was not carried out, so any may be repeated.
ATTEMPTS = 3
LONGEST_PAUSE = 300.0


class Call(NamedTuple):
    method: str
    # Below /api/v1, already quoted.
    path: str
    json: Any = None
    timeout: float | None = None
    headers: dict[str, str] | None = None
    # Whether to wait out a 429. A caller with a saved answer has no need to.
    wait_if_limited: bool = True

    @property
    def route(self) -> tuple[str, str]:
        """A limit on one kind of call, such as decisions, must not hold up the others."""
        return self.method, self.path.partition("?")[0].split("/")[1]


class Server:
    """One server and key, by default from IMPRINT_URL and IMPRINT_API_KEY. Connects at the first call."""

    def __init__(self, url: str | None = None, api_key: str | None = None, timeout: float = DEFAULT_TIMEOUT):
        self.url = (url or os.environ.get("IMPRINT_URL", "")).strip().rstrip("/")
        self.api_key = (os.environ.get("IMPRINT_API_KEY", "") if api_key is None else api_key).strip()
        self.timeout = timeout
        if not self.url.lower().startswith(("http://", "https://")):
            example = "the server's address, such as http://127.0.0.1:8000"
            raise Invalid(ErrorCode.NO_SERVER, f"Set IMPRINT_URL to {example}.")
        if not (self.api_key.isascii() and self.api_key.isprintable()):
            message = "The API key holds a character that no key has. Copy it again."
            raise Invalid(ErrorCode.INVALID_KEY, message)
        self._limited_until: dict[tuple[str, str], float] = {}
        self._opening = allocate_lock()
        self._http: httpx.Client | None = None
        self._async_http: dict[Any, httpx.AsyncClient] = {}

    def request(self, method: str, path: str, json: Any = None, timeout: float | None = None) -> Any:
        """The answer's JSON, or None when it has no body."""
        return self.parse(self.send(Call(method, path, json, timeout)))

    def download(self, path: str, timeout: float | None = None) -> bytes:
        return self.send(Call("GET", path, timeout=timeout)).content

    def send(self, call: Call) -> "httpx.Response":
        import httpx

        with self._opening:
            http = self._http = self._http or open_client(httpx.Client, **self._settings())
        for pause, timeout in self._attempts(call):
            if pause:
                time.sleep(pause)
            with self._network_errors():
                response = http.request(**self._arguments(call), timeout=timeout)
            if not self._note_limit(call, response):
                return self._checked(response)
        raise self._limited(call)

    async def send_async(self, call: Call) -> "httpx.Response":
        import asyncio

        import httpx

        # Connections belong to the loop that opened them.
        loop = asyncio.get_running_loop()
        if loop not in self._async_http:
            alive = {other: http for other, http in self._async_http.items() if not other.is_closed()}
            self._async_http = {**alive, loop: open_client(httpx.AsyncClient, **self._settings())}
        http = self._async_http[loop]
        for pause, timeout in self._attempts(call):
            if pause:
                await asyncio.sleep(pause)
            with self._network_errors():
                response = await http.request(**self._arguments(call), timeout=timeout)
            if not self._note_limit(call, response):
                return self._checked(response)
        raise self._limited(call)

    def parse(self, response: "httpx.Response") -> Any:
        try:
            return response.json() if response.content else None
        except ValueError:
            raise self._not_imprint(response) from None

    def longest_pause(self) -> float:
        """The seconds until no 429 holds back any call."""
        return max(max(self._limited_until.values(), default=0) - time.monotonic(), 0)

    def timed_out(self) -> Unavailable:
        return Unavailable(ErrorCode.TIMEOUT, f"{self.url} did not answer in time.")

    def forget_connections(self) -> None:
        """After a fork: the parent still uses them, so they are neither reused nor shut down."""
        self._opening = allocate_lock()
        self._http = None
        self._async_http = {}

    def close(self) -> None:
        if self._http is not None:
            self._http.close()
            self._http = None

    async def close_async(self) -> None:
        import asyncio

        if http := self._async_http.pop(asyncio.get_running_loop(), None):
            await http.aclose()

    def _settings(self) -> dict[str, Any]:
        import httpx

        headers = {"Accept": "application/json", "User-Agent": "imprint-client"}
        if self.api_key:
            headers["Authorization"] = f"Bearer {self.api_key}"
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
        # Loading the certificate authorities is most of a first call, and plain HTTP never uses them.
        return {"headers": headers, "limits": limits, "verify": not self.url.lower().startswith("http://")}

    def _arguments(self, call: Call) -> dict[str, Any]:
        headers, body = dict(call.headers or {}), None
        if call.json is not None:
            headers["Content-Type"] = "application/json"
            try:
                body = dumps(call.json, allow_nan=False, separators=(",", ":"))
            except (TypeError, ValueError) as error:
                message = f"The request cannot be written as JSON: {error}."
                raise Invalid(ErrorCode.INVALID_JSON, message) from None
        url = f"{self.url}/api/v1{call.path}"
        return {"method": call.method, "url": url, "content": body, "headers": headers}

    def _attempts(self, call: Call) -> Iterator[tuple[float, float]]:
        """The pause before each attempt and the time left after it, for as long as a pause fits."""
        deadline = time.monotonic() + (self.timeout if call.timeout is None else call.timeout)
        for _ in range(ATTEMPTS):
            pause = self._pause(call)
            left = max(deadline - time.monotonic() - pause, 0)
            if pause and not (call.wait_if_limited and left):
                return
            yield pause, left

    def _pause(self, call: Call) -> float:
        return max(self._limited_until.get(call.route, 0) - time.monotonic(), 0)

    def _note_limit(self, call: Call, response: "httpx.Response") -> bool:
        """Whether the answer is a 429, which holds back every such call for as long as it asks."""
        if response.status_code != 429:
            return False
        asked = retry_after(response.headers.get("Retry-After"))
        self._limited_until[call.route] = time.monotonic() + min(1 if asked is None else asked, LONGEST_PAUSE)
        return True

    def _limited(self, call: Call) -> ImprintError:
        seconds = math.ceil(self._pause(call))
        message = f"{self.url} is limiting this caller's requests. Try again in {seconds} s."
        body = {"code": ErrorCode.RATE_LIMITED, "message": message, "detail": {"retryAfter": seconds}}
        return error_from(429, body)

    def _checked(self, response: "httpx.Response") -> "httpx.Response":
        if response.is_success:
            return response
        body = self.parse(response)
        shape = {"code": str, "message": str, "detail": dict}
        if not isinstance(body, dict) or {field: type(body.get(field)) for field in shape} != shape:
            raise self._not_imprint(response)
        raise error_from(response.status_code, body)

    def _not_imprint(self, response: "httpx.Response") -> Unavailable:
        # A proxy's own 404 or 403 page says nothing about a prompt or a key, so it must evict nothing.
        message = f"{self.url} answered {response.status_code}, but not as an Imprint server does."
        return Unavailable(ErrorCode.UNEXPECTED_ANSWER, message, {"status": response.status_code})

    @contextmanager
    def _network_errors(self) -> Iterator[None]:
        import httpx

        try:
            yield
        except httpx.TimeoutException as error:
            raise self.timed_out() from error
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            message = f"Cannot reach {self.url}: {error or type(error).__name__}."
            raise Unavailable(ErrorCode.UNREACHABLE, message) from error


def error_from(status: int, body: dict[str, Any]) -> ImprintError:
    """The typed error for a server's `{"code", "message", "detail"}`."""
    kind = BY_STATUS.get(status, Unavailable if status >= 500 or status == 429 else ImprintError)
    error = kind(body["code"], body["message"], body.get("detail"))
    error.status = status
    return error
