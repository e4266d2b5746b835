from django.db import models
from django.utils import timezone


class AuditRecord(models.Model):
    """Who did what and when. The trail is also the journal that caches and clients follow."""

    organization = models.ForeignKey(
        "accounts.Organization", models.PROTECT, related_name="+", db_index=False
    )
    time = models.DateTimeField(default=timezone.now)
    actor = models.TextField()
    # The actor without an address, for places that all readers see.
    actor_name = models.TextField()
    action = models.CharField(max_length=50)
    target = models.TextField()
    registry = models.CharField(max_length=100, blank=True)
    detail = models.JSONField(default=dict)
    # Which answers this change outdates: see `audit.Action`.
    topic = models.CharField(max_length=220, blank=True)

    class Meta:
        db_table = "accounts_auditrecord"
        indexes = [
            models.Index(fields=["organization", "id"], name="audit_by_organization"),
            models.Index(fields=["registry", "id"], name="audit_by_registry"),
            models.Index(fields=["topic", "action", "id"], name="audit_by_topic"),
        ]


class Job(models.Model):
    """Background work that is still to be done: see `jobs`."""

    kind = models.CharField(max_length=30)
    # What the work is about, such as an evaluation's id.
    subject = models.CharField(max_length=100)
    organization = models.ForeignKey(
        "accounts.Organization", models.PROTECT, related_name="+", db_index=False
    )
    # From when a worker may claim it. The one that holds it keeps moving this on.
    due_at = models.DateTimeField(default=timezone.now, db_index=True)
    holder = models.UUIDField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "subject"], name="one_job")]
