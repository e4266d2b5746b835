"""Turns a database that is down, busy or full into an error that says so."""

import errno
import sqlite3

from django.db import InterfaceError, OperationalError

from imprint_client.errors import ErrorCode, ImprintError, Unavailable

_RETRY = "Try again in a moment."
# PostgreSQL's codes.
_DISK_FULL = "53100"
_LOCK_TIMEOUT = "55P03"
_IDLE_TOO_LONG = "25P03"
_READ_ONLY = "25006"


class StorageFull(ImprintError):
    status = 507


def unavailable() -> Unavailable:
    return Unavailable(ErrorCode.DATABASE_UNAVAILABLE, f"The database is not answering. {_RETRY}")


def explain(error: BaseException) -> ImprintError | None:
    """The refusal that stands for this exception, or None if it is a fault of Imprint's own."""
    if isinstance(error, ImprintError):
        return error
    if getattr(error, "errno", None) == errno.ENOSPC or _code(error) in (sqlite3.SQLITE_FULL, _DISK_FULL):
        return StorageFull(ErrorCode.STORAGE_FULL, "The server's disk is full, so nothing was saved.")
    if is_lock_timeout(error):
        return Unavailable(ErrorCode.DATABASE_BUSY, f"Another change is holding the database. {_RETRY}")
    if isinstance(error, OperationalError | InterfaceError) or _code(error) in (_IDLE_TOO_LONG, _READ_ONLY):
        return unavailable()
    return None


def is_lock_timeout(error: BaseException) -> bool:
    return _code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_BUSY_RECOVERY, _LOCK_TIMEOUT)


def _code(error: BaseException) -> int | str | None:
    return getattr(error.__cause__, "sqlite_errorcode", None) or getattr(error.__cause__, "sqlstate", None)
