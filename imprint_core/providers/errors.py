"""Every way that a provider can fail becomes one error with a code."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from imprint_client.errors import ErrorCode, ImprintError

from .answers import BadAnswer, ModelRefused
from .config import Provider


class ProviderFailure(ImprintError):
    status = 502

    @classmethod
    def of(cls, provider: Provider, code: ErrorCode, what: str, **detail: Any) -> "ProviderFailure":
        return cls(code, f"Provider '{provider.name}' {what}", {"provider": provider.name, **detail})


class ProviderTimeout(ProviderFailure):
    status = 504


@asynccontextmanager
async def reporting_failures(provider: Provider) -> AsyncIterator[None]:
    """Holds a call, with its retries, to the provider's time-out, and names what went wrong."""
    try:
        async with asyncio.timeout(provider.timeout):
            yield
    except TimeoutError:
        what = f"did not answer within {provider.timeout:g} s."
        raise ProviderTimeout.of(provider, ErrorCode.PROVIDER_TIMEOUT, what) from None
    except ModelRefused:
        raise ProviderFailure.of(provider, ErrorCode.PROVIDER_REFUSED, "refused to answer.") from None
    except BadAnswer as error:
        raise ProviderFailure.of(provider, ErrorCode.INVALID_ANSWER, f"{error}.") from None
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError):
        # Answers are read by plain indexing, so a wrong shape anywhere in one ends up here.
        what = f"sent an answer that does not follow the {provider.protocol} protocol."
        raise ProviderFailure.of(provider, ErrorCode.INVALID_ANSWER, what) from None
