"""An import in the browser, kept from preview to result, so that any server can take the next step."""

import uuid

from django.conf import settings
from django.db import models
from django.utils import timezone

from registry.catalog.models import Registry


class Upload(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    registry = models.ForeignKey(Registry, models.CASCADE, related_name="+")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    title = models.TextField()
    total = models.PositiveIntegerField()
    # Until then, its batches are tried as a dry run.
    confirmed = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)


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
