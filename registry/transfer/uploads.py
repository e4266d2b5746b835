"""Imports in the browser: upload, preview, confirm. The page polls, and each request runs a few batches."""

import json
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import Case, Count, F, Q, QuerySet, When
from django.utils import timezone

from imprint_client.errors import Conflict, ErrorCode, Forbidden, NotFound
from imprint_client.references import clean_label, split_reference
from imprint_core.files import MAX_FILE_BYTES
from registry.catalog.access import Access, RegistryPermission
from registry.transfer import batches
from registry.transfer.importing import import_items
from registry.transfer.importing.previews import Preview, new_preview
from registry.transfer.items import (
    ACCEPT_BREAKING,
    CHANGES,
    CHOOSE_SYNTAX,
    OVERWRITE,
    STATUSES,
    Found,
    Options,
    Outcome,
)
from registry.transfer.models import Upload, UploadBatch, UploadFile, UploadOutcome
from registry.transfer.readers import sources

# What the page sorts outcomes into: their statuses, with "created" told apart by what is created.
KINDS = (*CHANGES, *(status for status in STATUSES if status != "created"))
KEPT_FOR = timedelta(days=1)
KEPT_A_PERSON = 5
STEP_SECONDS = 0.5
# Renewed while a batch runs. If its server dies, another goes on after this long.
CLAIMED_FOR = timedelta(seconds=10)


class Summary(NamedTuple):
    """The counts that the page shows of an upload."""

    # By `KINDS`.
    counts: dict[str, int]
    warnings: int
    # How many items each option would change.
    to_overwrite: int
    to_accept: int
    # How many items the report advises to choose a syntax for.
    to_read: int
    working: bool

    @property
    def done(self) -> int:
        return sum(self.counts.values())

    @property
    def created(self) -> int:
        return sum(self.counts[change] for change in CHANGES)

    @property
    def changes(self) -> int:
        return self.created + self.counts["updated"]


def own_uploads(access: Access) -> QuerySet[Upload]:
    access.require(RegistryPermission.PUBLISH)
    if access.actor.user is None:
        raise Forbidden(ErrorCode.FORBIDDEN, "Sign in to import in the browser.")
    return Upload.objects.filter(registry=access.registry, user=access.actor.user).order_by("-created_at")


def access_upload(access: Access, upload_id: UUID) -> Upload:
    if upload := own_uploads(access).filter(pk=upload_id).first():
        return upload
    raise NotFound(ErrorCode.IMPORT_NOT_FOUND, "This import is gone. Choose its files again.")


def begin(access: Access, title: str, found: Iterable[Found]) -> Upload:
    earlier = own_uploads(access)
    plan = batches.plan(found, limit=MAX_FILE_BYTES)
    with transaction.atomic():
        Upload.objects.filter(pk__in=[each.pk for each in earlier[KEPT_A_PERSON - 1 :]]).delete()
        owner = {"registry": access.registry, "user": access.actor.user}
        upload = earlier.create(title=_storable(title), total=plan.total, preview=new_preview(), **owner)
        _save_plan(upload, plan)
    return upload


def begin_with_files(access: Access, title: str, given: dict[str, bytes], encoding: str) -> Upload:
    upload = begin(access, title, _read(given, encoding, ""))
    if any(map(sources.takes_syntax, given)):
        rows = (UploadFile(upload=upload, path=json.dumps(path), data=data) for path, data in given.items())
        with transaction.atomic():
            UploadFile.objects.bulk_create(rows, batch_size=200)
            Upload.objects.filter(pk=upload.pk).update(encoding=encoding)
    return upload


def choose(upload: Upload, syntax: str, label: str) -> None:
    """Starts a new preview, with this syntax for text files and cells, and this label for all."""
    label = label and clean_label(label)
    if (syntax, label) == (upload.syntax, upload.label):
        return
    upload.label = label
    rows = upload.files.values_list("path", "data") if syntax != upload.syntax else ()
    given = {json.loads(path): bytes(data) for path, data in rows}
    plan = batches.plan(_read(given, upload.encoding, syntax), limit=MAX_FILE_BYTES) if given else None
    with transaction.atomic():
        if plan and _if_unchanged(upload).update(syntax=syntax, total=plan.total):
            upload.batches.all().delete()
            upload.outcomes.all().delete()
            _save_plan(upload, plan)
        preview_again(upload)


def _read(given: dict[str, bytes], encoding: str, syntax: str) -> Iterator[Found]:
    files = {path: partial(bytes, data) for path, data in given.items()}
    return sources.read_files(files, encoding=encoding, syntax=syntax)


def _save_plan(upload: Upload, plan: batches.Plan) -> None:
    for batch in plan.batches:
        UploadBatch.objects.create(upload=upload, text=json.dumps(batch._asdict()))
    _save_outcomes(upload, plan.settled, from_batch=False)


def advance(access: Access, upload: Upload) -> bool:
    """Runs the next batches. False if another request is at it. A batch that was cut short is run again."""
    this = Upload.objects.filter(pk=upload.pk)
    free = Q(claimed_until=None) | Q(claimed_until__lt=timezone.now())
    if not this.filter(free).update(claimed_until=timezone.now() + CLAIMED_FOR):
        return False
    deadline = time.monotonic() + STEP_SECONDS
    try:
        while time.monotonic() < deadline and _run_next(access, access_upload(access, upload.pk)):
            pass
    except Conflict as error:
        preview_again(access_upload(access, upload.pk), outdated=error.message)
    except _Interrupted:
        pass
    finally:
        this.update(claimed_until=None)
    return True


