"""Opens the database and brings it up to date, safely when several processes start together."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from django import db
from django.conf import settings
from django.contrib.auth.models import Permission
from django.core.management import call_command
from django.core.management.commands import migrate as django_migrate
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor

from imprint_client.errors import Conflict, ErrorCode, ImprintError, Unavailable
from registry.database import deadlines, faults

_MIGRATION_LOCK = 0x696D706D
_TAKE_TURN = b"""SET LOCAL idle_in_transaction_session_timeout = '%(seconds)ds';
    SET LOCAL lock_timeout = '%(seconds)ds'; SELECT pg_advisory_xact_lock(%(lock)d)"""
# PostgreSQL's codes for a missing privilege, and for no schema to create in.
_NOT_ALLOWED = ("42501", "3F000")


def connect() -> None:
    """Names what is wrong with a database that the operator has pointed Imprint at."""
    try:
        connection.ensure_connection()
    except db.NotSupportedError as error:
        linked = " Use a Python that has a newer one, or PostgreSQL." if connection.vendor == "sqlite" else ""
        raise Conflict(ErrorCode.DATABASE_TOO_OLD, f"{error}{linked}") from None
    except db.Error as error:
        if isinstance(faults.explain(error), faults.StorageFull):
            raise
        what = "DATABASE_URL" if connection.vendor == "postgresql" else connection.settings_dict["NAME"]
        cause = " ".join(str(error).split())
        message = f"Cannot open {what}: {cause}"
        raise Unavailable(ErrorCode.DATABASE_UNAVAILABLE, message, {"cause": cause}) from None
    if connection.vendor == "postgresql":
        encoding = connection.connection.info.parameter_status("server_encoding")
        # SQL_ASCII stores whatever bytes it is given.
        if encoding not in ("UTF8", "SQL_ASCII"):
            message = f"The database's encoding is {encoding}. Create one with ENCODING 'UTF8'."
            raise Conflict(ErrorCode.DATABASE_ENCODING, message)


def lacking_rights(error: BaseException) -> ImprintError | None:
    # Django wraps the driver's error once, and again if it arose in making the table of migrations.
    cause: BaseException | None = error
    while cause is not None and getattr(cause, "sqlstate", None) not in _NOT_ALLOWED:
        cause = cause.__cause__ or cause.__context__
    if cause is None:
        return None
    return Conflict(
        ErrorCode.DATABASE_PERMISSION,
        f"PostgreSQL refused the role of DATABASE_URL: {str(cause).splitlines()[0]}. Imprint creates and "
        "alters its own tables, so make the role the database's owner, or grant it CREATE on the schema.",
    )


def migrate() -> None:
    with _alone():
        executor = MigrationExecutor(connection)
        pending = executor.migration_plan(executor.loader.graph.leaf_nodes())
        # Roles are made after the last migration, so a first start that was killed may lack them.
        if pending or not Permission.objects.filter(codename="publisher").exists():
            call_command(_Migrate(), verbosity=0, interactive=False, skip_checks=True)


class _Migrate(django_migrate.Command):
    def migration_progress_callback(self, action: str, *args: Any, **kwargs: Any) -> None:
        if action == "apply_success" and connection.vendor == "postgresql":
            # PostgreSQL alters no table that has checks put off until the commit.
            connection.check_constraints()


@contextmanager
def _alone() -> Iterator[None]:
    if connection.vendor == "postgresql":
        # All in one transaction, because behind a pooler no lock lasts longer.
        with transaction.atomic():
            cast(Any, connection).run(_TAKE_TURN % {b"seconds": deadlines.LONG_JOB, b"lock": _MIGRATION_LOCK})
            yield
    else:
        from filelock import FileLock, Timeout

        try:
            with FileLock(settings.DATA_FOLDER / "migration.lock", timeout=deadlines.LONG_JOB):
                yield
        except Timeout:
            message = "Another process is still migrating the database."
            raise Unavailable(ErrorCode.DATABASE_BUSY, message) from None
