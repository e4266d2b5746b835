"""Invitations by link, so that no mail server is needed."""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from imprint_client.errors import Conflict, ErrorCode, Forbidden, NotFound
from registry.accounts import tokens
from registry.accounts.actors import Actor, OrgPermission, reauthenticate
from registry.accounts.models import Invitation, MemberRole, Membership, Organization, User
from registry.accounts.organizations import admit
from registry.database.transactions import writing
from registry.events import audit
from registry.events.audit import Action

LIFETIME = timedelta(days=7)


def invite(actor: Actor, organization: Organization, email: str, role: str) -> tuple[Invitation, str]:
    """The invitation and the path of its link, shown once. It replaces an earlier one to that address."""
    actor.require(OrgPermission.ADMINISTER, organization)
    email = email.strip().lower()
    token = tokens.new_token()
    expires_at = timezone.now() + LIFETIME
    if actor.key and actor.key.expires_at:
        expires_at = min(expires_at, actor.key.expires_at)
    with writing():
        reauthenticate(actor).require(OrgPermission.ADMINISTER, organization)
        if organization.memberships.filter(user__email=email).exists():
            raise Conflict(ErrorCode.ALREADY_MEMBER, f"{email} is already a member.")
        end_invitations(actor, organization, "a new link replaces it", email=email)
        invitation = organization.invitations.create(
            email=email,
            role=MemberRole(role),
            digest=tokens.digest(token),
            invited_by=actor.name,
            inviter=actor.identity,
            expires_at=expires_at,
        )
        audit.record(actor, organization.pk, Action.INVITATION_CREATED, email, {"role": role})
    return invitation, f"/invitations/{token}"


def list_invitations(actor: Actor, organization: Organization) -> QuerySet[Invitation]:
    actor.require(OrgPermission.ADMINISTER, organization)
    return organization.invitations.filter(expires_at__gt=timezone.now()).order_by("-id")


def cancel_invitation(actor: Actor, organization: Organization, invitation_id: int) -> None:
    with writing():
        invitation = list_invitations(actor, organization).filter(pk=invitation_id).first()
        if invitation is None:
            raise NotFound(ErrorCode.INVITATION_NOT_FOUND, f"There is no open invitation {invitation_id}.")
        invitation.delete()
        audit.record(actor, organization.pk, Action.INVITATION_CANCELLED, invitation.email)


def end_invitations(actor: Actor, organization: Organization, reason: str, **which: str) -> None:
    """Call inside `writing()`, with the change that ends them."""
    for invitation in organization.invitations.filter(expires_at__gt=timezone.now(), **which):
        invitation.delete()
        audit.record(
            actor, organization.pk, Action.INVITATION_CANCELLED, invitation.email, {"reason": reason}
        )


def find_invitation(token: str) -> Invitation:
    unexpired = Invitation.objects.filter(expires_at__gt=timezone.now()).select_related("organization")
    if invitation := unexpired.filter(digest=tokens.digest(token)).first():
        return invitation
    raise NotFound(ErrorCode.INVITATION_NOT_FOUND, "This invitation was used, cancelled or has expired.")


def accept_invitation(token: str, user: User) -> Membership:
    with writing():
        invitation = find_invitation(token)
        if invitation.email != user.email:
            raise Forbidden(ErrorCode.FORBIDDEN, "This invitation is for another address.")
        invitation.delete()
        return admit(Actor(user=user), invitation.organization, user, invitation.role)
