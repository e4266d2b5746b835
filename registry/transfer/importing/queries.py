"""The statements that run for every version that an import publishes, while it holds the write lock."""

from registry.database import sql


def get_baseline(entry_id: int, subject: str, source: str) -> tuple[str, int] | None:
    """Its value and its position."""
    statement = """
        SELECT value, position FROM transfer_imported WHERE entry_id = %s AND subject = %s AND source = %s"""
    return next(iter(sql.rows(statement, entry_id, subject, source)), None)


def put_baseline(entry_id: int, subject: str, source: str, value: str) -> None:
    statement = """
        INSERT INTO transfer_imported (entry_id, subject, source, value, position)
        VALUES (%s, %s, %s, %s, (SELECT max(id) FROM accounts_auditrecord))
        ON CONFLICT (entry_id, subject, source)
        DO UPDATE SET value = excluded.value, position = excluded.position"""
    sql.rows(statement, entry_id, subject, source, value)


def numbers_by_integer(entry_id: int, integers: list[int]) -> dict[int, str]:
    """The number of the version that each of these integers names, if it names one."""
    statement = """
        SELECT a.number, v.number FROM catalog_versionalias a JOIN catalog_version v ON v.id = a.version_id
        WHERE a.entry_id = %s AND a.number = %s"""
    return dict(row for integer in integers for row in sql.rows(statement, entry_id, integer))
