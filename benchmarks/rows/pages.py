"""How fast a list page comes, and how much JavaScript pages load."""

import gzip
import shutil
from collections.abc import Iterator
from typing import Any

from benchmarks.harness import Bench, BenchmarkError, Figure, median_seconds, row
from benchmarks.harness.peers import PEERS

QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
DECISION = {
    "type": "decision",
    "kind": "yes_no",
    "instructions": "Is this message about a refund?",
    "inputs": {"message": {"type": "string"}},
}


@row("list-page", needs=tuple(PEERS), order=20)
def list_page(bench: Bench) -> Iterator[Figure]:
    """A whole page of 100 entries, beside the peers' data for one."""
    server, repeats = bench.imprint(), bench.size(51, 3)
    browser = server.signed_in()
    page = browser.get(server.list_path()).raise_for_status().text
    shown = page.count('class="entry-name"')
    ours = median_seconds(lambda: browser.get(server.list_path()).raise_for_status(), repeats)
    peers = {peer.title: 1000 * median_seconds(peer.fetch_list, repeats) for peer in bench.peers()}
    note = f"{shown} entries on our whole page; the peers' data only"
    yield Figure("A list page", ours * 1000, "ms", peers, at_most=1 / 2, note=note)
    paths = {server: server.entry_path("").rstrip("/")} | {peer: peer.list_path() for peer in bench.peers()}
    lists = {
        each.title: 1000
        * median_seconds(lambda each=each, path=path: each.http.get(path).raise_for_status(), repeats)
        for each, path in paths.items()
    }
    yield Figure(
        "The same list by REST", lists.pop(server.title), "ms", lists, note="Phoenix's has names only"
    )


def script_kilobytes(browser: Any, url: str, cookies: dict[str, str]) -> float:
    """The scripts that a browser with an empty cache loads for a page, gzipped here so that all compare."""
    with browser.new_context() as context:
        context.add_cookies(
            [
                {"name": name, "value": value, "domain": "127.0.0.1", "path": "/"}
                for name, value in cookies.items()
            ]
        )
        page, responses = context.new_page(), []
        page.on("response", lambda response: responses.append(response))
        if not page.goto(url).ok or "/accounts/login" in page.url:
            raise BenchmarkError(f"{url} did not open.")
        # For the scripts that scripts load. MLflow's page never lets the network fall idle.
        page.wait_for_timeout(3000)
        # Fetched again, because the browser lets go of large bodies.
        loaded = {response.url for response in responses if response.request.resource_type == "script"}
        scripts = [context.request.get(each).body() for each in loaded if each.startswith("http")]
        return sum(len(gzip.compress(script, 6)) for script in scripts) / 1000


@row("javascript", needs=tuple(PEERS), each_database=False, order=21)
def javascript(bench: Bench) -> Iterator[Figure]:
    """The most JavaScript that a page loads in Chromium, the editors included."""
    from playwright.sync_api import sync_playwright

    server = bench.imprint()
    registry, name = f"/r/{server.registry}", server.names[0]
    server.publish("schema", DECISION)
    paths = ["/", registry, f"{registry}/{name}", f"{registry}/{name}/compare?from=1.0.0&to=1.0.1"]
    paths.append(f"{registry}/schema/statistics")
    for entry in (name, "schema"):
        draft = server.call("POST", f"{server.entry_path(entry)}/drafts", {"from": "1.0.0"})
        paths.append(f"{registry}/{entry}/drafts/{draft['id']}")
    cookies = dict(server.signed_in().cookies)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET_BROWSER)
        ours = max(script_kilobytes(browser, server.url + path, cookies) for path in paths)
        peers = {
            peer.title: script_kilobytes(browser, peer.url + peer.list_page, {}) for peer in bench.peers()
        }
    yield Figure(
        "JavaScript a page loads, gzipped", ours, "KB", at_most=200, note=f"most of {len(paths)} pages"
    )
    if peers:
        yield Figure("JavaScript, beside the peers' list of prompts", ours, "KB", peers)
