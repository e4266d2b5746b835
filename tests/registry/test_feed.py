from concurrent.futures import ThreadPoolExecutor

from registry.accounts import keys
from registry.catalog import aliases, drafts, entries, grants, labels, registries, usage, withdrawals
from registry.events.models import AuditRecord
from tests.support.server import wait_until
from tests.support.world import OPERATOR, Api, World, prompt

GREETING = {"registry": "support", "name": "greeting"}


def follower(client):
    cursor = client.get("/changes").json()["cursor"]

    def poll():
        nonlocal cursor
        page = client.get(f"/changes?after={cursor}").json()
        cursor = page["cursor"]
        return "reset" if page["reset"] else page["changes"]

    return poll


def test_the_feed_tells_only_of_what_the_caller_may_read(world):
    rival = World("rival", "theirs")
    poll = follower(Api(world.key("read")))
    rival.publish("secret", "Theirs")
    drafts.open_draft(world.access, "unannounced", content=prompt("Soon"))
    entries.describe_entry(world.access, "unannounced", title="Soon")
    assert poll() == []
    world.publish("greeting", "Hi"), world.publish("greeting", "Hello")
    assert poll() == [GREETING]
    assert poll() == []


def test_a_caller_whose_access_changed_is_told_to_drop_what_it_holds(world):
    rival = World("rival", "theirs")
    key, person = (
        follower(Api(world.key("read"))),
        follower(Api(world.person("a@acme.example", grant="reader"))),
    )
    grants.remove_grant(world.access, "a@acme.example")
    assert (key(), person()) == ([], "reset")
    for visibility in ("public", "private"):
        registries.update_registry(rival.access, visibility=visibility)
        assert key() == "reset"


def test_a_cursor_from_the_future_is_a_reset(api):
    assert api.get("/changes?after=999999999").json()["reset"] is True


def test_long_polls_hold_no_thread_and_end_on_news_revocation_or_a_stop(start_server, world):
    server, other = start_server(), start_server()
    admin = world.key()
    doomed = other.api(admin).post("/keys", json={"name": "Doomed", "scope": "read"}).json()

    def while_waiting(key, callers, action):
        path = f"/changes?wait=50&after={server.api(key).get('/changes').json()['cursor']}"
        wait_until(lambda: server.metric("imprint_waiting_clients") == 0)
        with ThreadPoolExecutor(callers) as pool:
            polls = [pool.submit(server.api(key).get, path) for _ in range(callers)]
            wait_until(lambda: server.metric("imprint_waiting_clients") == callers)
            action()
            return [poll.result().json() for poll in polls]

    pages = while_waiting(admin, 30, lambda: world.publish("greeting", "Hi"))
    assert [page["changes"] for page in pages] == [[GREETING]] * 30
    revoke = other.api(admin).delete
    assert (
        while_waiting(doomed["key"], 1, lambda: revoke(f"/keys/{doomed['id']}"))[0]["code"] == "invalid_key"
    )
    assert while_waiting(admin, 1, server.stop)[0]["changes"] == []
    assert server.process.returncode == 0


def test_callers_are_counted_and_their_moves_foreseen(server, world):
    for number in ("1.0.0", "1.1.0", "2.0.0"):
        world.publish("greeting", number, number)
    labels.move_label(world.access, "greeting", "production", "1.0.0")
    registries.update_registry(world.access, visibility="public")
    gateway, rival = server.api(world.key("decide", "Gateway")), server.api(World("rival", "theirs").key())
    for selector in ["^1"] * 3 + ["latest", "production", "1.1.0"]:
        gateway.get(f"/resolve/support/greeting@{selector}"), rival.get("/resolve/support/greeting")

    def counted():
        callers = gateway.get("/registries/support/entries/greeting/callers").json()["results"]
        return {(each["key"], each["selector"], each["version"], each["count"]) for each in callers}

    expected = [("^1", "1.1.0", 3), ("latest", "2.0.0", 1), ("production", "1.0.0", 1), ("1.1.0", "1.1.0", 1)]
    wait_until(lambda: counted() == {("Gateway", *each) for each in expected})
    assert world.organization.keys.get().last_used_at

    def moves(found):
        return {move.usage.selector: move.to for move in found}

    entry = entries.get_entry(world.access, "greeting")
    assert moves(usage.moved_by_publish(world.access, entry, "1.2.0")) == {"^1": "1.2.0"}
    assert moves(usage.moved_by_publish(world.access, entry, "1.0.1")) == {}
    assert moves(usage.moved_by_label(world.access, entry, "production", "2.0.0")) == {"production": "2.0.0"}
    assert moves(usage.moved_by_withdrawal(world.access, entry.latest)) == {"latest": "1.1.0"}
    withdrawals.withdraw(world.access, "greeting", "2.0.0", "Rude")
    assert moves(usage.moved_by_publish(world.access, entry, "1.2.0")) == {"^1": "1.2.0", "latest": "1.2.0"}


def test_each_change_records_what_it_outdates(world):
    def topic_of(change):
        change()
        return AuditRecord.objects.latest("pk").topic

    access, key = world.access, keys.create_key(OPERATOR, world.organization, "app", "read")[0]
    drafts.open_draft(access, "greeting")
    assert topic_of(lambda: entries.describe_entry(access, "greeting", tags=["secret"])) == ""
    assert topic_of(lambda: aliases.add_name(access, entries.find_entry(access, "greeting"), "Hello")) == ""
    assert topic_of(lambda: world.publish("greeting", "Hi")) == "entry:support/greeting"
    assert topic_of(lambda: entries.describe_entry(access, "greeting", tags=[])) == "entry:support/greeting"
    assert topic_of(lambda: registries.update_registry(access, description="Ours.")) == ""
    assert topic_of(lambda: registries.update_registry(access, visibility="public")) == "registry:support"
    assert topic_of(lambda: keys.revoke_key(OPERATOR, world.organization, key.pk)) == f"key:{key.pk}"
    people = f"people:{world.organization.pk}"
    assert topic_of(lambda: world.person("pat@acme.example", grant="reader")) == people
