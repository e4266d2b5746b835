"""API keys."""

from collections import defaultdict
from datetime import datetime

from django.utils import timezone

from imprint_client.errors import ErrorCode, Forbidden, Invalid, NotFound
from registry.accounts import tokens
from registry.accounts.actors import OPERATOR, Actor, OrgPermission, reauthenticate
from registry.accounts.invitations import end_invitations
from registry.accounts.models import ApiKey, MemberRole, Organization, Scope
from registry.database.transactions import writing
from registry.events import audit
from registry.events.audit import Action


def create_key(
    actor: Actor,
    organization: Organization,
    name: str,
    scope: str,
    registries: list[str] | None = None,
    expires_at: datetime | None = None,
) -> tuple[ApiKey, str]:
    """The new key and its secret, which cannot be had again."""
    actor.require(OrgPermission.MANAGE_KEYS, organization)
    if expires_at is not None and expires_at <= timezone.now():
        raise Invalid(ErrorCode.INVALID_REQUEST, "The expiry is in the past.", {"field": "expiresAt"})
    if registries is not None:
        registries = sorted({slug.strip().lower() for slug in registries})
        known = set(organization.registries.values_list("slug", flat=True))
        if (unknown := ", ".join(sorted(set(registries) - known))) or not registries:
            why = f"The organization has no registry {unknown}." if unknown else "Name at least one registry."
            raise Invalid(ErrorCode.INVALID_REQUEST, why, {"field": "registries"})
    secret = tokens.new_token("imp_")
    key = ApiKey(
        organization=organization,
        name=name,
        scope=Scope(scope),
        digest=tokens.digest(secret),
        hint=secret[:10],
        registries=registries,
        expires_at=expires_at,
        created_by=actor.identity,
    )
    if not (_reaches(actor, key) and _outlives(actor, key)):
        message = "A key cannot make one that reaches more registries or lasts longer."
        raise Forbidden(ErrorCode.FORBIDDEN, message)
    with writing():
        # Asked again, so that no key slips past the removal of whoever makes it.
        reauthenticate(actor).require(OrgPermission.MANAGE_KEYS, organization)
        key.save()
        expiry = expires_at and expires_at.isoformat(timespec="seconds")
        detail = {"id": key.pk, "scope": scope, "registries": registries, "expiresAt": expiry}
        audit.record(actor, organization.pk, Action.KEY_CREATED, name, detail)
    return key, secret


def list_keys(actor: Actor, organization: Organization) -> list[ApiKey]:
    """The keys that have not been revoked, newest first."""
    actor.require(OrgPermission.MANAGE_KEYS, organization)
    return [key for key in organization.keys.filter(revoked_at=None).order_by("-id") if _reaches(actor, key)]


def keys_by_maker(organization: Organization) -> dict[str, list[ApiKey]]:
    """The working keys by who made them, directly or through a chain of keys that may since have ended."""
    made: dict[str, list[ApiKey]] = defaultdict(list)
    first_maker: dict[str, str] = {}
    for key in organization.keys.order_by("id"):
        maker = first_maker[key.identity] = first_maker.get(key.created_by, key.created_by)
        if not (key.revoked_at or key.expired):
            made[maker].append(key)
    return made


def key_names(keys: list[ApiKey]) -> str:
    return ", ".join(f"“{key.name}”" for key in keys)


def left_behind(organization: Organization) -> dict[int, str]:
    """For each working key whose maker may no longer make keys, that person's address."""
    admins = organization.memberships.filter(role=MemberRole.ADMIN).values_list("user__email", flat=True)
    entitled = {*admins, OPERATOR.identity}
    made = keys_by_maker(organization)
    return {key.pk: maker for maker in made.keys() - entitled for key in made[maker]}


def revoke_key(actor: Actor, organization: Organization, key_id: int) -> ApiKey:
    actor.require(OrgPermission.MANAGE_KEYS, organization)
    with writing():
        key = organization.keys.filter(pk=key_id).first()
        if key is None or not _reaches(actor, key):
            raise NotFound(ErrorCode.KEY_NOT_FOUND, f"There is no key {key_id}.")
        if key.revoked_at is None:
            end_key(actor, key)
    return key


def end_key(actor: Actor, key: ApiKey, **detail: str) -> None:
    """Revokes a key and its invitations. Call inside `writing()`, having checked the right to."""
    key.revoked_at = timezone.now()
    key.save(update_fields=["revoked_at"])
    audit.record(actor, key.organization_id, Action.KEY_REVOKED, key.name, {"id": key.pk, **detail})
    end_invitations(actor, key.organization, "the key that made it was revoked", inviter=key.identity)


def _reaches(actor: Actor, key: ApiKey) -> bool:
    if actor.key is None or actor.key.registries is None:
        return True
    return key.registries is not None and set(key.registries) <= set(actor.key.registries)


def _outlives(actor: Actor, key: ApiKey) -> bool:
    if actor.key is None or actor.key.expires_at is None:
        return True
    return key.expires_at is not None and key.expires_at <= actor.key.expires_at
