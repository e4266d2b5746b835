"""What it takes to run a server: memory, disk and time to start."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Bench, Figure, row
from benchmarks.harness.environments import installed
from benchmarks.harness.peers import PEERS
from benchmarks.harness.processes import MIB
from benchmarks.harness.servers import Server
from benchmarks.rows.resolve import own_load, peer_loads


@row("memory", needs=tuple(PEERS), order=11)
def memory(bench: Bench) -> Iterator[Figure]:
    """The memory of all of a server's processes after the resolve load."""
    own_load(bench)
    peer_loads(bench)
    peers = {peer.title: peer.memory_mib() for peer in bench.peers()}
    yield Figure("Memory (PSS) after load", bench.imprint().memory_mib(), "MiB", peers, at_most=1 / 2)


def restart(server: Server) -> float:
    server.stop()
    return server.start()


@row("start", needs=tuple(PEERS), order=35)
def start(bench: Bench) -> Iterator[Figure]:
    """From launch, on a loaded database, to the first resolved prompt."""
    ours = statistics.median(restart(bench.imprint()) for _ in range(bench.size(3, 1)))
    peers = {peer.title: restart(peer) for peer in bench.peers()}
    yield Figure("Start to first answer", ours, "s", peers, at_most=1 / 4)


def size_mib(folder: Path) -> float:
    return sum(path.lstat().st_size for path in folder.rglob("*")) / MIB


@row("install", needs=("imprint", *PEERS), each_database=False, order=36)
def install(bench: Bench) -> Iterator[Figure]:
    """The files of a new environment, with compiled bytecode and a PostgreSQL driver."""
    peers = {kind.title: size_mib(installed(name)) for name, kind in PEERS.items() if bench.with_peers}
    yield Figure(
        "Install, without the local model", size_mib(installed("imprint")), "MiB", peers, at_most=1 / 5
    )
