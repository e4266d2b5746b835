"""`./run test`: lint, types and the import rule, then the tests on SQLite and on PostgreSQL."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.postgres import Cluster, find_binaries

TOOLS = Path(sys.executable).parent


def check(*command, **environment):
    print(f"\n$ {' '.join(command)}", flush=True)
    return subprocess.run([TOOLS / command[0], *command[1:]], env=os.environ | environment).returncode == 0


def main():
    if sys.argv[1:2] == ["--quick"]:
        return check("ruff", "check", ".") & check(
            "pytest", "-q", "-n", "auto", "-m", "not slow", *sys.argv[2:]
        )
    if sys.argv[1:]:
        return check("pytest", *sys.argv[1:])
    os.environ.pop("DATABASE_URL", None)
    with tempfile.TemporaryDirectory() as scratch:
        results = {
            "lint": check("ruff", "check", "."),
            "format": check("ruff", "format", "--check", "."),
            "types": check("mypy", IMPRINT_DATA=scratch),
            "imports": check("lint-imports"),
            "tests on SQLite": check("pytest", "-q", "-n", "auto"),
        }
    if find_binaries():
        with Cluster(durable=False) as cluster:
            on_postgres = check("pytest", "-q", "-n", "auto", "-m", "database", DATABASE_URL=cluster.url())
        results["tests on PostgreSQL"] = on_postgres
    else:
        print("\nPostgreSQL's binaries were not found, so the tests did not run on it.")
        results["tests on PostgreSQL"] = not os.environ.get("CI")
    if failed := [name for name, passed in results.items() if not passed]:
        print(f"\nFailed: {', '.join(failed)}")
    return not failed


sys.exit(0 if main() else 1)
