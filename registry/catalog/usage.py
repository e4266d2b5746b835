"""Who uses what: counted in memory, written off the request's path."""

import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from django.db import OperationalError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from imprint_client.references import Number, format_number, parse_number, parse_selector
from registry.accounts.models import ApiKey
from registry.catalog import queries
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.models import Entry, Protocol, Usage, Version
from registry.catalog.queries import Use
from registry.catalog.resolving import Resolved
from registry.database.transactions import impatient

KEPT = timedelta(days=30)
# Past this many different uses between two writes, new ones go uncounted.
MAX_PENDING = 5000

_pending: dict[Use, tuple[int, float]] = {}
_keys_seen: set[int] = set()


@dataclass
class Move:
    """A caller who would get another version, or none."""

    usage: Usage
    to: str | None


def use_of(resolved: Resolved, protocol: Protocol = Protocol.IMPRINT) -> Use | None:
    """Only the organization's own keys count: another's are not its to see."""
    key, version = resolved.access.actor.key, resolved.version
    if key is None or not resolved.access.insider:
        return None
    return version.entry_id, key.pk, resolved.selector.text, protocol.value, version.pk


def count(use: Use | None, times: int = 1, at: float = 0) -> None:
    if use is not None and (use in _pending or len(_pending) < MAX_PENDING):
        _pending[use] = (_pending.get(use, (0, 0))[0] + times, at or time.time())


def introduce(use: Use | None) -> None:
    """Writes a new caller at once. Whether a change is a break may depend on it, on any worker."""
    if use is not None and not queries.is_counted(use):
        # The fetch matters more than the record, which the next flush writes anyway.
        with suppress(OperationalError), impatient():
            queries.add_usage([(use, 0, timezone.now())])


def note_key(key_id: int) -> None:
    _keys_seen.add(key_id)


def flush() -> None:
    # Sorted, so that two workers lock rows in the same order.
    uses = sorted((use, _pending.pop(use)) for use in list(_pending))
    keys = sorted(_keys_seen.pop() for _ in range(len(_keys_seen)))
    if not uses and not keys:
        return
    with transaction.atomic():
        for key_id in keys:
            ApiKey.objects.filter(pk=key_id).update(last_used_at=timezone.now())
        queries.add_usage([(use, times, datetime.fromtimestamp(at, UTC)) for use, (times, at) in uses])


def prune() -> None:
    Usage.objects.filter(last_seen__lt=timezone.now() - KEPT).delete()


def callers(access: Access, entry: Entry) -> list[Usage]:
    """Which working keys asked for which selector lately, and what they got. Most recent first."""
    access.require(RegistryPermission.OBSERVE)
    return list(_lately(entry).order_by("-last_seen")[:500])


def tool_callers(entry: Entry, label: str | None = None) -> list[Usage]:
    """Those who ask through another tool for a label. With none, all who have not pinned a version."""
    # Every move asks, and most entries have none.
    if not queries.has_tool_callers(entry):
        return []
    found = _lately(entry).exclude(protocol=Protocol.IMPRINT)
    if label is not None:
        return list(found.filter(selector=label))
    return [each for each in found if parse_selector(each.selector).kind not in ("exact", "fingerprint")]


def moved_by_publish(access: Access, entry: Entry, number: str) -> list[Move]:
    """Callers whom publishing, or restoring, this number would move to it."""
    floating = _floating(callers(access, entry))
    after = sorted([parse_number(number), *standing_numbers(entry)], reverse=True)
    return [Move(use, number) for use in floating if use.follows_last_created or _gets(use, after) == number]


def moved_by_withdrawal(access: Access, version: Version, among: list[Usage] | None = None) -> list[Move]:
    """Where the callers who get this version go without it. It may be withdrawn already."""
    floating = _floating(callers(access, version.entry) if among is None else among)
    if not floating:
        return []
    gone = parse_number(version.number)
    after = [each for each in standing_numbers(version.entry) if each != gone]
    before = sorted([gone, *after], reverse=True)
    fallback = queries.last_created(version.entry_id, without_id=version.pk)
    newest = version.entry.version_aliases.filter(version__in=[version, fallback]).latest("number")
    moves = []
    for each in floating:
        if not each.follows_last_created and _gets(each, before) == version.number:
            moves.append(Move(each, _gets(each, after)))
        elif each.follows_last_created and newest.version_id == version.pk:
            moves.append(Move(each, fallback.number if fallback else None))
    return moves


def moved_by_label(access: Access, entry: Entry, label: str, number: str | None) -> list[Move]:
    return [Move(usage, number) for usage in callers(access, entry) if usage.selector == label]


def standing_numbers(entry: Entry) -> list[Number]:
    """Those that ranges can match, highest first."""
    standing = entry.versions.filter(withdrawal=None).order_by("-position").values_list("number", flat=True)
    return [parse_number(number) for number in standing]


def _lately(entry: Entry) -> QuerySet[Usage]:
    now = timezone.now()
    lately = entry.usage.filter(key__revoked_at=None, last_seen__gte=now - KEPT)
    working = lately.exclude(key__expires_at__lte=now)
    return working.select_related("key", "version").defer("version__canonical", "version__typed")


def _floating(among: list[Usage]) -> list[Usage]:
    return [each for each in among if parse_selector(each.selector).kind in ("latest", "range")]


def _gets(caller: Usage, highest_first: list[Number]) -> str | None:
    return next(map(format_number, filter(parse_selector(caller.selector).matches, highest_first)), None)
