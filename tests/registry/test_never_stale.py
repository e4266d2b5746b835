"""Real servers that share one database."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Event

import pytest
from django.utils import timezone

from registry.responses import Reuse
from registry.server import cache
from tests.support.server import wait_until
from tests.support.world import World, prompt

E = "/registries/support/entries/greeting"
REF = "/resolve/support/greeting"


@pytest.fixture
def two(start_server):
    return start_server(workers=2), start_server()


def test_each_kind_of_change_is_seen_at_once_on_the_other_server(two, world):
    admin = world.key()
    writer = two[0].api(admin)
    key = writer.post("/keys", json={"name": "Gateway", "scope": "read"}).json()
    reader, public = two[1].api(key["key"]), two[1].api()

    def seen(client, selector=""):
        answers = [client.get(REF + selector).json() for _ in range(3)]
        assert answers[0] == answers[2]
        return answers[0].get("version") or answers[0]["code"]

    for number in ("1.0.0", "1.1.0"):
        writer.post(f"{E}/versions", json={"content": prompt(number), "version": number})
        assert [seen(reader), seen(reader, "@^1")] == [number] * 2
    for number in ("1.1.0", "1.0.0"):
        writer.put(f"{E}/labels/production", json={"version": number})
        assert seen(reader, "@production") == number
    assert seen(reader) == "1.1.0"
    writer.put(f"{E}/versions/1.1.0/withdrawal", json={"reason": "Rude"})
    assert seen(reader) == "1.0.0"
    for visibility, expected in (("public", "1.0.0"), ("private", "forbidden")):
        writer.patch("/registries/support", json={"visibility": visibility})
        assert seen(public) == expected
    assert seen(reader) == "1.0.0"
    writer.delete(f"/keys/{key['id']}")
    assert seen(reader) == "invalid_key"
    wait_until(lambda: two[1].metric("imprint_cached_answers_total") >= 10)


def test_no_read_that_races_with_writes_is_stale(two, world):
    key, done = world.key(), Event()
    acknowledged = {"": 0, "@production": 0}
    world.publish("greeting", "0", "1.0.0")
    writer = two[0].api(key)
    writer.put(f"{E}/labels/production", json={"version": "1.0.0"})

    def read(server, selector):
        client, reads = server.api(key), 0
        while not done.is_set():
            floor = acknowledged[selector]
            assert int(client.get(REF + selector).json()["version"].split(".")[2]) >= floor
            reads += 1
        return reads

    with ThreadPoolExecutor(4) as pool:
        readers = [pool.submit(read, server, selector) for server in two for selector in acknowledged]
        try:
            for patch in range(1, 60):
                number = writer.post(f"{E}/versions", json={"content": prompt(str(patch))}).json()["version"]
                acknowledged[""] = patch
                writer.put(f"{E}/labels/production", json={"version": number})
                acknowledged["@production"] = patch
        finally:
            done.set()
        assert all(reader.result() for reader in readers)


def test_sixteen_publishers_at_once(two, world):
    key = world.key()

    def race(name, body):
        def publish(index):
            return (
                two[index % 2].api(key).post(f"/registries/support/entries/{name}/versions", json=body(index))
            )

        with ThreadPoolExecutor(16) as pool:
            answers = list(pool.map(publish, range(16)))
        numbers = {answer.json().get("version") for answer in answers} - {None}
        return Counter(answer.status_code for answer in answers), len(numbers)

    assert race("a", lambda index: {"content": prompt(f"Text {index}")}) == ({201: 16}, 16)
    assert race("b", lambda index: {"content": prompt(f"{index}"), "version": "1.0.0"}) == (
        {201: 1, 409: 15},
        1,
    )
    assert race("c", lambda index: {"content": prompt("Same")}) == ({201: 1, 200: 15}, 1)


def test_a_cached_answer_is_for_its_own_credential_and_ends_with_it(server, world):
    world.publish("greeting", "Hi")
    rival = World("rival", "theirs").key()
    expiry = timezone.now() + timedelta(seconds=5)
    brief = server.api(world.key("read", expires_at=expiry))
    first, second = brief.get(REF), brief.get(REF)
    assert (first.status_code, second.content) == (200, first.content)
    assert brief.get(REF, headers={"If-None-Match": first.headers["ETag"]}).status_code == 304
    assert [server.api(key).get(REF).status_code for key in (None, rival)] == [403, 403]
    time.sleep(max(0, (expiry - timezone.now()).total_seconds()))
    assert brief.get(REF).status_code == 401


def test_a_signed_in_persons_answer_is_not_repeated_to_nobody(server, world, client):
    world.publish("greeting", "Hi")
    client.force_login(world.admin)
    assert (
        server.api()
        .get(REF, headers={"Cookie": client.cookies.output(attrs=[], header="").strip()})
        .is_success
    )
    assert server.api().get(REF).status_code == 403


def answer(*topics, size=1):
    return cache.CachedResponse([], b"x" * size, "", Reuse(topics, 0, None, None))


def test_an_answer_computed_while_its_topic_changed_is_not_kept():
    kept = cache.ResponseCache()
    started = kept.clock
    kept.outdate({"entry:support/a"})
    kept.store("a", answer("entry:support/a"), started)
    kept.store("b", answer("entry:support/b"), started)
    assert list(kept.responses) == ["b"]
    kept.outdate(None)
    kept.store("c", answer("entry:support/c"), started)
    assert (list(kept.responses), kept.size) == ([], 0)


def test_the_cache_is_bounded():
    kept = cache.ResponseCache()
    for index in range(100):
        kept.store(str(index), answer(f"entry:support/{index}", size=2**20), kept.clock)
    assert 0 < kept.size <= cache.MAX_BYTES and "99" in kept.responses
