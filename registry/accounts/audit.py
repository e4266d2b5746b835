"""The audit trail."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from registry.accounts.actors import Actor, Duty
from registry.accounts.models import AuditRecord, Organization
from registry.database import sql


def record(
    actor: Actor,
    organization_id: int,
    action: str,
    target: str,
    detail: dict[str, Any] | None = None,
    *,
    registry: str = "",
    topic: str = "",
) -> None:
    """Call inside `writing()`, with the change itself."""
    sql.insert(
        AuditRecord(
            organization_id=organization_id,
            actor=actor.identity,
            actor_name=actor.name,
            action=action,
            target=target,
            detail=detail or {},
            registry=registry,
            topic=topic,
        )
    )


def organization_trail(actor: Actor, organization: Organization) -> QuerySet[AuditRecord]:
    actor.require(Duty.ADMINISTER, organization)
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
