"""How often each decision came out. Whole days and hours come from tallies, the odd minutes from the log."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, cast

from django.db.models import Count, Max, Q, Sum, Value

from imprint_client.errors import ErrorCode, Invalid
from imprint_core.content.models import DecisionSchema
from registry.catalog.access import Access
from registry.catalog.entries import get_entry
from registry.catalog.models import Version
from registry.database.transactions import snapshot
from registry.decisions import clock
from registry.decisions.clock import DAY, HOUR
from registry.decisions.deciding import require_schema
from registry.decisions.log import observing_organization
from registry.decisions.models import FAILED, Record, Tally

INTERVALS = {"hour": HOUR, "day": DAY}
MAX_HOURLY_DAYS = 92
# The highest versions are listed even when nothing was decided with them.
IDLE_VERSIONS = 20

# Version, outcome, start, count, timed, the sum of latencies and their maximum.
Row = tuple[int, str, int, int, int, int, int]


@dataclass
class Counts:
    """The statistics of one version. Failures count as the outcome `FAILED`."""

    version: Version
    outcomes: dict[str, int]
    series: dict[int, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))
    timed: int = 0
    latency_sum: int = 0
    latency_max: int = 0

    @property
    def total(self) -> int:
        return sum(self.outcomes.values())

    @property
    def latency(self) -> dict[str, float] | None:
        if not self.timed:
            return None
        return {"mean": round(self.latency_sum / self.timed, 1), "max": self.latency_max}

    def as_json(self) -> dict[str, Any]:
        def split(counts: dict[str, int]) -> dict[str, Any]:
            decisions = {outcome: count for outcome, count in counts.items() if outcome != FAILED}
            return {"total": sum(counts.values()), "failures": counts.get(FAILED, 0), "decisions": decisions}

        return {
            "version": self.version.number,
            "contentHash": self.version.content_hash,
            **split(self.outcomes),
            "latencyMs": self.latency,
            "series": [{"time": clock.iso(at), **split(self.series[at])} for at in sorted(self.series)],
        }


def default_interval(since: datetime | None, until: datetime | None) -> str:
    return "hour" if since and _length(since, until) <= 3 * DAY else "day"


def count_decisions(
    access: Access, name: str, since: datetime | None, until: datetime | None, interval: str
) -> list[Counts]:
    """From `since` up to but not including `until`, highest version first."""
    organization_id = observing_organization(access)
    entry = get_entry(access, name)
    require_schema(entry)
    span = INTERVALS[interval]
    if span == HOUR and (since is None or _length(since, until) > MAX_HOURLY_DAYS * DAY):
        message = f"A series by the hour needs `since`, and covers at most {MAX_HOURLY_DAYS} days."
        raise Invalid(ErrorCode.INVALID_REQUEST, message)
    low = clock.bound(since) or 0
    high = clock.ceiling(clock.now(), DAY) + 2 * DAY if until is None else clock.bound(until) or 0
    with snapshot():
        rows = list(_rows(Q(entry=entry, organization_id=organization_id), low, high, span))
    highest = entry.versions.order_by("-position").values_list("pk", flat=True)[:IDLE_VERSIONS]
    versions = entry.versions.filter(pk__in={*highest, *(row[0] for row in rows)}).order_by("-position")
    outcomes = {each: [*cast(DecisionSchema, each.parsed).outcomes, FAILED] for each in versions}
    counted = {each.pk: Counts(each, dict.fromkeys(names, 0)) for each, names in outcomes.items()}
    for version_id, outcome, start, count, timed, latency_sum, latency_max in rows:
        counts = counted[version_id]
        counts.outcomes[outcome] += count
        bucket = counts.series[clock.floor(start, span)]
        bucket[outcome] = bucket.get(outcome, 0) + count
        if outcome != FAILED:
            counts.timed += timed
            counts.latency_sum += latency_sum
            counts.latency_max = max(counts.latency_max, latency_max)
    return list(counted.values())


def _length(since: datetime, until: datetime | None) -> int:
    return (clock.milliseconds(until) if until else clock.now()) - clock.milliseconds(since)


def _rows(scope: Q, low: int, high: int, span: int) -> Iterator[Row]:
    """Covers the period with whole spans, and what is left at each end with hours or with records."""
    first, last = clock.ceiling(low, span), clock.floor(high, span)
    if first < last:
        yield from _tallied(scope, span, first, last)
    for start, end in [(low, first), (last, high)] if first <= last else [(low, high)]:
        if start < end:
            yield from _rows(scope, start, end, HOUR) if span == DAY else _part_of_hour(scope, start, end)


def _tallied(scope: Q, span: int, low: int, high: int) -> Iterable[Row]:
    tallies = Tally.objects.filter(scope, span=span, start__gte=low, start__lt=high)
    return tallies.values_list("version", "outcome", "start", "count", "timed", "latency_sum", "latency_max")


def _part_of_hour(scope: Q, low: int, high: int) -> Iterable[Row]:
    hour = clock.floor(low, HOUR)
    records = Record.objects.filter(scope)
    if not records.filter(time__gte=hour, time__lt=hour + HOUR).exists():
        # The hour is empty or pruned. Its tally cannot be split, so it counts whole.
        return _tallied(scope, HOUR, hour, hour + HOUR)
    groups = records.filter(time__gte=low, time__lt=high).values_list("version", "outcome", Value(hour))
    sums = Count("pk"), Count("latency_ms"), Sum("latency_ms", default=0), Max("latency_ms", default=0)
    return groups.annotate(*sums)
