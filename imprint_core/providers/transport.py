"""Posts JSON to a provider, with bounded retries, and keeps its key out of every error.

It uses aiohttp, because httpx's pool takes many times the CPU with hundreds of calls in flight.
"""

import asyncio
import json
import math
import os
import random
import time
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from imprint_client.errors import ErrorCode, ImprintError
from imprint_client.network import proxy_for, retry_after

from .answers import BadAnswer, ModelRefused
from .config import Provider, ProviderTimeout

if TYPE_CHECKING:
    import aiohttp

ATTEMPTS = 3
FIRST_PAUSE = 0.2
MAX_ANSWER_BYTES = 8 * 2**20
_RETRIED_STATUSES = {408, 429, 500, 502, 503, 504, 529}
_ENDPOINTS = ("/chat/completions", "/decisions", "/systemone")

_sessions: dict[asyncio.AbstractEventLoop, tuple["aiohttp.ClientSession", AsyncGenerator[None, None]]] = {}


@asynccontextmanager
async def answering(provider: Provider) -> AsyncGenerator[None, None]:
    """Holds a call, with its retries, to the provider's time-out, and gives each failure a code."""
    try:
        async with asyncio.timeout(provider.timeout):
            yield
    except TimeoutError:
        what = f"did not answer within {provider.timeout:g} s."
        raise provider.failure(ErrorCode.PROVIDER_TIMEOUT, what, ProviderTimeout) from None
    except ModelRefused:
        raise provider.failure(ErrorCode.PROVIDER_REFUSED, "refused to answer.") from None
    except BadAnswer as error:
        raise provider.failure(ErrorCode.INVALID_ANSWER, f"{error}.") from None
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError):
        # Answers are read by plain indexing, so a wrong shape anywhere in one ends up here.
        what = f"sent an answer that does not follow the {provider.protocol} protocol."
        raise provider.failure(ErrorCode.INVALID_ANSWER, what) from None


async def post(provider: Provider, endpoint: str, body: dict[str, Any]) -> Any:
    import aiohttp

    url, proxy = _route(provider.url, endpoint)
    key = _key(provider)
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
    payload = json.dumps({"model": provider.model, **body}, ensure_ascii=False).encode()
    session = await _session()
    deadline = time.monotonic() + provider.timeout
    for attempt in range(ATTEMPTS):
        asked_pause = None
        try:
            # A redirect would carry the inputs to an address that the operator never listed.
            request = session.post(url, data=payload, headers=headers, proxy=proxy, allow_redirects=False)
            async with request as response:
                data = await _read(response)
        except aiohttp.ClientError as error:
            what = f"could not be reached, or hung up ({type(error).__name__})."
            failure = provider.failure(ErrorCode.PROVIDER_UNREACHABLE, what)
        else:
            if response.status == 200:
                return json.loads(data)
            asked_pause = retry_after(response.headers.get("Retry-After"))
            failure = _failure(provider, response.status, data, key, asked_pause)
            if response.status not in _RETRIED_STATUSES:
                break
        pause = FIRST_PAUSE * 2**attempt * random.uniform(0.5, 1) if asked_pause is None else asked_pause
        if attempt == ATTEMPTS - 1 or time.monotonic() + pause >= deadline:
            break
        await asyncio.sleep(pause)
    raise failure


async def _session() -> "aiohttp.ClientSession":
    """One pool of connections for each event loop, closed when that loop shuts down."""
    import aiohttp

    loop = asyncio.get_running_loop()
    if loop not in _sessions:
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=None),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

        # A loop that shuts down closes its open generators, so no caller has to close the pool.
        async def lifetime() -> AsyncGenerator[None, None]:
            try:
                yield
            finally:
                del _sessions[loop]
                await session.close()

        _sessions[loop] = session, lifetime()
        await anext(_sessions[loop][1])
    return _sessions[loop][0]


@lru_cache(maxsize=256)
def _route(base: str, endpoint: str) -> tuple[str, str | None]:
    """The address to post to, and the proxy that the environment sets for it."""
    parts = urlsplit(base)
    path = parts.path.rstrip("/") or "/v1"
    if not path.endswith(_ENDPOINTS):
        path += endpoint
    return parts._replace(path=path).geturl(), proxy_for(base)


def _key(provider: Provider) -> str:
    if provider.key_env is None:
        return ""
    key = os.environ.get(provider.key_env, "").strip()
    if not key or not key.isascii() or not key.isprintable():
        what = "has no key: set the environment variable that its key_env names in providers.toml."
        raise provider.failure(ErrorCode.PROVIDER_KEY_MISSING, what)
    return key


async def _read(response: "aiohttp.ClientResponse") -> bytearray:
    data = bytearray()
    async for chunk in response.content.iter_any():
        data += chunk
        if len(data) > MAX_ANSWER_BYTES:
            raise BadAnswer(f"sent more than {MAX_ANSWER_BYTES // 2**20} MiB")
    return data


def _failure(provider: Provider, status: int, data: bytearray, key: str, pause: float | None) -> ImprintError:
    if status in (401, 403):
        code, what = ErrorCode.PROVIDER_DENIED, f"did not accept its key (HTTP {status})."
    elif status == 429:
        code, what = ErrorCode.PROVIDER_RATE_LIMITED, "is limiting our rate (HTTP 429)."
    else:
        code, what = ErrorCode.PROVIDER_ERROR, f"answered HTTP {status}{_reason(data, key)}"
    detail: dict[str, Any] = {} if pause is None else {"retryAfter": math.ceil(pause)}
    return provider.failure(code, what, status=status, **detail)


def _reason(data: bytearray, key: str) -> str:
    """The provider's own explanation, unless any part of the key is in it."""
    try:
        error = json.loads(data)["error"]
        message = error if isinstance(error, str) else error["message"]
        message = "".join(filter(str.isprintable, " ".join(message[:300].split())))
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
        return "."
    pieces = [key[start : start + 4] for start in range(max(len(key) - 3, 1))] if key else []
    return "." if not message or any(piece in message for piece in pieces) else f": {message}"
