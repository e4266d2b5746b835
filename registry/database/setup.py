"""Names what is wrong with a database that the operator has pointed Imprint at."""

from django import db
from django.db import connection

from imprint_client.errors import Conflict, ErrorCode, ImprintError, Unavailable
from registry.database import faults, sql

# PostgreSQL's codes for a missing privilege, and for no schema to create in.
_NOT_ALLOWED = ("42501", "3F000")


def connect() -> None:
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
        raise Unavailable(
            ErrorCode.DATABASE_UNAVAILABLE, f"Cannot open {what}: {cause}", {"cause": cause}
        ) from None
    if connection.vendor == "postgresql":
        encoding = sql.rows("SHOW server_encoding")[0][0]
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
