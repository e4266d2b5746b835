"""Starting, timing, weighing and stopping programs."""

import contextlib
import os
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import httpx

from tests.support.server import ROOT

MIB = 2**20

Command = Sequence[str | Path]


class BenchmarkError(Exception):
    pass


def run(command: Command, env: Mapping[str, str] | None = None, cwd: Path | None = None) -> str:
    """Run a command to its end and return what it printed."""
    done = subprocess.run(command, env={**os.environ, **(env or {})}, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        words = " ".join(map(str, command))
        raise BenchmarkError(f"`{words}` exited {done.returncode}:\n{(done.stdout + done.stderr)[-3000:]}")
    return done.stdout


def median_seconds(work: Callable[[], object], repeats: int, warm: bool = True) -> float:
    if warm:
        work()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


class Service:
    """A program that serves HTTP on loopback, in a process group of its own."""

    def __init__(self, command: Command, env: Mapping[str, str], log: Path, cwd: Path = ROOT) -> None:
        self.log = log
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                command,
                env={**os.environ, **env},
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    @property
    def output(self) -> str:
        return self.log.read_text()

    def wait_for(self, http: httpx.Client, path: str) -> None:
        await_answer(self, http, path)

    def stop(self) -> None:
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(15)
        self.kill()

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def await_answer(service: Any, http: httpx.Client, path: str, seconds: float = 120) -> None:
    """Wait for the first 200 from a `Service`, or from the server that the tests use."""
    deadline = time.monotonic() + seconds
    while service.process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(httpx.TransportError):
            if http.get(path).status_code == 200:
                return
        time.sleep(0.02)
    service.kill()
    raise BenchmarkError(f"No answer from {http.base_url}{path}:\n{service.output[-3000:]}")
