"""Who is asking, and what they may do in an organization."""

from dataclasses import dataclass, replace
from enum import Enum

from django.http import HttpRequest
from django.utils.functional import cached_property

from imprint_client.errors import ErrorCode, Forbidden, Unauthorized
from registry.accounts import queries, tokens
from registry.accounts.models import ApiKey, MemberRole, Membership, Organization, Scope, User

_IN_SESSION = "organization"


class OrgPermission(Enum):
    """The role that a person needs, the scope that a key needs, and whether the key may be a limited one."""

    SEE = (MemberRole.MEMBER, Scope.READ, True)
    ADMIT_RUNS = (MemberRole.RELEASER, Scope.DECIDE, True)
    CREATE_REGISTRY = (MemberRole.MEMBER, Scope.ADMIN, False)
    RELEASE = (MemberRole.RELEASER, Scope.PUBLISH, False)
    AUTHORIZE_DEPLOYMENT = (MemberRole.RELEASER, Scope.ADMIN, False)
    MANAGE_KEYS = (MemberRole.ADMIN, Scope.ADMIN, True)
    ADMINISTER = (MemberRole.ADMIN, Scope.ADMIN, False)


@dataclass
class Actor:
    """A person, an API key, the operator at the command line, Imprint itself, or nobody."""

    user: User | None = None
    key: ApiKey | None = None
    operator: bool = False
    automatic: bool = False
    chosen_organization: str = ""

    @property
    def name(self) -> str:
        """Safe to show to anyone: never an address."""
        if self.key:
            return f"{self.key.name} (key)"
        if self.user:
            return self.user.name or "A member"
        if self.automatic:
            return "Imprint"
        return "Operator" if self.operator else "Anonymous"

    @property
    def identity(self) -> str:
        """Tells actors apart in the audit trail."""
        return self.key.identity if self.key else self.user.email if self.user else self.name

    @cached_property
    def memberships(self) -> dict[int, Membership]:
        """A person's memberships by organization id."""
        if not self.user:
            return {}
        found = self.user.memberships.select_related("organization").order_by("pk")
        return {membership.organization_id: membership for membership in found}

    @cached_property
    def organizations(self) -> list[Organization]:
        if self.key:
            return [self.key.organization]
        return [membership.organization for membership in self.memberships.values()]

    @property
    def organization(self) -> Organization | None:
        """A key's organization, or the one that a person works in now."""
        chosen = [each for each in self.organizations if each.slug == self.chosen_organization]
        return next(iter(chosen or self.organizations), None)

    def may(self, permission: OrgPermission, organization_id: int) -> bool:
        role, scope, allows_limited_key = permission.value
        if key := self.key:
            wide_enough = allows_limited_key or key.registries is None
            return key.organization_id == organization_id and Scope(key.scope).includes(scope) and wide_enough
        membership = self.memberships.get(organization_id)
        return self.operator or (membership is not None and MemberRole(membership.role).includes(role))

    def require(self, permission: OrgPermission, organization: Organization | None) -> Organization:
        if organization is not None and self.may(permission, organization.pk):
            return organization
        role, scope, allows_limited_key = permission.value
        if self.key:
            whole = "" if allows_limited_key else " that is not limited to some registries"
            message = f"This takes the organization's key of scope {scope}{whole}."
            raise Forbidden(ErrorCode.FORBIDDEN, message)
        if self.user:
            raise Forbidden(ErrorCode.FORBIDDEN, f"This takes the organization's {role} role.")
        raise Forbidden(ErrorCode.FORBIDDEN, "Sign in, or send an API key as 'Authorization: Bearer KEY'.")


OPERATOR = Actor(operator=True)


def access_organization(actor: Actor, permission: OrgPermission, slug: str | None = None) -> Organization:
    """The actor's current organization, or the one named, if they may do this there."""
    if slug is None:
        return actor.require(permission, actor.organization)
    return actor.require(permission, next((each for each in actor.organizations if each.slug == slug), None))


def visitor(request: HttpRequest) -> Actor:
    """The person who is signed in, or nobody. Made once a request."""
    if "imprint.actor" not in request.META:
        user = request.user if isinstance(request.user, User) else None
        chosen = request.session.get(_IN_SESSION, "") if user else ""
        request.META["imprint.actor"] = Actor(user=user, chosen_organization=chosen)
    return request.META["imprint.actor"]


def work_in(request: HttpRequest, organization: Organization) -> None:
    request.session[_IN_SESSION] = organization.slug


def authenticate(secret: str) -> Actor:
    return _key_holder(tokens.digest(secret))


def reauthenticate(actor: Actor) -> Actor:
    """The same caller with their present rights, for a request that has waited."""
    return _key_holder(actor.key.digest) if actor.key else replace(actor)


def _key_holder(digest: str) -> Actor:
    key = queries.find_key(digest)
    if key is None or key.revoked_at or key.expired:
        raise Unauthorized(ErrorCode.INVALID_KEY, "The API key is unknown, expired or revoked.")
    return Actor(key=key)
