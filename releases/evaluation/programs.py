"""Starting and stopping a user's programs: workers and native tools."""

import asyncio
import hashlib
import os
import signal
from contextlib import suppress
from pathlib import Path

LARGEST_MESSAGE = 16 * 2**20
# No other variable is passed on, so that a program cannot carry one's value into a report or a recording.
_PASSED_ON = ("PATH", "LANG", "LC_ALL", "TMPDIR")

Process = asyncio.subprocess.Process


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


async def start(path: Path, folder: Path) -> Process:
    return await asyncio.create_subprocess_exec(
        path,
        cwd=folder,
        env={name: os.environ[name] for name in _PASSED_ON if name in os.environ},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        limit=LARGEST_MESSAGE,
        start_new_session=True,
    )


async def stop(process: Process) -> None:
    """End the program and whatever it started."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    # Unread output would keep the pipe, and so the wait, open. So would a child in a session of its own.
    with suppress(TimeoutError):
        async with asyncio.timeout(2):
            await process.communicate()


def ending(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
