"""Restarting PostgreSQL under a server that keeps running."""

import asyncio
import time

from benchmarks.harness import Bench
from benchmarks.harness.provider import mock_provider
from faults.calls import calling, repeating
from faults.facts import Facts
from faults.findings import Findings
from faults.writers import all_writers, verify_all

DOWN = "503 database_unavailable"
RECOVERY_SECONDS = 30


def restart_under_load(bench: Bench, found: Findings) -> str:
    """Every call gets a right answer or a 503 that says why, and the 503s end by themselves."""
    provider = bench.enter_context(mock_provider())
    server = bench.enter_context(bench.new_imprint(provider.files))
    cluster, facts, writers, browser = bench.cluster(), Facts(server), all_writers(server), server.signed_in()
    modes = ["fast", "immediate"] * bench.size(5, 1)

    async def restart_again_and_again() -> str:
        async with calling([server], found) as calls:
            calls.excused = {DOWN}
            steps = [*facts.writers, *(writer.write for writer in writers), *[facts.read] * 8]
            async with repeating(calls, steps, pause=0.005):
                for mode in modes:
                    await asyncio.sleep(2)
                    await asyncio.to_thread(cluster.stop, mode)
                    for path in ("/healthz", "/", server.list_path()):
                        status = (await asyncio.to_thread(browser.get, path)).status_code
                        found.expect(status == 503, f"{path} answers {status} with the database down")
                    await asyncio.sleep(1)
                    await asyncio.to_thread(cluster.start)
                    deadline, outages = time.monotonic() + RECOVERY_SECONDS, -1
                    while outages != calls.outages[DOWN] and time.monotonic() < deadline:
                        outages = calls.outages[DOWN]
                        await asyncio.sleep(1)
                    found.expect(time.monotonic() < deadline, "the server did not recover")
            kept = await verify_all(calls, server, writers)
            return f"{facts.reads:,} reads checked, {calls.outages[DOWN]:,} answers of 503; {kept}"

    return f"{len(modes)} restarts, half of them crashes; {asyncio.run(restart_again_and_again())}"
