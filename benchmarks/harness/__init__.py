"""What a row needs: servers, peers, load and a way to report figures."""

from benchmarks.harness.bench import Bench
from benchmarks.harness.figures import Figure
from benchmarks.harness.processes import ROOT, BenchmarkError, free_port, median_seconds
from benchmarks.harness.rows import row

__all__ = ["ROOT", "Bench", "BenchmarkError", "Figure", "free_port", "median_seconds", "row"]
