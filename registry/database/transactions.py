"""The two kinds of transaction: the one writer, and a reader of one moment."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connections, transaction

from registry.database import sql

_WRITER_LOCK = 0x696D7072


@contextmanager
def writing() -> Iterator[None]:
    """A transaction that no other audited write overlaps, on any server.

    Audit records are numbered inside it, so they commit in the order of their numbers. The answer
    cache and the change feed rely on that. SQLite's IMMEDIATE transactions give it without a lock.
    """
    with transaction.atomic():
        if connections["default"].vendor == "postgresql":
            sql.rows("SELECT pg_advisory_xact_lock(%s)", _WRITER_LOCK)
        yield


@contextmanager
def snapshot() -> Iterator[None]:
    """Reads that all see the same moment and hold up no writer."""
    database: Any = connections["default"]
    if database.in_atomic_block:
        yield
    elif database.vendor == "postgresql":
        with transaction.atomic():
            sql.rows("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
    else:
        sql.rows("BEGIN DEFERRED")
        try:
            yield
        finally:
            database.connection.rollback()
