"""Django's SQLite backend, with what Imprint needs of it."""

import time
from typing import Any

from django.db import OperationalError
from django.db.backends.sqlite3 import base, features

from registry.database import deadlines, faults

# SQLite keeps no queue. A writer that waits looks whether the lock is free, ever more seldom, so it is made
# to start afresh after this long. It then looks at least twice in this time.
POLL_MILLISECONDS = 20


class DatabaseFeatures(features.DatabaseFeatures):
    # For RETURNING.
    minimum_database_version = (3, 35)

    @property
    def can_use_chunked_reads(self) -> bool:  # type: ignore[override]
        """Only in a transaction: a cursor that is left open would keep its connection in the past."""
        return self.connection.connection.in_transaction


class DatabaseWrapper(base.DatabaseWrapper):
    features_class = DatabaseFeatures
    # How long a transaction waits to begin, if not as long as any other.
    lock_seconds: float | None = None

    def get_connection_params(self) -> dict[str, Any]:
        return super().get_connection_params() | {"timeout": deadlines.transactions.lock}

    def rows(self, statement: str, parameters: tuple[Any, ...]) -> list[Any]:
        with self.cursor() as cursor:
            return cursor.execute(statement, parameters).fetchall()

    def set_autocommit(self, autocommit: bool, *args: Any, **kwargs: Any) -> None:
        if autocommit:
            return super().set_autocommit(autocommit, *args, **kwargs)
        self.ensure_connection()
        deadline = time.monotonic() + (self.lock_seconds or deadlines.transactions.lock)
        self.connection.execute(f"PRAGMA busy_timeout = {POLL_MILLISECONDS}")
        try:
            while True:
                try:
                    return super().set_autocommit(autocommit, *args, **kwargs)
                except OperationalError as error:
                    if not faults.is_lock_timeout(error) or time.monotonic() > deadline:
                        raise
                    # A busy database has done the connection no harm.
                    self.errors_occurred = False
        finally:
            self.connection.execute(f"PRAGMA busy_timeout = {deadlines.transactions.lock * 1000}")
