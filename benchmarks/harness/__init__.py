"""What a row needs: servers, peers, load and a way to report figures."""

from benchmarks.harness.bench import Bench
from benchmarks.harness.figures import Figure
from benchmarks.harness.processes import BenchmarkError, median_seconds
from benchmarks.harness.rows import row
from tests.support.server import ROOT, free_port

__all__ = ["ROOT", "Bench", "BenchmarkError", "Figure", "free_port", "median_seconds", "row"]
