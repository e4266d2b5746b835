"""Making an account, and changing who can get into it.

An invitation's link passes through the admin who made it, so it shows the right to join one organization
and never who owns an address. Only the operator and the OpenID Connect provider can vouch for that.
"""

from datetime import timedelta

from allauth.account.models import EmailAddress
from allauth.socialaccount.models import SocialAccount
from django.contrib.auth.hashers import make_password
from django.utils import timezone

from imprint_client.errors import Conflict, ErrorCode, Forbidden, NotFound
from registry.accounts import tokens
from registry.accounts.actors import OPERATOR, Actor
from registry.accounts.invitations import accept_invitation, find_invitation
from registry.accounts.models import OperatorLink, User
from registry.database.transactions import writing
from registry.events import audit
from registry.events.audit import Action

RESET_LIFETIME = timedelta(days=1)


def join_with_password(token: str, name: str, password: str) -> User:
    """Makes the account that an invitation names. It never touches one that exists."""
    hashed = make_password(password)
    with writing():
        email = find_invitation(token).email
        if User.objects.filter(email=email).exists():
            message = f"{email} has an account. Sign in to accept the invitation."
            raise Conflict(ErrorCode.ACCOUNT_EXISTS, message)
        user = User.objects.create(email=email, name=name, password=hashed)
        accept_invitation(token, user)
    return user


def link_identity(identity: SocialAccount, email: str, name: str, token: str | None) -> tuple[User, bool]:
    """Ties a provider's identity to the account of its verified address, which an invitation may create.

    Also says whether the account lost its password, which anyone who saw an invitation may have chosen.
    """
    with writing():
        user = User.objects.filter(email=email, is_active=True).first()
        invited = token is not None and find_invitation(token).email == email
        if not invited and not (user and user.memberships.exists()):
            message = f"{email} is not a member. Ask an admin for an invitation, and open its link."
            raise Forbidden(ErrorCode.NOT_INVITED, message)
        if user is None:
            user = User.objects.create(email=email, name=name, password=make_password(None))
        if SocialAccount.objects.filter(user=user, provider=identity.provider).exists():
            message = f"{email} belongs to another identity. Ask the operator for a reset link."
            raise Forbidden(ErrorCode.OTHER_IDENTITY, message)
        doubted = user.has_usable_password() and not EmailAddress.objects.filter(user=user).exists()
        if doubted:
            # A new hash also ends every session.
            user.set_unusable_password()
            user.save(update_fields=["password"])
        identity.user = user
        identity.save()
        vouch_for(user)
        _record(Actor(user=user), user, Action.MEMBER_LINKED, {"provider": identity.provider})
    return user, doubted


def vouch_for(user: User) -> None:
    """Notes that whoever can get into the account now owns its address."""
    EmailAddress.objects.get_or_create(user=user, email=user.email, verified=True, primary=True)


def rename(user: User, name: str) -> None:
    if name == user.name:
        return
    detail = {"from": user.name, "to": name}
    with writing():
        user.name = name
        user.save(update_fields=["name"])
        _record(Actor(user=user), user, Action.MEMBER_RENAMED, detail)


def change_password(user: User, password: str) -> None:
    """Ends the person's sessions and any unused reset link. The caller has checked the old password."""
    hashed = make_password(password)
    with writing():
        if not User.objects.filter(pk=user.pk, password=user.password).update(password=hashed):
            raise Conflict(ErrorCode.STALE_PASSWORD, "The password was changed a moment ago. Sign in again.")
        cancel_links(user)
        _record(Actor(user=user), user, Action.MEMBER_PASSWORD_CHANGED)
    user.password = hashed


def issue_link(user: User | None, lifetime: timedelta) -> str:
    """The token of a one-time link, which only the operator can make."""
    token, now = tokens.new_token(), timezone.now()
    OperatorLink.objects.filter(expires_at__lte=now).delete()
    OperatorLink.objects.create(user=user, digest=tokens.digest(token), expires_at=now + lifetime)
    return token


def find_link(token: str) -> OperatorLink | None:
    return OperatorLink.objects.filter(digest=tokens.digest(token), expires_at__gt=timezone.now()).first()


def cancel_links(user: User | None) -> None:
    OperatorLink.objects.filter(user=user).delete()


def reset_path(email: str) -> str:
    """For the operator alone: an account may be in several organizations, so no admin may reset it."""
    user = User.objects.filter(email=email.strip().lower()).first()
    if user is None:
        raise NotFound(ErrorCode.USER_NOT_FOUND, f"Nobody has the address {email}. See invite.")
    with writing():
        cancel_links(user)
        _record(OPERATOR, user, Action.MEMBER_RESET_LINK_MADE)
        return f"/reset/{issue_link(user, RESET_LIFETIME)}"


def find_reset(token: str) -> User:
    link = find_link(token)
    if link is None or link.user is None:
        message = "This link was used or has expired. Ask the operator for a new one."
        raise NotFound(ErrorCode.LINK_NOT_FOUND, message)
    return link.user


def reset_password(token: str, password: str) -> User:
    """Leaves the new password as the only way in: sessions and linked identities end."""
    hashed = make_password(password)
    with writing():
        user = find_reset(token)
        cancel_links(user)
        user.password = hashed
        user.save(update_fields=["password"])
        SocialAccount.objects.filter(user=user).delete()
        vouch_for(user)
        _record(OPERATOR, user, Action.MEMBER_RESET)
    return user


def _record(actor: Actor, user: User, action: Action, detail: dict[str, str] | None = None) -> None:
    for organization_id in user.memberships.values_list("organization_id", flat=True):
        audit.record(actor, organization_id, action, user.email, detail)
