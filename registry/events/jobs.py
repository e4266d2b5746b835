"""Background work, claimed through the database, so that it outlives a request, a restart and a server.

A worker holds a job by a lease, which it renews while it works. When it dies, the lease runs out and any
worker takes the job over. So a handler must be able to start again from what it has saved, and it saves only
inside `Claim.holding`, which refuses a worker that was given up for dead.
"""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

from django.db import DatabaseError, InterfaceError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from imprint_client.errors import Unavailable
from registry.database.threads import in_thread
from registry.events.models import Job

# Longer than a write may wait for a lock, so that a busy database alone moves no job.
LEASE = timedelta(seconds=8)
RENEW_SECONDS = 1
# Requests report a database that is down, and background work would only repeat it.
DATABASE_DOWN = (DatabaseError, InterfaceError, Unavailable)

Handler = Callable[["Claim"], Awaitable[None]]

# A server's worker is told here, so that it need not wait until it next looks.
on_enqueue: list[Callable[[], object]] = []


class ClaimLost(Exception):
    """The job was cancelled, or another worker has it now."""


@dataclass(frozen=True)
class Claim:
    job: Job
    holder: uuid.UUID

    @property
    def _row(self) -> QuerySet[Job]:
        return Job.objects.filter(pk=self.job.pk, holder=self.holder)

    def renew(self) -> None:
        if not self._row.update(due_at=timezone.now() + LEASE):
            raise ClaimLost

    @contextmanager
    def holding(self) -> Iterator[None]:
        """A transaction that commits only while the job is this worker's."""
        with transaction.atomic():
            self.renew()
            yield

    def release(self) -> None:
        """Lets another worker go on at once."""
        self._row.update(due_at=timezone.now(), holder=None)

    def finish(self) -> None:
        self._row.delete()


def enqueue(kind: str, subject: str, organization_id: int) -> None:
    """Call in the transaction that makes the work necessary."""
    Job.objects.create(kind=kind, subject=subject, organization_id=organization_id)
    for callback in on_enqueue:
        transaction.on_commit(callback)


def cancel(kind: str, subject: str) -> None:
    """Once this has committed, the job's handler saves nothing more."""
    Job.objects.filter(kind=kind, subject=subject).delete()


def claim_next(kinds: Collection[str], busy_organizations: Collection[int] = ()) -> Claim | None:
    """The job that has been due for longest."""
    now, holder = timezone.now(), uuid.uuid4()
    due = Job.objects.filter(kind__in=kinds, due_at__lte=now).exclude(organization__in=busy_organizations)
    while job := due.order_by("due_at").first():
        if Job.objects.filter(pk=job.pk, due_at__lte=now).update(holder=holder, due_at=now + LEASE):
            return Claim(job, holder)
    return None


async def perform(claim: Claim, handler: Handler) -> None:
    """Runs a job to its end. If the handler raises, the job is taken up again when its lease runs out."""
    work = asyncio.ensure_future(handler(claim))
    try:
        with suppress(ClaimLost):
            while not (await asyncio.wait([work], timeout=RENEW_SECONDS))[0]:
                # The lease outlasts a few renewals that fail.
                with suppress(*DATABASE_DOWN):
                    await in_thread(claim.renew)
            work.result()
            await in_thread(claim.finish)
    finally:
        work.cancel()
        await asyncio.gather(work, return_exceptions=True)
