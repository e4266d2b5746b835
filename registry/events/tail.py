"""Reads the newest audit records from the event loop, on a connection of its own.

This query runs for every batch of cached answers, so it goes straight to the driver.
"""

import asyncio
import sqlite3
from typing import Any, Protocol

from django.db import connections

from registry.database import deadlines
from registry.database.watchdog import Watch

PAGE = 1000

_NEWEST = f"SELECT id, topic FROM accounts_auditrecord WHERE id > %s ORDER BY id DESC LIMIT {PAGE}"
# Nearly always no row matches. The planner expects a third of them to, and would scan a young trail whole.
_FOR_THE_SESSION = (
    b"""SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off;
    SET enable_bitmapscan = off; SET statement_timeout = '%ds'"""
    % deadlines.STATEMENT
)
# Statements that are sent together are one transaction.
_BEHIND_A_POOLER = f"SET LOCAL enable_seqscan = off; {_NEWEST % '%d'}".encode()


class TailLost(Exception):
    """The database did not answer, and the connection is closed."""

    def __init__(self, silent: bool = False) -> None:
        # It did not even refuse: it is frozen, or out of reach.
        self.silent = silent


class Tail(Protocol):
    async def after(self, position: int) -> list[tuple[int, str]]:
        """The number and topic of the records after that one, newest first, at most a page."""


async def open_tail() -> Tail:
    database = connections["default"]
    if database.vendor == "postgresql":
        return await PostgresTail.connect(database.get_connection_params())
    return SqliteTail(database.settings_dict["NAME"])


class SqliteTail:
    """Blocks, because in WAL mode a read waits for no writer and takes microseconds."""

    def __init__(self, path: str) -> None:
        self._statement = _NEWEST % "?"
        try:
            self._connection = sqlite3.connect(path, timeout=deadlines.JOURNAL, isolation_level=None)
        except sqlite3.Error as error:
            raise TailLost from error

    async def after(self, position: int) -> list[tuple[int, str]]:
        try:
            return self._connection.execute(self._statement, (position,)).fetchall()
        except sqlite3.Error as error:
            self._connection.close()
            raise TailLost from error


class PostgresTail:
    @classmethod
    async def connect(cls, parameters: dict[str, Any]) -> "PostgresTail":
        import psycopg

        from registry.database.postgresql.connection import BACKEND_PID, is_pooled

        parameters = {name: value for name, value in parameters.items() if name != "cursor_factory"}
        try:
            connection = await psycopg.AsyncConnection.connect(autocommit=True, **parameters)
        except psycopg.Error as error:
            raise TailLost(silent=isinstance(error, psycopg.errors.ConnectionTimeout)) from error
        tail, wire = cls(connection, psycopg.Error), connection.pgconn
        tail._pooled = is_pooled(wire, await tail._exchange(wire.send_query, BACKEND_PID))
        if not tail._pooled:
            await tail._exchange(wire.send_query, _FOR_THE_SESSION)
            await tail._exchange(wire.send_prepare, b"newest", (_NEWEST % "$1").encode())
        return tail

    def __init__(self, connection: Any, failure: type[Exception]) -> None:
        self._connection = connection
        self._wire = connection.pgconn
        self._socket = self._wire.socket
        self._failure = failure
        self._loop = asyncio.get_running_loop()
        self._answer: asyncio.Future[Any] | None = None
        self._result: Any = None
        self._pooled = False
        self._lost = False
        self._watch = Watch(self._socket)
        self._loop.add_reader(self._socket, self._receive)

    async def after(self, position: int) -> list[tuple[int, str]]:
        if self._pooled:
            result = await self._exchange(self._wire.send_query, _BEHIND_A_POOLER % position)
        else:
            result = await self._exchange(self._wire.send_query_prepared, b"newest", [b"%d" % position])
        return [
            (int(result.get_value(row, 0)), result.get_value(row, 1).decode())
            for row in range(result.ntuples)
        ]

    def _exchange(self, send: Any, *arguments: Any) -> "asyncio.Future[Any]":
        try:
            send(*arguments)
        except self._failure:
            self._lose()
        if self._lost:
            raise TailLost
        self._watch.expect_answer(deadlines.JOURNAL)
        self._answer = self._loop.create_future()
        return self._answer

    def _receive(self) -> None:
        try:
            self._wire.consume_input()
            while self._answer is not None and not self._wire.is_busy():
                if (result := self._wire.get_result()) is not None:
                    self._result = result
                elif self._result.error_message:
                    self._lose()
                else:
                    self._watch.answered()
                    answer, self._answer = self._answer, None
                    answer.set_result(self._result)
        except self._failure:
            self._lose()

    def _lose(self) -> None:
        if not self._lost:
            self._lost = True
            self._loop.remove_reader(self._socket)
            self._wire.finish()
            self._watch.close()
        if self._answer is not None:
            answer, self._answer = self._answer, None
            answer.set_exception(TailLost(silent=self._watch.cut))
