"""Who may do what in a registry. `_reach` is the rule, and nothing in one is reached without an `Access`."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet
from django.utils.functional import cached_property
from guardian.core import ObjectPermissionChecker
from guardian.shortcuts import get_objects_for_user

from imprint_client.errors import ErrorCode, Forbidden, NotFound
from registry.accounts.actors import Actor, OrgPermission, reauthenticate
from registry.accounts.models import Scope, User
from registry.catalog import queries
from registry.catalog.models import Registry, Role, Visibility
from registry.events import audit, feed, topics
from registry.events.audit import Action


class RegistryPermission(Enum):
    """The role that a person needs, the scope that a key needs, and what they are for."""

    READ = (Role.READER, Scope.READ, "Reading")
    OBSERVE = (Role.READER, Scope.DECIDE, "Seeing decisions and callers")
    DECIDE = (Role.EDITOR, Scope.DECIDE, "Deciding")
    EDIT = (Role.EDITOR, Scope.PUBLISH, "Working on drafts")
    PUBLISH = (Role.PUBLISHER, Scope.PUBLISH, "Publishing, labelling and withdrawing")
    ADMINISTER = (Role.ADMIN, Scope.ADMIN, "Administering the registry")
    MANAGE_GRANTS = (Role.ADMIN, Scope.ADMIN, "Managing grants")


class Reach(NamedTuple):
    """The registries in which an actor has a permission. Each field adds some."""

    everywhere: bool = False
    public: bool = False
    # Those of these organizations: all of them, or only the `slugs`.
    organizations: Collection[int] = ()
    slugs: Collection[str] | None = None
    # Those on which guardian finds one of these roles for the person, or for a team of theirs.
    roles: tuple[str, ...] = ()


def _reach(actor: Actor, permission: RegistryPermission) -> Reach:
    role, scope, _ = permission.value
    reading = permission is RegistryPermission.READ
    if key := actor.key:
        if not Scope(key.scope).includes(scope):
            return Reach(public=reading)
        # Any organization may run a public schema; the decision is logged as its own.
        public = reading or permission is RegistryPermission.DECIDE
        return Reach(public=public, organizations=[key.organization_id], slugs=key.registries)
    if actor.user is None:
        return Reach(everywhere=actor.operator, public=reading)
    # An organization's admins hand out grants in all its registries, but need one to read.
    own = actor.memberships if permission is RegistryPermission.MANAGE_GRANTS else ()
    administered = [pk for pk in own if actor.may(OrgPermission.ADMINISTER, pk)]
    roles = tuple(each.value for each in Role if each.includes(role))
    return Reach(public=reading, organizations=administered, roles=roles)


@dataclass
class Access:
    """An actor in a registry. Each catalog function takes one and requires what it needs."""

    actor: Actor
    registry: Registry

    # Not guardian's `get_perms`, which would give a superuser every role, and always asks about teams too.
    @cached_property
    def _own_roles(self) -> set[str]:
        return set(ObjectPermissionChecker(self.actor.user).get_user_perms(self.registry).order_by())

    @cached_property
    def _team_roles(self) -> set[str]:
        return set(ObjectPermissionChecker(self.actor.user).get_group_perms(self.registry).order_by())

    def _within(self, reach: Reach) -> bool:
        registry = self.registry
        listed = reach.slugs is None or registry.slug in reach.slugs
        return (
            reach.everywhere
            or (reach.public and registry.public)
            or (listed and registry.organization_id in reach.organizations)
            or any(role in self._own_roles for role in reach.roles)
            or any(role in self._team_roles for role in reach.roles)
        )

    def allows(self, permission: RegistryPermission) -> bool:
        return self._within(_reach(self.actor, permission))

    @property
    def insider(self) -> bool:
        """Whether the actor could read the registry if it were private."""
        return self._within(_reach(self.actor, RegistryPermission.READ)._replace(public=False))

    def require(self, permission: RegistryPermission) -> None:
        if self.allows(permission):
            return
        if not self.allows(RegistryPermission.READ):
            # The same words whatever was asked for, so that they tell nothing of what is inside.
            raise Forbidden(ErrorCode.FORBIDDEN, "This registry is private, and you have no access to it.")
        role, scope, purpose = permission.value
        needed = f"the organization's key of scope {scope}" if self.actor.key else f"the {role} role"
        raise Forbidden(ErrorCode.FORBIDDEN, f"{purpose} takes {needed} in {self.registry.slug}.")

    def record(self, action: Action, target: str, detail: Any = None, unpublished: bool = False) -> None:
        owner, slug = self.registry.organization_id, self.registry.slug
        audit.record(self.actor, owner, action, target, detail, registry=slug, unpublished=unpublished)


def access_registry(
    actor: Actor,
    slug: str,
    permission: RegistryPermission = RegistryPermission.READ,
    organization: str | None = None,
) -> Access:
    """Checks and fetches together. `organization` is a reference's prefix."""
    own = [each.pk for each in actor.organizations if each.slug == organization] if organization else []
    if organization and not own:
        message = "The reference names an organization that is not yours."
        raise Forbidden(ErrorCode.FOREIGN_ORGANIZATION, message)
    slug = slug.strip().lower()
    registry = queries.find_registry(slug) if slug.isprintable() else None
    if registry is None or (organization and registry.organization_id not in own):
        raise NotFound(ErrorCode.REGISTRY_NOT_FOUND, f"There is no registry {slug}.")
    access = Access(actor, registry)
    access.require(permission)
    return access


def registries_for(
    actor: Actor, permission: RegistryPermission = RegistryPermission.READ
) -> QuerySet[Registry]:
    """The registries in which `Access.allows` the actor this."""
    reach = _reach(actor, permission)
    allowed = Q(organization__in=reach.organizations)
    if reach.slugs is not None:
        allowed &= Q(slug__in=reach.slugs)
    if reach.public:
        allowed |= Q(visibility=Visibility.PUBLIC)
    if actor.user:
        allowed |= Q(pk__in=_granted(actor.user, actor.user.is_active, reach.roles))
    return Registry.objects.all() if reach.everywhere else Registry.objects.filter(allowed)


@lru_cache(maxsize=256)
def _granted(user: User, active: bool, roles: tuple[str, ...]) -> QuerySet[Any]:
    """A subquery, kept because it is slow to build. It holds no rows, but it depends on `active`."""
    # Only a grant on the registry itself counts: neither being a superuser nor a global permission does.
    return get_objects_for_user(
        user, list(roles), Registry, any_perm=True, with_superuser=False, accept_global_perms=False
    ).values("pk")


def changes_since(actor: Actor, cursor: int | None) -> feed.Page:
    """The change feed, as far as the actor may read it."""
    return feed.read(lambda: _subscriber(reauthenticate(actor)), cursor)


def _subscriber(actor: Actor) -> feed.Subscriber:
    if actor.key is None:
        own = {topics.people(pk) for pk in actor.memberships}
        return feed.Subscriber(set(registries_for(actor).values_list("slug", flat=True)), own)
    # `registries_for` without the ORM's cost, because a thousand clients may ask at once.
    candidates = queries.own_or_public_registries(actor.key.organization_id)
    readable = {each.slug for each in candidates if Access(actor, each).allows(RegistryPermission.READ)}
    return feed.Subscriber(readable, {topics.key(actor.key.pk)})
