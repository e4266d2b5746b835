"""An entry's examples on a slow provider, beside promptfoo. Each time is of a whole command."""

import json
from collections.abc import Iterator

from benchmarks.harness import Bench, Figure, row
from benchmarks.harness.imprint import Imprint
from benchmarks.harness.provider import Provider, mock_provider
from imprint_core.providers import load_providers
from tests.support.server import MANAGE

DELAY = 0.1
TEMPLATE = "You answer a shop's customers, briefly and kindly.\n\n{{question}}"


@row("examples", needs=("promptfoo",), order=76)
def examples(bench: Bench) -> Iterator[Figure]:
    """1,000 examples on a provider that takes 100 ms, and the engine's own time at 500 and 5,000."""
    count = bench.size(1000, 100)
    with mock_provider() as provider, bench.new_imprint(provider.files) as server:
        provider.delay = DELAY
        ours = _time_ours(bench, server, count, "--fresh")
        lanes = load_providers(server.folder / "providers.toml")["main"].concurrency
        work = f"{count:,} examples, {DELAY * 1000:g} ms provider"
        yield Figure(work, ours, "s", {f"{lanes} at a time": count * DELAY / lanes}, at_most=1.2)
        if bench.with_peers:
            yield Figure(
                work, ours, "s", {"promptfoo": _time_promptfoo(bench, provider, count)}, at_most=1 / 2
            )
        yield Figure("The same again, with every answer kept", _time_ours(bench, server, count), "s")
        provider.delay = 0
        few, many = (_time_ours(bench, server, size, "--fresh") for size in (count // 2, 5 * count))
        beside = {f"{count // 2:,} examples": few}
        yield Figure(f"{5 * count:,} examples, no delay", many, "s", beside, at_most=10)


def _questions(count: int) -> list[dict[str, str]]:
    return [{"question": f"Why was order A{number} charged?"} for number in range(count)]


def _time_ours(bench: Bench, server: Imprint, count: int, *flags: str) -> float:
    name = f"reply-{count}"
    server.publish_text(name, TEMPLATE)
    cases = [{"inputs": inputs, "expect": {"contains": "A"}} for inputs in _questions(count)]
    server.call("POST", f"{server.entry_path(name)}/examples", {"examples": cases})
    # The command exits 0 only if every example passed.
    command = [*MANAGE, "eval", "--ref", f"{server.registry}/{name}", "--output", "report.json", *flags]
    return bench.time(command, {"IMPRINT_URL": server.url, "IMPRINT_API_KEY": server.key}, bench.folder())


def _time_promptfoo(bench: Bench, provider: Provider, count: int) -> float:
    folder = bench.folder()
    model = {"id": "openai:chat:mock", "config": {"apiBaseUrl": f"{provider.url}/v1", "apiKey": "none"}}
    tests = [{"vars": inputs, "assert": [{"type": "contains", "value": "A"}]} for inputs in _questions(count)]
    (folder / "config.json").write_text(
        json.dumps({"prompts": [TEMPLATE], "providers": [model], "tests": tests})
    )
    flags = ("--config", "config.json", "--no-cache", "--output", "report.json")
    return bench.time(bench.promptfoo("eval", *flags), cwd=folder, repeats=1)
