"""Killing the server in the middle of writes."""

import asyncio
from random import Random

from benchmarks.harness import Bench
from faults.calls import UNANSWERED, calling, repeating
from faults.findings import Findings
from faults.provider import mock_provider
from faults.writers import all_writers, verify_all


def kill_during_writes(bench: Bench, found: Findings) -> str:
    """SIGKILL for all of the server's processes loses nothing that was acknowledged."""
    provider = bench.enter_context(mock_provider())
    server = bench.enter_context(bench.new_imprint(provider.files))
    writers, random, kills = all_writers(server), Random(6), bench.size(200, 10)

    async def kill_again_and_again() -> str:
        async with calling([server], found) as calls:
            calls.excused = {UNANSWERED}
            for _ in range(kills):
                async with repeating(calls, [writer.write for writer in writers]):
                    await asyncio.sleep(random.uniform(0.1, 0.6))
                    await asyncio.to_thread(server.kill)
                await asyncio.to_thread(server.start)
            return await verify_all(calls, server, writers)

    return f"{kills} kills; {asyncio.run(kill_again_and_again())}"
