"""The release commands: how soon they start, and admitting a run to a full store."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Bench, Figure, median_seconds, row
from releases.stores.folder import FolderStore
from tests.releases.support import Shell
from tests.support.server import MANAGE

# What a timing of the same work may differ by.
NOISE = 1.2


def released_project(bench: Bench) -> Path:
    project = Shell(bench.folder() / "project")
    project.release("first")
    return project.folder


@row("command-start", needs=("promptfoo",), each_database=False, order=70)
def command_start(bench: Bench) -> Iterator[Figure]:
    """The whole of `prompt-status`, beside `promptfoo --version`."""
    ours = bench.time([*MANAGE, "prompt-status"], cwd=released_project(bench), repeats=9)
    peers = (
        {"promptfoo": 1000 * bench.time(bench.promptfoo("--version"), repeats=5)} if bench.with_peers else {}
    )
    yield Figure("A release command's start", 1000 * ours, "ms", peers, at_most=1 / 6)


@row("admit", each_database=False, order=71, extra=True)
def admit(bench: Bench) -> Iterator[Figure]:
    """Admitting a run to a folder that holds 100,000."""
    store = FolderStore(released_project(bench) / "releases", "acme")
    runs, stored = itertools.count(), bench.size(100_000, 1000)

    def admit_one() -> None:
        store.admit("advisor", f"run-{next(runs)}", "customer")

    empty = median_seconds(admit_one, 300)
    for _ in range(stored):
        admit_one()
    full = median_seconds(admit_one, 300)
    work = f"Admit a run to a folder with {stored:,}"
    yield Figure(work, 1000 * full, "ms", {"empty": 1000 * empty}, at_most=NOISE)
