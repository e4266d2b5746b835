"""Every page and list, on a small installation and on one a hundred times as large."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from benchmarks.harness import Bench, Figure, advisor, median_seconds, row
from benchmarks.harness.imprint import Imprint
from benchmarks.harness.load import wrk
from benchmarks.harness.servers import prompt_text
from benchmarks.rows.resolve import spelling

REGISTRY, ENTRIES = "/r/bench", "/api/v1/registries/bench/entries"
PAGES = [
    *("/", "/search?q=refund", "/search?q=prompt-17", "/agents", "/agents/advisor", REGISTRY),
    *(f"{REGISTRY}{rest}" for rest in ("?sort=published", "?q=prompt-17", "?type=decision", "/-/decisions")),
    *(f"{REGISTRY}/-/settings{rest}" for rest in ("", "/rules", "/audit")),
    *(f"/o/acme/{tab}" for tab in ("members", "teams", "registries", "keys", "audit")),
    *(f"{REGISTRY}/long{rest}" for rest in ("", "@1.0.7", "/versions", "/compare", "/labels", "/callers")),
    f"{REGISTRY}/long/drafts/new",
    *(
        f"{REGISTRY}/route/decisions{rest}"
        for rest in ("", "?decision=billing&version=1.0.1", "?failed=true")
    ),
    *(f"{REGISTRY}/route/statistics{rest}" for rest in ("", "?period=day", "?period=all")),
]
LISTS = [
    *("/api/v1/registries", "/api/v1/audit", "/api/v1/agents", "/api/v1/decisions", ENTRIES),
    *(f"{ENTRIES}{rest}" for rest in ("?q=prompt-17", "/long/versions", "/long/labels", "/route/statistics")),
    "/api/v1/decisions?schema=bench/route@^1&decision=delivery",
]


def filled(bench: Bench, server: Imprint, times: int) -> dict[str, Callable[[], object]]:
    """Each piece of work, by name."""
    advisor.release_first(server)
    server.python("benchmarks.harness.filling", server.registry, 1000 * times, 10_000 * times, 1000 * times)
    browser, serial = server.signed_in(), itertools.count(1_000_000)
    draft = f"{REGISTRY}/long/drafts/" + server.call("POST", f"{ENTRIES}/long/drafts", {})["id"]
    pages = {path: path for path in PAGES} | {"the editor": draft, "the review": f"{draft}/publish"}
    return {
        **{name: lambda path=path: browser.get(path).raise_for_status() for name, path in pages.items()},
        **{path: lambda path=path: server.call("GET", path) for path in LISTS},
        "publish": lambda: server.publish_text("long", prompt_text("long", next(serial))),
        "admit a run": lambda: server.call(
            "PUT", f"/api/v1/agents/advisor/runs/{next(serial)}", {"subject": "customer"}
        ),
    }


@row("scale", order=60, extra=True)
def scale(bench: Bench) -> Iterator[Figure]:
    """100,000 versions and runs and a million decisions, beside a hundredth of that."""
    with ExitStack() as stack:
        small, large = (
            filled(bench, stack.enter_context(bench.new_imprint()), times)
            for times in (1, bench.size(100, 3))
        )
        for name in small:
            few, many = (1000 * median_seconds(work[name], 15) for work in (small, large))
            yield Figure(f"At scale: `{name}`", many, "ms", {"a hundredth": few}, at_most=2)


@row("many-references", each_database=False, order=61, extra=True)
def many_references(bench: Bench) -> Iterator[Figure]:
    """The server's memory while callers ask for a million different references."""
    name, total = "a-name-with-enough-letters-for-many-spellings", bench.size(1_000_000, 20_000)
    with bench.new_imprint() as server:
        server.publish_history(name, 1)
        serial, asked, memory = itertools.count(), 0, []
        while asked < total:
            numbers = itertools.islice(serial, 50_000)
            paths = [f"/api/v1/resolve/bench/{spelling(name, number)}" for number in numbers]
            asked += min(wrk(server.url, paths, server.headers, seconds=10).requests, len(paths))
            memory.append(server.memory_mib())
    early = memory[len(memory) // 10]
    yield Figure(
        f"Memory after {total:,} references", memory[-1], "MiB", {"after a tenth": early}, at_most=1.2
    )
