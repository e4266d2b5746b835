"""Writing the audit trail. Each action says which cached answers it outdates, so no writer can forget to."""

from collections.abc import Callable
from datetime import datetime
from enum import StrEnum
from typing import Any, Protocol

from django.utils import timezone

from registry.database import sql
from registry.events import topics
from registry.events.models import AuditRecord


class Actor(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def identity(self) -> str: ...


def _entry(record: AuditRecord) -> str:
    return topics.ENTRY + record.target.partition("@")[0]


def _registry(record: AuditRecord) -> str:
    # Of a registry's settings, only its visibility bears on an answer.
    return topics.registry(record.registry) if "visibility" in record.detail else ""


def _key(record: AuditRecord) -> str:
    return topics.key(record.detail["id"])


def _people(record: AuditRecord) -> str:
    return topics.people(record.organization_id)


def _nothing(record: AuditRecord) -> str:
    return ""


class Action(StrEnum):
    """The text that is stored, and the function that finds in a record the topic that it outdates."""

    outdates: Callable[[AuditRecord], str]

    def __new__(cls, text: str, outdates: Callable[[AuditRecord], str]) -> "Action":
        action = str.__new__(cls, text)
        action._value_, action.outdates = text, outdates
        return action

    VERSION_PUBLISHED = "version.published", _entry
    VERSION_WITHDRAWN = "version.withdrawn", _entry
    VERSION_RESTORED = "version.restored", _entry
    VERSION_MARKED = "version.marked", _entry
    LABEL_MOVED = "label.moved", _entry
    LABEL_REMOVED = "label.removed", _entry
    ALIAS_ADDED = "alias.added", _entry
    ENTRY_DESCRIBED = "entry.described", _entry
    REGISTRY_CREATED = "registry.created", _registry
    REGISTRY_CHANGED = "registry.changed", _registry
    KEY_REVOKED = "key.revoked", _key
    KEY_EXPIRED = "key.expired", _key
    GRANT_GIVEN = "grant.given", _people
    GRANT_REMOVED = "grant.removed", _people
    MEMBER_REMOVED = "member.removed", _people
    TEAM_JOINED = "team.joined", _people
    TEAM_LEFT = "team.left", _people
    TEAM_DELETED = "team.deleted", _people
    ORGANIZATION_CREATED = "organization.created", _nothing
    ORGANIZATION_CHANGED = "organization.changed", _nothing
    KEY_CREATED = "key.created", _nothing
    TEAM_CREATED = "team.created", _nothing
    INVITATION_CREATED = "invitation.created", _nothing
    INVITATION_CANCELLED = "invitation.cancelled", _nothing
    INVITATION_EXPIRED = "invitation.expired", _nothing
    MEMBER_ADDED = "member.added", _nothing
    MEMBER_CHANGED = "member.changed", _nothing
    MEMBER_LINKED = "member.linked", _nothing
    MEMBER_RENAMED = "member.renamed", _nothing
    MEMBER_PASSWORD_CHANGED = "member.password_changed", _nothing
    MEMBER_RESET_LINK_MADE = "member.reset_link_made", _nothing
    MEMBER_RESET = "member.reset", _nothing
    DRAFT_PUBLISHED = "draft.published", _nothing
    DRAFT_DISCARDED = "draft.discarded", _nothing
    DRAFT_RESTORED = "draft.restored", _nothing
    DRAFT_HISTORY_ERASED = "draft.history_erased", _nothing
    CHECKS_CHANGED = "checks.changed", _nothing
    EXAMPLES_ADDED = "examples.added", _nothing
    EXAMPLES_CHANGED = "examples.changed", _nothing
    EXAMPLES_REMOVED = "examples.removed", _nothing
    DECISIONS_PRUNED = "decisions.pruned", _nothing
    PACKAGE_PUBLISHED = "package.published", _nothing
    PLAN_SUBMITTED = "plan.submitted", _nothing
    AGENT_ACTIVATED = "agent.activated", _nothing
    AGENT_DEPLOYED = "agent.deployed", _nothing
    AGENT_PROMOTED = "agent.promoted", _nothing
    AGENT_ROLLED_BACK = "agent.rolled_back", _nothing


def record(
    actor: Actor,
    organization_id: int,
    action: Action,
    target: str,
    detail: dict[str, Any] | None = None,
    *,
    registry: str = "",
    time: datetime | None = None,
    unpublished: bool = False,
) -> None:
    """Call inside `writing()`, with the change itself.

    An `unpublished` entry has no answers to outdate, and the feed must not reveal its name.
    """
    event = AuditRecord(
        organization_id=organization_id,
        time=time or timezone.now(),
        actor=actor.identity,
        actor_name=actor.name,
        action=action.value,
        target=target,
        detail=detail or {},
        registry=registry,
    )
    event.topic = "" if unpublished else action.outdates(event)
    sql.write(*sql.insertion(event))
