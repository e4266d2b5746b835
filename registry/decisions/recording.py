"""Writes records and their tallies in one transaction, which is why statistics equal the log."""

import asyncio
import contextvars
import secrets
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from django.db import transaction

from registry.catalog.models import Version
from registry.database.threads import in_thread
from registry.decisions import clock, queries
from registry.decisions.models import Record

# For each event loop: the records that wait for the next write, and the task that will write them.
_next: dict[asyncio.AbstractEventLoop, tuple[list[Record], asyncio.Task[None]]] = {}
_locks: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()


def new_record(organization_id: int, version: Version, **fields: Any) -> Record:
    now = clock.now()
    # Ids that rise with time keep their index's writes on one page.
    defaults = {"public_id": f"dec_{now:011x}{secrets.token_hex(8)}", "time": now}
    about = {"registry_id": version.entry.registry_id, "entry_id": version.entry_id, "version_id": version.pk}
    return Record(organization_id=organization_id, kind=version.content["kind"], **about, **defaults | fields)


def append(records: Iterable[Record]) -> None:
    """Sets each record's `pk`. One whose id or retry key is in the log already is skipped, and gets none."""
    # In a fixed order, so that two transactions never wait for each other's keys.
    ordered = sorted(records, key=lambda record: (record.organization_id, record.retry_key, record.public_id))
    with transaction.atomic(savepoint=False):
        ids = queries.insert_records(ordered)
        for record in ordered:
            record.pk = ids.pop((record.organization_id, record.public_id), None)
        queries.add_tallies(_tallies(record for record in ordered if record.pk))


async def commit(record: Record) -> None:
    """Returns once the record is on disk. Those that arrive during one write share the next."""
    loop = asyncio.get_running_loop()
    if loop not in _next:
        # A batch holds the records of many callers, so with a context of its own it takes the turn of none.
        _next[loop] = [], loop.create_task(_write_next(loop), context=contextvars.Context())
    records, writing = _next[loop]
    records.append(record)
    # Shielded, so that a caller who hangs up does not cancel the others' write.
    await asyncio.shield(writing)


async def _write_next(loop: asyncio.AbstractEventLoop) -> None:
    async with _locks.setdefault(loop, asyncio.Lock()):
        await in_thread(append, _next.pop(loop)[0])


def _tallies(records: Iterable[Record]) -> list[list[Any]]:
    latencies: dict[tuple[Any, ...], list[int | None]] = {}
    for record in records:
        for span in (clock.HOUR, clock.DAY):
            start = clock.floor(record.time, span)
            key = (record.entry_id, record.organization_id, span, start, record.version_id, record.outcome)
            latencies.setdefault(key, []).append(record.latency_ms)
    rows = []
    for key in sorted(latencies):
        timed = [latency for latency in latencies[key] if latency is not None]
        rows.append([*key, len(latencies[key]), len(timed), sum(timed), max(timed, default=0)])
    return rows
