"""Killing servers, and taking the provider away, in the middle of an evaluation."""

import time
from random import Random

from benchmarks.harness import Bench
from benchmarks.harness.imprint import Imprint
from benchmarks.harness.provider import mock_provider
from faults.findings import Findings
from tests.support.server import wait_until

MOST_SECONDS = 60


def interrupt_an_evaluation(bench: Bench, found: Findings) -> str:
    """However often it is interrupted, each case is scored once, and as it would have been."""
    provider, random = bench.enter_context(mock_provider()), Random(14)
    first = bench.enter_context(bench.new_imprint(provider.files))
    servers, count, kills = [first], bench.size(3000, 600), bench.size(12, 3)
    if first.database_url:
        servers.append(Imprint(bench.folder(), first.database_url))
        servers[1].write_files(provider.files)
        bench.callback(servers[1].stop)
        servers[1].start()
    provider.delay = 0.05
    path = _start(first, count)

    def state() -> dict:
        return first.call("GET", path)

    interrupted = 0
    for _ in range(kills):
        goal = min(state()["finished"] + random.randint(1, count // kills // 2), count)
        wait_until(lambda goal=goal: state()["finished"] >= goal, MOST_SECONDS)
        provider.down = True
        time.sleep(random.uniform(0, 2))
        provider.down = False
        time.sleep(random.uniform(0, 0.5))
        interrupted += state()["status"] == "running"
        # One after the other, so that the job moves to a server that stayed up.
        for server in servers:
            server.kill()
            server.start()
    wait_until(lambda: state()["status"] != "running", MOST_SECONDS + count // 10)
    ended = state()
    found.expect(interrupted == kills, "the run ended before the last kill", interrupted)
    found.expect(ended["status"] == "done", "the run did not finish", ended["reason"])
    for side in (ended["baseline"], ended["candidate"]):
        found.expect((side["passed"], side["total"]) == (count // 2, count), "a score changed", side)
    cases = first.call("GET", f"{path}/cases?format=csv").count(",same,")
    found.expect(cases == count, "cases were lost or doubled", cases)
    return (
        f"{count:,} examples on two sides, through {kills} outages and {kills * len(servers)} kills; "
        f"{provider.answered - 2 * count} calls were paid for twice"
    )


def _start(server: Imprint, count: int) -> str:
    """The provider always says A, so every second example passes."""
    for word in ("Please", "Kindly"):
        server.publish_text("reply", f"{word} answer {{{{question}}}}")
    cases = [{"inputs": {"question": str(number)}, "expected": "AB"[number % 2]} for number in range(count)]
    entry = server.entry_path("reply")
    server.call("POST", f"{entry}/examples", {"examples": cases})
    started = server.call("POST", f"{entry}/evaluations", {"candidate": "1.0.1", "baseline": "1.0.0"})
    return f"/api/v1/evaluations/{started['id']}"
