"""Posts JSON to a provider, with bounded retries.

It uses aiohttp, because httpx's pool takes many times the CPU with hundreds of calls in flight.
"""

import asyncio
import json
import random
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from imprint_client.errors import ErrorCode
from imprint_client.network import proxy_for, retry_after

from . import credentials
from .answers import BadAnswer, ModelRefused
from .config import Provider, ProviderTimeout
from .failures import ErrorBody, Garbled, failure_of, is_outage

if TYPE_CHECKING:
    import aiohttp

    from .streams import Stream

ATTEMPTS = 3
FIRST_PAUSE = 0.2
MAX_ANSWER_BYTES = 8 * 2**20
_RETRIED_STATUSES = {408, 429, 500, 502, 503, 504, 529}
# How gateways, vLLM and DeepSeek end a reply that they could not finish.
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")
_ENDPOINTS = ("/chat/completions", "/decisions", "/systemone")

_sessions: dict[asyncio.AbstractEventLoop, tuple["aiohttp.ClientSession", AsyncGenerator[None, None]]] = {}


class BrokenOff(Exception):
    """The provider stopped before the model had finished its answer."""


@dataclass
class _ErrorAnswer(Exception):
    status: int
    body: ErrorBody


@asynccontextmanager
async def answering(provider: Provider) -> AsyncGenerator[Callable[[], None], None]:
    """Holds a call, with its retries, to the provider's time-out, and gives each failure a code.

    It gives a function that starts the time-out afresh.
    """
    try:
        async with asyncio.timeout(provider.timeout) as clock:

            def restart() -> None:
                if not clock.expired():
                    clock.reschedule(asyncio.get_running_loop().time() + provider.timeout)

            yield restart
    except TimeoutError:
        what = f"did not answer within {provider.timeout:g} s."
        raise provider.failure(ErrorCode.PROVIDER_TIMEOUT, what, ProviderTimeout) from None
    except ModelRefused:
        raise provider.failure(ErrorCode.PROVIDER_REFUSED, "refused to answer.") from None
    except BadAnswer as error:
        raise provider.failure(ErrorCode.INVALID_ANSWER, f"{error}.") from None
    except UnicodeEncodeError:
        raise provider.failure(ErrorCode.INVALID_ANSWER, "answered with half of a character.") from None
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError):
        # Answers are read by plain indexing, so a wrong shape anywhere in one ends up here.
        what = f"sent an answer that does not follow the {provider.protocol} protocol."
        raise provider.failure(ErrorCode.INVALID_ANSWER, what, Garbled) from None


async def post(
    provider: Provider, endpoint: str, body: dict[str, Any], stream: "Stream | None" = None
) -> Any:
    """The provider's answer. One that comes as server-sent events is read by `stream`."""
    import aiohttp

    url, proxy = _route(provider.url, endpoint)
    headers = credentials.headers(provider)
    payload = json.dumps({"model": provider.model, **body}, ensure_ascii=False).encode()
    session = await _session()
    deadline = time.monotonic() + provider.timeout
    for attempt in range(ATTEMPTS):
        asked_pause = None
        try:
            # A redirect would carry the inputs to an address that the operator never listed.
            request = session.post(url, data=payload, headers=headers, proxy=proxy, allow_redirects=False)
            async with request as response:
                return await _answer(response, stream)
        except (aiohttp.ClientError, BrokenOff) as error:
            what = f"could not be reached, or hung up ({type(error).__name__})."
            failure = provider.failure(ErrorCode.PROVIDER_UNREACHABLE, what)
        except _ErrorAnswer as error:
            asked_pause = _asked_pause(response.headers, error.body)
            failure = failure_of(provider, body, error.status, error.body, asked_pause)
            if error.status not in _RETRIED_STATUSES or not is_outage(failure):
                break
        pause = FIRST_PAUSE * 2**attempt * random.uniform(0.5, 1) if asked_pause is None else asked_pause
        # Text that was passed on cannot be taken back.
        if (
            attempt == ATTEMPTS - 1
            or time.monotonic() + pause >= deadline
            or (stream and stream.has_passed_text)
        ):
            break
        await asyncio.sleep(pause)
    raise failure


async def _answer(response: "aiohttp.ClientResponse", stream: "Stream | None") -> Any:
    chunks = response.content.iter_any()
    if response.status != 200:
        raise _ErrorAnswer(response.status, ErrorBody.read(await _read(chunks)))
    if stream and response.content_type == "text/event-stream":
        answer = await stream.read(chunks)
    else:
        answer = json.loads(await _read(chunks))
    # A gateway or a stream that has already said 200 can only report an error in the body.
    first = answer[0] if isinstance(answer, list) else answer
    for part in (first, *(first.get("choices") or ())[:1]):
        if error := part.get("error"):
            code = error.get("code") if isinstance(error, dict) else None
            status = code if type(code) is int and 400 <= code < 600 else 502
            raise _ErrorAnswer(status, ErrorBody.read(json.dumps(part).encode()))
        if part.get("finish_reason") in _BROKEN_OFF:
            raise BrokenOff
    return answer


def _asked_pause(headers: Mapping[str, str], error: ErrorBody) -> float | None:
    if (milliseconds := retry_after(headers.get("Retry-After-Ms"))) is not None:
        return milliseconds / 1000
    seconds = retry_after(headers.get("Retry-After"))
    return error.asked_pause if seconds is None else seconds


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


async def _read(chunks: AsyncIterator[bytes]) -> bytearray:
    data = bytearray()
    async for chunk in chunks:
        data += chunk
        if len(data) > MAX_ANSWER_BYTES:
            raise BadAnswer(f"sent more than {MAX_ANSWER_BYTES // 2**20} MiB")
    return data
