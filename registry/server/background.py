"""The loop in which a worker claims background jobs and runs them."""

import asyncio
from collections import Counter
from contextlib import suppress

from registry.database import watchdog
from registry.database.threads import in_thread
from registry.evaluations import running, starting
from registry.events import jobs
from registry.server.middleware import refusal_for
from registry.server.pool import working_for
from registry.server.scheduler import KNOWN, Caller

HANDLERS: dict[str, jobs.Handler] = {starting.JOB: running.run}
POLL_SECONDS = 1
# In each worker. An organization's further jobs wait their turn, and hold up no other's.
JOBS_FOR_AN_ORGANIZATION = 4


class Background:
    def __init__(self) -> None:
        self._running: dict[asyncio.Task[None], jobs.Claim] = {}
        self._woken = asyncio.Event()

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        jobs.on_enqueue.append(lambda: loop.call_soon_threadsafe(self._woken.set))
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), POLL_SECONDS)
            self._woken.clear()
            with suppress(*jobs.DATABASE_DOWN):
                while not watchdog.silent and (claim := await self._claim()):
                    task = asyncio.create_task(_perform(claim))
                    self._running[task] = claim
                    task.add_done_callback(self._ended)

    def hand_over(self) -> None:
        """When the worker stops."""
        with suppress(*jobs.DATABASE_DOWN):
            for claim in list(self._running.values()):
                claim.release()

    async def _claim(self) -> jobs.Claim | None:
        counts = Counter(claim.job.organization_id for claim in self._running.values())
        busy = [pk for pk, count in counts.items() if count >= JOBS_FOR_AN_ORGANIZATION]
        return await in_thread(jobs.claim_next, list(HANDLERS), busy)

    def _ended(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled():
            del self._running[task]
            self._woken.set()


async def _perform(claim: jobs.Claim) -> None:
    # Its queries take turns with its own organization's requests.
    working_for.set((Caller(f"organization {claim.job.organization_id}", "background jobs", KNOWN), False))
    try:
        await jobs.perform(claim, HANDLERS[claim.job.kind])
    except Exception as error:
        refusal_for(error, f"the job {claim.job.kind}")
