"""Running in a network namespace that has loopback and nothing else."""

import os
import sys

from benchmarks.harness.processes import BenchmarkError, run

MARK = "IMPRINT_BENCHMARK_ISOLATED"
LOOPBACK_UP = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def is_isolated() -> bool:
    return MARK in os.environ


def restart_isolated() -> None:
    """Phoenix listens on every interface, and no peer or fuzzed input should reach another machine.

    Mounts are private too, so a small disk made for a trial goes away with the process.
    """
    unshare = [
        "unshare",
        "--net",
        "--mount",
        *(["--map-current-user", "--keep-caps"] if os.geteuid() else []),
    ]
    try:
        run([*unshare, *LOOPBACK_UP, "true"])
    except (OSError, BenchmarkError) as error:
        raise BenchmarkError(
            f"This needs a network namespace of its own, from unshare and ip. {error}"
        ) from error
    os.execvpe(
        "unshare", [*unshare, *LOOPBACK_UP, sys.executable, *sys.orig_argv[1:]], {**os.environ, MARK: "1"}
    )
