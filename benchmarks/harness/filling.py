"""Runs inside Django: fills a registry through the functions that the API calls, a batch to a transaction."""

import itertools
from random import Random

from benchmarks.harness.provider import SCHEMA
from benchmarks.harness.servers import VERSIONS, prompt_text

BATCH = 500
DAYS = 30


def main(registry: str, versions: int, decisions: int, runs: int) -> None:
    """A tenth of the versions go to the entry `long`, and the decisions to three versions of `route`."""
    from django.db import connection

    from registry.accounts.actors import Actor
    from registry.catalog import labels, publishing
    from registry.catalog.access import access_registry
    from registry.database.transactions import writing
    from registry.decisions import clock, recording
    from registry.rollouts.store import DatabaseStore

    access = access_registry(Actor(operator=True), registry)
    organization = access.registry.organization
    texts = [(f"prompt-{n // VERSIONS}", n % VERSIONS) for n in range(versions * 9 // 10)]
    texts += [("long", n) for n in range(versions // 10)]
    for start in range(0, len(texts), BATCH):
        with writing():
            for name, number in texts[start : start + BATCH]:
                publishing.publish(access, name, {"type": "prompt", "template": prompt_text(name, number)})
                if number == VERSIONS - 1:
                    labels.move_label(access, name, "production", f"1.0.{number}")
    schemas = [
        publishing.publish(access, "route", SCHEMA | {"instructions": f"Which team? {n}"}).version
        for n in range(3)
    ]
    random, now = Random(5), clock.now()
    records = (
        recording.new_record(
            organization.pk,
            random.choice(schemas),
            time=now - (decisions - n) * DAYS * clock.DAY // decisions,
            outcome=random.choice(SCHEMA["options"])["value"],
            requested=f"{registry}/route@^1",
            provider="main",
            latency_ms=random.randrange(500),
            caller="gateway",
        )
        for n in range(decisions)
    )
    while batch := list(itertools.islice(records, 10 * BATCH)):
        recording.append(batch)
    store = DatabaseStore(access.actor, organization)
    for start in range(0, runs, BATCH):
        with writing():
            for n in range(start, min(start + BATCH, runs)):
                store.admit("advisor", f"run-{n}", "customer")
    if connection.vendor == "postgresql":
        # What autovacuum does within a minute.
        connection.cursor().execute("VACUUM ANALYZE")
