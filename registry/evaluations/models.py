"""An entry's examples and checks, and the evaluations that ran on them."""

import json
import uuid
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

import msgspec
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.functional import cached_property

from imprint_client.canonical import canonical_bytes, fingerprint
from imprint_core.evaluation.cases import Checks
from imprint_core.evaluation.sides import Cell
from imprint_core.evaluation.tally import Tally
from registry.catalog.models import Entry
from registry.catalog.option_rows import KEY_LENGTH


def as_text(value: Any) -> str:
    """JSON is stored as text, because PostgreSQL's own type reorders keys."""
    return msgspec.json.encode(value).decode()


def digest_of(value: Any) -> str:
    return sha256(as_text(value).encode()).hexdigest()


class WithChecks(models.Model):
    # `Checks` as JSON; blank when there are none.
    checks_text = models.TextField(blank=True)

    class Meta:
        abstract = True

    @property
    def checks(self) -> Checks:
        return msgspec.json.decode(self.checks_text or "{}", type=Checks)

    @checks.setter
    def checks(self, checks: Checks) -> None:
        self.checks_text = "" if checks.blank else as_text(checks)


class EntryChecks(WithChecks):
    """The checks that hold for all of an entry's examples."""

    entry = models.OneToOneField(Entry, models.CASCADE, primary_key=True, related_name="example_checks")


class Example(WithChecks):
    """A case to evaluate drafts and versions on."""

    INPUT_COLUMNS = ("inputs_text", "inputs_digest")

    entry = models.ForeignKey(Entry, models.CASCADE, related_name="examples")
    inputs_text = models.TextField()
    inputs_digest = models.CharField(max_length=71)
    # The decision as text, or a prompt's exact reply; blank when nothing is expected.
    expected = models.TextField(blank=True)
    # The position of the version whose name for the decision `expected` holds. Later renames are followed.
    written_for = models.CharField(max_length=27, blank=True)
    # The key of that option's row, if it was chosen in a draft. So an unpublished option is followed too.
    option_row = models.CharField(max_length=KEY_LENGTH, blank=True, default="")

    class Meta:
        # The name under which databases and backups know it.
        db_table = "decisions_example"
        constraints = [models.UniqueConstraint(fields=["entry", "inputs_digest"], name="one_example")]

    @property
    def inputs(self) -> dict[str, Any]:
        return json.loads(self.inputs_text)

    @inputs.setter
    def inputs(self, inputs: dict[str, Any]) -> None:
        self.inputs_text = json.dumps(inputs, ensure_ascii=False)
        self.inputs_digest = inputs_digest(inputs)


def inputs_digest(inputs: dict[str, Any]) -> str:
    return fingerprint(canonical_bytes(inputs))


def save_columns(examples: list[Example], columns: Sequence[str]) -> None:
    """Updates stored examples. Call inside `writing()`. `bulk_update` is far slower on thousands of rows."""
    Example.objects.bulk_create(
        examples, batch_size=500, update_conflicts=True, unique_fields=["id"], update_fields=columns
    )


class Source(models.TextChoices):
    EXAMPLES = "examples"
    LOG = "log"


class Status(models.TextChoices):
    RUNNING = "running"
    DONE = "done"
    STOPPED = "stopped"


class Evaluation(WithChecks):
    """One to four sides, run over the same cases. Its checks are the entry's, as they were at its start."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    entry = models.ForeignKey(Entry, models.CASCADE, related_name="evaluations", db_index=False)
    source = models.CharField(max_length=10, choices=Source)
    # The candidate's kind of decision; blank for a prompt.
    kind = models.CharField(max_length=10, blank=True)
    status = models.CharField(max_length=10, choices=Status, default=Status.RUNNING)
    # Why it stopped, or what it is waiting for.
    reason = models.TextField(blank=True)
    started_by = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)
    # Of all that it was asked to do, so that asking again joins it.
    request_digest = models.CharField(max_length=64)
    examples_digest = models.CharField(max_length=64, blank=True)
    # The provider of the rubrics that name none; blank without such a rubric.
    judge = models.CharField(max_length=100, blank=True)
    # The model that each of its providers stood for, judges included.
    provider_models = models.JSONField()
    # Whether it takes no answer from an earlier evaluation.
    fresh = models.BooleanField(default=False)
    token_limit = models.BigIntegerField()
    cost_limit = models.FloatField(null=True)
    tokens_spent = models.BigIntegerField(default=0)
    cost_spent = models.FloatField(default=0)
    total = models.PositiveIntegerField()
    # Written with each result, so that the totals stay as they were when an example is removed.
    tally_text = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["entry", "created_at"], name="evaluations_by_time")]
        constraints = [
            models.UniqueConstraint(
                fields=["entry", "request_digest"],
                condition=models.Q(status="running"),
                name="one_running_evaluation",
            )
        ]

    def get_absolute_url(self) -> str:
        return reverse("evaluation", args=[self.entry.registry.slug, self.entry.name, self.pk])

    @cached_property
    def tally(self) -> Tally:
        return msgspec.json.decode(self.tally_text, type=Tally)


class SideManager(models.Manager["EvaluationSide"]):
    def get_queryset(self) -> models.QuerySet["EvaluationSide"]:
        # The content may be large, and only the job that runs it reads it.
        return super().get_queryset().defer("canonical")


class EvaluationSide(models.Model):
    """A version or a draft on a provider. In a replay, the baseline is the log, and has neither."""

    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="sides")
    is_baseline = models.BooleanField()
    # As it was asked for: a selector, or `draft:ID`.
    selector = models.CharField(max_length=512, blank=True)
    # No foreign key: the draft may be closed.
    draft_id = models.UUIDField(null=True)
    number = models.CharField(max_length=29, blank=True)
    content_hash = models.CharField(max_length=71, blank=True)
    provider = models.CharField(max_length=100, blank=True)
    # The content, with its includes written out. It is erased when the evaluation ends.
    canonical = models.TextField(blank=True)
    # From its name for an option to the candidate's, so that a rename alone changes no result.
    names = models.JSONField(default=dict)

    objects = SideManager()

    class Meta:
        ordering = ["pk"]


class Result(WithChecks):
    """One case of an evaluation. It never copies its inputs, so that they go when their source does."""

    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="results")
    # No constraint here or in StoredAnswer: removing an example must not fail because a run is saving.
    example = models.ForeignKey(Example, models.CASCADE, null=True, related_name="+", db_constraint=False)
    record_id = models.BigIntegerField(null=True)
    # Blank until the case has run on every side.
    change = models.CharField(max_length=10, blank=True)
    # Whether it failed on a side other than the baseline, and whether some side could not be scored.
    failing = models.BooleanField(default=False)
    incomplete = models.BooleanField(default=False)
    # In the candidate's names. In a replay, what was logged.
    expected = models.TextField(blank=True)
    cells_text = models.TextField(blank=True)

    @cached_property
    def cells(self) -> list[Cell]:
        """One for each side, or none while the case waits."""
        return msgspec.json.decode(self.cells_text or "[]", type=list[Cell])


class StoredAnswer(models.Model):
    """What a provider answered to a request for an example, kept so that it is not paid for again."""

    example = models.ForeignKey(
        Example, models.CASCADE, related_name="+", db_constraint=False, db_index=False
    )
    # Of the provider's address and model, and of the whole request.
    key = models.CharField(max_length=64)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    text = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["example", "key"], name="one_stored_answer")]
