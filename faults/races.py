"""Two servers on one PostgreSQL, with reads that race with writes."""

import asyncio

from benchmarks.harness import Bench
from benchmarks.harness.imprint import Imprint
from faults.calls import calling, repeating, until
from faults.facts import Facts
from faults.findings import Findings

MOST_SECONDS = 900


def race_reads_with_writes(bench: Bench, found: Findings) -> str:
    """A read that starts after a write was acknowledged sees it, whichever server took either."""
    first = bench.enter_context(bench.new_imprint())
    second = Imprint(bench.folder(), first.database_url)
    bench.callback(second.stop)
    second.start()
    facts = Facts(first)

    async def race() -> None:
        async with (
            calling([first, second], found) as calls,
            # The pause lets answers get into the caches, where they could go stale.
            repeating(calls, facts.writers, pause=0.05),
            repeating(calls, [facts.read] * 16),
        ):
            await until(lambda: facts.reads >= bench.size(100_000, 10_000), MOST_SECONDS)

    asyncio.run(race())
    found.expect(facts.writes >= facts.reads / 1000, "too few writes raced with the reads", facts.writes)
    return (
        f"{facts.reads:,} reads on two servers, during {facts.writes:,} publishes, label moves, withdrawals, "
        "changes of visibility and of keys"
    )
