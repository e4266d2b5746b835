"""The capped pool of threads, each with one connection, on which a server's blocking work runs."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from asgiref.sync import sync_to_async
from django.db import connections

T = TypeVar("T")

THREADS = 8

_pool: ThreadPoolExecutor | None = None
_thread = threading.local()
_outages = 0


def start() -> None:
    global _pool
    _pool = ThreadPoolExecutor(THREADS, "imprint")


def started() -> bool:
    return _pool is not None


def reconnect_all() -> None:
    """After an outage, has each thread drop its dead connection before a request trips over it."""
    global _outages
    _outages += 1


async def in_thread(function: Callable[..., T], *arguments: Any) -> T:
    """Runs blocking work, such as a query, from a coroutine."""
    if _pool is None:
        # Outside the server, as in a command, the caller's own thread has the connection.
        return await sync_to_async(function)(*arguments)
    return await asyncio.get_running_loop().run_in_executor(_pool, _run, function, arguments)


def _run(function: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    database = connections["default"]
    if database.errors_occurred or getattr(_thread, "outages", 0) != _outages:
        _thread.outages = _outages
        database.close()
        database.errors_occurred = False
    return function(*arguments)
