"""The capped pool of threads, each with one connection, on which a server's blocking work runs."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from queue import SimpleQueue
from typing import Any

from django.db import connections

from registry.database import watchdog
from registry.server.scheduler import KNOWN, Caller, Job, Scheduler

_THE_SERVER = (Caller("server", "", KNOWN), False)
# Whose turns the present task's work takes, and whether it may change something.
working_for: ContextVar[tuple[Caller, bool]] = ContextVar("working_for", default=_THE_SERVER)

Inbox = SimpleQueue[Job]


class Pool:
    def __init__(self) -> None:
        self._loop = asyncio.get_event_loop()
        # The thread that worked last comes first: its connection is open, and its plans are made.
        self._idle: list[Inbox] = []
        self.scheduler = Scheduler(self._start)

    def submit(self, function: Callable[..., Any], *arguments: Any, first: bool = False) -> Job:
        lane = self.scheduler.lane(*working_for.get())
        job = Job(function, arguments, self._loop.create_future(), lane, first)
        self.scheduler.add(job)
        return job

    def run(self, function: Callable[..., Any], *arguments: Any) -> asyncio.Future[Any]:
        return self.submit(function, *arguments).result

    async def keep_deadlines(self) -> None:
        while True:
            await asyncio.sleep(watchdog.TICK_SECONDS)
            watchdog.tick()
            self.scheduler.expire()

    def _start(self, job: Job) -> None:
        if not self._idle:
            self._idle.append(Inbox())
            threading.Thread(target=self._work, args=(self._idle[-1],), name="imprint", daemon=True).start()
        self._idle.pop().put(job)

    def _work(self, inbox: Inbox) -> None:
        database = connections["default"]
        while True:
            self._run(inbox.get(), inbox, database)

    def _run(self, job: Job, inbox: Inbox, database: Any) -> None:
        began, value, error = time.thread_time(), None, None
        try:
            if database.connection is not None and (database.errors_occurred or not database.is_usable()):
                database.close()
            database.errors_occurred = False
            value = job.function(*job.arguments)
        except BaseException as raised:
            error = raised
        self._loop.call_soon_threadsafe(self._finish, job, inbox, time.thread_time() - began, value, error)

    def _finish(self, job: Job, inbox: Inbox, spent: float, value: Any, error: BaseException | None) -> None:
        self._idle.append(inbox)
        self.scheduler.finish(job, spent)
        if job.result.cancelled():
            return
        if error is None:
            job.result.set_result(value)
        else:
            job.result.set_exception(error)
