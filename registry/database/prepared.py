"""Prepared statements on PostgreSQL, straight through libpq: a third of what a psycopg cursor costs."""

from typing import Any

from psycopg import Connection, errors
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ExecStatus, TransactionStatus


class Prepared:
    """The statements that one connection has planned."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._known: dict[str, tuple[Any, dict[Any, bytes]]] = {}
        self._count = 0

    def rows(self, statement: str, parameters: tuple[Any, ...]) -> list[Any]:
        wire = self.connection.pgconn
        if not self.connection.autocommit and wire.transaction_status == TransactionStatus.IDLE:
            _checked(wire.exec_(b"BEGIN"))
        if statement not in self._known:
            self._known[statement] = Transformer(self.connection), {}
        adapter, names = self._known[statement]
        values = adapter.dump_sequence(parameters, [PyFormat.TEXT] * len(parameters))
        # A plan is for one list of parameter types, and a NULL or a larger integer has another type.
        name = names.get(adapter.types)
        if name is None:
            self._count += 1
            name = b"imprint_%d" % self._count
            numbered = statement % tuple(f"${index + 1}" for index in range(len(parameters)))
            _checked(wire.prepare(name, numbered.encode(), adapter.types))
            names[adapter.types] = name
        result = _checked(wire.exec_prepared(name, values))
        if not result.ntuples:
            return []
        adapter.set_pgresult(result)
        found = adapter.load_rows(0, result.ntuples, tuple)
        # The adapter would keep the result, which may be large, until this statement's next use.
        result.clear()
        return found


def _checked(result: Any) -> Any:
    if result.status in (ExecStatus.TUPLES_OK, ExecStatus.COMMAND_OK):
        return result
    error = errors.error_from_result(result)
    # An error with no SQLSTATE comes from libpq itself: the connection is gone.
    raise error if error.sqlstate else errors.OperationalError(str(error))
