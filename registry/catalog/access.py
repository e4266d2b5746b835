"""Who may do what in a registry. Nothing in one is reached except through `access_registry`."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any

from django.db.models import Q, QuerySet

from imprint_client.errors import ErrorCode, Forbidden, NotFound
from registry.accounts.actors import Actor, OrgPermission
from registry.accounts.models import Scope
from registry.catalog.models import PersonGrant, Registry, Role, TeamGrant, Visibility
from registry.database import sql
from registry.events import audit

_REGISTRIES = f"SELECT {sql.columns(Registry, 'r')} FROM catalog_registry r"
_BY_SLUG = f"{_REGISTRIES} WHERE r.slug = %s"
_OWN_OR_PUBLIC = f"{_REGISTRIES} WHERE r.organization_id = %s OR r.visibility = 'public'"

_ROLES = """
    SELECT p.codename FROM catalog_persongrant g JOIN auth_permission p ON p.id = g.permission_id
    WHERE g.content_object_id = %s AND g.user_id = %s
    UNION ALL
    SELECT p.codename FROM catalog_teamgrant g JOIN auth_permission p ON p.id = g.permission_id
    JOIN accounts_user_groups m ON m.group_id = g.group_id
    WHERE g.content_object_id = %s AND m.user_id = %s"""


class RegistryPermission(Enum):
    """The role that a person needs, the scope that a key needs, and what they are for."""

    READ = (Role.READER, Scope.READ, "Reading")
    OBSERVE = (Role.READER, Scope.DECIDE, "Seeing decisions and callers")
    DECIDE = (Role.EDITOR, Scope.DECIDE, "Deciding")
    EDIT = (Role.EDITOR, Scope.PUBLISH, "Working on drafts")
    PUBLISH = (Role.PUBLISHER, Scope.PUBLISH, "Publishing, labelling and withdrawing")
    ADMINISTER = (Role.ADMIN, Scope.ADMIN, "Administering the registry")
    MANAGE_GRANTS = (Role.ADMIN, Scope.ADMIN, "Managing grants")


@dataclass
class Access:
    """An actor in a registry. Each catalog function takes one and requires what it needs."""

    actor: Actor
    registry: Registry

    @cached_property
    def role(self) -> Role | None:
        """A person's highest grant, their own or a team's."""
        if self.actor.user is None:
            return None
        held = {name for (name,) in sql.rows(_ROLES, *(self.registry.pk, self.actor.user.pk) * 2)}
        return next((role for role in reversed(Role) if role.value in held), None)

    @property
    def insider(self) -> bool:
        """Whether the actor is here by a grant or the organization's own key, and not as the public."""
        if key := self.actor.key:
            covered = key.registries is None or self.registry.slug in key.registries
            return key.organization_id == self.registry.organization_id and covered
        return self.actor.operator or self.role is not None

    def allows(self, permission: RegistryPermission) -> bool:
        role, scope, _ = permission.value
        if permission is RegistryPermission.READ and self.registry.public:
            return True
        if key := self.actor.key:
            # Any organization may run a public schema; the decision is logged as its own.
            welcome = self.insider or (permission is RegistryPermission.DECIDE and self.registry.public)
            return welcome and Scope(key.scope).includes(scope)
        if self.actor.operator or (self.role is not None and self.role.includes(role)):
            return True
        return permission is RegistryPermission.MANAGE_GRANTS and self.actor.may(
            OrgPermission.ADMINISTER, self.registry.organization_id
        )

    def require(self, permission: RegistryPermission) -> None:
        if self.allows(permission):
            return
        if not self.allows(RegistryPermission.READ):
            # The same words whatever was asked for, so that they tell nothing of what is inside.
            raise Forbidden(ErrorCode.FORBIDDEN, "This registry is private, and you have no access to it.")
        role, scope, purpose = permission.value
        needed = f"the organization's key of scope {scope}" if self.actor.key else f"the {role} role"
        raise Forbidden(ErrorCode.FORBIDDEN, f"{purpose} takes {needed} in {self.registry.slug}.")

    def record(self, action: str, target: str, detail: dict[str, Any] | None = None, topic: str = "") -> None:
        organization_id, slug = self.registry.organization_id, self.registry.slug
        audit.record(self.actor, organization_id, action, target, detail, registry=slug, topic=topic)


def access_registry(
    actor: Actor,
    slug: str,
    permission: RegistryPermission = RegistryPermission.READ,
    organization: str | None = None,
) -> Access:
    """Checks and fetches together. `organization` is a reference's prefix."""
    own = [each.pk for each in actor.organizations if each.slug == organization] if organization else []
    if organization and not own:
        raise Forbidden(
            ErrorCode.FOREIGN_ORGANIZATION, "The reference names an organization that is not yours."
        )
    slug = slug.strip().lower()
    found = sql.rows(_BY_SLUG, slug) if slug.isprintable() else []
    registry = sql.load(Registry, found[0]) if found else None
    if registry is None or (organization and registry.organization_id not in own):
        raise NotFound(ErrorCode.REGISTRY_NOT_FOUND, f"There is no registry {slug}.")
    access = Access(actor, registry)
    access.require(permission)
    return access


def readable_slugs(actor: Actor) -> frozenset[str]:
    """Those of `registries_for`, without the ORM's cost for a key."""
    if actor.key is None:
        return frozenset(registries_for(actor).values_list("slug", flat=True))
    found = (sql.load(Registry, row) for row in sql.rows(_OWN_OR_PUBLIC, actor.key.organization_id))
    return frozenset(
        registry.slug for registry in found if Access(actor, registry).allows(RegistryPermission.READ)
    )


def registries_for(
    actor: Actor, permission: RegistryPermission = RegistryPermission.READ
) -> QuerySet[Registry]:
    """The registries in which the actor may read, observe, edit, publish or administer."""
    role, scope, _ = permission.value
    if actor.operator:
        return Registry.objects.all()
    allowed = Q(visibility=Visibility.PUBLIC) if permission is RegistryPermission.READ else Q(pk__in=[])
    if actor.key and Scope(actor.key.scope).includes(scope):
        limit = Q() if actor.key.registries is None else Q(slug__in=actor.key.registries)
        allowed |= Q(organization_id=actor.key.organization_id) & limit
    elif actor.user:
        enough = Q(permission__codename__in=[each.value for each in Role if each.includes(role)])
        allowed |= Q(pk__in=PersonGrant.objects.filter(enough, user=actor.user).values("content_object"))
        allowed |= Q(pk__in=TeamGrant.objects.filter(enough, group__user=actor.user).values("content_object"))
    return Registry.objects.filter(allowed)
