import uuid

from django.conf import settings
from django.db import models
from django.utils import timezone

from registry.catalog.models import Entry, Registry


class Imported(models.Model):
    """What a source last gave for an entry's content, version, label or detail. See `importing.baselines`."""

    entry = models.ForeignKey(Entry, models.CASCADE, related_name="+", db_index=False)
    subject = models.CharField(max_length=120)
    # A digest of what the source calls the entry.
    source = models.CharField(max_length=32)
    # As JSON.
    value = models.TextField()
    # The last audit record at that time.
    position = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["entry", "subject", "source"], name="one_imported")]


class Upload(models.Model):
    """An import in the browser, kept from preview to result, so that any server can take the next step."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    registry = models.ForeignKey(Registry, models.CASCADE, related_name="+")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    title = models.TextField()
    total = models.PositiveIntegerField()
    # Until then, its batches are tried as a dry run.
    confirmed = models.BooleanField(default=False)
    preview = models.CharField(max_length=30, default="")
    overwrite = models.BooleanField(default=False)
    accept_breaking = models.BooleanField(default=False)
    encoding = models.CharField(max_length=30, default="")
    syntax = models.CharField(max_length=10, default="")
    label = models.CharField(max_length=100, default="")
    # Why it went back from being confirmed to a new preview.
    outdated = models.TextField(default="")
    # Until when one request has its next batch, so that a second tab does not run that too.
    claimed_until = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now)


class UploadFile(models.Model):
    """Kept until the import is confirmed, so that the preview can read it in another syntax."""

    upload = models.ForeignKey(Upload, models.CASCADE, related_name="files")
    # As JSON, because a database takes no NUL in a text.
    path = models.TextField()
    data = models.BinaryField()


class UploadBatch(models.Model):
    upload = models.ForeignKey(Upload, models.CASCADE, related_name="batches")
    waiting = models.BooleanField(default=True)
    # A `batches.Batch` as JSON. Text, because PostgreSQL's JSON type reorders keys.
    text = models.TextField()


class UploadOutcome(models.Model):
    upload = models.ForeignKey(Upload, models.CASCADE, related_name="outcomes")
    # False for what was settled while reading, which holds for the preview and the import alike.
    from_batch = models.BooleanField()
    source = models.TextField()
    status = models.CharField(max_length=10)
    ref = models.TextField()
    message = models.TextField()
    warning = models.BooleanField()
    change = models.CharField(max_length=10, default="")
    differences = models.JSONField(null=True)
    can_overwrite = models.BooleanField(default=False)
    can_accept_breaking = models.BooleanField(default=False)
