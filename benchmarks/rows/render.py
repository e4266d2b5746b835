"""Rendering on the server, under load."""

from collections.abc import Iterator

from benchmarks.harness import Bench, BenchmarkError, Figure, real_prompts, row
from benchmarks.harness.load import median_load, post, wrk
from imprint_client import templates

RENDER = "/api/v1/render"


@row("render", order=14)
def render(bench: Bench) -> Iterator[Figure]:
    """POST /render of real Jinja prompts, beside plain prompts that take the same inputs and are as long."""
    requests: dict[str, list[str]] = {"jinja": [], "plain": []}
    prompts = real_prompts.with_inputs(*real_prompts.SIZES["small"]).values()
    with bench.new_imprint() as server:
        for number, (content, inputs) in enumerate(prompts):
            tags = "".join(f"{{{{{name}}}}}" for name in inputs)
            plain = {"type": "prompt", "template": tags.ljust(len(content["template"]), ".")}
            for syntax, published in (("jinja", content), ("plain", plain)):
                server.publish(f"{syntax}-{number}", published)
                body = {"ref": f"bench/{syntax}-{number}@^1", "inputs": inputs}
                if server.call("POST", RENDER, body)["text"] != templates.render(published, inputs):
                    raise BenchmarkError(f"The server and the client render {body['ref']} differently.")
                requests[syntax].append(post(RENDER, body))
        # The runs alternate, and the first of each warms up.
        runs = [
            [wrk(server.url, listed, server.headers, seconds) for listed in requests.values()]
            for seconds in (1, *bench.size([4] * 3, [1]))
        ]
    jinja_rate, plain_rate = (median_load(list(side)).rate for side in zip(*runs[1:], strict=True))
    yield Figure("POST /render, Jinja", jinja_rate, "/s", {"plain": plain_rate})
