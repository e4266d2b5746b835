"""A user's programs: starting and stopping them, and calling those that are native tools."""

import asyncio
import hashlib
import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

from imprint_client.errors import ErrorCode, ImprintError, Invalid
from imprint_core import jsontext
from imprint_core.evaluation.exchange import Abort, Failure, dump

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


class NativeTools:
    """Real tools: executables that take their arguments on standard input and print their result."""

    def __init__(self, root: Path, seconds: float) -> None:
        if not root.is_dir():
            raise Invalid(ErrorCode.NATIVE_ROOT_UNREADABLE, f"--native-root {root} is not a folder.")
        self._root, self._seconds = root.resolve(), seconds
        self.used: dict[str, str] = {}

    async def call(self, name: str, arguments: Any) -> Any:
        path = (self._root / name).resolve()
        if not (path.is_relative_to(self._root) and path.is_file() and os.access(path, os.X_OK)):
            raise Abort(f"{name} has no answer in the case, and no executable of that name in --native-root.")
        try:
            if name not in self.used:
                self.used[name] = file_sha256(path)
            process = await start(path, self._root)
        except OSError as error:
            raise Abort(f"The native tool {name} cannot be started: {error.strerror}.") from None
        try:
            async with asyncio.timeout(self._seconds):
                printed = await _exchange(process, dump(arguments).encode() + b"\n", name)
                status = await process.wait()
        except TimeoutError:
            raise Failure("tool_failed", f"{name} did not finish in {self._seconds:g} seconds.") from None
        finally:
            await stop(process)
        if status:
            raise Failure("tool_failed", f"{name} {ending(status)}.")
        try:
            return jsontext.loads(printed)
        except ImprintError as error:
            raise Failure("tool_failed", f"{name} did not print JSON: {error}") from None


async def _exchange(process: Process, arguments: bytes, name: str) -> bytes:
    assert process.stdin and process.stdout
    with suppress(ConnectionError):
        process.stdin.write(arguments)
        process.stdin.close()
    try:
        await process.stdout.readexactly(LARGEST_MESSAGE + 1)
    except asyncio.IncompleteReadError as ended:
        return ended.partial
    raise Failure("tool_failed", f"{name} printed more than {LARGEST_MESSAGE >> 20} MiB.")
