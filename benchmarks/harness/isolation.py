"""Running in a network namespace that has loopback and nothing else."""

import os
import sys

from benchmarks.harness.processes import BenchmarkError, run


def is_isolated() -> bool:
    return os.environ.get("IMPRINT_BENCHMARK_ISOLATED") == "1"


def restart_isolated() -> None:
    """Phoenix listens on every interface, and no peer should be able to report home."""
    unshare = ["unshare", "--net"] + (["--map-current-user", "--keep-caps"] if os.geteuid() else [])
    try:
        run([*unshare, "ip", "link", "set", "lo", "up"])
    except (OSError, BenchmarkError) as error:
        raise BenchmarkError(f"Peers run only in a network namespace; try --no-peers. {error}") from error
    os.environ["IMPRINT_BENCHMARK_ISOLATED"] = "1"
    os.execvp(
        "unshare",
        [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, *sys.orig_argv[1:]],
    )
