"""Speed measurements beside the peers. Run `python -m benchmarks --help`."""

import sys
from pathlib import Path

# The client is a distribution of its own, and what is measured is this checkout's.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "client"))
