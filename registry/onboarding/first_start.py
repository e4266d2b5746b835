"""The link that makes the first admin, for as long as nobody can sign in."""

from dataclasses import dataclass
from datetime import timedelta

from django.contrib.auth.hashers import make_password
from django.utils.text import slugify

from imprint_client.errors import ErrorCode, NotFound
from registry.accounts.actors import OPERATOR, Actor
from registry.accounts.keys import create_key
from registry.accounts.models import MemberRole, Organization, Scope, User
from registry.accounts.organizations import admit, create_organization
from registry.accounts.signin import cancel_links, find_link, issue_link, vouch_for
from registry.catalog.access import Access
from registry.catalog.grants import assign
from registry.catalog.models import Role
from registry.database.transactions import writing
from registry.onboarding.samples import load_samples

LIFETIME = timedelta(days=7)


@dataclass(frozen=True)
class Started:
    admin: User
    organization: Organization
    key: str


def setup_path() -> str | None:
    """A new link's path, or None once there is an account. Other servers' links stay good."""
    return None if User.objects.exists() else f"/setup/{issue_link(None, LIFETIME)}"


def check_link(token: str) -> None:
    if User.objects.exists():
        message = "Imprint is already set up. Sign in, or ask an admin to invite you."
        raise NotFound(ErrorCode.LINK_NOT_FOUND, message)
    if find_link(token) is None:
        message = "This link is wrong or has expired. Restart Imprint for a new one."
        raise NotFound(ErrorCode.LINK_NOT_FOUND, message)


def set_up(
    token: str, email: str, name: str, password: str, organization: Organization | str, samples: bool
) -> Started:
    """`organization` is one that was made from the command line, or the name of a new one."""
    hashed = make_password(password)
    with writing():
        check_link(token)
        cancel_links(None)
        admin = User.objects.create(email=email, name=name, password=hashed)
        vouch_for(admin)
        if isinstance(organization, str):
            slug = slugify(organization)[:100].strip("-_") or "main"
            organization = create_organization(Actor(user=admin), slug, organization)
        else:
            admit(OPERATOR, organization, admin, MemberRole.ADMIN)
            for registry in organization.registries.all():
                assign(Access(OPERATOR, registry), admin, Role.ADMIN)
        actor = Actor(user=admin)
        if samples:
            load_samples(actor, organization)
        _, key = create_key(actor, organization, "First key", Scope.READ)
    return Started(admin, organization, key)
