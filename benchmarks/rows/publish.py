"""Publishing and comparing versions."""

import random
import statistics
import time
from collections.abc import Iterator

from benchmarks.harness import Bench, Figure, median_seconds, row
from benchmarks.harness.peers import PEERS
from benchmarks.harness.servers import VERSIONS, Server, prompt_text

LARGE_PROMPT = 231_000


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
        "Publish, one client", statistics.median(rates(bench.imprint(), 60)), "/s", peers, at_least=2
    )


def rewrites(text: str) -> dict[str, str]:
    lines = text.split("\n")
    return {
        "one word differs": text.replace("refund", "credit", 1),
        "every line differs": "\n".join(f"Now {line}" for line in lines),
        "lines shuffled": "\n".join(random.Random(1).sample(lines, len(lines))),
        "unrelated text": prompt_text("unrelated", 0, len(text)),
    }


@row("compare", order=26)
def compare(bench: Bench) -> Iterator[Figure]:
    """Compare two prompts of 231 KB, over the API and on the page."""
    server, text = bench.imprint(), prompt_text("large", 0, LARGE_PROMPT)
    first = server.publish_text("large", text)
    queries = {
        how: f"?from={first}&to={server.publish_text('large', new)}" for how, new in rewrites(text).items()
    }
    for where, path, client in (
        ("API", f"{server.entry_path('large')}/compare", server.http),
        ("page", f"/r/{server.registry}/large/compare", server.signed_in()),
    ):
        seconds = {
            how: median_seconds(lambda url=path + query, client=client: client.get(url).raise_for_status(), 3)
            for how, query in queries.items()
        }
        worst = max(seconds, key=seconds.__getitem__)
        note = f"slowest of {len(seconds)} kinds of change: {worst}"
        yield Figure(f"Compare of 231 KB, {where}", seconds[worst] * 1000, "ms", at_most=200, note=note)
