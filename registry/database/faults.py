"""Turns a database that is down or full into an error that says so."""

import errno
import sqlite3

from django.db import InterfaceError, OperationalError

from imprint_client.errors import ImprintError, Unavailable


class StorageFull(ImprintError):
    status = 507


def unavailable() -> Unavailable:
    return Unavailable("database_unavailable", "The database is not answering. Try again in a moment.")


def explain(error: BaseException) -> ImprintError | None:
    """The refusal that stands for this exception, or None if it is a fault of Imprint's own."""
    if isinstance(error, ImprintError):
        return error
    cause = error.__cause__
    if (
        getattr(error, "errno", None) == errno.ENOSPC
        or getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        or getattr(cause, "sqlstate", None) == "53100"
    ):
        return StorageFull("storage_full", "The server's disk is full, so nothing was saved.")
    if isinstance(error, OperationalError | InterfaceError):
        return unavailable()
    return None
