"""Measure Imprint beside its peers and print a Markdown table."""

import argparse
import signal
import sys
import time
import traceback
from pathlib import Path

from benchmarks.harness import ROOT, Bench, BenchmarkError, environments, isolation
from benchmarks.harness.figures import table
from benchmarks.harness.results import Results
from benchmarks.harness.rows import Row, all_rows

DATABASES = {"postgresql": "PostgreSQL", "sqlite": "SQLite"}


def parse_options(rows: list[Row]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="rows (* only by name or with --extras):\n"
        + "\n".join(f"  {row.name + '*' * row.extra:20}{row.summary}" for row in rows),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="the rows to measure (default: all)")
    parser.add_argument("--database", choices=DATABASES, help="one database (default: both)")
    parser.add_argument("--short", action="store_true", help="small inputs and one-second runs, as a check")
    parser.add_argument("--no-peers", action="store_true", help="measure Imprint alone")
    parser.add_argument("--extras", action="store_true", help="add the slow rows")
    parser.add_argument("--report", action="store_true", help="print the saved figures and measure nothing")
    parser.add_argument(
        "--results", type=Path, help="the file of saved figures (default: in benchmarks/results)"
    )
    options = parser.parse_args()
    if unknown := set(options.rows) - {row.name for row in rows}:
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    return options


def measure(row: Row, bench: Bench, results: Results) -> bool:
    database = DATABASES[bench.database] if row.each_database else ""
    print(f"{row.name} {database}", file=sys.stderr)
    started = time.monotonic()
    figures = []
    try:
        for figure in row.measure(bench):
            figure.database = figure.database or database
            if not figure.against and not bench.with_peers and row.needs:
                figure.at_least = figure.at_most = None
            figures.append(figure)
            print("  " + " | ".join(filter(None, figure.cells())), file=sys.stderr)
    except Exception:
        traceback.print_exc()
        return False
    finally:
        results.replace(row, database, figures)
        print(f"  took {time.monotonic() - started:.0f} s", file=sys.stderr)
    return True


def measure_all(rows: list[Row], options: argparse.Namespace, results: Results) -> list[str]:
    """Return the names of the rows that could not be measured."""
    databases = [options.database] if options.database else list(DATABASES)
    failed = []
    for database in databases:
        with Bench(database, options.short, not options.no_peers) as bench:
            for row in rows:
                if (row.each_database or database == databases[-1]) and not measure(row, bench, results):
                    failed.append(f"{row.name} on {database}")
    return failed


def main() -> int:
    known = all_rows()
    options = parse_options(known)
    kind = "-".join(["short" if options.short else "full", *["alone"] * options.no_peers])
    results = Results(options.results or ROOT / "benchmarks/results" / f"{kind}.json")
    rows = [row for row in known if row.name in options.rows] or known
    failed = []
    if not options.report:
        rows = [row for row in rows if options.rows or options.extras or not row.extra]
        if not isolation.is_isolated():
            needs = {name for row in rows for name in row.needs if name == "imprint" or not options.no_peers}
            for name in sorted(needs):
                environments.install(name)
            if not options.no_peers:
                isolation.restart_isolated()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        failed = measure_all(rows, options, results)
    print(table(results.figures(rows)))
    if failed:
        print(f"Could not measure: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchmarkError as error:
        sys.exit(str(error))
