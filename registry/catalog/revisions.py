"""A draft's revisions: recording each save, thinning out autosaves, and reading them.

The last text that a writer saved before anyone or anything else replaced it is always kept. Of the
interim revisions on the way there, a draft keeps a fixed number.
"""

from bisect import bisect_left
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet

from imprint_client.errors import ErrorCode, NotFound
from imprint_core.compare.changes import Renames
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.models import ClosedDraft, Draft, DraftRevision
from registry.catalog.option_rows import OptionRows

# The interim revisions that stay: the newest, those before the largest deletions, and the last one of
# each of the latest periods in which someone wrote.
NEWEST = 10
DELETIONS = 10
PERIODS = 20
PERIOD = timedelta(minutes=10)

_SAVED = ("revision", "number", "saved_by", "saved_at", "text", "rows")


def list_revisions(access: Access, draft: Draft | ClosedDraft) -> QuerySet[DraftRevision]:
    """Newest first. Each text is read when it is asked for."""
    access.require(RegistryPermission.EDIT)
    return DraftRevision.objects.filter(draft_id=draft.pk).defer("text").order_by("-revision")


def get_revision(access: Access, draft: Draft | ClosedDraft, revision: int) -> DraftRevision:
    found = list_revisions(access, draft).defer(None).filter(revision=revision).first()
    if found is None:
        raise NotFound(ErrorCode.REVISION_NOT_FOUND, f"This draft keeps no revision {revision}.")
    return found


def compared_with(
    access: Access, draft: Draft | ClosedDraft, shown: DraftRevision, other: DraftRevision | None = None
) -> tuple[dict[str, Any], Renames]:
    """The content of `other`, or else of the nearest revision that is kept before `shown`, or else of the
    draft's base. With it come the options that have another name in `shown`."""
    rows = OptionRows.load(shown.rows)
    if (
        other := other
        or list_revisions(access, draft).defer(None).filter(revision__lt=shown.revision).first()
    ):
        return other.content, rows.renames_since(OptionRows.load(other.rows))
    renames = {row.was: name for name, row in rows.named.items() if row.was and row.was != name}
    return (draft.base.typed_content, renames) if draft.base else ({}, {})


def record(draft: Draft, writer: str = "", restored_from: int | None = None) -> None:
    """Call in the transaction that saved the draft."""
    kept = DraftRevision.objects.filter(draft_id=draft.pk)
    if writer and (own := kept.filter(revision=draft.revision - 1, writer=writer).first()):
        kept.filter(pk=own.pk).update(interim=True, removed=_removed(own.text, draft.text))
        _thin_out(kept.filter(interim=True))
    saved = {name: getattr(draft, name) for name in _SAVED}
    DraftRevision.objects.create(draft_id=draft.pk, writer=writer, restored_from=restored_from, **saved)


def _thin_out(interim: QuerySet[DraftRevision]) -> None:
    rows = list(interim.order_by("revision").only("saved_at", "removed"))
    deletions = sorted((row for row in rows if row.removed), key=lambda row: row.removed)
    periods = {row.saved_at.timestamp() // PERIOD.total_seconds(): row for row in rows}
    staying = {*rows[-NEWEST:], *deletions[-DELETIONS:], *list(periods.values())[-PERIODS:]}
    interim.filter(pk__in=[row.pk for row in rows if row not in staying]).delete()


def _removed(old: str, new: str) -> int:
    """How much of `old` lies between the start and the end that it shares with `new`."""
    start = _shared_start(old, new)
    return len(old) - start - _shared_start(old[start:][::-1], new[start:][::-1])


def _shared_start(old: str, new: str) -> int:
    # By halving, because a loop over two million characters would hold up every other writer.
    return bisect_left(range(len(old)), True, key=lambda at: old[: at + 1] != new[: at + 1])
