"""The limit on guessing passwords. It is counted in the database, so it holds across workers and servers."""

from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import salted_hmac

from imprint_client.errors import ErrorCode, ImprintError
from registry import addresses
from registry.accounts import tokens
from registry.accounts.models import Attempt, User
from registry.responses import set_private_cookie

WINDOW_MINUTES = 15
# One network stops far short of the account's limit, so it cannot shut the account's owner out.
PER_ACCOUNT_AND_NETWORK = 5
PER_ACCOUNT = 20
PER_NETWORK = 30
PER_KNOWN_BROWSER = 10
_TOO_MANY = f"Too many wrong passwords. Try again in {WINDOW_MINUTES} minutes."

BROWSER_COOKIE = "known_browser"
BROWSER_AGE = timedelta(days=365)

Result = TypeVar("Result")


class TooManyAttempts(ImprintError):
    status = 429


def limited(request: HttpRequest, email: str, check_password: Callable[[], Result]) -> Result:
    """Runs the check unless a limit is reached. A result that is not true counts as a failure."""
    limits = {
        salted_hmac("attempts", name, algorithm="sha256").hexdigest(): most
        for name, most in _limits(request, email).items()
    }
    since = timezone.now() - timedelta(minutes=WINDOW_MINUTES)
    recent = Attempt.objects.filter(time__gt=since)
    refusal = TooManyAttempts(ErrorCode.TOO_MANY_ATTEMPTS, _TOO_MANY)
    if any(recent.filter(counter=counter).count() >= most for counter, most in limits.items()):
        raise refusal
    # Written before it is counted again, so that guesses sent at the same moment see each other.
    written = Attempt.objects.bulk_create(Attempt(counter=counter) for counter in limits)
    own = Attempt.objects.filter(pk__in=[attempt.pk for attempt in written])
    if any(recent.filter(counter=counter).count() > most for counter, most in limits.items()):
        own.delete()
        raise refusal
    result = check_password()
    (own if result else Attempt.objects.filter(time__lte=since)).delete()
    return result


def remember_browser(response: HttpResponse, user: User) -> None:
    """Gives this browser an allowance of its own for this account, which no stranger can use up."""
    set_private_cookie(response, BROWSER_COOKIE, tokens.new_token(), user.email + user.password, BROWSER_AGE)


def _limits(request: HttpRequest, email: str) -> dict[str, int]:
    password = User.objects.filter(email=email).values_list("password", flat=True).first() or ""
    if browser := request.get_signed_cookie(BROWSER_COOKIE, None, email + password, BROWSER_AGE):
        return {f"browser {browser}": PER_KNOWN_BROWSER}
    network = addresses.network(request.META["REMOTE_ADDR"], request.headers.get("X-Forwarded-For", ""))
    # Guesses at an old password tell nothing of a new one, so a reset ends the lock-out.
    account = f"{email} {password}"
    limits = {f"account {account}": PER_ACCOUNT, f"pair {network} {account}": PER_ACCOUNT_AND_NETWORK}
    return limits | {f"network {network}": PER_NETWORK} if network else limits
