"""Reads a provider's error, in whichever shape it comes, and says what it means for later calls."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from imprint_client.errors import ErrorCode, ImprintError

from .config import Provider, ProviderFailure
from .credentials import without_secrets

LONGEST_REASON = 300

_PASSING = {ErrorCode.PROVIDER_UNREACHABLE, ErrorCode.PROVIDER_TIMEOUT, ErrorCode.PROVIDER_RATE_LIMITED}
_LASTING = {
    ErrorCode.PROVIDER_DENIED,
    ErrorCode.PROVIDER_KEY_MISSING,
    ErrorCode.PROVIDER_NOT_INSTALLED,
    ErrorCode.PROVIDER_QUOTA_EXHAUSTED,
}
# The word "quota" proves nothing: Gemini and Azure use it for a limit that passes in a minute.
_QUOTA_CODES = re.compile(r"insufficient_quota|billing_(error|hard_limit)|budget_exceeded|spend_limit|PerDay")
_QUOTA_WORDS = re.compile(
    r"Your credit balance is too low|You have reached your specified [\w ]*usage limits"
)
_BAD_KEY_WORDS = re.compile(r"API key (not valid|expired)|Please pass a valid API key")
_FILTERED_CODES = re.compile(r'"(content_filter|content_policy_violation)"')
# Errors use these words whatever they are about.
_EVERYDAY_FIELDS = {"model", "messages", "user"}


class Rejection(ProviderFailure):
    """The provider did not take the request as it was put. It may take it in another form."""

    # The fields of the request that it objects to, and its own words, which are not fit to be shown.
    fields: tuple[str, ...] = ()
    words = ""


class Garbled(ProviderFailure):
    """What came back is no answer of a model's, such as a proxy's page while the provider restarts."""


def is_outage(error: ImprintError) -> bool:
    """Whether the same call may work later, with nobody doing anything."""
    status = error.detail.get("status", 0) if error.code == ErrorCode.PROVIDER_ERROR else 0
    return error.code in _PASSING or status == 408 or status >= 500


def needs_operator(error: ImprintError) -> bool:
    """Whether no call to this provider will work until someone acts."""
    return error.code in _LASTING


def unquoted(error: ImprintError) -> str:
    """The message without the provider's own explanation."""
    return re.sub(r"(HTTP \d+\)?): .*", r"\1.", error.message)


class ErrorBody(NamedTuple):
    message: str = ""
    param: str = ""
    codes: str = ""  # Everything but the message, as JSON.

    @classmethod
    def read(cls, data: bytes | bytearray) -> "ErrorBody":
        with suppress(LookupError, TypeError, AttributeError, ValueError, RecursionError):
            body = json.loads(data)
            # Gemini wraps its error in a list. Some gateways and local servers do not wrap it at all.
            body = body[0] if isinstance(body, list) else body
            error = body.get("error") or body
            if isinstance(error, str):
                return cls(error)
            message = error.pop("message", None) or error.pop("detail", "")
            message = message.get("detail", "") if isinstance(message, dict) else message
            if isinstance(message, list):
                message = "; ".join(f"{'.'.join(map(str, it['loc']))}: {it['msg']}" for it in message)
            return cls(str(message), str(error.get("param") or ""), json.dumps(error))
        return cls()

    def named(self, fields: Iterable[str]) -> tuple[str, ...]:
        """Those of a request's fields that the error is about, in the order that it names them."""
        fields = set(fields) - _EVERYDAY_FIELDS
        if (param := re.split(r"\W", self.param)[0]) in fields:
            return (param,)
        return tuple(
            word for word in dict.fromkeys(re.findall(r"\w+", self.message.lower())) if word in fields
        )

    @property
    def asked_pause(self) -> float | None:
        """Gemini says here what others say in Retry-After."""
        found = re.search(r'"retryDelay": "(\d{1,9}(?:\.\d+)?)s"', self.codes)
        return float(found[1]) if found else None


def failure_of(
    provider: Provider, request: Mapping[str, Any], status: int, error: ErrorBody, pause: float | None
) -> ImprintError:
    detail = {"status": status} | ({} if pause is None else {"retryAfter": math.ceil(pause)})
    reason, fields = _reason(provider, error.message), error.named(request)
    if status == 402 or _QUOTA_CODES.search(error.codes) or _QUOTA_WORDS.search(error.message):
        code, what = (
            ErrorCode.PROVIDER_QUOTA_EXHAUSTED,
            f"has no quota or credit left (HTTP {status}){reason}",
        )
    elif status == 401 or (status == 400 and _BAD_KEY_WORDS.match(error.message)):
        code, what = ErrorCode.PROVIDER_DENIED, f"did not accept its key (HTTP {status})."
    elif status == 403 and not fields:
        code, what = ErrorCode.PROVIDER_DENIED, f"denied access (HTTP 403){reason}"
    elif status == 429:
        code, what = ErrorCode.PROVIDER_RATE_LIMITED, "is limiting our rate (HTTP 429)."
    elif status == 400 and _FILTERED_CODES.search(error.codes):
        code, what = ErrorCode.PROVIDER_REFUSED, "refused to answer: its content filter stopped the request."
    else:
        code, what = ErrorCode.PROVIDER_ERROR, f"answered HTTP {status}{reason}"
    is_rejection = code == ErrorCode.PROVIDER_ERROR and status in (400, 403, 422)
    failure = provider.failure(code, what, Rejection if is_rejection else ProviderFailure, **detail)
    if isinstance(failure, Rejection):
        failure.fields, failure.words = fields, f"{error.param} {error.message}"
    return failure


def _reason(provider: Provider, message: str) -> str:
    """The provider's own explanation, as the end of a sentence of ours."""
    text = "".join(filter(str.isprintable, " ".join(message[: LONGEST_REASON * 10].split())))
    return f": {without_secrets(provider, text)[:LONGEST_REASON]}" if text else "."
