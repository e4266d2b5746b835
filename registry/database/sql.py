"""Hand-written statements for hot paths, where building an ORM query costs more than running it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from django.db import connections
from django.db.models import Model

M = TypeVar("M", bound=Model)

_held_back: ContextVar[list[tuple[str, tuple]] | None] = ContextVar("held_back", default=None)


def rows(statement: str, *parameters: Any) -> list[Any]:
    """Runs a statement with `%s` parameters. On PostgreSQL it is planned once a connection.

    Outside a transaction, a server gives it only the time of a lookup.
    """
    database: Any = connections["default"]
    return database.rows(statement, parameters)


def write(statement: str, *parameters: Any) -> None:
    """Runs a statement whose result nobody needs."""
    if (held := _held_back.get()) is None:
        rows(statement, *parameters)
    else:
        held.append((statement, parameters))


@contextmanager
def together() -> Iterator[None]:
    """On PostgreSQL, sends the block's `write`s as one statement, so none may depend on another."""
    held: list[tuple[str, tuple]] = []
    token = _held_back.set(held if connections["default"].vendor == "postgresql" else None)
    try:
        yield
    finally:
        _held_back.reset(token)
    if held:
        parts = ", ".join(f"w{place} AS ({statement})" for place, (statement, _) in enumerate(held))
        rows(f"WITH {parts} SELECT 1", *(value for _, parameters in held for value in parameters))


def columns(model: type[Model], alias: str) -> str:
    return ", ".join(f'{alias}."{field.column}"' for field in model._meta.concrete_fields)


def width(model: type[Model]) -> int:
    return len(model._meta.concrete_fields)


def load(model: type[M], row: Sequence[Any]) -> M:
    """Builds an instance from a row that starts with the model's `columns`."""
    values = list(row[: width(model)])
    if converters := _converters(model):
        database = connections["default"]
        for position, convert, column in converters:
            values[position] = convert(values[position], column, database)
    return model.from_db("default", (), values)


def insertion(instance: Model) -> tuple[Any, ...]:
    """The statement that saves a new instance and returns its id, and then its parameters."""
    statement, fields = _insertion(type(instance))
    database = connections["default"]
    return statement, *(each.get_db_prep_save(getattr(instance, each.attname), database) for each in fields)


def insert(instance: M) -> M:
    instance.pk = rows(*insertion(instance))[0][0]
    instance._state.adding = False
    instance._state.db = "default"
    return instance


@cache
def _converters(model: type[Model]) -> list[tuple[int, Any, Any]]:
    database = connections["default"]
    found = []
    for position, field in enumerate(model._meta.concrete_fields):
        column = field.get_col(model._meta.db_table)
        for convert in database.ops.get_db_converters(column) + column.get_db_converters(database):
            found.append((position, convert, column))
    return found


@cache
def _insertion(model: type[Model]) -> tuple[str, list[Any]]:
    fields = [field for field in model._meta.concrete_fields if not field.primary_key]
    names = ", ".join(f'"{field.column}"' for field in fields)
    marks = ", ".join(["%s"] * len(fields))
    return f"INSERT INTO {model._meta.db_table} ({names}) VALUES ({marks}) RETURNING id", fields
