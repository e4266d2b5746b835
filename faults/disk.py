"""A disk that fills up under the database."""

import asyncio
import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

from benchmarks.harness import Bench
from benchmarks.harness.imprint import Imprint
from benchmarks.harness.processes import MIB, run
from benchmarks.harness.provider import mock_provider
from faults.calls import calling, repeating, until
from faults.facts import Facts
from faults.findings import Findings
from faults.writers import all_writers, verify_all

FULL = "507 storage_full"
MOST_SECONDS = 180


@contextlib.contextmanager
def small_disk() -> Iterator[Path]:
    with TemporaryDirectory(prefix="imprint-disk-") as folder:
        run(["mount", "-t", "tmpfs", "-o", "size=32m,mode=1777", "tmpfs", folder])
        try:
            yield Path(folder)
        finally:
            run(["umount", "--lazy", folder])


def server_on(disk: Path, bench: Bench) -> Imprint:
    if bench.database == "sqlite":
        return Imprint(disk / "data", None)
    # Only the tables go on the small disk: with no room for its log, PostgreSQL stops, which is a restart.
    cluster = bench.cluster()
    (disk / "tables").mkdir()
    shutil.chown(disk / "tables", cluster.folder.owner())
    with psycopg.connect(cluster.url(), autocommit=True) as connection:
        connection.execute(f"CREATE TABLESPACE small LOCATION '{disk}/tables'")
        connection.execute("CREATE DATABASE small TABLESPACE small")
    return Imprint(bench.folder(), cluster.url("small"))


def fill_the_disk(bench: Bench, found: Findings) -> str:
    """Writes get an error that says so, reads stay right, and with room again all goes on."""
    disk = bench.enter_context(small_disk())
    server = server_on(disk, bench)
    server.write_files(bench.enter_context(mock_provider()).files)
    bench.callback(server.stop)
    server.start()
    server.set_up()
    facts, writers, browser = Facts(server), all_writers(server), server.signed_in()

    async def fill_and_free() -> str:
        async with calling([server], found) as calls:
            calls.excused = {FULL}
            steps = [*facts.writers, *(writer.write for writer in writers), *[facts.read] * 4]
            async with repeating(calls, steps, pause=0.005):
                await until(lambda: all(writer.acknowledged for writer in writers), MOST_SECONDS)
                with (disk / "ballast").open("wb") as ballast:
                    os.posix_fallocate(ballast.fileno(), 0, shutil.disk_usage(disk).free - MIB // 2)
                await until(lambda: calls.outages.total() >= bench.size(1000, 200), MOST_SECONDS)
            refused, calls.excused = calls.outages[FULL], set()
            for _ in range(100):
                await facts.read(calls)
            status = browser.get(server.list_path()).status_code
            found.expect(status == 200, f"a page answers {status} on a full disk")
            (disk / "ballast").unlink()
            return f"{refused:,} writes refused with 507; {await verify_all(calls, server, writers)}"

    return asyncio.run(fill_and_free())
