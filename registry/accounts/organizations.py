"""Organizations, and who is in them."""

from django.db.models import QuerySet

from imprint_client.errors import Conflict, ErrorCode, NotFound
from imprint_client.references import clean_name
from registry.accounts.actors import Actor, OrgPermission
from registry.accounts.models import MemberRole, Membership, Organization, User
from registry.database.transactions import writing
from registry.events import audit
from registry.events.audit import Action


def create_organization(actor: Actor, slug: str, name: str = "") -> Organization:
    """A person who creates an organization is its first admin."""
    slug = clean_name(slug, "organization")
    with writing():
        if Organization.objects.filter(slug=slug).exists():
            raise Conflict(ErrorCode.SLUG_TAKEN, f"There is already an organization {slug}.")
        organization = Organization.objects.create(slug=slug, name=name or slug)
        audit.record(actor, organization.pk, Action.ORGANIZATION_CREATED, slug)
        if actor.user:
            admit(actor, organization, actor.user, MemberRole.ADMIN)
    return organization


def find_organization(slug: str) -> Organization:
    """For the operator's commands. Everyone else goes through `access_organization`."""
    if organization := Organization.objects.filter(slug=clean_name(slug, "organization")).first():
        return organization
    message = f"There is no organization {slug}. See create-organization."
    raise NotFound(ErrorCode.ORGANIZATION_NOT_FOUND, message)


def update_organization(
    actor: Actor, organization: Organization, name: str | None = None, separate_approver: bool | None = None
) -> Organization:
    actor.require(OrgPermission.ADMINISTER, organization)
    given = {"name": name, "separate_approver": separate_approver}
    changed = {key: value for key, value in given.items() if value not in (None, getattr(organization, key))}
    if changed:
        detail = changed | {"before": {key: getattr(organization, key) for key in changed}}
        with writing():
            Organization.objects.filter(pk=organization.pk).update(**changed)
            audit.record(actor, organization.pk, Action.ORGANIZATION_CHANGED, organization.slug, detail)
        organization.refresh_from_db()
    return organization


def admit(actor: Actor, organization: Organization, user: User, role: str) -> Membership:
    """Makes someone a member. The caller has checked the right to, such as an invitation."""
    with writing():
        membership, added = organization.memberships.get_or_create(user=user, defaults={"role": role})
        if added:
            audit.record(actor, organization.pk, Action.MEMBER_ADDED, user.email, {"role": role})
    return membership


def list_members(actor: Actor, organization: Organization) -> QuerySet[Membership]:
    actor.require(OrgPermission.ADMINISTER, organization)
    return organization.memberships.select_related("user").order_by("user__email")


def find_member(organization_id: int, email: str) -> Membership:
    members = Membership.objects.filter(organization_id=organization_id).select_related("user")
    if "\0" not in email and (membership := members.filter(user__email=email.strip().lower()).first()):
        return membership
    raise NotFound(ErrorCode.MEMBER_NOT_FOUND, f"{email} is not a member of the organization.")
