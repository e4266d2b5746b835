"""Reads the newest audit records from the event loop, on a connection of its own.

This query runs for every batch of cached answers, so it goes straight to the driver.
"""

import asyncio
import sqlite3
from typing import Any, Protocol

from django.db import connections

PAGE = 1000
TIMEOUT_SECONDS = 3

_NEWEST = f"SELECT id, topic FROM accounts_auditrecord WHERE id > %s ORDER BY id DESC LIMIT {PAGE}"
# Nearly always no row matches. The planner expects a third of them to, and would scan a young trail whole.
_ALWAYS_BY_INDEX = (
    "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off"
)


class TailLost(Exception):
    """The database did not answer, and the connection is closed."""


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
            self._connection = sqlite3.connect(path, timeout=TIMEOUT_SECONDS, isolation_level=None)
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

        parameters = {name: value for name, value in parameters.items() if name != "cursor_factory"}
        try:
            connection = await psycopg.AsyncConnection.connect(autocommit=True, **parameters)
            await connection.execute(_ALWAYS_BY_INDEX)
        except psycopg.Error as error:
            raise TailLost from error
        tail = cls(connection, psycopg.Error)
        await tail._exchange(connection.pgconn.send_prepare, (_NEWEST % "$1").encode())
        return tail

    def __init__(self, connection: Any, failure: type[Exception]) -> None:
        self._connection = connection
        self._wire = connection.pgconn
        self._socket = self._wire.socket
        self._failure = failure
        self._loop = asyncio.get_running_loop()
        self._answer: asyncio.Future[Any] | None = None
        self._result: Any = None
        self._lost = False
        self._watchdog = self._loop.call_later(TIMEOUT_SECONDS, self._check_progress, None)
        self._loop.add_reader(self._socket, self._receive)

    async def after(self, position: int) -> list[tuple[int, str]]:
        result = await self._exchange(self._wire.send_query_prepared, [b"%d" % position])
        return [
            (int(result.get_value(row, 0)), result.get_value(row, 1).decode())
            for row in range(result.ntuples)
        ]

    async def _exchange(self, send: Any, argument: Any) -> Any:
        try:
            send(b"newest", argument)
        except self._failure:
            self._lose()
        if self._lost:
            raise TailLost
        self._answer = self._loop.create_future()
        return await self._answer

    def _receive(self) -> None:
        try:
            self._wire.consume_input()
            while self._answer is not None and not self._wire.is_busy():
                if (result := self._wire.get_result()) is not None:
                    self._result = result
                elif self._result.error_message:
                    self._lose()
                else:
                    answer, self._answer = self._answer, None
                    answer.set_result(self._result)
        except self._failure:
            self._lose()

    def _check_progress(self, awaited: "asyncio.Future[Any] | None") -> None:
        if awaited is not None and awaited is self._answer:
            self._lose()
        else:
            self._watchdog = self._loop.call_later(TIMEOUT_SECONDS, self._check_progress, self._answer)

    def _lose(self) -> None:
        if not self._lost:
            self._lost = True
            self._watchdog.cancel()
            self._loop.remove_reader(self._socket)
            self._wire.finish()
        if self._answer is not None:
            answer, self._answer = self._answer, None
            answer.set_exception(TailLost())
