"""Withdrawing a version hides it from ranges and `latest`, and keeps pins working."""

from collections import defaultdict
from collections.abc import Iterable

from imprint_client.errors import Conflict, ErrorCode, Invalid
from imprint_core.compare.changes import Change
from registry.catalog import numbers, usage
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.breaking import Baseline, Proposal, audit_detail, require_acceptance
from registry.catalog.history import History
from registry.catalog.models import Entry, Version, Withdrawal
from registry.catalog.resolving import get_version
from registry.catalog.search import index_entry
from registry.database.transactions import writing
from registry.events import topics
from registry.events.audit import Action
from registry.events.models import AuditRecord


def withdraw(access: Access, name: str, number: str, reason: str) -> Version:
    """Never refused for a break: it is the way back from a bad version. `withdrawal_breaks` tells of them."""
    access.require(RegistryPermission.PUBLISH)
    if not reason.strip():
        message = "Give a reason, for those who use this version."
        raise Invalid(ErrorCode.INVALID_REQUEST, message, {"field": "reason"})
    with writing():
        version = get_version(access, name, numbers.clean_number(number))
        if labels := [label.name for label in version.labels.all()]:
            message = f"{version.ref} is labelled {', '.join(labels)}. Move or remove that first."
            raise Conflict(ErrorCode.VERSION_LABELLED, message, {"labels": labels})
        if not version.withdrawn or version.withdrawal.reason != reason:
            withdrawal, _ = Withdrawal.objects.update_or_create(version=version, defaults={"reason": reason})
            _update_latest(version, withdrawal)
            access.record(Action.VERSION_WITHDRAWN, version.ref, {"reason": reason})
    return version


def restore(access: Access, name: str, number: str, accept_breaking: bool = False) -> Version:
    access.require(RegistryPermission.PUBLISH)
    with writing():
        version = get_version(access, name, numbers.clean_number(number))
        if version.withdrawn:
            breaks = restoring_breaks(access, version)
            way_out = "Publish a changed copy under a major number"
            require_acceptance(access, breaks, accept_breaking, f"Restoring {version.number}", way_out)
            Withdrawal.objects.filter(version=version).delete()
            _update_latest(version, None)
            access.record(Action.VERSION_RESTORED, version.ref, audit_detail(breaks))
    return version


def withdrawal_breaks(access: Access, version: Version) -> list[Change]:
    """What may break for the callers whom withdrawing this version sends to another."""
    access.require(RegistryPermission.OBSERVE)
    leaving, callers = Baseline(version.number, version.content), usage.tool_callers(version.entry)
    standing = version.entry.versions.filter(withdrawal=None).order_by("-position")
    beneath = standing.filter(position__lt=version.position).first()
    above = standing.filter(position__gt=version.position).last()
    moves, breaks = usage.moved_by_withdrawal(access, version, callers), []
    # `latest`, a caret or a tilde range moves if it holds both of the two, and nothing above them.
    if beneath and not (above and _closeness(version, above) >= _closeness(version, beneath)):
        breaks = Proposal(beneath.content, callers).within_reach_of(beneath.number).breaks_from(leaving)
        moves = [move for move in moves if move.to != beneath.number]
    # Known callers may go elsewhere: Langfuse's `latest` follows the order of creation.
    for target in standing.filter(number__in=[move.to for move in moves]):
        moved = [move.usage for move in moves if move.to == target.number]
        breaks += Proposal(target.content).breaks_for(moved, leaving)
    return breaks


def restoring_breaks(access: Access, version: Version) -> list[Change]:
    """A version that comes back moves callers just as publishing it would."""
    access.require(RegistryPermission.OBSERVE)
    proposal = Proposal(version.content, usage.tool_callers(version.entry))
    return History.of(version.entry).breaks(version.number, proposal)


def withdrawal_history(
    access: Access, entry: Entry, versions: Iterable[Version]
) -> dict[str, list[AuditRecord]]:
    """Who withdrew and restored each number, oldest first. Show `actor_name`: `actor` holds an address."""
    access.require(RegistryPermission.OBSERVE)
    records = AuditRecord.objects.filter(
        topic=topics.entry(access.registry.slug, entry.name),
        action__in=[Action.VERSION_WITHDRAWN, Action.VERSION_RESTORED],
        target__in=[f"{entry.ref}@{version.number}" for version in versions],
    )
    found = defaultdict(list)
    for record in sorted(records, key=lambda record: record.pk):
        found[record.target.rpartition("@")[2]].append(record)
    return found


def _closeness(one: Version, other: Version) -> int:
    """2 for numbers of one minor, 1 for those of one major, and otherwise 0."""
    ours, theirs = one.number.split("."), other.number.split(".")
    return (ours[:1] == theirs[:1]) + (ours[:2] == theirs[:2])


def _update_latest(version: Version, withdrawal: Withdrawal | None) -> None:
    version.cache_withdrawal(withdrawal)
    entry = version.entry
    entry.latest = entry.versions.filter(withdrawal=None).order_by("-position").first()
    entry.save(update_fields=["latest"])
    index_entry(entry)
