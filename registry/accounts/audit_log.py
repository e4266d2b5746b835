"""An organization's audit trail, with the keys and invitations that expired by themselves."""

from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from registry.accounts.actors import Actor, OrgPermission
from registry.accounts.models import ApiKey, Invitation, Organization
from registry.database.transactions import writing
from registry.events import audit, topics
from registry.events.audit import Action
from registry.events.models import AuditRecord

_LOOKUPS = {
    "actor": "actor__icontains",
    "action": "action__startswith",
    "registry": "registry",
    "since": "time__gte",
    "until": "time__lt",
}


def organization_trail(actor: Actor, organization: Organization) -> QuerySet[AuditRecord]:
    actor.require(OrgPermission.ADMINISTER, organization)
    record_expiries(organization)
    return AuditRecord.objects.filter(organization=organization).order_by("-id")


def narrow(trail: QuerySet[AuditRecord], **filters: Any) -> QuerySet[AuditRecord]:
    """Applies those of `_LOOKUPS` that are not blank."""
    return trail.filter(**{_LOOKUPS[name]: value for name, value in filters.items() if value})


def record_expiries(organization: Organization | None = None) -> None:
    """Records what has expired since the last call, with the time at which it did."""
    if not any(_unrecorded(organization)):
        return
    clock = Actor(automatic=True)
    with writing():
        keys, invitations = _unrecorded(organization)
        for key in keys:
            detail = {"id": key.pk}
            audit.record(
                clock, key.organization_id, Action.KEY_EXPIRED, key.name, detail, time=key.expires_at
            )
        for each in invitations:
            each.delete()
            audit.record(
                clock, each.organization_id, Action.INVITATION_EXPIRED, each.email, time=each.expires_at
            )


def _unrecorded(organization: Organization | None) -> tuple[list[ApiKey], list[Invitation]]:
    past = {"expires_at__lte": timezone.now(), **({"organization": organization} if organization else {})}
    keys = {topics.key(key.pk): key for key in ApiKey.objects.filter(revoked_at=None, **past)}
    for record in AuditRecord.objects.filter(topic__in=keys, action=Action.KEY_EXPIRED):
        keys.pop(record.topic, None)
    return [*keys.values()], [*Invitation.objects.filter(**past)]
