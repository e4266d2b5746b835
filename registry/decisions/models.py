from typing import Any

from django.db import models
from django.db.models import Index, Q

from registry.accounts.models import Organization
from registry.catalog.models import Entry, Registry, Version

# For keys to rows that are never deleted. Checking them would lock the same few rows for every decision.
_PERMANENT: dict[str, Any] = {"related_name": "+", "db_index": False, "db_constraint": False}

# The outcome of a call that gave no decision.
FAILED = ""


class Record(models.Model):
    """One line of the decision log. It belongs to the organization that asked."""

    organization = models.ForeignKey(Organization, models.DO_NOTHING, **_PERMANENT)
    registry = models.ForeignKey(Registry, models.DO_NOTHING, **_PERMANENT)
    entry = models.ForeignKey(Entry, models.DO_NOTHING, **_PERMANENT)
    version = models.ForeignKey(Version, models.DO_NOTHING, **_PERMANENT)
    public_id = models.CharField(max_length=200)
    time = models.BigIntegerField()
    requested = models.TextField()
    kind = models.CharField(max_length=10)
    outcome = models.TextField(blank=True)
    # The error's code. Its message is not kept, because a provider's may quote the inputs.
    failure = models.CharField(max_length=40, blank=True)
    # JSON, in the schema's order; blank when the provider gave none.
    probabilities = models.TextField(blank=True)
    confidence = models.FloatField(null=True)
    score = models.FloatField(null=True)
    # Blank for a decision that a gateway reported.
    provider = models.CharField(max_length=100, blank=True)
    model = models.CharField(max_length=200, blank=True)
    latency_ms = models.IntegerField(null=True)
    caller = models.TextField()
    # The digest of the Idempotency-Key, and of the request, by which a retry is told from a reuse.
    retry_key = models.CharField(max_length=64, blank=True)
    request_digest = models.CharField(max_length=64, blank=True)
    # JSON; blank when inputs are not kept.
    inputs = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["organization", "public_id"], name="one_decision_id"),
            models.UniqueConstraint(
                fields=["organization", "retry_key"], condition=Q(retry_key__gt=""), name="one_retry_key"
            ),
        ]
        # Whatever the filter, a page of the log is one short run of one index.
        indexes = [
            Index(fields=["organization", "time", "id"], name="log_of_organization"),
            Index(fields=["organization", "outcome", "time", "id"], name="outcomes_of_organization"),
            Index(fields=["registry", "organization", "time", "id"], name="log_of_registry"),
            Index(fields=["entry", "organization", "time", "id"], name="log_of_entry"),
            Index(fields=["entry", "organization", "outcome", "time", "id"], name="outcomes_of_entry"),
            Index(fields=["version", "organization", "time", "id"], name="log_of_version"),
            Index(fields=["version", "organization", "outcome", "time", "id"], name="outcomes_of_version"),
            Index(fields=["entry", "time", "id"], condition=Q(inputs__gt=""), name="kept_inputs"),
        ]


class Receipt(models.Model):
    """What is left of a call that failed under an Idempotency-Key, or of a record that was pruned."""

    organization = models.ForeignKey(Organization, models.DO_NOTHING, **_PERMANENT)
    # The digest of the key, or of the reported id.
    name = models.CharField(max_length=64)
    request_digest = models.CharField(max_length=64)
    answered = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "name"], name="one_receipt")]


class Tally(models.Model):
    """How often an outcome came up in an hour or a day. Written with the records, and outlives them."""

    organization = models.ForeignKey(Organization, models.DO_NOTHING, **_PERMANENT)
    entry = models.ForeignKey(Entry, models.DO_NOTHING, **_PERMANENT)
    version = models.ForeignKey(Version, models.DO_NOTHING, **_PERMANENT)
    span = models.IntegerField()
    start = models.BigIntegerField()
    outcome = models.TextField(blank=True)
    count = models.BigIntegerField()
    # Of those, how many say how long they took.
    timed = models.BigIntegerField()
    latency_sum = models.BigIntegerField()
    latency_max = models.IntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["entry", "organization", "span", "start", "version", "outcome"], name="one_tally"
            )
        ]
