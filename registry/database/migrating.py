"""Brings the database up to date, safely when several processes start together."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.core.management.commands import migrate as django_migrate
from django.db import connection, connections, transaction
from django.db.migrations.executor import MigrationExecutor

from imprint_client.errors import ErrorCode, Unavailable
from registry.database import deadlines, sql

_MIGRATION_LOCK = 0x696D706D
_TAKE_TURN = b"""SET LOCAL idle_in_transaction_session_timeout = '%(seconds)ds';
    SET LOCAL lock_timeout = '%(seconds)ds'; SELECT pg_advisory_xact_lock(%(lock)d)"""


def migrate() -> None:
    with _alone():
        executor = MigrationExecutor(connection)
        pending = executor.migration_plan(executor.loader.graph.leaf_nodes())
        # Roles are made after the last migration, so a first start that was killed may lack them.
        if pending or not sql.rows("SELECT 1 FROM auth_permission WHERE codename = 'publisher'"):
            call_command(_Migrate(), verbosity=0, interactive=False, skip_checks=True)


class _Migrate(django_migrate.Command):
    def migration_progress_callback(self, action: str, *args: Any, **kwargs: Any) -> None:
        if action == "apply_success" and connection.vendor == "postgresql":
            # PostgreSQL alters no table that has checks put off until the commit.
            connection.check_constraints()


@contextmanager
def _alone() -> Iterator[None]:
    database: Any = connections["default"]
    if database.vendor == "postgresql":
        # All in one transaction, because behind a pooler no lock lasts longer.
        with transaction.atomic():
            database.run(_TAKE_TURN % {b"seconds": deadlines.LONG_JOB, b"lock": _MIGRATION_LOCK})
            yield
    else:
        from filelock import FileLock, Timeout

        try:
            with FileLock(settings.DATA_FOLDER / "migration.lock", timeout=deadlines.LONG_JOB):
                yield
        except Timeout:
            raise Unavailable(
                ErrorCode.DATABASE_BUSY, "Another process is still migrating the database."
            ) from None
