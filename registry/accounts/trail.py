"""Reading the audit trail."""

from datetime import datetime

from django.db.models import QuerySet

from registry.accounts.actors import Actor, OrgPermission
from registry.accounts.lapses import record_expiries
from registry.accounts.models import AuditRecord, Organization


def organization_trail(actor: Actor, organization: Organization) -> QuerySet[AuditRecord]:
    actor.require(OrgPermission.ADMINISTER, organization)
    record_expiries(organization)
    return AuditRecord.objects.filter(organization=organization).order_by("-id")


def narrow(
    trail: QuerySet[AuditRecord],
    *,
    actor: str = "",
    action: str = "",
    registry: str = "",
    since: datetime | None = None,
    until: datetime | None = None,
) -> QuerySet[AuditRecord]:
    """Filters a trail. An action may be given by its start, such as `label`."""
    wanted = {
        "actor__icontains": actor,
        "action__startswith": action,
        "registry": registry,
        "time__gte": since,
        "time__lt": until,
    }
    return trail.filter(**{lookup: value for lookup, value in wanted.items() if value})