class _Interrupted(Exception):
    """The import was stopped, or its preview begun again, in another tab."""


def _run_next(access: Access, upload: Upload) -> bool:
    waiting = upload.batches.filter(waiting=True).order_by("pk").first()
    if waiting is None:
        return False

    def renew_claim() -> None:
        if not _if_unchanged(upload).update(claimed_until=timezone.now() + CLAIMED_FOR):
            raise _Interrupted

    dry_run, batch = not upload.confirmed, batches.Batch(**json.loads(waiting.text))
    preview = "" if dry_run else upload.preview
    options = Options(dry_run, upload.overwrite, upload.accept_breaking, preview, upload.label)
    needed = upload.outcomes.filter(source__in=[item["source"] for item in batch.needs])
    items = batch.to_send(dry_run, dict(needed.values_list("source", "ref")))
    outcomes = batch.own(import_items(access, items, options, renew_claim))
    with transaction.atomic():
        renew_claim()
        this = upload.batches.filter(pk=waiting.pk, waiting=True)
        if this.update(waiting=False) if dry_run else this.delete()[0]:
            _save_outcomes(upload, outcomes, from_batch=True)
    return True


def confirm(access: Access, upload: Upload, preview: str) -> None:
    """`preview` is the one that the page showed. If it no longer holds, a new one is made instead."""
    if upload.confirmed or upload.batches.filter(waiting=True).exists():
        return
    if preview != upload.preview:
        message = "This preview was made again in another tab. Here is the new one."
        raise Conflict(ErrorCode.STALE_PREVIEW, message)
    refs = upload.outcomes.exclude(ref="").values_list("ref", flat=True)
    try:
        Preview(access, preview).require_fresh(split_reference(ref).name for ref in refs)
    except Conflict as error:
        preview_again(upload, outdated=error.message)
        return
    with transaction.atomic():
        if _if_unchanged(upload).update(confirmed=True, outdated=""):
            upload.files.all().delete()
            _rewind(upload)


def preview_again(upload: Upload, outdated: str = "") -> None:
    """Starts a new preview of all that has not been imported yet, with the options that `upload` holds."""
    options = {
        "overwrite": upload.overwrite,
        "accept_breaking": upload.accept_breaking,
        "label": upload.label,
    }
    with transaction.atomic():
        if _if_unchanged(upload).update(preview=new_preview(), confirmed=False, outdated=outdated, **options):
            done = _rewind(upload)
            if upload.confirmed and done:
                said = f"{outdated} The import stopped there, after {done:,} items."
                Upload.objects.filter(pk=upload.pk).update(total=F("total") - done, outdated=said)


def _rewind(upload: Upload) -> int:
    """Makes the batches that are left wait again. Returns how many outcomes it has deleted."""
    upload.batches.update(waiting=True)
    return upload.outcomes.filter(from_batch=True).delete()[0]


def _if_unchanged(upload: Upload) -> QuerySet[Upload]:
    """For compare-and-swap: empty if another tab has confirmed the upload, or previewed it again."""
    return Upload.objects.filter(pk=upload.pk, preview=upload.preview, confirmed=upload.confirmed)


def outcomes_of(upload: Upload) -> QuerySet[Any]:
    """Each is annotated with its `kind`. Those that need a decision come first."""
    kind = Case(When(status="created", then="change"), default="status")
    urgency = Case(
        When(status="conflict", then=0),
        When(status="refused", then=1),
        When(warning=True, then=2),
        When(change="breaking", then=3),
        When(change="changed", then=4),
        default=5,
    )
    return upload.outcomes.annotate(kind=kind).order_by(urgency, "pk")


def summary(upload: Upload) -> Summary:
    outcomes = outcomes_of(upload).order_by()
    flags = {"warnings": "warning", "to_overwrite": "can_overwrite", "to_accept": "can_accept_breaking"}
    return Summary(
        to_read=outcomes.filter(message__contains=CHOOSE_SYNTAX).count(),
        working=upload.batches.filter(waiting=True).exists(),
        counts=dict.fromkeys(KINDS, 0) | dict(outcomes.values_list("kind").annotate(Count("pk"))),
        **outcomes.aggregate(**{name: Count("pk", filter=Q((flag, True))) for name, flag in flags.items()}),
    )


def prune() -> None:
    Upload.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()


def _save_outcomes(upload: Upload, outcomes: list[Outcome], from_batch: bool) -> None:
    rows = []
    for each in outcomes:
        fields = vars(each) | {"source": _storable(each.source), "message": _storable(each.message)}
        remedies = fields.pop("remedies")
        fields |= {"can_overwrite": OVERWRITE in remedies, "can_accept_breaking": ACCEPT_BREAKING in remedies}
        rows.append(UploadOutcome(upload=upload, from_batch=from_batch, **fields))
    UploadOutcome.objects.bulk_create(rows, batch_size=500)


def _storable(text: str) -> str:
    """What was refused for a NUL or a lone surrogate may still hold it."""
    return text.encode(errors="replace").decode().replace("\0", "?")
