"""Roles on a registry, held as django-guardian object permissions by a person or a team."""

from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import Group
from django.db.models import QuerySet
from guardian.shortcuts import assign_perm

from registry.accounts import topics
from registry.accounts.models import Membership, Team, User
from registry.accounts.organizations import find_member
from registry.accounts.teams import find_team
from registry.catalog.access import Access, Need
from registry.catalog.models import PersonGrant, Role
from registry.database.transactions import writing


@dataclass(frozen=True)
class Grant:
    holder: User | Team
    role: str

    @property
    def kind(self) -> str:
        return "person" if isinstance(self.holder, User) else "team"

    @property
    def grantee(self) -> str:
        return _name(self.holder)


def list_grants(access: Access) -> list[Grant]:
    access.require(Need.MANAGE_GRANTS)
    people = access.registry.person_grants.select_related("user", "permission").order_by("user__email")
    teams = access.registry.team_grants.select_related("group__team", "permission").order_by("group__name")
    return [Grant(each.group.team, each.permission.codename) for each in teams] + [
        Grant(each.user, each.permission.codename) for each in people
    ]


def give_grant(access: Access, grantee: str, role: str) -> Grant:
    """`grantee` is a member's address or a team's slug."""
    access.require(Need.MANAGE_GRANTS)
    with writing():
        return assign(access, _find(access, grantee), Role(role))


def remove_grant(access: Access, grantee: str) -> None:
    access.require(Need.MANAGE_GRANTS)
    with writing():
        holder = _find(access, grantee)
        if _held(access, holder).delete()[0]:
            access.record(
                "grant.removed", _name(holder), topic=topics.people(access.registry.organization_id)
            )


def assign(access: Access, holder: User | Team, role: Role) -> Grant:
    """Sets a holder's one role. The caller has checked the right to."""
    held = _held(access, holder)
    before = held.values_list("permission__codename", flat=True).first()
    if before != role:
        held.delete()
        principal: User | Group = holder if isinstance(holder, User) else holder.group
        assign_perm(role.value, principal, access.registry)
        topic = topics.people(access.registry.organization_id)
        access.record("grant.given", _name(holder), {"from": before, "to": role.value}, topic)
    return Grant(holder, role.value)


def end_grants(membership: Membership, **_: Any) -> None:
    PersonGrant.objects.filter(
        user=membership.user, content_object__organization_id=membership.organization_id
    ).delete()


def _find(access: Access, grantee: str) -> User | Team:
    organization_id = access.registry.organization_id
    return (
        find_member(organization_id, grantee).user if "@" in grantee else find_team(organization_id, grantee)
    )


def _held(access: Access, holder: User | Team) -> QuerySet[Any]:
    if isinstance(holder, User):
        return access.registry.person_grants.filter(user=holder)
    return access.registry.team_grants.filter(group=holder.group)


def _name(holder: User | Team) -> str:
    return holder.email if isinstance(holder, User) else holder.slug
