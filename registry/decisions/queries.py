"""The statements that run for every decision."""

from collections.abc import Sequence
from typing import Any

from registry.database import sql
from registry.decisions.models import Record

_FIELDS = [field.attname for field in Record._meta.concrete_fields if not field.primary_key]
_ROWS_A_STATEMENT = 40

_INSERT_RECORDS = f"""
    INSERT INTO decisions_record ("{'", "'.join(_FIELDS)}") VALUES {{}}
    ON CONFLICT DO NOTHING RETURNING organization_id, public_id, id"""

_ADD_TALLIES = """
    INSERT INTO decisions_tally
        (entry_id, organization_id, span, start, version_id, outcome, count, timed, latency_sum, latency_max)
    VALUES {} ON CONFLICT (entry_id, organization_id, span, start, version_id, outcome) DO UPDATE SET
        count = decisions_tally.count + excluded.count,
        timed = decisions_tally.timed + excluded.timed,
        latency_sum = decisions_tally.latency_sum + excluded.latency_sum,
        latency_max = CASE WHEN excluded.latency_max > decisions_tally.latency_max
                      THEN excluded.latency_max ELSE decisions_tally.latency_max END"""

_KEY_USE = """
    SELECT request_digest, true AS answered FROM decisions_record
    WHERE organization_id = %s AND retry_key = %s AND retry_key > ''
    UNION ALL SELECT request_digest, answered FROM decisions_receipt WHERE organization_id = %s AND name = %s
    ORDER BY answered DESC LIMIT 1"""


def organization_slug(organization_id: int) -> str:
    return sql.rows("SELECT slug FROM accounts_organization WHERE id = %s", organization_id)[0][0]


def key_use(organization_id: int, retry_key: str) -> tuple[str, bool] | None:
    """The digest of the request that has used an Idempotency-Key, and whether it was answered."""
    return next(iter(sql.rows(_KEY_USE, organization_id, retry_key, organization_id, retry_key)), None)


def insert_records(records: Sequence[Record]) -> dict[tuple[int, str], int]:
    """Skips duplicates. Returns the new primary keys, by organization and public id."""
    inserted = _insert(_INSERT_RECORDS, [[getattr(record, field) for field in _FIELDS] for record in records])
    return {(organization_id, public_id): pk for organization_id, public_id, pk in inserted}


def add_tallies(rows: Sequence[Sequence[Any]]) -> None:
    _insert(_ADD_TALLIES, rows)


def _insert(statement: str, rows: Sequence[Sequence[Any]]) -> list[Any]:
    returned = []
    for start in range(0, len(rows), _ROWS_A_STATEMENT):
        some = rows[start : start + _ROWS_A_STATEMENT]
        marks = ", ".join([f"({', '.join(['%s'] * len(some[0]))})"] * len(some))
        returned += sql.rows(statement.format(marks), *(value for row in some for value in row))
    return returned
