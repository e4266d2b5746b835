"""Runs a user's own agent, which asks for each model response and tool result in JSON lines."""

import asyncio
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import UNSET, UnsetType

from imprint_client.errors import ErrorCode, ImprintError, Invalid
from imprint_core import jsontext
from imprint_core.evaluation.exchange import Abort, ErrorKind, Failure, Message, Name, dump, shown
from imprint_core.models import Model, ModelError, parse
from releases.documents import given
from releases.evaluation import programs
from releases.evaluation.session import Session, assistant_message

MOST_MESSAGES = 10_000
MOST_HANGS = 3
_KINDS = ("model", "tool", "output", "error")


class AskModel(Model, tag="model"):
    messages: list[Message]
    tools: list[Name] | UnsetType = UNSET


class UseTool(Model, tag="tool"):
    name: Name
    arguments: Any = {}


class Output(Model, tag="output"):
    output: Any


class Error(Model, tag="error"):
    error: ErrorKind
    message: str = "Reported by the worker."


Incoming = AskModel | UseTool | Output | Error


class Worker:
    """One process serves case after case. It is started again, and verified again, after a fault."""

    def __init__(self, path: Path, sha256: str, folder: Path, seconds: float) -> None:
        self.sha256 = sha256.strip().lower()
        self._named, self._path, self._folder = path, path.absolute(), folder
        self._seconds = self._seconds_left = seconds
        self._process: programs.Process | None = None
        self._hangs = 0
        self._verify()

    async def run(self, session: Session) -> Any:
        try:
            ending = await self._converse(session)
        except BaseException:
            # It is somewhere in the middle of this case, and would answer the next one with that.
            await self.stop()
            raise
        self._hangs = 0
        if isinstance(ending, Error):
            raise Failure(ending.error, ending.message)
        return session.agent.output.check(ending.output)

    async def close(self) -> None:
        """Give the worker the end of its input, and a moment to leave by itself."""
        if self._process and self._process.stdin:
            self._process.stdin.close()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), 1)
        await self.stop()

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            await programs.stop(process)

    def _verify(self) -> None:
        try:
            actual = programs.file_sha256(self._path)
        except OSError as error:
            message = f"The worker {self._named} cannot be read: {error.strerror}."
            raise Invalid(ErrorCode.WORKER_UNREADABLE, message) from None
        if actual != self.sha256:
            message = f"The worker {self._named} does not have the digest given, so it was not run."
            detail = {"expected": self.sha256, "actual": actual}
            raise Invalid(ErrorCode.WORKER_DIGEST_MISMATCH, message, detail)
        if not os.access(self._path, os.X_OK):
            message = f"The worker {self._named} is not executable. Run chmod +x on it."
            raise Invalid(ErrorCode.WORKER_UNREADABLE, message)

    async def _converse(self, session: Session) -> Output | Error:
        if self._hangs >= MOST_HANGS:
            raise Abort(f"Not run: the worker hung in {MOST_HANGS} cases in a row.")
        if self._process is None:
            self._verify()
            try:
                self._process = await programs.start(self._path, self._folder)
            except OSError as error:
                raise Abort(f"The worker cannot be started: {error.strerror}. Check its #! line.") from None
        self._seconds_left = self._seconds
        outgoing = {
            "type": "case",
            "id": session.run.case.id,
            "node": session.agent.name,
            "input": session.input,
            "messages": session.prompt,
            "tools": session.agent.tool_list,
            "output_schema": session.agent.output_schema,
            "limits": session.limits,
        }
        for _ in range(MOST_MESSAGES):
            incoming = _parse(await self._exchange(self._process, outgoing))
            if isinstance(incoming, Output | Error):
                return incoming
            outgoing = await _serve(session, incoming)
        raise Abort(f"The worker sent {MOST_MESSAGES} requests without ending the case.")

    async def _exchange(self, process: programs.Process, outgoing: dict[str, Any]) -> bytes:
        assert process.stdin and process.stdout
        started = time.monotonic()
        try:
            async with asyncio.timeout(self._seconds_left):
                with suppress(ConnectionError):
                    process.stdin.write(dump(outgoing).encode() + b"\n")
                    await process.stdin.drain()
                while (line := await process.stdout.readline()).isspace():
                    pass
                if not line:
                    raise Abort(f"The worker {programs.ending(await process.wait())} before ending the case.")
        except TimeoutError:
            self._hangs += 1
            raise Abort(f"The worker took more than {self._seconds:g} seconds, and was stopped.") from None
        except ValueError:
            message = f"The worker sent a line of more than {programs.LARGEST_MESSAGE >> 20} MiB."
            raise Abort(message) from None
        # Waiting for the model or a tool is not the worker's time.
        self._seconds_left -= time.monotonic() - started
        return line


def _parse(line: bytes) -> Incoming:
    try:
        message = jsontext.loads(line)
    except ImprintError:
        text = shown(line[:200].decode(errors="replace").strip())
        raise Abort(f"The worker printed {text}, which is not JSON. Logs belong on standard error.") from None
    if not isinstance(message, dict) or message.get("type") not in _KINDS:
        raise Abort(f"The worker sent {shown(message)}, whose type is none of {', '.join(_KINDS)}.")
    try:
        return parse(Incoming, message)
    except ModelError as error:
        raise Abort(f"The worker sent a faulty {message['type']} message: {error}.") from None


async def _serve(session: Session, request: AskModel | UseTool) -> dict[str, Any]:
    try:
        if isinstance(request, UseTool):
            return {"type": "result", "result": await session.use_tool(request.name, request.arguments)}
        reply = await session.ask(request.messages, given(request.tools))
    except Failure as failure:
        return {"type": "error", "error": failure.kind, "message": failure.message}
    message = assistant_message(reply)
    return {"type": "response", "text": reply.text, "tool_calls": reply.tool_calls, "message": message}
