"""Roles on a registry, held as django-guardian object permissions by a person or a team."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from guardian.shortcuts import assign_perm, remove_perm

from registry.accounts.actors import Actor
from registry.accounts.models import Membership, Team, User
from registry.accounts.organizations import find_member
from registry.accounts.teams import find_team
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.models import Registry, Role
from registry.database.transactions import writing
from registry.events.audit import Action


@dataclass(frozen=True)
class Grant:
    holder: User | Team
    role: str

    @property
    def kind(self) -> str:
        return "person" if isinstance(self.holder, User) else "team"

    @property
    def grantee(self) -> str:
        return self.holder.email if isinstance(self.holder, User) else self.holder.slug


def list_grants(access: Access) -> list[Grant]:
    access.require(RegistryPermission.MANAGE_GRANTS)
    people = access.registry.person_grants.select_related("user", "permission").order_by("user__email")
    teams = access.registry.team_grants.select_related("group__team", "permission").order_by("group__name")
    of_teams = [Grant(each.group.team, each.permission.codename) for each in teams]
    return of_teams + [Grant(each.user, each.permission.codename) for each in people]


def give_grant(access: Access, grantee: str, role: str) -> Grant:
    """`grantee` is a member's address or a team's slug."""
    access.require(RegistryPermission.MANAGE_GRANTS)
    with writing():
        holder = _find(access, grantee)
        assign(access, holder, Role(role))
    return Grant(holder, Role(role).value)


def remove_grant(access: Access, grantee: str) -> None:
    access.require(RegistryPermission.MANAGE_GRANTS)
    with writing():
        assign(access, _find(access, grantee), None)


def granted_role(access: Access, grantee: str) -> str | None:
    """The role of the grantee's own grant, whatever their teams have."""
    access.require(RegistryPermission.MANAGE_GRANTS)
    return _role(access, _find(access, grantee))


def assign(access: Access, holder: User | Team, role: Role | None, **detail: str) -> None:
    """Sets a holder's one role, or with None removes it. The caller has checked the right to."""
    before = _role(access, holder)
    if before == role:
        return
    principal, name = (holder, holder.email) if isinstance(holder, User) else (holder.group, holder.slug)
    if before:
        remove_perm(before, principal, access.registry)
    if role:
        assign_perm(role.value, principal, access.registry)
        access.record(Action.GRANT_GIVEN, name, {"from": before, "to": role.value})
    else:
        access.record(Action.GRANT_REMOVED, name, {"role": before, **detail})


def end_grants(actor: Actor, membership: Membership, **_: Any) -> None:
    for registry in membership.organization.registries.filter(person_grants__user=membership.user):
        assign(Access(actor, registry), membership.user, None, reason="they left the organization")


def end_team_grants(actor: Actor, team: Team, **_: Any) -> None:
    for registry in Registry.objects.filter(team_grants__group=team.group):
        assign(Access(actor, registry), team, None, reason="the team was deleted")


def _role(access: Access, holder: User | Team) -> str | None:
    grants: QuerySet[Any] = (
        access.registry.person_grants.filter(user=holder)
        if isinstance(holder, User)
        else access.registry.team_grants.filter(group=holder.group)
    )
    return grants.values_list("permission__codename", flat=True).first()


def _find(access: Access, grantee: str) -> User | Team:
    owner = access.registry.organization_id
    return find_member(owner, grantee).user if "@" in grantee else find_team(owner, grantee)
