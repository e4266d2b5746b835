"""Brings the database up to date, safely when several processes start together."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from registry.database import sql

_MIGRATION_LOCK = 0x696D706D


def migrate() -> None:
    with _alone():
        executor = MigrationExecutor(connection)
        pending = executor.migration_plan(executor.loader.graph.leaf_nodes())
        # Roles are made after the last migration, so a first start that was killed may lack them.
        if pending or not sql.rows("SELECT 1 FROM auth_permission WHERE codename = 'publisher'"):
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


@contextmanager
def _alone() -> Iterator[None]:
    if connection.vendor == "postgresql":
        sql.rows("SELECT pg_advisory_lock(%s)", _MIGRATION_LOCK)
        try:
            yield
        finally:
            sql.rows("SELECT pg_advisory_unlock(%s)", _MIGRATION_LOCK)
    else:
        from filelock import FileLock

        with FileLock(settings.DATA_FOLDER / "migration.lock"):
            yield
