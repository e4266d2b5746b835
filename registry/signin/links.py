"""One-time links that only the operator can make."""

from datetime import timedelta

from django.utils import timezone

from registry.accounts import tokens
from registry.accounts.models import User
from registry.signin.models import OperatorLink


def issue(user: User | None, lifetime: timedelta) -> str:
    token, now = tokens.new_token(), timezone.now()
    OperatorLink.objects.filter(expires_at__lte=now).delete()
    OperatorLink.objects.create(user=user, digest=tokens.digest(token), expires_at=now + lifetime)
    return token


def find(token: str) -> OperatorLink | None:
    unexpired = OperatorLink.objects.filter(expires_at__gt=timezone.now()).select_related("user")
    return unexpired.filter(digest=tokens.digest(token)).first()


def cancel(user: User | None) -> None:
    OperatorLink.objects.filter(user=user).delete()
