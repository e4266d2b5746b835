"""Rows in and out of a table, in a form that is the same for SQLite and PostgreSQL.

That form is the one in which Django stores values on SQLite, with bytes as hex. PostgreSQL converts to it
in the query, and reads it in COPY, so Python touches no single value.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from django.db import connection
from django.db.models import BinaryField, Field, Model

Rows = list[Any]

MOST_ROWS = 2000
USUAL_CHARACTERS = 1024 * 1024

_FROM_POSTGRESQL = {
    "timestamp with time zone": (
        "replace(to_char({} AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.US'), '.000000', '')"
    ),
    "date": "to_char({}, 'YYYY-MM-DD')",
    "boolean": "{}::int",
    "jsonb": "{}::text",
    "uuid": "replace({}::text, '-', '')",
    "bytea": "encode({}, 'hex')",
}


def columns(model: type[Model]) -> dict[str, Field[Any, Any]]:
    return {str(field.column): field for field in model._meta.local_concrete_fields if not field.generated}


def select(model: type[Model]) -> Iterator[Rows]:
    """All rows, a few at a time."""
    selected = ", ".join(map(_selected, columns(model).values()))
    table = _quote(model._meta.db_table)
    order = ", ".join(f"{table}.{_quote(field.column)}" for field in model._meta.pk_fields)
    with connection.chunked_cursor() as cursor:
        cursor.execute(f"SELECT {selected} FROM {table} ORDER BY {order}")
        wanted = 8
        while rows := cursor.fetchmany(wanted):
            yield rows
            # A version's row may be a thousand times as long as a decision's.
            longest = max(len(repr(row)) for row in rows[:: 1 + len(rows) // 16])
            wanted = min(2 * wanted, MOST_ROWS, 1 + USUAL_CHARACTERS // longest)


def insert(model: type[Model], names: list[str], chunks: Iterable[Rows]) -> int:
    """Returns how many rows there were."""
    fields = columns(model)
    binary = [place for place, name in enumerate(names) if isinstance(fields[name], BinaryField)]
    target = f"{_quote(model._meta.db_table)} ({', '.join(map(_quote, names))})"
    count = 0

    def each_row() -> Iterator[Any]:
        nonlocal count
        for chunk in chunks:
            count += len(chunk)
            for place in binary:
                for row in chunk:
                    row[place] = None if row[place] is None else bytes.fromhex(row[place])
            yield from chunk

    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in each_row():
                    copy.write_row(row)
        else:
            marks = ", ".join("?" * len(names))
            connection.connection.executemany(f"INSERT INTO {target} VALUES ({marks})", each_row())
    return count


def _quote(name: object) -> str:
    return connection.ops.quote_name(str(name))


def _selected(field: Field[Any, Any]) -> str:
    column = _quote(field.column)
    if connection.vendor == "postgresql":
        return _FROM_POSTGRESQL.get(field.db_type(connection) or "", "{}").format(column)
    if isinstance(field, BinaryField):
        return f"CASE WHEN {column} IS NOT NULL THEN lower(hex({column})) END"
    return f"+{column}"  # An expression has no declared type, so the driver leaves its value as stored.
