"""Writing the audit trail."""

from datetime import datetime
from typing import Any

from django.utils import timezone

from registry.accounts.actors import Actor
from registry.accounts.models import AuditRecord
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
    time: datetime | None = None,
) -> None:
    """Call inside `writing()`, with the change itself."""
    sql.insert(
        AuditRecord(
            organization_id=organization_id,
            time=time or timezone.now(),
            actor=actor.identity,
            actor_name=actor.name,
            action=action,
            target=target,
            detail=detail or {},
            registry=registry,
            topic=topic,
        )
    )
