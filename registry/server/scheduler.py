"""The scheduler of a worker's threads. No caller or organization gets all of them, and the rest take turns.

This runs on the event loop alone, so it needs no lock.
"""

import asyncio
import math
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from imprint_client.errors import ErrorCode, Unavailable
from registry.responses import TooManyRequests

THREADS = 8
# Changes may all be waiting for the writers' lock, and reads must go on meanwhile.
THREADS_FOR_CHANGES = 6
WAIT_SECONDS = 10
# However costly a caller's requests are, this many may wait.
ALWAYS_QUEUED = 4


@dataclass(frozen=True, eq=False)
class Quota:
    """What a caller, and the group that it belongs to, may have of one worker at a time."""

    group_threads: int
    group_changes: int
    reads: int
    changes: int
    # The processor's time that a burst may take before it is judged.
    grace_seconds: float
    # The processor's time that the requests which wait may be expected to take.
    backlog_seconds: float
    # How many may wait, however cheap, once the burst has itself taken that long.
    lasting_backlog: float
    group_mebibytes: int
    mebibytes: int


KNOWN = Quota(
    group_threads=5,
    group_changes=4,
    reads=4,
    changes=3,
    grace_seconds=2,
    backlog_seconds=5,
    lasting_backlog=math.inf,
    group_mebibytes=384,
    mebibytes=256,
)
ANONYMOUS = Quota(
    group_threads=2,
    group_changes=1,
    reads=1,
    changes=1,
    grace_seconds=0.25,
    backlog_seconds=2,
    lasting_backlog=32,
    group_mebibytes=192,
    mebibytes=128,
)


class Caller(NamedTuple):
    """Such as a key within its organization, or a network among all who are anonymous."""

    group: str
    name: str
    quota: Quota


@dataclass(slots=True, eq=False)
class Job:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    result: asyncio.Future[Any]
    lane: "Lane"
    # A request's first job may be turned away. Later ones finish what it began.
    first: bool
    deadline: float = 0

    @property
    def waiting(self) -> bool:
        return self in self.lane.waiting


@dataclass(slots=True, eq=False)
class Lane:
    """One caller's reads, or its changes. It lasts until none is running or waiting."""

    caller: Caller
    changes: bool
    waiting: OrderedDict[Job, None] = field(default_factory=OrderedDict)
    running: int = 0
    finished: int = 0
    # Of the processor's time, which a slow database or a busy machine does not add to.
    spent: float = 0

    @property
    def costly(self) -> bool:
        return self.spent > self.caller.quota.grace_seconds

    @property
    def flooded(self) -> bool:
        allowed, waiting = self.caller.quota, len(self.waiting)
        if not self.costly or waiting <= ALWAYS_QUEUED:
            return False
        expected = waiting * self.spent / self.finished
        lasting = self.spent > allowed.backlog_seconds and waiting > allowed.lasting_backlog
        return expected > allowed.backlog_seconds or lasting


@dataclass(slots=True, eq=False)
class Group:
    lanes: dict[tuple[Caller, bool], Lane] = field(default_factory=dict)
    # The lanes in which a job waits, the next to be served first.
    queue: OrderedDict[Lane, None] = field(default_factory=OrderedDict)
    running: int = 0
    changing: int = 0


class Scheduler:
    def __init__(self, start: Callable[[Job], None]) -> None:
        self._start = start
        self._groups: dict[str, Group] = {}
        self._queue: OrderedDict[Group, None] = OrderedDict()
        self._running = self._changing = 0

    def lane(self, caller: Caller, changes: bool) -> Lane:
        group = self._groups.get(caller.group) or self._groups.setdefault(caller.group, Group())
        key = (caller, changes)
        return group.lanes.get(key) or group.lanes.setdefault(key, Lane(caller, changes))

    def add(self, job: Job) -> None:
        lane = job.lane
        group = self._groups[lane.caller.group]
        if self._has_room(group, lane):
            self._count(group, lane, 1)
            return self._start(job)
        job.deadline = time.monotonic() + WAIT_SECONDS
        lane.waiting[job] = group.queue[lane] = self._queue[group] = None
        if job.first and lane.flooded:
            self.drop(job, TooManyRequests())
        return None

    def finish(self, job: Job, spent: float) -> None:
        lane = job.lane
        group = self._groups[lane.caller.group]
        self._count(group, lane, -1)
        lane.finished += 1
        lane.spent += spent
        while lane.flooded and (
            newest := next((each for each in reversed(lane.waiting) if each.first), None)
        ):
            self.drop(newest, TooManyRequests())
        self._tidy(group, lane)
        while self._queue and self._start_next():
            pass

    def drop(self, job: Job, reason: Exception) -> None:
        """Ends a job that is still waiting. One that has started runs to its end."""
        if job.waiting:
            del job.lane.waiting[job]
            self._tidy(self._groups[job.lane.caller.group], job.lane)
            if not job.result.done():
                job.result.set_exception(reason)

    def expire(self) -> None:
        now = time.monotonic()
        for lane in [lane for group in self._queue for lane in group.queue]:
            while lane.waiting and (oldest := next(iter(lane.waiting))).deadline <= now:
                message = "The server is too busy to answer. Try again in a moment."
                busy = Unavailable(ErrorCode.SERVER_BUSY, message)
                self.drop(oldest, TooManyRequests() if lane.costly and oldest.first else busy)

    def _start_next(self) -> bool:
        for group in self._queue:
            for lane in group.queue:
                if group.running >= lane.caller.quota.group_threads:
                    break
                if self._has_room(group, lane):
                    job, _ = lane.waiting.popitem(last=False)
                    group.queue.move_to_end(lane)
                    self._queue.move_to_end(group)
                    self._count(group, lane, 1)
                    self._tidy(group, lane)
                    self._start(job)
                    return True
        return False

    def _has_room(self, group: Group, lane: Lane) -> bool:
        allowed = lane.caller.quota
        # The last thread is for a group that has none.
        if self._running >= THREADS - bool(group.running) or group.running >= allowed.group_threads:
            return False
        if not lane.changes:
            return lane.running < allowed.reads
        return (
            lane.running < allowed.changes
            and group.changing < allowed.group_changes
            and self._changing < THREADS_FOR_CHANGES - bool(group.changing)
        )

    def _count(self, group: Group, lane: Lane, step: int) -> None:
        self._running += step
        group.running += step
        lane.running += step
        if lane.changes:
            self._changing += step
            group.changing += step

    def _tidy(self, group: Group, lane: Lane) -> None:
        if lane.waiting:
            return
        group.queue.pop(lane, None)
        if not group.queue:
            self._queue.pop(group, None)
        if not lane.running:
            group.lanes.pop((lane.caller, lane.changes), None)
            if not group.lanes:
                self._groups.pop(lane.caller.group, None)
