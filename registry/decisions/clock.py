"""The log keeps time as milliseconds since 1970, which makes small indexes and exact buckets."""

import time
from datetime import UTC, datetime, timedelta

HOUR = 3_600_000
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def now() -> int:
    return time.time_ns() // 1_000_000


def milliseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


def bound(moment: datetime | None) -> int | None:
    """The first millisecond that is not before this moment."""
    return None if moment is None else -((_EPOCH - moment) // _MILLISECOND)


def moment(at: int) -> datetime:
    return _EPOCH + at * _MILLISECOND


def iso(at: int) -> str:
    return moment(at).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def floor(at: int, span: int) -> int:
    return at - at % span


def ceiling(at: int, span: int) -> int:
    return at + -at % span
