"""SQL for the change feed, which every waiting client reads after each change, and for moving a label."""

import json
from typing import Any

from registry.database import sql


def last_position() -> int:
    return sql.rows("SELECT coalesce(max(id), 0) FROM accounts_auditrecord")[0][0]


def topics_between(after: int, last: int) -> list[tuple[str, str]]:
    """The topic and action of each record that outdates something, oldest first."""
    statement = """
        SELECT topic, action FROM accounts_auditrecord
        WHERE id > %s AND id <= %s AND topic <> '' ORDER BY id"""
    return sql.rows(statement, after, last)


def details_of(topic: str, target: str, actions: tuple[str, str]) -> list[dict[str, Any]]:
    """The details of a target's records, newest first."""
    # By an expression, or PostgreSQL walks the whole trail backwards.
    statement = """
        SELECT detail FROM accounts_auditrecord
        WHERE topic = %s AND action IN (%s, %s) AND target = %s ORDER BY id + 0 DESC"""
    return [json.loads(detail) for (detail,) in sql.rows(statement, topic, *map(str, actions), target)]
