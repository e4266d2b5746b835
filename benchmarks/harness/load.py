"""Load from wrk, with every answer checked."""

import json
import statistics
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness.processes import BenchmarkError, run

SCRIPT = Path(__file__).with_name("cycle.lua")


@dataclass(frozen=True)
class Load:
    rate: float
    p50_ms: float
    p99_ms: float
    requests: int


def post(path: str, body: object) -> str:
    return f"{path}\t{json.dumps(body)}"


def wrk(
    url: str, paths: Iterable[str], headers: Mapping[str, str], seconds: int, connections: int = 16
) -> Load:
    """One run that cycles over `paths`, each a GET or a `post`. Any answer but a 200 is an error."""
    with tempfile.NamedTemporaryFile("w") as listing:
        listing.writelines(f"{path}\n" for path in paths)
        listing.flush()
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", f"--script={SCRIPT}"]
        options += [f"--header={name}: {value}" for name, value in headers.items()]
        summary = json.loads(run(["wrk", *options, url, "--", listing.name]).splitlines()[-1])
    if summary["wrong"] or summary["broken"] or not summary["requests"]:
        raise BenchmarkError(f"Not every answer from {url} was a 200: {summary}")
    return Load(summary["requests"] / summary["seconds"], summary["p50"], summary["p99"], summary["requests"])


def median_load(runs: list[Load]) -> Load:
    return Load(
        statistics.median(one.rate for one in runs),
        statistics.median(one.p50_ms for one in runs),
        statistics.median(one.p99_ms for one in runs),
        sum(one.requests for one in runs),
    )


def best_load(runs: list[Load]) -> Load:
    """A peer gets its best run: MLflow's rate halves when one worker takes every connection."""
    return Load(
        max(one.rate for one in runs),
        min(one.p50_ms for one in runs),
        min(one.p99_ms for one in runs),
        sum(one.requests for one in runs),
    )
