"""The kinds of transaction: the one writer, a reader of one moment, and a write that can be left out."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import OperationalError, connections, transaction

from registry.database import deadlines, faults, sql
from registry.database.sqlite.base import POLL_MILLISECONDS

WRITER_LOCK = 0x696D7072
# A writer leaves the queue this often and joins it again. The writers of a frozen server do not come
# back, so they are not each given the lock in turn.
_QUEUE_SECONDS = 2
_WAIT_FOR_LOCK = b"""SAVEPOINT queue; SET LOCAL lock_timeout = '%ds'; SELECT pg_advisory_xact_lock(%d);
    SET LOCAL lock_timeout = '%ds'; RELEASE queue"""
# After holding SQLite's lock for this long, a writer leaves it free until those who wait have looked.
_LONG_HOLD_SECONDS = 0.1
_IMPATIENT_SECONDS = 0.5


@contextmanager
def writing() -> Iterator[None]:
    """A transaction that no other audited write overlaps, on any server.

    Audit records are numbered inside it, so they commit in the order of their numbers. The answer
    cache and the change feed rely on that. SQLite's IMMEDIATE transactions give it without a lock.
    """
    database: Any = connections["default"]
    if database.vendor == "postgresql":
        with transaction.atomic():
            nested = database.holds_writer_lock
            if not (nested or sql.rows("SELECT pg_try_advisory_xact_lock(%s)", WRITER_LOCK)[0][0]):
                _wait_for_lock(database)
            database.holds_writer_lock = True
            try:
                yield
            finally:
                database.holds_writer_lock = nested
    else:
        with transaction.atomic():
            began = time.monotonic()
            yield
        if not database.in_atomic_block and time.monotonic() - began > _LONG_HOLD_SECONDS:
            time.sleep(POLL_MILLISECONDS / 1000)


@contextmanager
def snapshot() -> Iterator[None]:
    """Reads that all see the same moment and hold up no writer."""
    database: Any = connections["default"]
    if database.in_atomic_block:
        yield
    elif database.vendor == "postgresql":
        with transaction.atomic():
            database.run(
                b"SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY; "
                b"SET LOCAL idle_in_transaction_session_timeout = '%ds'" % deadlines.LONG_JOB
            )
            yield
    else:
        sql.rows("BEGIN DEFERRED")
        try:
            yield
        finally:
            database.connection.rollback()


@contextmanager
def impatient() -> Iterator[None]:
    """A transaction that raises OperationalError rather than wait long for a lock, for a read's own notes."""
    database: Any = connections["default"]
    if database.vendor == "postgresql":
        with transaction.atomic():
            database.run(b"SET LOCAL lock_timeout = %d" % (_IMPATIENT_SECONDS * 1000))
            yield
    else:
        database.lock_seconds = _IMPATIENT_SECONDS
        try:
            with transaction.atomic():
                yield
        finally:
            database.lock_seconds = None


def _wait_for_lock(database: Any) -> None:
    seconds = deadlines.transactions.lock
    deadline = time.monotonic() + seconds
    while True:
        try:
            return database.run(_WAIT_FOR_LOCK % (_QUEUE_SECONDS, WRITER_LOCK, seconds))
        except OperationalError as error:
            if not faults.is_lock_timeout(error) or time.monotonic() >= deadline:
                raise
            database.run(b"ROLLBACK TO queue; RELEASE queue")
