"""Do faults to Imprint and check that it loses nothing and answers nothing wrong."""

import argparse
import importlib
import logging
import signal
import sys
import traceback
from typing import NamedTuple

from benchmarks.harness import Bench, BenchmarkError, environments, isolation
from benchmarks.harness.figures import markdown
from faults.findings import Findings

BOTH = ("postgresql", "sqlite")


class Trial(NamedTuple):
    function: str
    databases: tuple[str, ...] = ("",)


TRIALS = {
    "references": Trial("fuzz.fuzz_references"),
    "templates": Trial("fuzz.fuzz_templates"),
    "jinja": Trial("jinja.fuzz_jinja"),
    "content": Trial("fuzz.fuzz_content"),
    "projects": Trial("projects.fuzz_projects"),
    "limits": Trial("limits.requests_past_the_limits", ("sqlite",)),
    "file-limits": Trial("limits.files_past_the_limits", ("sqlite",)),
    "openapi": Trial("openapi.against_the_document", BOTH),
    "kills": Trial("kills.kill_during_writes", BOTH),
    "restart": Trial("restart.restart_under_load", ("postgresql",)),
    "evaluation": Trial("evaluations.interrupt_an_evaluation", BOTH),
    "full-disk": Trial("disk.fill_the_disk", BOTH),
    "races": Trial("races.race_reads_with_writes", ("postgresql",)),
    "long-import": Trial("crowds.import_a_long_history", BOTH),
    "frozen-server": Trial("stalls.freeze_a_writer", ("postgresql",)),
    "frozen-database": Trial("stalls.freeze_the_database", ("postgresql",)),
    "failover": Trial("stalls.silence_the_connections", ("postgresql",)),
    "idle-connections": Trial("stalls.close_idle_connections", ("postgresql",)),
    "pgbouncer": Trial("stalls.through_pgbouncer", ("postgresql",)),
    "slow-readers": Trial("crowds.read_slowly", BOTH),
    "huge-batch": Trial("crowds.ask_for_a_huge_batch", BOTH),
    "batch-flood": Trial("crowds.flood_with_batches", BOTH),
    "compare-flood": Trial("crowds.flood_with_comparisons", ("postgresql",)),
    "key-flood": Trial("crowds.flood_with_a_key", ("postgresql",)),
    "busy-gateway": Trial("crowds.behave_well", BOTH),
    "client-cache": Trial("clients.save_at_start_up", ("sqlite",)),
    "client-proxy": Trial("clients.refuse_as_a_proxy", ("sqlite",)),
    "cold-client": Trial("clients.ask_a_cold_client", ("sqlite",)),
}


def attempt(name: str, database: str, short: bool) -> tuple[str, str, str, str]:
    print(name, database, file=sys.stderr)
    module, function = TRIALS[name].function.split(".")
    found = Findings()
    try:
        with Bench(database, short, with_peers=False) as bench:
            done = getattr(importlib.import_module(f"faults.{module}"), function)(bench, found)
    except Exception:
        traceback.print_exc()
        done = "did not finish"
        found.add("the trial stopped")
    for line in found.lines():
        print(f"  {line}", file=sys.stderr)
    return name, database, done, f"**{found.counts.total()} faults**" if found.counts else "clean"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m faults", description=__doc__)
    parser.add_argument("trials", nargs="*", metavar="TRIAL", help=f"of {', '.join(TRIALS)} (default: all)")
    parser.add_argument("--database", choices=BOTH, help="one database (default: both)")
    parser.add_argument("--short", action="store_true", help="about a tenth of the work")
    options = parser.parse_args()
    if unknown := set(options.trials) - set(TRIALS):
        parser.error(f"no such trial: {', '.join(sorted(unknown))}")
    if not isolation.is_isolated():
        if "openapi" in (options.trials or TRIALS):
            environments.install("schemathesis")
        isolation.restart_isolated()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The client warns of every outage, and the trials cause them on purpose.
    logging.getLogger("imprint_client").setLevel(logging.ERROR)
    lines = [
        attempt(name, database, options.short)
        for name in options.trials or TRIALS
        for database in TRIALS[name].databases
        if not database or options.database in (None, database)
    ]
    print(markdown(("Trial", "Database", "What was done", "Result"), lines))
    return any(line[-1] != "clean" for line in lines)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchmarkError as error:
        sys.exit(str(error))
