"""Work that a worker does now and then, off every request's path."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from itertools import count

from django.contrib.sessions.backends.db import SessionStore

from imprint_client.errors import Unavailable
from registry.accounts import audit_log
from registry.catalog import usage
from registry.database.threads import in_thread
from registry.decisions import retention
from registry.evaluations.retention import prune_evaluations
from registry.server.middleware import refusal_for
from registry.transfer import uploads

TICK_SECONDS = 2
HOURLY: list[Callable[[], object]] = [
    audit_log.record_expiries,
    usage.prune,
    retention.forget_expired,
    prune_evaluations,
    uploads.prune,
    SessionStore.clear_expired,
]


async def run(tally: Callable[[], None]) -> None:
    for tick in count():
        await asyncio.sleep(TICK_SECONDS)
        tally()
        for chore in [usage.flush, *(HOURLY if tick % (3600 // TICK_SECONDS) == 30 else [])]:
            # A worker that had no thread to spare does the chore next time.
            with suppress(Unavailable):
                await in_thread(_attempt, chore)


def finish() -> None:
    _attempt(usage.flush)


def _attempt(chore: Callable[[], object]) -> None:
    try:
        chore()
    except Exception as error:
        refusal_for(error, chore.__name__)
