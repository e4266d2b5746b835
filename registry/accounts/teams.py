"""Teams: groups of members that can be granted access together."""

from django.contrib.auth.models import Group
from django.db.models import QuerySet
from django.dispatch import Signal

from imprint_client.errors import Conflict, ErrorCode, NotFound
from imprint_client.references import clean_name
from registry.accounts.actors import Actor, OrgPermission
from registry.accounts.models import Organization, Team, User
from registry.accounts.organizations import find_member
from registry.database.transactions import writing
from registry.events import audit
from registry.events.audit import Action

# Sent with `actor` and `team` inside the transaction that deletes it, so that the catalog can end its grants.
team_ending = Signal()


def list_teams(actor: Actor, organization: Organization) -> QuerySet[Team]:
    """Each team's people are `team.group.user_set.all()`."""
    actor.require(OrgPermission.ADMINISTER, organization)
    return organization.teams.select_related("group").prefetch_related("group__user_set").order_by("slug")


def find_team(organization_id: int, slug: str) -> Team:
    teams = Team.objects.filter(organization_id=organization_id).select_related("group")
    if "\0" not in slug and (team := teams.filter(slug=slug.strip().lower()).first()):
        return team
    raise NotFound(ErrorCode.TEAM_NOT_FOUND, f"The organization has no team {slug}.")


def create_team(actor: Actor, organization: Organization, slug: str) -> Team:
    actor.require(OrgPermission.ADMINISTER, organization)
    slug = clean_name(slug, "team")
    with writing():
        if organization.teams.filter(slug=slug).exists():
            raise Conflict(ErrorCode.SLUG_TAKEN, f"There is already a team {slug}.")
        group = Group.objects.create(name=f"{organization.pk}/{slug}")
        team = organization.teams.create(slug=slug, group=group)
        audit.record(actor, organization.pk, Action.TEAM_CREATED, slug)
    return team


def delete_team(actor: Actor, organization: Organization, slug: str) -> None:
    actor.require(OrgPermission.ADMINISTER, organization)
    with writing():
        team = find_team(organization.pk, slug)
        team_ending.send(Team, actor=actor, team=team)
        detail = {"members": sorted(user.email for user in team.group.user_set.all())}
        team.group.delete()
        audit.record(actor, organization.pk, Action.TEAM_DELETED, team.slug, detail)


def set_team_member(actor: Actor, organization: Organization, slug: str, email: str, belongs: bool) -> None:
    actor.require(OrgPermission.ADMINISTER, organization)
    with writing():
        team = find_team(organization.pk, slug)
        user = find_member(organization.pk, email).user
        if user.groups.filter(pk=team.group_id).exists() != belongs:
            move(actor, team, user, belongs)


def move(actor: Actor, team: Team, user: User, belongs: bool) -> None:
    """Into the team or out of it. Call inside `writing()`, having checked the right to."""
    (user.groups.add if belongs else user.groups.remove)(team.group_id)
    action = Action.TEAM_JOINED if belongs else Action.TEAM_LEFT
    audit.record(actor, team.organization_id, action, team.slug, {"person": user.email})
