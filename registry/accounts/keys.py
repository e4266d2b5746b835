"""API keys."""

from datetime import datetime

from django.utils import timezone

from imprint_client.errors import Forbidden, Invalid, NotFound, Unauthorized
from registry.accounts import audit, tokens, topics
from registry.accounts.actors import Actor, Duty
from registry.accounts.models import ApiKey, Organization, Scope
from registry.database import sql
from registry.database.transactions import writing

_BY_DIGEST = f"SELECT {sql.columns(ApiKey, 'k')} FROM accounts_apikey k WHERE k.digest = %s"


def authenticate(secret: str) -> Actor:
    return _holder(tokens.digest(secret))


def reauthenticate(actor: Actor) -> Actor:
    """The same caller with today's rights, for a request that has waited."""
    if actor.key:
        return _holder(actor.key.digest)
    return Actor(user=actor.user, chosen_organization=actor.chosen_organization)


def create_key(
    actor: Actor,
    organization: Organization,
    name: str,
    scope: str,
    registries: list[str] | None = None,
    expires_at: datetime | None = None,
) -> tuple[ApiKey, str]:
    """The new key and its secret, which cannot be had again."""
    actor.require(Duty.MANAGE_KEYS, organization)
    if expires_at is not None and expires_at <= timezone.now():
        raise Invalid("invalid_request", "The expiry is in the past.", {"field": "expiresAt"})
    if registries is not None:
        registries = sorted({slug.strip().lower() for slug in registries})
        known = set(organization.registries.values_list("slug", flat=True))
        if not registries or not known.issuperset(registries):
            unknown = ", ".join(sorted(set(registries) - known))
            cause = (
                f"The organization has no registry {unknown}." if unknown else "Name at least one registry."
            )
            raise Invalid("invalid_request", cause, {"field": "registries"})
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
        raise Forbidden("forbidden", "A key cannot make one that reaches more registries or lasts longer.")
    with writing():
        key.save()
        detail = {"id": key.pk, "scope": scope, "registries": registries}
        audit.record(actor, organization.pk, "key.created", name, detail)
    return key, secret


def list_keys(actor: Actor, organization: Organization) -> list[ApiKey]:
    """The keys that have not been revoked, newest first."""
    actor.require(Duty.MANAGE_KEYS, organization)
    return [key for key in organization.keys.filter(revoked_at=None).order_by("-id") if _reaches(actor, key)]


def revoke_key(actor: Actor, organization: Organization, key_id: int) -> ApiKey:
    actor.require(Duty.MANAGE_KEYS, organization)
    with writing():
        key = organization.keys.filter(pk=key_id).first()
        if key is None or not _reaches(actor, key):
            raise NotFound("key_not_found", f"There is no key {key_id}.")
        if key.revoked_at is None:
            key.revoked_at = timezone.now()
            key.save(update_fields=["revoked_at"])
            organization.invitations.filter(inviter=Actor(key=key).identity).delete()
            topic = topics.key(key.pk)
            audit.record(actor, organization.pk, "key.revoked", key.name, {"id": key.pk}, topic=topic)
    return key


def _holder(digest: str) -> Actor:
    found = sql.rows(_BY_DIGEST, digest)
    key = sql.load(ApiKey, found[0]) if found else None
    if key is None or key.revoked_at or key.expired:
        raise Unauthorized("invalid_key", "The API key is unknown, expired or revoked.")
    return Actor(key=key)


def _reaches(actor: Actor, key: ApiKey) -> bool:
    if actor.key is None or actor.key.registries is None:
        return True
    return key.registries is not None and set(key.registries) <= set(actor.key.registries)


def _outlives(actor: Actor, key: ApiKey) -> bool:
    if actor.key is None or actor.key.expires_at is None:
        return True
    return key.expires_at is not None and key.expires_at <= actor.key.expires_at
