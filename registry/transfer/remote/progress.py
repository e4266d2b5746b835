import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Without a terminal, as in CI, a line is written for each tenth of a job that is at least this large.
_WORTH_A_LINE = 500


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function that takes how much is done, and of how much. It draws on standard error."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        console = Console(stderr=True, soft_wrap=True)
        with Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
            task = bar.add_task(label, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return
    tenths = 0

    def write(done: int, total: int) -> None:
        nonlocal tenths
        if total >= _WORTH_A_LINE and 10 * done // total > tenths:
            tenths = 10 * done // total
            print(f"{label}: {done:,} of {total:,}", file=sys.stderr)

    yield write
