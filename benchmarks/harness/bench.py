"""What a row is handed: one database kind, its servers, and the method's settings."""

import contextlib
import itertools
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import psycopg

from benchmarks.harness import environments
from benchmarks.harness.imprint import Imprint
from benchmarks.harness.load import Load, best_load, median_load, wrk
from benchmarks.harness.peers import PEERS
from benchmarks.harness.processes import Command, median_seconds, run
from benchmarks.harness.servers import Server
from tests.support.postgres import Cluster

T = TypeVar("T")


class Bench(contextlib.ExitStack):
    def __init__(self, database: str, short: bool, with_peers: bool) -> None:
        super().__init__()
        self.database = database
        self.short = short
        self.with_peers = with_peers
        self._scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="imprint-benchmark-")))
        self._databases = itertools.count()
        self._kept: dict[str, Any] = {}

    def size(self, full: T, short: T) -> T:
        return short if self.short else full

    def folder(self) -> Path:
        """A new empty folder, removed when the run ends."""
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def once(self, name: str, make: Callable[[], T]) -> T:
        """A server or a measurement that several rows share."""
        if name not in self._kept:
            self._kept[name] = make()
        return self._kept[name]

    @contextlib.contextmanager
    def new_imprint(
        self, files: Mapping[str, str] | None = None, env: Mapping[str, str] | None = None
    ) -> Iterator[Imprint]:
        """A server of the row's own, with an empty registry. `files` go into its data folder."""
        server = Imprint(self.folder(), self._new_database(), env)
        server.write_files(files or {})
        try:
            server.start()
            server.set_up()
            yield server
        finally:
            server.stop()

    def imprint(self) -> Imprint:
        """The shared server, loaded with the method's prompts."""
        return self.once("imprint", lambda: self._loaded(self.enter_context(self.new_imprint())))

    def peer(self, name: str) -> Server:
        """The shared `mlflow` or `phoenix` server, loaded with the same prompts."""

        def start() -> Server:
            server = PEERS[name](self.folder(), self._new_database())
            self.callback(server.stop)
            server.start()
            return self._loaded(server)

        return self.once(name, start)

    def peers(self) -> list[Server]:
        return [self.peer(name) for name in PEERS] if self.with_peers else []

    def cluster(self) -> Cluster:
        return self.once("cluster", lambda: self.enter_context(Cluster(durable=True)))

    def peer_python(self, name: str) -> Path:
        return environments.installed(name) / "bin/python"

    def promptfoo(self, *arguments: str) -> list[str]:
        """The command line of promptfoo, for `run` or `time`."""
        return [*environments.promptfoo_command(), *arguments]

    def run(self, command: Command, env: Mapping[str, str] | None = None, cwd: Path | None = None) -> str:
        """Run a command with the peers' telemetry off. Return its output, or raise if it fails."""
        quiet = {**environments.NO_TELEMETRY, "PROMPTFOO_CONFIG_DIR": str(self._scratch / "promptfoo")}
        return run(command, {**quiet, **(env or {})}, cwd)

    def time(
        self,
        command: Command,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        repeats: int = 3,
    ) -> float:
        """The median seconds of a command, after one run that is not counted."""
        return median_seconds(lambda: self.run(command, env, cwd), self.size(repeats, 1))

    def load(self, server: Server, paths: Iterable[str], seconds: int = 10) -> Load:
        """Three runs of wrk after a warm-up: the median for Imprint, the best for a peer."""
        paths = list(paths)
        wrk(server.url, paths, server.headers, seconds=1)
        runs = [wrk(server.url, paths, server.headers, self.size(seconds, 1)) for _ in range(self.size(3, 1))]
        return median_load(runs) if isinstance(server, Imprint) else best_load(runs)

    def load_with_and_without(
        self, server: Server, paths: list[str], disturbance: Callable[[], contextlib.AbstractContextManager]
    ) -> tuple[float, float]:
        """The median quiet and disturbed rates. The runs alternate, so that a machine's drift hits both."""
        seconds = self.size(4, 1)
        wrk(server.url, paths, server.headers, seconds=1)
        quiet, disturbed = [], []
        for _ in range(self.size(3, 1)):
            quiet.append(wrk(server.url, paths, server.headers, seconds))
            with disturbance():
                disturbed.append(wrk(server.url, paths, server.headers, seconds))
        return median_load(quiet).rate, median_load(disturbed).rate

    def _loaded(self, server: Any) -> Any:
        server.load(self.size(200, 10))
        if server.database_url:
            # As autovacuum would within a minute. Until then, MLflow's list takes twenty times as long.
            with psycopg.connect(server.database_url, autocommit=True) as connection:
                connection.execute("ANALYZE")
        return server

    def _new_database(self) -> str | None:
        if self.database != "postgresql":
            return None
        return self.cluster().create_database(f"database_{next(self._databases)}")
