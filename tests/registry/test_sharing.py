"""No caller, download or organization takes all of a worker."""

import asyncio
import http.client
import io
import json
import random
import socket
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import aiohttp
import pytest

from registry.api import resolve
from registry.catalog import registries
from registry.database.batches import in_batches
from registry.database.transactions import writing
from registry.server import scheduler
from tests.support.server import unread, wait_until
from tests.support.world import Api, prompt


def versions(name):
    return f"/registries/support/entries/{name}/versions"


def noise(seed, size=1_900_000):
    """Text that does not compress."""
    return random.Random(seed).randbytes(size // 2).hex()


def at_once(server, count, method, path, headers=lambda index: {}, body=None):
    """The status, Retry-After and text of each answer."""

    async def call(session, index):
        async with session.request(method, server.url + path, headers=headers(index), json=body) as answer:
            return answer.status, answer.headers.get("Retry-After"), await answer.text()

    async def all_calls():
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            return await asyncio.gather(*(call(session, index) for index in range(count)))

    return asyncio.run(all_calls())


def test_reads_go_on_while_writes_wait_in_vain(server, world):
    world.publish("greeting", "Hi")
    api = server.api(world.key())
    with ThreadPoolExecutor(12) as pool, writing():
        writes = [pool.submit(api.post, versions(f"p{n}"), json={"content": prompt("x")}) for n in range(12)]
        while not any(write.done() for write in writes):
            assert api.get(f"{server.url}/healthz").status_code == 200
            assert api.post("/resolve", json={"refs": ["support/greeting"]}).status_code == 200
        first = next(write.result() for write in writes if write.done())
        assert (first.status_code, first.json()["code"]) == (503, "database_busy")
        assert {(each.result().status_code, each.result().headers["Retry-After"]) for each in writes} == {
            (503, "1")
        }
    assert api.post(versions("later"), json={"content": prompt("x")}).status_code == 201


def test_work_for_a_caller_who_left_is_dropped(server, world):
    key = world.key()
    api, body = server.api(key), json.dumps({"content": prompt("x")})
    cursor = api.get("/changes").json()["cursor"]
    with unread(server.port, f"/api/v1/changes?wait=100&after={cursor}", key):
        wait_until(lambda: server.metric("imprint_waiting_clients") == 1)
    wait_until(lambda: server.metric("imprint_waiting_clients") == 0)

    with writing():
        wires = [http.client.HTTPConnection("127.0.0.1", server.port) for _ in range(20)]
        for n, wire in enumerate(wires):
            wire.request("POST", f"/api/v1{versions(f'p{n}')}", body, {"Authorization": f"Bearer {key}"})
        api.get("/registries")
        for wire in wires:
            wire.close()
        wait_until(lambda: server.metric('imprint_requests_total{route="refused",status="499"}') >= 17)
    assert api.post(versions("last"), content=body).status_code == 201
    assert world.registry.entries.count() <= 1 + scheduler.KNOWN.changes


def test_slow_readers_and_writers_hold_no_thread(server, world):
    for number in range(4):
        world.publish(f"large-{number}", noise(number))
    key = world.key()
    with ExitStack() as stack:
        # A key each: on a busy machine, so many exports would be more than one key's share.
        readers = [
            stack.enter_context(unread(server.port, "/api/v1/registries/support/export", world.key()))
            for _ in range(scheduler.THREADS + 1)
        ]
        for reader in readers:
            assert reader.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 200"
            writer = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            writer.sendall(b"POST /api/v1/render HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n{")
        api = server.api(key)
        for _ in range(2):
            assert api.get("/resolve/support/large-0").json()["content"]["template"] == noise(0)
        answer = http.client.HTTPResponse(readers[0])
        answer.begin()
        assert zipfile.ZipFile(io.BytesIO(answer.read())).testzip() is None


def test_answers_that_nobody_reads_do_not_pile_up(server, world):
    world.publish("large", noise(0))
    registries.update_registry(world.access, visibility="public")
    body = json.dumps({"refs": ["support/large"] * 30})
    wires = [http.client.HTTPConnection("127.0.0.1", server.port, timeout=60) for _ in range(5)]
    answers = []
    for wire in wires:
        wire.request("POST", "/api/v1/resolve", body)
        answers.append(wire.getresponse())
    assert [answer.status for answer in answers] == [200, 200, 200, 429, 429]
    page = server.api().get(f"{server.url}/r/support")
    assert (page.status_code, page.headers["Retry-After"]) == (429, "1") and "Too many requests" in page.text
    assert server.api(world.key()).get("/resolve/support/large").status_code == 200
    for each in (*answers, *wires):
        each.close()
    wait_until(lambda: server.api().get(f"{server.url}/r/support").status_code == 200)


def test_a_batch_stops_at_the_limit(world, monkeypatch):
    world.publish("large", noise(0))
    registries.update_registry(world.access, visibility="public")
    resolved, real = [], resolve.resolve
    monkeypatch.setattr(resolve, "resolve", lambda *arguments: resolved.append(1) or real(*arguments))
    answer = Api().post("/resolve", json={"refs": [f"support/large@<2.0.{n}" for n in range(500)]})
    assert (answer.status_code, answer.json()["code"]) == (413, "too_large")
    assert len(resolved) == resolve.MAX_BATCH_BYTES // 1_900_000 + 1


def test_a_flood_gets_429_even_with_made_up_sessions(server, world):
    world.publish("greeting", "Hi")
    registries.update_registry(world.access, visibility="public")
    body = {"refs": [f"support/greeting@<2.0.{n}" for n in range(500)]}
    answers = at_once(
        server, 200, "POST", "/api/v1/resolve", lambda n: {"Cookie": f"sessionid={n:032}"}, body
    )
    assert {status for status, _, _ in answers} == {200, 429}
    refusals = {(retry, json.loads(text)["code"]) for status, retry, text in answers if status == 429}
    assert refusals == {("1", "too_many_requests")}


def test_a_gateway_that_starts_with_many_polls_is_not_refused(server, world):
    key = {"Authorization": f"Bearer {world.key('read')}"}
    path = f"/api/v1/changes?wait=0.5&after={server.api().get('/changes').json()['cursor']}"
    assert {status for status, _, _ in at_once(server, 500, "GET", path, lambda _: key)} == {200}


class Worker:
    """The rules alone, with jobs that end when the test says so."""

    def __init__(self):
        self.running = []
        self.scheduler = scheduler.Scheduler(self.running.append)
        self.loop = asyncio.new_event_loop()

    def ask(self, group, name, times=1, changes=False, quota=scheduler.KNOWN):
        for _ in range(times):
            lane = self.scheduler.lane(scheduler.Caller(group, name, quota), changes)
            self.scheduler.add(job := scheduler.Job(print, (), self.loop.create_future(), lane, first=True))
        return job

    def finish(self, index=0, seconds=0.001):
        self.scheduler.finish(self.running.pop(index), seconds)


@pytest.fixture
def worker():
    worker = Worker()
    yield worker
    worker.loop.close()


def test_two_busy_organizations_leave_a_thread_for_a_third(worker):
    for group in "ab":
        for name in "12":
            worker.ask(group, name, times=50)
    assert not worker.ask("c", "1").waiting


def test_changes_leave_threads_for_reads_and_for_another_organizations_change(worker):
    for group in "ab":
        for name in "12":
            worker.ask(group, name, times=50, changes=True)
    assert not worker.ask("a", "1").waiting
    assert not worker.ask("c", "1", changes=True).waiting


def test_a_newcomer_does_not_wait_behind_a_backlog(worker):
    for group in "abc":
        worker.ask(group, "1", times=100)
    newcomer = worker.ask("d", "1")
    for _ in range(4):
        worker.finish()
    assert not newcomer.waiting


def test_cheap_requests_are_refused_only_to_an_anonymous_caller_who_never_lets_up(worker):
    def refused(quota, burst, more):
        jobs = [worker.ask("a", "1", quota=quota) for _ in range(burst)]
        for _ in range(more):
            worker.finish()
            jobs.append(worker.ask("a", "1", quota=quota))
        while worker.running:
            worker.finish()
        return [job.result.exception() for job in jobs if job.result.done()]

    assert not refused(scheduler.ANONYMOUS, burst=1000, more=0)
    assert not refused(scheduler.ANONYMOUS, burst=16, more=10_000)
    assert refused(scheduler.ANONYMOUS, burst=200, more=10_000)
    assert not refused(scheduler.KNOWN, burst=1200, more=10_000)


def test_a_wait_for_a_thread_ends_in_503(worker, monkeypatch):
    monkeypatch.setattr(scheduler, "WAIT_SECONDS", 0)
    last = worker.ask("a", "1", times=scheduler.KNOWN.reads + 1)
    worker.scheduler.expire()
    assert (last.result.exception().status, last.result.exception().code) == (503, "server_busy")


def test_every_job_is_run_or_refused_and_nothing_is_left_over(worker):
    dice, jobs = random.Random(1), []
    for _ in range(5000):
        if worker.running and dice.random() < 0.45:
            worker.finish(dice.randrange(len(worker.running)), dice.choice([0.001, 0.5]))
        else:
            group = dice.choice("abcd")
            quota = scheduler.ANONYMOUS if group == "a" else scheduler.KNOWN
            jobs.append(worker.ask(group, dice.choice("123"), 1, dice.random() < 0.3, quota))
        held = Counter(job.lane.caller.group for job in worker.running)
        assert (
            held.total() <= scheduler.THREADS
            and max(held.values(), default=0) <= scheduler.KNOWN.group_threads
        )
    while worker.running:
        worker.finish()
    assert not any(job.waiting for job in jobs) and not worker.scheduler._groups
    assert {job.result.exception().status for job in jobs if job.result.done()} == {429}


@pytest.mark.parametrize("order", ["pk", "-pk"])
def test_batches_give_every_row_once(world, order):
    for number in range(6):
        world.publish(f"p{number}", "Hi")
    entries = world.registry.entries.all()
    for size in (2, 4):
        assert list(in_batches(entries, order, size)) == list(entries.order_by(order))
