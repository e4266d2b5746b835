"""The Python clients: importing them, and fetching and rendering a prompt that was fetched before."""

import statistics
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.harness import Bench, BenchmarkError, Figure, real_prompts, row
from benchmarks.harness.peers import PEERS
from imprint_client.canonical import canonical_bytes, fingerprint
from imprint_client.results import Version

IMPORTS = {
    "imprint": "from imprint_client import Client",
    "mlflow": "import mlflow.genai",
    "phoenix": "from phoenix.client import Client",
}
# Each client's set-up, and the call that is timed. Phoenix's keeps no cache.
CALLS = {
    "imprint": (
        "client = Client(URL, KEY)",
        "client.resolve('bench/prompt-0@production').render(customer='a', question='b')",
    ),
    "mlflow": (
        "mlflow.set_tracking_uri(URL)",
        "mlflow.genai.load_prompt('prompts:/prompt-0/5').format(customer='a', question='b')",
    ),
    "phoenix": (
        "client = Client(base_url=URL)",
        "client.prompts.get(prompt_identifier='prompt-0', tag='production')"
        ".format(variables={'customer': 'a', 'question': 'b'})",
    ),
}
TIME_IMPORT = "import time; started = time.perf_counter()\n{0}\nprint(time.perf_counter() - started)"
TIME_CALL = """
import statistics, timeit
URL, KEY = {url!r}, {key!r}
{imports}
{set_up}
timer = timeit.Timer(lambda: {call})
timer.timeit(20)
count = timer.autorange()[0]
print(statistics.median(timer.repeat(5, count)) / count)
"""


@row("client", needs=("imprint", "phoenix-client", *PEERS), each_database=False, order=45)
def client(bench: Bench) -> Iterator[Figure]:
    """The client's import, and a cached get and render."""
    servers = {"imprint": bench.imprint()} | {name: bench.peer(name) for name in PEERS if bench.with_peers}

    def seconds(name: str, script: str) -> float:
        # Beside its server, Phoenix's client would import all of that too.
        python = bench.peer_python("phoenix-client" if name == "phoenix" else name)
        return float(bench.run([python, "-I", "-c", script]).split()[-1])

    imports, calls = {}, {}
    for name, server in servers.items():
        timed = [seconds(name, TIME_IMPORT.format(IMPORTS[name])) for _ in range(bench.size(5, 1))]
        imports[server.title] = 1000 * statistics.median(timed)
        set_up, call = CALLS[name]
        script = TIME_CALL.format(
            url=server.url, key=bench.imprint().key, imports=IMPORTS[name], set_up=set_up, call=call
        )
        calls[server.title] = 1e6 * seconds(name, script)
    yield Figure("Client: import", imports.pop("Imprint"), "ms", imports, at_most=1 / 3)
    yield Figure("Client: cached get and render", calls.pop("Imprint"), "µs", calls, at_most=1 / 4)
    first = f"{IMPORTS['imprint']}; Client({servers['imprint'].url!r}, {bench.imprint().key!r})"
    ready = seconds("imprint", TIME_IMPORT.format(f"{first}.resolve('bench/prompt-0')"))
    yield Figure("Client: import, connect and first resolve", 1000 * ready, "ms")


@row("client-jinja", each_database=False, order=46)
def client_jinja(bench: Bench) -> Iterator[Figure]:
    """Rendering real Jinja prompts, beside Jinja2's sandbox with a template that is compiled already."""
    from jinja2.sandbox import SandboxedEnvironment

    sandbox = SandboxedEnvironment(keep_trailing_newline=True)
    for size, shape in real_prompts.SIZES.items():
        times = {}
        for name, (content, inputs) in real_prompts.with_inputs(*shape).items():
            data = canonical_bytes(content)
            ours = partial(Version("bench/real@1.0.0", fingerprint(data), data).render, inputs)
            theirs = partial(sandbox.from_string(content["template"]).render, inputs)
            if ours() != theirs():
                raise BenchmarkError(f"Imprint and Jinja2 render {name} differently.")
            times[name] = _cpu_microseconds([ours, theirs], bench.size(15, 3))
        work = f"Client: render Jinja, {size} inputs"
        own, other = (statistics.mean(side) for side in zip(*times.values(), strict=True))
        yield Figure(work, own, "µs", {"Jinja2": other}, at_most=1, note=f"mean of {len(times)} prompts")
        worst = max(times, key=lambda name: times[name][0] / times[name][1])
        own, other = times[worst]
        yield Figure(work, own, "µs", {"Jinja2": other}, at_most=1, note=f"worst: {worst}")


def _cpu_microseconds(calls: list[Callable[[], object]], rounds: int) -> list[float]:
    """The median of each call. They take turns, so that a machine's drift hits all alike."""
    timers = [timeit.Timer(call, timer=time.process_time) for call in calls]
    count = max(1, round(0.02 / max(timer.timeit(20) / 20 for timer in timers)))
    runs = [[timer.timeit(count) for timer in timers] for _ in range(rounds)]
    return [1e6 * statistics.median(side) / count for side in zip(*runs, strict=True)]
