"""Who uses what: counted in memory, written off the request's path."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice

from django.db import OperationalError, connection, transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

from imprint_client.references import Number, format_number, parse_number, parse_selector
from registry.accounts.models import ApiKey
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.breaking import Audience
from registry.catalog.models import Entry, Protocol, Usage, Version
from registry.catalog.resolving import Resolved
from registry.database import sql
from registry.database.transactions import impatient

KEPT = timedelta(days=30)
# Past this many different uses between two writes, new ones go uncounted.
MAX_PENDING = 5000

# Entry, key, selector, protocol, version.
Use = tuple[int, int, str, str, int]

_UPSERT = """
    INSERT INTO catalog_usage (entry_id, key_id, selector, protocol, version_id, count, last_seen)
    VALUES (%s, %s, %s, %s, %s, %s, %s)
    ON CONFLICT (entry_id, key_id, selector, protocol) DO UPDATE SET
        count = catalog_usage.count + excluded.count,
        version_id = CASE WHEN excluded.last_seen > catalog_usage.last_seen
                     THEN excluded.version_id ELSE catalog_usage.version_id END,
        last_seen = CASE WHEN excluded.last_seen > catalog_usage.last_seen
                    THEN excluded.last_seen ELSE catalog_usage.last_seen END"""

_ANY_OTHER_TOOL = "SELECT 1 FROM catalog_usage WHERE entry_id = %s AND protocol <> 'imprint' LIMIT 1"
_KNOWN = "SELECT 1 FROM catalog_usage WHERE entry_id = %s AND key_id = %s AND selector = %s AND protocol = %s"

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
    if use is not None and not sql.rows(_KNOWN, *use[:4]):
        # The fetch matters more than the record, which the next flush writes anyway.
        with suppress(OperationalError), impatient():
            sql.rows(_UPSERT, *use, 0, connection.ops.adapt_datetimefield_value(timezone.now()))


def note_key(key_id: int) -> None:
    _keys_seen.add(key_id)


def flush() -> None:
    # Sorted, so that two workers lock rows in the same order.
    uses = sorted((use, _pending.pop(use)) for use in list(_pending))
    keys = sorted(_keys_seen.pop() for _ in range(len(_keys_seen)))
    if not uses and not keys:
        return
    adapt = connection.ops.adapt_datetimefield_value
    with transaction.atomic(), connection.cursor() as cursor:
        for key_id in keys:
            ApiKey.objects.filter(pk=key_id).update(last_used_at=timezone.now())
        cursor.executemany(
            _UPSERT, [(*use, times, adapt(datetime.fromtimestamp(at, UTC))) for use, (times, at) in uses]
        )


def prune() -> None:
    Usage.objects.filter(last_seen__lt=timezone.now() - KEPT).delete()


def callers(access: Access, entry: Entry) -> list[Usage]:
    """Which working keys asked for which selector lately, and what they got. Most recent first."""
    access.require(RegistryPermission.OBSERVE)
    return list(_lately(entry).order_by("-last_seen")[:500])


def audience(
    access: Access, entry: Entry | None, protocol: str = Protocol.IMPRINT, label: str | None = None
) -> Audience:
    """Those who ask for a label. With none, all who have not pinned a version, and so may get a new one."""

    def follows(usage: Usage) -> bool:
        if label is not None:
            return usage.selector == label
        return parse_selector(usage.selector).kind not in ("exact", "fingerprint")

    def find_callers() -> Iterable[Usage]:
        access.require(RegistryPermission.OBSERVE)
        # Every publish asks, and most entries have none.
        if entry is None or not sql.rows(_ANY_OTHER_TOOL, entry.pk):
            return ()
        return filter(follows, _lately(entry).exclude(protocol=Protocol.IMPRINT))

    return Audience(find_callers, protocol)


def moved_by_publish(access: Access, entry: Entry, number: str) -> list[Move]:
    """Callers whom publishing, or restoring, this number would move to it."""
    new = parse_number(number)
    return [Move(usage, number) for usage, matches in _floating(access, entry) if _tops(usage, new, matches)]


def moved_by_withdrawal(access: Access, version: Version) -> list[Move]:
    gone = parse_number(version.number)
    moves = []
    for usage, matches in _floating(access, version.entry):
        if usage.follows_last_created:
            matches = _created_last(version.entry)
        if matches[:1] == [gone]:
            moves.append(Move(usage, format_number(matches[1]) if matches[1:] else None))
    return moves


def moved_by_label(access: Access, entry: Entry, label: str, number: str | None) -> list[Move]:
    return [Move(usage, number) for usage in callers(access, entry) if usage.selector == label]


def standing_numbers(entry: Entry) -> list[Number]:
    """Those that ranges can match, highest first."""
    standing = entry.versions.filter(withdrawal=None).order_by("-position").values_list("number", flat=True)
    return [parse_number(number) for number in standing]


def _created_last(entry: Entry) -> list[Number]:
    standing = entry.versions.filter(withdrawal=None).annotate(integer=Max("aliases__number"))
    return [parse_number(each) for each in standing.order_by("-integer").values_list("number", flat=True)[:2]]


def _lately(entry: Entry) -> QuerySet[Usage]:
    now = timezone.now()
    lately = entry.usage.filter(key__revoked_at=None, last_seen__gte=now - KEPT)
    working = lately.exclude(key__expires_at__lte=now)
    return working.select_related("key", "version").defer("version__canonical", "version__typed")


def _tops(usage: Usage, new: Number, matches: list[Number]) -> bool:
    if usage.follows_last_created:
        return True
    return parse_selector(usage.selector).matches(new) and all(new > other for other in matches)


def _floating(access: Access, entry: Entry) -> list[tuple[Usage, list[Number]]]:
    """Callers on `latest` or a range, each with their two highest matches today."""
    wanted = [(usage, parse_selector(usage.selector)) for usage in callers(access, entry)]
    wanted = [(usage, selector) for usage, selector in wanted if selector.kind in ("latest", "range")]
    if not wanted:
        return []
    numbers = standing_numbers(entry)
    return [(usage, list(islice(filter(selector.matches, numbers), 2))) for usage, selector in wanted]
