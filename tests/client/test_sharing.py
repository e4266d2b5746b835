"""Many callers at once, and a server that asks them to slow down."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from imprint_client import AsyncClient, NotFound, Unavailable
from tests.client.answers import error, version
from tests.support.server import wait_until

TONE = "support/tone"


@pytest.fixture
def gate(impostor):
    """Holds back each fetch until `.set()`, and then gives `.answer`. `.fetches` lists them."""
    gate = threading.Event()
    gate.fetches, gate.answer = [], (200, version("Kind"))

    def answer(path):
        if "/resolve/" not in path:
            return 503, b""
        gate.fetches.append(path)
        gate.wait(30)
        return gate.answer

    impostor.answer = answer
    yield gate
    gate.set()


def count_callers(client, monkeypatch):
    """A list that grows as each caller has either begun a fetch or joined one."""
    callers, shared = [], client._cache._shared
    monkeypatch.setattr(client._cache, "_shared", lambda each: callers.append(each) or shared(each))
    return callers


@pytest.mark.parametrize("follow", [True, False])
@pytest.mark.parametrize("found", [True, False])
def test_threads_share_one_request(impostor, gate, connect, monkeypatch, follow, found):
    imprint = connect(impostor.url, follow=follow, timeout=60)
    callers = count_callers(imprint, monkeypatch)
    if not found:
        gate.answer = 404, error("entry_not_found")
    with ThreadPoolExecutor(200) as pool:
        calls = [pool.submit(imprint.resolve, TONE) for _ in range(200)]
        wait_until(lambda: len(callers) == 200)
        gate.set()
    if found:
        assert {call.result().render() for call in calls} == {"Kind"}
    else:
        assert {(type(call.exception()), call.exception().status) for call in calls} == {(NotFound, 404)}
    assert len(gate.fetches) == 1


def test_tasks_share_one_request_and_outlive_the_one_that_made_it(impostor, gate):
    async def ask():
        async with AsyncClient(impostor.url, timeout=60) as imprint:
            first, second, *rest = [asyncio.create_task(imprint.resolve(TONE)) for _ in range(200)]
            await asyncio.to_thread(wait_until, lambda: gate.fetches)
            second.cancel()
            first.cancel()
            await asyncio.to_thread(wait_until, lambda: len(gate.fetches) > 1)
            gate.set()
            return await asyncio.gather(*rest)

    assert {each.render() for each in asyncio.run(ask())} == {"Kind"}
    assert len(gate.fetches) == 2


def test_each_caller_keeps_its_own_time_out(impostor, gate, connect):
    imprint = connect(impostor.url, timeout=60)
    with ThreadPoolExecutor(2) as pool:
        hasty = pool.submit(imprint.resolve, TONE, timeout=1)
        wait_until(lambda: gate.fetches)
        calm = pool.submit(imprint.resolve, TONE)
        assert hasty.exception().code == "timeout"
        wait_until(lambda: len(gate.fetches) == 2)
        with pytest.raises(Unavailable, match="in time"):
            imprint.resolve(TONE, timeout=0.05)
        gate.set()
    assert (calm.result().render(), len(gate.fetches)) == ("Kind", 2)


def test_without_the_feed_no_caller_takes_an_answer_that_was_asked_for_earlier(impostor, gate, connect):
    imprint = connect(impostor.url, follow=False)
    gate.set()
    imprint.resolve(TONE)
    gate.clear()
    with ThreadPoolExecutor(2) as pool:
        pool.map(imprint.resolve, [TONE] * 2)
        wait_until(lambda: len(gate.fetches) == 3)
        gate.set()


def test_every_reference_of_a_start_is_saved(server, world, connect, tmp_path):
    references, key = [world.publish(f"p{each}", "Text").entry.ref for each in range(10)], world.key("read")
    for start in range(20):
        imprint = connect(server.url, key, cache=tmp_path / f"cache-{start}")
        for reference in references:
            imprint.resolve(reference)
        imprint.close()
        assert len(list(tmp_path.glob(f"cache-{start}/*/*.json"))) == 10


@pytest.mark.slow
@pytest.mark.parametrize("body", [error("rate_limited"), b"<html>Slow down</html>"])
@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_429_is_waited_out(impostor, connect, body, asynchronous):
    times = []

    def answer(path):
        times.append(time.monotonic())
        return (429, body, {"Retry-After": "1"}) if len(times) == 1 else (200, version("Kind"))

    async def ask():
        async with AsyncClient(impostor.url, follow=False) as imprint:
            return await imprint.resolve(TONE)

    impostor.answer = answer
    held = asyncio.run(ask()) if asynchronous else connect(impostor.url, follow=False).resolve(TONE)
    assert (held.render(), len(times)) == ("Kind", 2)
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize("as_date", [False, True])
def test_nothing_is_sent_before_retry_after(impostor, connect, as_date):
    imprint, paths = connect(impostor.url, follow=False), []
    impostor.answer = lambda path: (200, version("Kind"))
    imprint.resolve(TONE)
    headers = {"Retry-After": formatdate(time.time() + 120, usegmt=True) if as_date else "120"}
    impostor.answer = lambda path: paths.append(path) or (429, error("rate_limited"), headers)
    assert [imprint.resolve(TONE).stale for _ in range(5)] == [True] * 5
    with pytest.raises(Unavailable) as raised:
        imprint.resolve("support/other")
    assert (raised.value.status, 60 < raised.value.detail["retryAfter"] <= 120, len(paths)) == (429, True, 1)
    with pytest.raises(Unavailable):
        imprint.decide("support/route", timeout=5)
    assert paths[1:] == ["/api/v1/decisions"]


def test_the_feed_waits_out_a_429_and_says_that_answers_are_stale(impostor, connect):
    times = []

    def answer(path):
        if "/resolve/" in path:
            return 200, version("Kind")
        if path.endswith("/changes"):
            times.append(time.monotonic())
            return 200, {"cursor": "1"}
        return 429, error("rate_limited"), {"Retry-After": "1"}

    impostor.answer = answer
    imprint = connect(impostor.url)
    wait_until(lambda: imprint.resolve(TONE).stale and len(times) > 1)
    assert times[1] - times[0] >= 1
