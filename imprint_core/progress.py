"""Progress of a command, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Without a terminal, as in CI, a line is written for each tenth of a job that is at least this large.
_WORTH_A_LINE = 500


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function that takes how much is done, and of how much."""
    if sys.stderr.isatty():
        from tqdm import tqdm

        with tqdm(desc=label, unit="", mininterval=0.05, leave=False) as bar:

            def draw(done: int, total: int) -> None:
                bar.total = total
                if not bar.update(done - bar.n) and done == total:
                    bar.refresh()

            yield draw
        return
    tenths = 0

    def write(done: int, total: int) -> None:
        nonlocal tenths
        if total >= _WORTH_A_LINE and 10 * done // total > tenths:
            tenths = 10 * done // total
            print(f"{label}: {done:,} of {total:,}", file=sys.stderr)

    yield write
