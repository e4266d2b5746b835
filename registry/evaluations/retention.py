"""Deletes old evaluations and answers."""

from datetime import timedelta

from django.db.models import Exists, OuterRef
from django.utils import timezone

from registry.catalog.models import Version
from registry.evaluations.answers import REUSED_FOR
from registry.evaluations.models import Evaluation, EvaluationSide, Source, Status, StoredAnswer

KEPT_FOR = timedelta(days=30)
# Small enough that no other write waits long.
BATCH = 2000


def prune_evaluations() -> None:
    """The last finished evaluation of each published version stays for good."""
    now = timezone.now()
    finished = EvaluationSide.objects.filter(
        is_baseline=False, evaluation__status=Status.DONE, evaluation__source=Source.EXAMPLES
    )
    entry, content = OuterRef("evaluation__entry"), OuterRef("content_hash")
    later = finished.filter(
        evaluation__entry=entry,
        content_hash=content,
        evaluation__created_at__gt=OuterRef("evaluation__created_at"),
    )
    lasting = finished.filter(
        Exists(Version.objects.filter(entry=entry, content_hash=content)), ~Exists(later)
    )
    old = Evaluation.objects.filter(ended_at__lt=now - KEPT_FOR).exclude(pk__in=lasting.values("evaluation"))
    for pk in list(old.values_list("pk", flat=True)):
        Evaluation.objects.filter(pk=pk).delete()
    expired = StoredAnswer.objects.filter(created_at__lt=now - REUSED_FOR)
    while ids := list(expired.values_list("pk", flat=True)[:BATCH]):
        StoredAnswer.objects.filter(pk__in=ids).delete()
