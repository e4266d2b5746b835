"""Killing the server in the middle of writes."""

import asyncio
from random import Random

from benchmarks.harness import Bench
from benchmarks.harness.provider import mock_provider
from faults.calls import UNANSWERED, Calls, calling, repeating, until
from faults.findings import Findings
from faults.writers import all_writers, verify_all


def kill_during_writes(bench: Bench, found: Findings) -> str:
    """SIGKILL for all of the server's processes loses nothing that was acknowledged."""
    provider = bench.enter_context(mock_provider())
    server = bench.enter_context(bench.new_imprint(provider.files))
    writers, random, kills = all_writers(server), Random(6), bench.size(200, 10)

    def acknowledged() -> int:
        return sum(writer.acknowledged for writer in writers)

    async def kill_once(calls: Calls) -> int:
        """Waits for answers and not for the clock, so that a slow machine is killed at work too."""
        enough = acknowledged() + random.randint(1, 4 * len(writers))
        async with repeating(calls, [writer.write for writer in writers]):
            await until(lambda: acknowledged() >= enough, 60)
            cut_off = calls.under_way
            server.kill()
        await asyncio.to_thread(server.start)
        return cut_off

    async def kill_again_and_again() -> str:
        async with calling([server], found) as calls:
            calls.excused = {UNANSWERED}
            cut_off = sum([await kill_once(calls) for _ in range(kills)])
            found.expect(cut_off >= kills, "the kills met too few calls", cut_off)
            return f"{cut_off:,} calls under way; {await verify_all(calls, server, writers)}"

    return f"{kills} kills with {asyncio.run(kill_again_and_again())}"
