"""Changing a member's role and ending a membership, with all that depends on them.

Whoever made a key has seen its secret, and could go on using it. So their keys end with their right to make
keys, unless someone decides to keep them.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from django.dispatch import Signal

from imprint_client.errors import Conflict, ErrorCode
from registry.accounts import keys, teams
from registry.accounts.actors import Actor, OrgPermission
from registry.accounts.invitations import end_invitations
from registry.accounts.models import ApiKey, MemberRole, Membership, Organization
from registry.accounts.organizations import find_member
from registry.database.transactions import writing
from registry.events import audit
from registry.events.audit import Action

# Sent with `actor` and `membership` inside the transaction that ends it, for the catalog to end its grants.
member_leaving = Signal()

# All of a member's keys, none of them, or those with these ids.
Keep = bool | Collection[int]


@dataclass
class MemberChange:
    membership: Membership
    revoked: list[ApiKey] = field(default_factory=list)
    kept: list[ApiKey] = field(default_factory=list)


def keys_of_member(actor: Actor, organization: Organization, email: str) -> list[ApiKey]:
    """The keys that removing this member would revoke."""
    _require_self_or_admin(actor, organization, email)
    return keys.keys_by_maker(organization)[find_member(organization.pk, email).user.email]


def set_member_role(
    actor: Actor,
    organization: Organization,
    email: str,
    role: str,
    keep_keys: Keep = False,
    listed: int | None = None,
) -> MemberChange:
    actor.require(OrgPermission.ADMINISTER, organization)
    with writing():
        membership = find_member(organization.pk, email)
        changed, email = MemberChange(membership), membership.user.email
        if membership.role != role:
            if membership.role == MemberRole.ADMIN:
                changed = _step_down(actor, membership, keep_keys, listed, f"{email} lost the admin role")
            detail = {"from": membership.role, "to": role, **_kept(changed)}
            membership.role = MemberRole(role)
            membership.save(update_fields=["role"])
            audit.record(actor, organization.pk, Action.MEMBER_CHANGED, email, detail)
    return changed


def remove_member(
    actor: Actor, organization: Organization, email: str, keep_keys: Keep = False, listed: int | None = None
) -> MemberChange:
    """Ends a membership, and with it the person's teams and grants there. Anyone may leave."""
    _require_self_or_admin(actor, organization, email)
    with writing():
        membership = find_member(organization.pk, email)
        user = membership.user
        changed = _step_down(actor, membership, keep_keys, listed, f"{user.email} left the organization")
        member_leaving.send(Membership, actor=actor, membership=membership)
        for team in organization.teams.filter(group__user=user):
            teams.move(actor, team, user, belongs=False)
        membership.delete()
        audit.record(actor, organization.pk, Action.MEMBER_REMOVED, user.email, _kept(changed))
    return changed


def _require_self_or_admin(actor: Actor, organization: Organization, email: str) -> None:
    own = actor.user is not None and actor.user.email == email.strip().lower()
    actor.require(OrgPermission.SEE if own else OrgPermission.ADMINISTER, organization)


def _step_down(
    actor: Actor, membership: Membership, keep: Keep, listed: int | None, reason: str
) -> MemberChange:
    """Refuses to lose the last admin, and ends the links and keys whose secrets this person has seen.

    `listed` is the id of the newest key that the actor was shown. A later one is not revoked unseen.
    """
    organization, email = membership.organization, membership.user.email
    made = keys.keys_by_maker(organization)[email]
    if listed is not None and (unseen := [key for key in made if key.pk > listed]):
        message = f"Nothing was changed: it would revoke {keys.key_names(unseen)}, which was not listed yet."
        raise Conflict(ErrorCode.STALE_FORM, message)
    admins = organization.memberships.filter(role=MemberRole.ADMIN)
    if membership.role == MemberRole.ADMIN and admins.count() == 1:
        raise Conflict(ErrorCode.LAST_ADMIN, "The organization needs an admin. Make someone else one first.")
    end_invitations(actor, organization, reason, inviter=email)
    changed = MemberChange(membership)
    for key in made:
        if keep if isinstance(keep, bool) else key.pk in keep:
            changed.kept.append(key)
        else:
            keys.end_key(actor, key, reason=reason)
            changed.revoked.append(key)
    return changed


def _kept(changed: MemberChange) -> dict[str, list[str]]:
    return {"keptKeys": [key.identity for key in changed.kept]} if changed.kept else {}
