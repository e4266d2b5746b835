"""Imports in the browser: read, preview, confirm, and a little of the work in each request."""

import json
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Count, QuerySet
from django.utils import timezone

from imprint_client.errors import Forbidden, NotFound
from registry.catalog.access import Access, Need
from registry.content.files import MAX_FILE_BYTES
from registry.database.transactions import writing
from registry.transfer import batches
from registry.transfer.importing import import_items
from registry.transfer.items import STATUSES, Found, Outcome
from registry.transfer.models import Upload, UploadBatch, UploadOutcome

KEPT_FOR = timedelta(days=1)
KEPT_A_PERSON = 5
STEP_SECONDS = 0.5


@dataclass
class Standing:
    counts: dict[str, int]
    warnings: int
    working: bool

    @property
    def done(self) -> int:
        return sum(self.counts.values())

    @property
    def changes(self) -> int:
        return self.counts["created"] + self.counts["updated"]


def own_uploads(access: Access) -> QuerySet[Upload]:
    access.require(Need.PUBLISH)
    if access.actor.user is None:
        raise Forbidden("forbidden", "Sign in to import in the browser.")
    return Upload.objects.filter(registry=access.registry, user=access.actor.user).order_by("-created_at")


def access_upload(access: Access, upload_id: UUID) -> Upload:
    if upload := own_uploads(access).filter(pk=upload_id).first():
        return upload
    raise NotFound("import_not_found", "This import is gone. Choose its files again.")


def begin(access: Access, title: str, found: Iterable[Found]) -> Upload:
    earlier = own_uploads(access)
    assert access.actor.user
    plan = batches.plan(found, limit=MAX_FILE_BYTES)
    with transaction.atomic():
        Upload.objects.filter(pk__in=[each.pk for each in earlier[KEPT_A_PERSON - 1 :]]).delete()
        upload = earlier.create(
            registry=access.registry, user=access.actor.user, title=_storable(title), total=plan.total
        )
        for batch in plan.batches:
            UploadBatch.objects.create(upload=upload, text=json.dumps(vars(batch)))
        _keep(upload, plan.settled, from_batch=False)
    return upload


def advance(access: Access, upload: Upload) -> None:
    """Each batch commits with its outcomes, so a closed tab or a second one repeats and loses nothing."""
    deadline = time.monotonic() + STEP_SECONDS
    while time.monotonic() < deadline:
        with writing():
            waiting = upload.batches.filter(waiting=True).order_by("pk").first()
            if waiting is None:
                return
            dry_run = not access_upload(access, upload.pk).confirmed
            batch = batches.Batch(**json.loads(waiting.text))
            _keep(upload, batch.own(import_items(access, batch.to_send(dry_run), dry_run)), from_batch=True)
            this = upload.batches.filter(pk=waiting.pk)
            if dry_run:
                this.update(waiting=False)
            else:
                this.delete()


def confirm(upload: Upload) -> None:
    with writing():
        if Upload.objects.filter(pk=upload.pk, confirmed=False).update(confirmed=True):
            upload.outcomes.filter(from_batch=True).delete()
            upload.batches.update(waiting=True)


def standing(upload: Upload) -> Standing:
    working = upload.batches.filter(waiting=True).exists()
    counts, warnings = dict.fromkeys(STATUSES, 0), 0
    for status, warning, count in upload.outcomes.values_list("status", "warning").annotate(Count("pk")):
        counts[status] += count
        warnings += count * warning
    return Standing(counts, warnings, working)


def prune() -> None:
    Upload.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()


def _keep(upload: Upload, outcomes: list[Outcome], from_batch: bool) -> None:
    rows = (
        UploadOutcome(
            upload=upload,
            from_batch=from_batch,
            **vars(each) | {"source": _storable(each.source), "message": _storable(each.message)},
        )
        for each in outcomes
    )
    UploadOutcome.objects.bulk_create(rows, batch_size=500)


def _storable(text: str) -> str:
    """What was refused for a NUL or a lone surrogate may still hold it."""
    return text.encode(errors="replace").decode().replace("\0", "?")
