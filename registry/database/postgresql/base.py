"""Django's PostgreSQL backend, with deadlines, and safe behind a pooler in transaction mode."""

import time
from typing import Any

import psycopg
from django.db.backends.postgresql import base, operations

from registry.database import deadlines
from registry.database.postgresql.connection import Connection, connect

# SET LOCAL, because a pooler refuses options at the start, and lends a session to others afterwards.
# The TCP limit is for a process that froze in the middle of a long answer, and so is not idle.
_BEGIN = b"""BEGIN; SET LOCAL idle_in_transaction_session_timeout = '%(idle)ds';
    SET LOCAL tcp_user_timeout = '%(idle)ds'; SET LOCAL lock_timeout = '%(lock)ds'"""
# After this long unused, a connection is looked at before it is trusted. After the longer time it is tried,
# which also keeps a time-out for idle connections from striking just as the request begins.
_LOOK_AFTER_SECONDS = 0.005
_TRY_AFTER_SECONDS = 0.25


class DatabaseOperations(operations.DatabaseOperations):
    def last_executed_query(self, cursor: Any, sql: Any, params: Any) -> str:
        # psycopg does not keep the text of a prepared statement.
        return super().last_executed_query(cursor, sql, params) or sql


class DatabaseWrapper(base.DatabaseWrapper):
    ops_class = DatabaseOperations
    holds_writer_lock = False

    def get_new_connection(self, conn_params: dict[str, Any]) -> Connection:
        self.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
        return connect(conn_params)

    def init_connection_state(self) -> None:
        with self.wrap_database_errors:
            if not self.connection.pooled and deadlines.transactions is deadlines.IN_A_SERVER:
                # PostgreSQL would go on working, or waiting, for a connection that the watchdog has cut.
                self.connection.run(b"SET statement_timeout = '%ds'" % deadlines.STATEMENT)
        super().init_connection_state()

    def set_autocommit(self, autocommit: bool, *args: Any, **kwargs: Any) -> None:
        super().set_autocommit(autocommit, *args, **kwargs)
        if not autocommit:
            idle, lock = deadlines.transactions
            self.run(_BEGIN % {b"idle": idle, b"lock": lock})

    def run(self, statements: bytes) -> None:
        with self.wrap_database_errors:
            self.connection.run(statements)

    def rows(self, statement: str, parameters: tuple[Any, ...]) -> list[Any]:
        """Runs a statement that psycopg prepares once a connection."""
        if self.connection is None:
            self.ensure_connection()
        cursor = self.connection.cursor_for(statement)
        self.connection.deadline = self.connection.lookup_deadline()
        wrap = self.make_debug_cursor if self.queries_logged else self.make_cursor
        wrap(cursor).execute(statement, parameters)
        found = cursor.fetchall() if cursor.pgresult.ntuples else []
        # The cursor would keep the result, which may be large, until this statement's next use.
        cursor.pgresult.clear()
        return found

    def chunked_cursor(self) -> Any:
        """A cursor on the server lasts no longer than its transaction. Without one, all rows are read."""
        return super().chunked_cursor() if self.in_atomic_block else self.cursor()

    def is_usable(self) -> bool:
        """Cheap enough to ask before every request."""
        if self.connection is None or self.connection.watch.suspect:
            return False
        unused = time.monotonic() - self.connection.watch.answered_at
        if unused < _TRY_AFTER_SECONDS:
            return unused < _LOOK_AFTER_SECONDS or not self.connection.watch.hung_up()
        try:
            self.connection.run(b"SELECT 1")
        except psycopg.Error:
            return False
        return True
