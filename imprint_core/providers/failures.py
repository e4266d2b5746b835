"""What a provider's failure means for the calls that come after it."""

from imprint_client.errors import ErrorCode, ImprintError

_PASSING = {ErrorCode.PROVIDER_UNREACHABLE, ErrorCode.PROVIDER_TIMEOUT, ErrorCode.PROVIDER_RATE_LIMITED}
_LASTING = {
    ErrorCode.PROVIDER_DENIED,
    ErrorCode.PROVIDER_KEY_MISSING,
    ErrorCode.PROVIDER_NOT_INSTALLED,
    ErrorCode.PROVIDER_QUOTA_EXHAUSTED,
}


def is_outage(error: ImprintError) -> bool:
    """Whether the same call may work later, with nobody doing anything."""
    status = error.detail.get("status", 0) if error.code == ErrorCode.PROVIDER_ERROR else 0
    return error.code in _PASSING or status == 408 or status >= 500


def needs_operator(error: ImprintError) -> bool:
    """Whether no call to this provider will work until someone acts."""
    return error.code in _LASTING
