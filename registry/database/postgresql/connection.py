"""A connection whose every wait is watched, and which keeps nothing on the server if a pooler shares it."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, cast

import psycopg
from django.utils.functional import cached_property
from psycopg.conninfo import conninfo_attempts
from psycopg.pq import Format, TransactionStatus

from registry.database import deadlines, watchdog

BACKEND_PID = b"SELECT pg_backend_pid()"


def is_pooled(wire: Any, backend_pid: Any) -> bool:
    """Takes the result of BACKEND_PID. A pooler greets its clients with a process id that it made up."""
    return int(backend_pid.get_value(0, 0)) != wire.backend_pid


def connect(parameters: dict[str, Any]) -> "Connection":
    """Tries each address of each host, as psycopg would, but gives up once the database is silent."""
    failures = []
    for attempt in conninfo_attempts(parameters):
        if watchdog.silent:
            # The journal keeps trying. Each thread that did so too would only make its request wait.
            raise psycopg.OperationalError("the database is silent")
        try:
            return Connection.connect(**cast(Any, attempt))
        except psycopg.OperationalError as error:
            failures.append(str(error))
    raise psycopg.OperationalError("\n".join(dict.fromkeys(failures)))


class Connection(psycopg.Connection):
    def __init__(self, pgconn: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(pgconn, *args, **kwargs)
        self.watch = watchdog.Watch(pgconn.socket)
        # How long the next statement may take.
        self.deadline: float = deadlines.STATEMENT

    @cached_property
    def pooled(self) -> bool:
        """Whether the next transaction may run in another session, as it does behind PgBouncer."""
        return is_pooled(self.pgconn, self.run(BACKEND_PID))

    @cached_property
    def cursor_for(self) -> Callable[[str], psycopg.Cursor]:
        """One cursor for each statement, because a cursor that repeats itself reuses its adapters."""
        # This concerns no query of the ORM, whose cursors bind on the client and are never prepared.
        self.prepare_threshold = None if self.pooled else 0
        return lru_cache(self.prepared_max)(lambda statement: self._new_cursor())

    def _new_cursor(self) -> psycopg.Cursor:
        cursor, oid = psycopg.Cursor(self), psycopg.adapters.types["timestamptz"].oid
        # psycopg's own loader is written in C, and Django replaces it with a slower one.
        cursor.adapters.register_loader(oid, cast(Any, psycopg.adapters.get_loader(oid, Format.TEXT)))
        return cursor

    def lookup_deadline(self) -> float:
        # Within a transaction, a statement may wait for a lock.
        alone = self.pgconn.transaction_status == TransactionStatus.IDLE
        return deadlines.LOOKUP if alone else deadlines.STATEMENT

    def run(self, statements: bytes) -> Any:
        """Sends transaction control in one round trip, where a cursor would send its own BEGIN first."""
        self.watch.expect_answer(self.lookup_deadline())
        try:
            result = self.pgconn.exec_(statements)
        finally:
            self.watch.answered()
        if result.error_message:
            error = psycopg.errors.error_from_result(result)
            # An error with no SQLSTATE comes from libpq itself: the connection is gone.
            raise error if error.sqlstate else psycopg.OperationalError(str(error))
        return result

    def wait(self, *args: Any, **kwargs: Any) -> Any:
        """All that psycopg sends passes through here."""
        self.watch.expect_answer(self.deadline)
        try:
            return super().wait(*args, **kwargs)
        finally:
            self.deadline = deadlines.STATEMENT
            self.watch.answered()

    def close(self) -> None:
        super().close()
        self.watch.close()
