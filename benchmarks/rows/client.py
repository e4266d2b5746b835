"""The Python clients: importing them, and fetching and rendering a prompt that was fetched before."""

import statistics
from collections.abc import Iterator

from benchmarks.harness import Bench, Figure, row
from benchmarks.harness.peers import PEERS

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
