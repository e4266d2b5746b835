"""Documents are kept as text, because JSONB would reorder the properties that their digests cover."""

import json

from django.db import models
from django.urls import reverse
from django.utils import timezone

from registry.accounts.models import Organization
from releases.deployments import Deployment
from releases.documents import Document
from releases.packages import PackageFile
from releases.plans import Plan


class Agent(models.Model):
    organization = models.ForeignKey(Organization, models.PROTECT, related_name="+", db_index=False)
    name = models.CharField(max_length=100)
    # The head, as the last event left it.
    generation = models.PositiveIntegerField(default=0)
    stable = models.CharField(max_length=64, blank=True)
    rollout = models.JSONField(null=True)
    changed_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "name"], name="one_agent_name")]


class AgentRecord(models.Model):
    """A row of an agent. Its unique constraint starts with the agent, and serves as the index."""

    agent = models.ForeignKey(Agent, models.PROTECT, related_name="+", db_index=False)

    class Meta:
        abstract = True


class Event(AgentRecord):
    generation = models.PositiveIntegerField()
    document = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "generation"], name="one_generation")]


class Package(AgentRecord):
    digest = models.CharField(max_length=64)
    source_revision = models.TextField(blank=True)
    document = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "digest"], name="one_package")]


class Report(AgentRecord):
    digest = models.CharField(max_length=64)
    document = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "digest"], name="one_report")]


class Run(AgentRecord):
    key = models.CharField(max_length=256)
    package_digest = models.CharField(max_length=64)
    generation = models.PositiveIntegerField()
    admitted_at = models.DateTimeField(default=timezone.now)
    model = models.CharField(max_length=256, blank=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "key"], name="one_run")]


class RunCount(AgentRecord):
    """Runs of a package that were admitted or, with a model, that finished on it, so no page counts rows."""

    package_digest = models.CharField(max_length=64)
    model = models.CharField(max_length=256, blank=True)
    runs = models.BigIntegerField()

    class Meta:
        db_table = "rollouts_tally"
        constraints = [
            models.UniqueConstraint(fields=["agent", "package_digest", "model"], name="one_run_tally")
        ]


class SubmittedPlan(Document):
    """The document of a review for one agent."""

    plan: Plan
    candidate: PackageFile


class Review(models.Model):
    """A plan for one agent with its candidate, or a whole deployment."""

    organization = models.ForeignKey(Organization, models.PROTECT, related_name="+")
    digest = models.CharField(max_length=64)
    # Empty for a deployment.
    agent_name = models.CharField(max_length=100, blank=True)
    document = models.TextField()
    # Empty for a plan that was activated without being submitted.
    submitter = models.TextField(blank=True)
    # The identity of everyone who ever submitted it, one a line.
    submitted_for = models.TextField(blank=True)
    submitted_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["digest", "organization", "agent_name"], name="one_review")
        ]

    def get_absolute_url(self) -> str:
        """Nearly always /plans/DIGEST: only one plan for two agents, or in two organizations, needs more."""
        first = Review.objects.filter(digest=self.digest).order_by("pk").values_list("pk", flat=True).first()
        return reverse("plan", args=[self.digest], query=None if first == self.pk else {"review": self.pk})

    @property
    def submitters(self) -> list[str]:
        return self.submitted_for.split("\n")

    def deployment(self) -> Deployment:
        return Deployment.from_json(json.loads(self.document))

    def proposals(self) -> dict[str, SubmittedPlan]:
        """The plan and the candidate for each agent that it changes."""
        if self.agent_name:
            return {self.agent_name: SubmittedPlan.from_json(json.loads(self.document))}
        deployment = self.deployment()
        return {
            step.agent: SubmittedPlan(plan=step.plan, candidate=deployment.files[step.agent].candidate)
            for step in deployment.agents
        }


class PendingApproval(AgentRecord):
    """A review that waits for approval. Each change to the agent drops those that it outdates."""

    review = models.ForeignKey(Review, models.CASCADE, related_name="+")
    plan_digest = models.CharField(max_length=64)
    candidate_digest = models.CharField(max_length=64)
    rollout = models.TextField()
    changes = models.JSONField()

    class Meta:
        db_table = "rollouts_waiting"
        constraints = [models.UniqueConstraint(fields=["agent", "review"], name="one_waiting")]
