"""Blocking work, such as a query, from a coroutine."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from asgiref.sync import sync_to_async

T = TypeVar("T")

# A server's worker puts its pool of threads here.
pool: Callable[..., Awaitable[Any]] | None = None


async def in_thread(function: Callable[..., T], *arguments: Any) -> T:
    if pool is None:
        # Outside the server, as in a command, the caller's own thread has the connection.
        return await sync_to_async(function)(*arguments)
    return await pool(function, *arguments)
