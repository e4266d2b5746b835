"""Publishing versions."""

import statistics
import time
from collections.abc import Iterator

from benchmarks.harness import Bench, Figure, row
from benchmarks.harness.peers import PEERS
from benchmarks.harness.servers import VERSIONS, Server, prompt_text


def publish_rate(server: Server, batch: int, prompts: int) -> float:
    names = [f"published-{batch}-{index}" for index in range(prompts)]
    versions = [
        (name, prompt_text(name, number), number == 0) for name in names for number in range(VERSIONS)
    ]
    started = time.perf_counter()
    for version in versions:
        server.publish_text(*version)
    return len(versions) / (time.perf_counter() - started)


@row("publish", needs=tuple(PEERS), order=25)
def publish(bench: Bench) -> Iterator[Figure]:
    """Versions a second from one client that waits for each answer."""

    def rates(server: Server, prompts: int) -> list[float]:
        return [publish_rate(server, batch, bench.size(prompts, 5)) for batch in range(3)]

    peers = {peer.title: max(rates(peer, 30)) for peer in bench.peers()}
    yield Figure(
        "Publish, one client", statistics.median(rates(bench.imprint(), 60)), "/s", peers, at_least=1
    )
