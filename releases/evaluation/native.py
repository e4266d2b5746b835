"""Real tools: executables that take their arguments on standard input and print their result."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from imprint_client.errors import ErrorCode, ImprintError, Invalid
from imprint_core import jsontext
from releases.evaluation import programs
from releases.evaluation.exchange import Abort, Failure, dump


class NativeTools:
    def __init__(self, root: Path, seconds: float) -> None:
        if not root.is_dir():
            raise Invalid(ErrorCode.NATIVE_ROOT_UNREADABLE, f"--native-root {root} is not a folder.")
        self._root = root.resolve()
        self._seconds = seconds
        self.used: dict[str, str] = {}

    async def call(self, name: str, arguments: Any) -> Any:
        path = (self._root / name).resolve()
        if not (path.is_relative_to(self._root) and path.is_file() and os.access(path, os.X_OK)):
            raise Abort(f"{name} has no answer in the case, and no executable of that name in --native-root.")
        try:
            if name not in self.used:
                self.used[name] = programs.file_sha256(path)
            process = await programs.start(path, self._root)
        except OSError as error:
            raise Abort(f"The native tool {name} cannot be started: {error.strerror}.") from None
        try:
            async with asyncio.timeout(self._seconds):
                printed = await _exchange(process, dump(arguments).encode() + b"\n", name)
                status = await process.wait()
        except TimeoutError:
            raise Failure("tool_failed", f"{name} did not finish in {self._seconds:g} seconds.") from None
        finally:
            await programs.stop(process)
        if status:
            raise Failure("tool_failed", f"{name} {programs.ending(status)}.")
        try:
            return jsontext.loads(printed)
        except ImprintError as error:
            raise Failure("tool_failed", f"{name} did not print JSON: {error}") from None


async def _exchange(process: programs.Process, arguments: bytes, name: str) -> bytes:
    assert process.stdin and process.stdout
    with suppress(ConnectionError):
        process.stdin.write(arguments)
        process.stdin.close()
    try:
        await process.stdout.readexactly(programs.LARGEST_MESSAGE + 1)
    except asyncio.IncompleteReadError as ended:
        return ended.partial
    raise Failure("tool_failed", f"{name} printed more than {programs.LARGEST_MESSAGE >> 20} MiB.")
