"""Resolving references under load."""

import contextlib
import itertools
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import httpx

from benchmarks.harness import Bench, BenchmarkError, Figure, free_port, row
from benchmarks.harness.imprint import Imprint
from benchmarks.harness.load import Load, median_load, wrk
from benchmarks.harness.processes import Service
from benchmarks.harness.servers import VERSIONS, Server, prompt_text

PEERS = ("mlflow", "phoenix")
SELECTORS = ("number", "label", "latest")
PUBLISHES_A_SECOND = 10


def peer_loads(bench: Bench) -> dict[str, Load]:
    """Each peer on whichever of the three selectors it serves fastest."""

    def fastest(peer: Server) -> Load:
        choices = [peer.resolve_paths(selector) for selector in SELECTORS]
        return bench.load(
            peer, max(choices, key=lambda paths: wrk(peer.url, paths, {}, bench.size(2, 1)).rate)
        )

    return bench.once("peer loads", lambda: {peer.title: fastest(peer) for peer in bench.peers()})


def peer_rates(bench: Bench) -> dict[str, float]:
    return {title: load.rate for title, load in peer_loads(bench).items()}


def own_load(bench: Bench) -> Load:
    server = bench.imprint()
    return bench.once("own load", lambda: bench.load(server, server.resolve_paths(*SELECTORS)))


def beside_peers(bench: Bench, work: str, rate: float, times: float) -> Figure:
    return Figure(work, rate, "/s", peer_rates(bench), at_least=times)


def limit(bench: Bench, interface: str) -> float:
    port = str(free_port())
    app = f"benchmarks.harness.constant:{interface}"
    options = [
        "--interface",
        "asginl" if interface == "asgi" else "rsgi",
        "--workers",
        "2",
        "--loop",
        "uvloop",
    ]
    service = Service(
        [sys.executable, "-m", "granian", *options, "--no-ws", "--port", port, app],
        {},
        bench.folder() / "log",
    )
    try:
        url = f"http://127.0.0.1:{port}"
        service.wait_for(httpx.Client(base_url=url, trust_env=False), "/")
        wrk(url, ["/"], {}, 1)
        return median_load([wrk(url, ["/"], {}, bench.size(3, 1)) for _ in range(bench.size(3, 1))]).rate
    finally:
        service.stop()


@row("resolve", needs=PEERS, order=10)
def resolve(bench: Bench) -> Iterator[Figure]:
    """Resolve by number, label, latest and range, beside the peers and the limit."""
    server, load = bench.imprint(), own_load(bench)
    yield beside_peers(bench, "Resolve by number, label or latest", load.rate, 50)
    slowest = {title: load.p99_ms for title, load in peer_loads(bench).items()}
    yield Figure("Resolve, p99", load.p99_ms, "ms", slowest, at_most=1 / 50)
    yield beside_peers(
        bench, "Resolve by range", bench.load(server, server.resolve_paths("range"), 5).rate, 50
    )
    limits = {interface.upper(): limit(bench, interface) for interface in ("rsgi", "asgi")}
    yield Figure("Resolve, beside constant bytes", load.rate, "/s", limits)


@contextlib.contextmanager
def publishing(server: Imprint, serial: Iterator[int]) -> Iterator[None]:
    """Publishes at a steady pace to names that the load never asks for."""
    done = threading.Event()

    def keep_pace() -> float:
        started, count = time.monotonic(), 0
        while not done.wait(started + count / PUBLISHES_A_SECOND - time.monotonic()):
            number = next(serial)
            server.publish_text(f"busy-{number % 20}", prompt_text("busy", number))
            count += 1
        return count / (time.monotonic() - started)

    with ThreadPoolExecutor(1) as pool:
        pace = pool.submit(keep_pace)
        try:
            yield
        finally:
            done.set()
    if pace.result() < 0.9 * PUBLISHES_A_SECOND:
        raise BenchmarkError(f"Only {pace.result():.1f} versions a second were published under load.")


@row("resolve-publishing", order=12)
def resolve_while_publishing(bench: Bench) -> Iterator[Figure]:
    """Resolve while 10 versions a second are published in the same registry."""
    server, serial = bench.imprint(), itertools.count()
    quiet, busy = bench.load_with_and_without(
        server, server.resolve_paths(*SELECTORS), lambda: publishing(server, serial)
    )
    yield Figure(
        "Resolve while 10 versions a second are published", busy, "/s", {"quiet": quiet}, at_least=0.8
    )


def spelling(text: str, number: int) -> str:
    """One of the ways to write a text in capitals and small letters. They all mean the same."""
    bits = (number >> shift & 1 for shift in itertools.count())
    return "".join(letter.upper() if letter.isalpha() and next(bits) else letter for letter in text)


def uncached_rate(bench: Bench, reference: Callable[[int], str], seconds: int) -> float:
    """The cache is keyed by the path as sent, so a spelling that was never sent must miss it."""
    server, serial = bench.imprint(), bench.once("spellings", lambda: itertools.count(1))
    runs = []
    for _ in range(bench.size(3, 1)):
        duration = bench.size(seconds, 1)
        numbers = list(itertools.islice(serial, 10_000 * duration))
        paths = [f"/api/v1/resolve/{reference(number)}" for number in numbers]
        runs.append(wrk(server.url, paths, server.headers, duration))
        if runs[-1].requests > len(paths):
            raise BenchmarkError("The load came round to a path that it had sent already.")
    return median_load(runs).rate


@row("resolve-uncached", needs=PEERS, order=13)
def resolve_uncached(bench: Bench) -> Iterator[Figure]:
    """Resolve references that are not in the cache."""
    names = bench.imprint().names

    def reference(number: int) -> str:
        return spelling(f"bench/{names[number % len(names)]}@production", number // len(names) + 1)

    yield beside_peers(bench, "Resolve, nothing cached", uncached_rate(bench, reference, 5), 5)


@row("long-history", needs=PEERS, order=30)
def long_history(bench: Bench) -> Iterator[Figure]:
    """The latest of 2,000 versions, beside the latest of 5."""
    server, versions = bench.imprint(), bench.size(2000, 50)
    # Long names have many spellings.
    long, short = "history-of-many-versions", "history-of-five-versions"
    server.publish_history(short, VERSIONS)
    rates = {}
    for each in [server, *bench.peers()]:
        each.publish_history(long, versions)
        rates[each.title] = bench.load(each, [each.resolve_path(long, "latest")], seconds=2).rate
    work, ours = f"Latest of {versions:,} versions", rates.pop(server.title)
    few = bench.load(server, [server.resolve_path(short, "latest")], seconds=2).rate
    yield Figure(work, ours, "/s", {"of 5": few}, at_least=0.9)
    if rates:
        yield Figure(f"{work}, beside the peers", ours, "/s", rates)
    many, few = (
        uncached_rate(bench, lambda number, name=name: spelling(f"bench/{name}", number), 1)
        for name in (long, short)
    )
    yield Figure(f"{work}, nothing cached", many, "/s", {"of 5": few}, at_least=0.9)
