"""The statements of admitting a run, which happens once for every run of every agent."""

import msgspec
from django.db import connection
from django.utils import timezone

from registry.database import sql
from releases.rollouts import Head, Rollout
from releases.stores.local import Assignment


def agent_id(organization_id: int, name: str) -> int:
    """0 for an agent that has nothing yet, which no row matches."""
    statement = "SELECT id FROM rollouts_agent WHERE organization_id = %s AND name = %s"
    found = sql.rows(statement, organization_id, name)
    return found[0][0] if found else 0


def head(agent_id: int) -> Head:
    statement = "SELECT generation, stable, CAST(rollout AS TEXT) FROM rollouts_agent WHERE id = %s"
    for generation, stable, rollout in sql.rows(statement, agent_id):
        return Head(generation, stable or None, msgspec.json.decode(rollout or "null", type=Rollout | None))
    return Head()


def package_text(agent_id: int, digest: str) -> str | None:
    statement = "SELECT document FROM rollouts_package WHERE agent_id = %s AND digest = %s"
    found = sql.rows(statement, agent_id, digest)
    return found[0][0] if found else None


def assignment(agent_id: int, run: str) -> Assignment | None:
    statement = 'SELECT package_digest, generation FROM rollouts_run WHERE agent_id = %s AND "key" = %s'
    found = sql.rows(statement, agent_id, run)
    return Assignment(package_digest=found[0][0], generation=found[0][1]) if found else None


def insert_run(agent_id: int, run: str, assigned: Assignment) -> bool:
    """False if the run is there already."""
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    statement = """
        INSERT INTO rollouts_run (agent_id, "key", package_digest, generation, admitted_at, model)
        VALUES (%s, %s, %s, %s, %s, '') ON CONFLICT DO NOTHING RETURNING id"""
    return bool(sql.rows(statement, agent_id, run, assigned.package_digest, assigned.generation, now))


def count_run(agent_id: int, package_digest: str, model: str) -> None:
    statement = """
        INSERT INTO rollouts_tally (agent_id, package_digest, model, runs) VALUES (%s, %s, %s, 1)
        ON CONFLICT (agent_id, package_digest, model) DO UPDATE SET runs = rollouts_tally.runs + 1"""
    sql.rows(statement, agent_id, package_digest, model)
