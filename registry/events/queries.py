"""SQL for the change feed, which every waiting client reads again after each change."""

from registry.database import sql


def last_position() -> int:
    return sql.rows("SELECT coalesce(max(id), 0) FROM accounts_auditrecord")[0][0]


def topics_between(after: int, last: int) -> list[tuple[str, str]]:
    """The topic and action of each record that outdates something, oldest first."""
    statement = """
        SELECT topic, action FROM accounts_auditrecord
        WHERE id > %s AND id <= %s AND topic <> '' ORDER BY id"""
    return sql.rows(statement, after, last)
