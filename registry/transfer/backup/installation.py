"""Saving and restoring every table of every app.

A backup names the migrations that shaped its tables. A restore migrates that far, loads the rows and
then migrates on, so a later release restores an earlier one's backup.

Rows have one form for SQLite and PostgreSQL: that in which Django stores values on SQLite, with bytes as hex.
PostgreSQL converts to it in the query, and reads it in COPY, so Python touches no single value.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from django.contrib.contenttypes.models import ContentType
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DataError, IntegrityError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.models import BinaryField, Field, Model
from django.utils import timezone

from imprint_client.errors import Conflict, ErrorCode, Invalid
from registry.database import sql
from registry.database.transactions import snapshot, writing
from registry.transfer.backup import archive

Migration = tuple[str, str]
Rows = list[Any]
Tables = dict[str, type[Model]]

# Sessions are signed with a secret that stays behind. Submitted forms and uploads are gone within a day.
_TRANSIENT_TABLES = (
    *("django_session", "web_submission"),
    *("transfer_upload", "transfer_uploadbatch", "transfer_uploadfile", "transfer_uploadoutcome"),
)
# Migrating fills these, with ids that differ from one installation to the next. Grants point at them.
_SEEDED_TABLES = ("auth_permission", "django_content_type")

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


def back_up(path: Path) -> dict[str, int]:
    """Returns the number of rows in each table."""
    counts: dict[str, int] = {}

    def lines(tables: Tables) -> Iterator[Any]:
        for name, model in tables.items():
            yield {"table": name, "columns": list(_columns(model))}
            counts[name] = 0
            for chunk in _select(model):
                counts[name] += len(chunk)
                yield chunk

    with snapshot():
        loader = MigrationLoader(connection)
        applied = sorted(loader.applied_migrations)
        tables = _tables(loader, applied, "The database")
        if not _occupied(tables):
            message = "The database is empty. Check IMPRINT_DATA and DATABASE_URL."
            raise Conflict(ErrorCode.NOTHING_TO_BACK_UP, message)
        archive.write(path, {"createdAt": timezone.now().isoformat(), "migrations": applied}, lines(tables))
    return counts


def restore(path: Path) -> dict[str, int]:
    """Restores all of a backup or none of it. Returns the number of rows in each table."""
    executor = MigrationExecutor(connection)
    applied = set(executor.loader.applied_migrations)
    _require_empty(_tables(executor.loader, list(applied), "The database"))
    saved = [(app, name) for app, name in archive.verify(path)["migrations"]]
    tables = _tables(executor.loader, saved, str(path))
    if applied - set(saved):
        message = "The database has the tables of a later release than the backup's. Restore into a new one."
        raise Conflict(ErrorCode.DATABASE_NOT_EMPTY, message)
    missing = set(saved) - applied
    whole = executor.migration_plan(executor.loader.graph.leaf_nodes(), clean_start=True)
    executor.migrate(saved, [each for each in whole if (each[0].app_label, each[0].name) in missing])
    try:
        with writing():
            _require_empty(tables)
            counts = _load(tables, archive.read(path))
    except (DataError, IntegrityError) as error:
        message = f"The database refused a row, so nothing was restored: {error}"
        raise Invalid(ErrorCode.RESTORE_FAILED, message) from None
    except (LookupError, TypeError, ValueError) as error:
        raise archive.damaged(path, f"its tables are not those of its migrations ({error})") from None
    ContentType.objects.clear_cache()
    call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    if connection.vendor == "postgresql":
        sql.rows("ANALYZE")
    return counts


def _tables(loader: MigrationLoader, migrations: list[Migration], owner: str) -> Tables:
    """The tables to keep, as these migrations leave them. By name, so that a model may move between apps."""
    if unknown := [each for each in migrations if each not in loader.graph.nodes]:
        message = f"{owner} is of a later release of Imprint: it has the migration {unknown[0]}."
        raise Conflict(ErrorCode.LATER_RELEASE, message)
    models = loader.project_state(migrations).apps.get_models(include_auto_created=True) if migrations else []
    tables = {each._meta.db_table: each for each in models if each._meta.managed and not each._meta.proxy}
    return {name: tables[name] for name in sorted(tables) if name not in _TRANSIENT_TABLES}


def _occupied(tables: Tables) -> list[str]:
    return [name for name in tables if name not in _SEEDED_TABLES and tables[name]._base_manager.exists()]


def _require_empty(tables: Tables) -> None:
    if occupied := _occupied(tables):
        message = "The database is not empty, and a restore replaces nothing."
        advice = "Point IMPRINT_DATA at a new folder, or DATABASE_URL at a new database."
        raise Conflict(ErrorCode.DATABASE_NOT_EMPTY, f"{message} {advice}", {"tables": occupied})


def _load(tables: Tables, lines: Iterator[Any]) -> dict[str, int]:
    for name in _SEEDED_TABLES:
        sql.rows(f"DELETE FROM {name}")
    counts: dict[str, int] = {}
    # Foreign keys are checked at the commit, so the order of tables does not matter.
    for are_headings, group in groupby(lines, lambda line: isinstance(line, dict)):
        if are_headings:
            for heading in group:
                counts[heading["table"]] = 0
        else:
            counts[heading["table"]] = _insert(tables[heading["table"]], heading["columns"], group)
    if differing := counts.keys() ^ tables.keys():
        raise LookupError(min(differing))
    for statement in connection.ops.sequence_reset_sql(no_style(), list(tables.values())):
        sql.rows(statement)
    return counts


def _columns(model: type[Model]) -> dict[str, "Field[Any, Any]"]:
    return {str(field.column): field for field in model._meta.local_concrete_fields if not field.generated}


def _select(model: type[Model]) -> Iterator[Rows]:
    """All rows, a few at a time."""
    selected = ", ".join(map(_selected, _columns(model).values()))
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


def _insert(model: type[Model], names: list[str], chunks: Iterable[Rows]) -> int:
    """Returns how many rows there were."""
    fields = _columns(model)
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


def _selected(field: "Field[Any, Any]") -> str:
    column = _quote(field.column)
    if connection.vendor == "postgresql":
        return _FROM_POSTGRESQL.get(field.db_type(connection) or "", "{}").format(column)
    if isinstance(field, BinaryField):
        return f"CASE WHEN {column} IS NOT NULL THEN lower(hex({column})) END"
    return f"+{column}"  # An expression has no declared type, so the driver leaves its value as stored.
