"""What Imprint and its peers have in common: a process, a database and the same prompts."""

import random
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import httpx
import psutil

from benchmarks.harness.processes import MIB, BenchmarkError, await_answer
from tests.support.server import free_port

VERSIONS = 5
VOCABULARY = "answer order refund parcel customer politely briefly always never explain check the a of to and"


def prompt_text(name: str, number: int, size: int = 2048) -> str:
    """Seeded prose with the variables `customer` and `question`."""
    words = random.Random(f"{name} {number}").choices(VOCABULARY.split(), k=size // 3)
    prose = "\n".join(" ".join(words[start : start + 12]) for start in range(0, len(words), 12))
    return f"Edition {number} of {name}. You advise {{{{customer}}}} on {{{{question}}}}.\n{prose}"[:size]


class Server(ABC):
    title: str
    ready_path: str

    def __init__(self, folder: Path, database_url: str | None) -> None:
        self.folder = folder
        folder.mkdir(exist_ok=True)
        self.database_url = database_url
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        self.names: list[str] = []
        self._service: Any = None

    @abstractmethod
    def launch(self) -> Any:
        """Start the process, and return what stops it."""

    @abstractmethod
    def publish_text(self, name: str, text: str, first: bool) -> Any:
        """Publish a version and return whatever names it."""

    @abstractmethod
    def label(self, name: str, version: Any) -> None:
        """Point `production` at a version."""

    @abstractmethod
    def resolve_path(self, name: str, selector: str) -> str:
        """The path that fetches a loaded prompt by `number`, `label` or `latest`."""

    @abstractmethod
    def list_path(self) -> str:
        """The path of a list of 100 prompts."""

    @property
    def headers(self) -> dict[str, str]:
        """What every call sends to say who it is from."""
        return {name: value for name, value in self.http.headers.items() if name == "authorization"}

    def start(self) -> float:
        """Start, and return the seconds until the first answer."""
        started = time.perf_counter()
        self._service = self.launch()
        first = self.resolve_path(self.names[0], "label") if self.names else self.ready_path
        await_answer(self._service, self.http, first)
        return time.perf_counter() - started

    def stop(self) -> None:
        if self._service:
            self._service.stop()
            self._service = None

    def kill(self) -> None:
        assert self._service
        self._service.kill()
        self._service = None

    @property
    def processes(self) -> list[psutil.Process]:
        assert self._service
        parent = psutil.Process(self._service.process.pid)
        return [parent, *parent.children(recursive=True)]

    @property
    def output(self) -> str:
        return self._service.output

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.processes)

    def await_idle(self) -> None:
        for _ in range(120):
            before = self.cpu_seconds()
            time.sleep(0.5)
            if self.cpu_seconds() - before < 0.025:
                return
        raise BenchmarkError(f"{self.title} does not fall idle.")

    def memory_mib(self) -> float:
        return sum(process.memory_full_info().pss for process in self.processes) / MIB

    def call(self, method: str, path: str, body: Any = None) -> Any:
        response = self.http.request(method, path, json=body)
        if not response.is_success:
            raise BenchmarkError(
                f"{self.title}: {method} {path}: {response.status_code} {response.text[:500]}"
            )
        is_json = "json" in response.headers.get("content-type", "") and response.content
        return response.json() if is_json else response.text

    def publish_history(self, name: str, versions: int) -> Any:
        for number in range(versions):
            version = self.publish_text(name, prompt_text(name, number), first=number == 0)
        return version

    def load(self, prompts: int) -> None:
        for index in range(prompts):
            name = f"prompt-{index}"
            self.label(name, self.publish_history(name, VERSIONS))
            self.names.append(name)

    def resolve_paths(self, *selectors: str) -> list[str]:
        return [self.resolve_path(name, selector) for name in self.names for selector in selectors]
