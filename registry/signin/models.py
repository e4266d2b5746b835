from django.db import models
from django.utils import timezone

from registry.accounts.models import User


class OperatorLink(models.Model):
    """Printed for the operator. It sets this person's password or, with none, makes the first admin."""

    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()


class Attempt(models.Model):
    """A password that was wrong, or is being checked, counted towards one limit."""

    # A keyed digest, because people type passwords into the address field.
    counter = models.CharField(max_length=64, db_index=True)
    time = models.DateTimeField(default=timezone.now, db_index=True)
