"""Each thing that is done to a prompt, from a usual size up to the limit."""

import itertools
from collections.abc import Callable, Iterator

from benchmarks.harness import Bench, Figure, median_seconds, row
from benchmarks.harness.imprint import Imprint
from benchmarks.harness.servers import prompt_text


@row("compare", each_database=False, order=41)
def compare(bench: Bench) -> Iterator[Figure]:
    """Two prompts of 231 KB, with one line changed and with every line changed."""
    server, text = bench.imprint(), prompt_text("compared", 0, 231_000)
    others = {
        "one line differs": text.replace("Edition", "Revision"),
        "a word of every line differs": text.replace("\n", " now\n"),
        "every line is new": prompt_text("compared", 1, 231_000),
    }
    first, browser = server.publish_text("compared", text), server.signed_in()
    for difference, other in others.items():
        query = f"compare?from={first}&to={server.publish_text('compared', other)}"
        for where, client, path in (
            ("API", server.http, server.entry_path("compared")),
            ("page", browser, "/r/bench/compared"),
        ):
            url = f"{path}/{query}"
            seconds = median_seconds(lambda c=client, url=url: c.get(url).raise_for_status(), 5)
            yield Figure(f"Compare 231 KB, {where}", 1000 * seconds, "ms", at_most=200, note=difference)


def work_on(server: Imprint, size: int) -> dict[str, Callable[[], object]]:
    name, serial, browser = f"size-{size}", itertools.count(), server.signed_in()
    text, page = prompt_text(name, 0, size), f"/r/bench/{name}"

    def content() -> dict[str, str]:
        return {"type": "prompt", "template": f"{next(serial)} {text}"}

    def save() -> None:
        body = {"revision": draft["revision"], "content": content()}
        draft.update(server.call("PATCH", f"/api/v1/drafts/{draft['id']}", body))

    for _ in range(2):
        server.publish(name, content())
    draft = server.call("POST", f"{server.entry_path(name)}/drafts", {})
    inputs = {"customer": "a", "question": "b"}
    pages = {"version": page, "editor": f"{page}/drafts/{draft['id']}", "compare": f"{page}/compare"}
    pages["review"] = f"{pages['editor']}/publish"
    return {
        "publish": lambda: server.publish(name, content()),
        "save a draft": save,
        "resolve": lambda: server.call("GET", server.resolve_path(name, "latest")),
        "render": lambda: server.call("POST", "/api/v1/render", {"ref": f"bench/{name}", "inputs": inputs}),
        **{
            f"{kind} page": lambda url=url: browser.get(url).raise_for_status() for kind, url in pages.items()
        },
    }


@row("sizes", order=62, extra=True)
def sizes(bench: Bench) -> Iterator[Figure]:
    """Calls and pages on a prompt of 2 MB, beside a tenth of that."""
    with bench.new_imprint() as server:
        small, large = (work_on(server, size) for size in (200_000, 2_000_000))
        for name in small:
            tenth, whole = (1000 * median_seconds(work[name], 5) for work in (small, large))
            yield Figure(f"2 MB: {name}", whole, "ms", {"200 KB": tenth}, at_most=12)
