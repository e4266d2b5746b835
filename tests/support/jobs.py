"""Background jobs, for tests that have no server to run them."""

from asgiref.sync import async_to_sync

from registry.events import jobs
from registry.server.background import HANDLERS


def run_jobs():
    while claim := jobs.claim_next(list(HANDLERS)):
        async_to_sync(jobs.perform)(claim, HANDLERS[claim.job.kind])
