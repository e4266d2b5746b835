"""Examples and trials. Their tables keep the names under which databases and backups know them."""

import json
from typing import Any

from django.db import models
from django.utils import timezone

from registry.catalog.models import Draft, Entry, Version


class Example(models.Model):
    """A case to try drafts on."""

    entry = models.ForeignKey(Entry, models.CASCADE, related_name="examples")
    inputs_text = models.TextField()
    inputs_digest = models.CharField(max_length=71)
    # The decision as text, or a prompt's exact reply; blank when nothing is expected.
    expected = models.TextField(blank=True)
    # The position of the version whose name for the decision `expected` holds. Later renames are followed.
    written_for = models.CharField(max_length=27, blank=True)

    class Meta:
        db_table = "decisions_example"
        constraints = [models.UniqueConstraint(fields=["entry", "inputs_digest"], name="one_example")]

    @property
    def inputs(self) -> dict[str, Any]:
        return json.loads(self.inputs_text)


class Source(models.TextChoices):
    EXAMPLES = "examples"
    LOG = "log"


class Trial(models.Model):
    """One revision of a draft, run over many cases a step at a time. It is thrown away after a day."""

    draft = models.ForeignKey(Draft, models.CASCADE, related_name="trials")
    revision = models.PositiveIntegerField()
    source = models.CharField(max_length=10, choices=Source)
    # The draft as it was, with its includes written out.
    canonical = models.TextField()
    published = models.ForeignKey(Version, models.CASCADE, null=True, related_name="+", db_index=False)
    provider = models.CharField(max_length=100)
    created_at = models.DateTimeField(default=timezone.now)
    # While a step runs, the time at which it is given up for lost. Afterwards, the time at which it ended.
    busy_until = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "decisions_trial"

    @property
    def content(self) -> dict[str, Any]:
        return json.loads(self.canonical)


class TrialCase(models.Model):
    """It points to its inputs and never copies them, so that they are gone when they expire."""

    trial = models.ForeignKey(Trial, models.CASCADE, related_name="cases")
    # The id of an example or of a record, as the trial's source says.
    source_id = models.BigIntegerField()
    # `expected` and `before` are named as in the draft, so that a rename alone flips nothing.
    expected = models.TextField(blank=True)
    before = models.TextField(blank=True)
    after = models.TextField(blank=True)
    before_error = models.TextField(blank=True)
    after_error = models.TextField(blank=True)
    done = models.BooleanField(default=False)

    class Meta:
        db_table = "decisions_trialcase"
