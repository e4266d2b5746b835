"""Keys and invitations that end without anyone asking for it. Each still leaves an audit record."""

from django.utils import timezone

from registry.accounts.actors import Actor
from registry.accounts.models import ApiKey, AuditRecord, Invitation, Organization
from registry.database.transactions import writing
from registry.events import audit, topics

_CLOCK = Actor(automatic=True)


def end_invitations(actor: Actor, organization: Organization, reason: str, **which: str) -> None:
    """Call inside `writing()`, with the change that ends them."""
    for invitation in organization.invitations.filter(expires_at__gt=timezone.now(), **which):
        invitation.delete()
        audit.record(actor, organization.pk, "invitation.cancelled", invitation.email, {"reason": reason})


def record_expiries(organization: Organization | None = None) -> None:
    """Writes down what has expired since the last call, with the time at which it did."""
    if not any(_unrecorded(organization)):
        return
    with writing():
        keys, invitations = _unrecorded(organization)
        for key in keys:
            audit.record(
                *(_CLOCK, key.organization_id, "key.expired", key.name, {"id": key.pk}),
                topic=topics.key(key.pk),
                time=key.expires_at,
            )
        for each in invitations:
            each.delete()
            audit.record(_CLOCK, each.organization_id, "invitation.expired", each.email, time=each.expires_at)


def _unrecorded(organization: Organization | None) -> tuple[list[ApiKey], list[Invitation]]:
    past = {"expires_at__lte": timezone.now(), **({"organization": organization} if organization else {})}
    keys = {topics.key(key.pk): key for key in ApiKey.objects.filter(revoked_at=None, **past)}
    recorded = set(
        AuditRecord.objects.filter(topic__in=keys, action="key.expired").values_list("topic", flat=True)
    )
    return [key for topic, key in keys.items() if topic not in recorded], [*Invitation.objects.filter(**past)]
