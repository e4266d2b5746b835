"""The log, statistics and examples, as people use them."""

import csv
import io
from datetime import timedelta

from django.utils import timezone
from playwright.sync_api import expect

from registry.catalog import drafts, registries
from registry.decisions import retention
from registry.decisions.models import Record
from tests.admin.helpers import client_of
from tests.browser import check_accessibility, click, fits_a_phone, sign_in
from tests.decisions.fake_provider import Raw
from tests.decisions.schemas import URGENT, reported, route
from tests.pages.scenery import MARKUP, draft_url
from tests.support.world import Api, World

ENTRY = "/r/support/route"


def decide(api, *messages):
    for message in messages:
        api.post("/decisions", json={"schema": "support/route", "inputs": {"message": message}})


def report_days(api, version, decisions):
    """One decision a day, back from today."""
    now = timezone.now()
    batch = [
        reported(version, f"{version.number}-{n}", decision, time=(now - timedelta(days=n)).isoformat())
        for n, decision in enumerate(decisions)
    ]
    assert api.post("/decision-log", json={"decisions": batch}).json()["accepted"] == len(batch)


def test_each_bar_opens_exactly_the_records_that_it_counts(page, server, world):
    api = server.api(world.key("decide"))
    report_days(api, world.publish("route", route()), ["billing", "billing", "delivery"] * 12)
    report_days(api, world.publish("route", route(billing="a", delivery="b")), ["delivery"] * 4 + ["billing"])
    sign_in(page, world.admin)
    counted = []
    for place in range(4):
        page.goto(f"{ENTRY}/statistics")
        bar = page.locator("a.bar").nth(place)
        counted.append(bar.get_attribute("title"))
        bar.click()
        expect(page.locator(".log tbody tr")).to_have_count(int(counted[-1].rpartition(" ")[2]))
    # The page starts with the last 30 days, which leaves 6 of the first version's 36 out.
    assert sorted(counted) == [
        "billing in 1.0.0: 20",
        "billing in 1.0.1: 1",
        "delivery in 1.0.0: 10",
        "delivery in 1.0.1: 4",
    ]


def test_others_opens_only_the_rarer_decisions(page, server, world):
    names = [f"team-{n}" for n in range(10)]
    version = world.publish("route", route(**dict.fromkeys(names, "about")))
    decisions = names[:7] * 4 + names[7:] + names[8:]
    batch = [reported(version, str(n), decision) for n, decision in enumerate(decisions)]
    server.api(world.key("decide")).post("/decision-log", json={"decisions": batch})
    sign_in(page, world.admin)
    page.goto(f"{ENTRY}/statistics")
    page.locator(".columns a", has_text="Others: 5").click()
    expect(page.locator(".log tbody tr")).to_have_count(5)
    click(page, "Filter")
    page.wait_for_url("**decision=&**")
    expect(page.locator(".log tbody tr")).to_have_count(5)
    page.get_by_label("Decision", exact=True).select_option("team-0")
    click(page, "Filter")
    expect(page.locator(".log tbody tr")).to_have_count(4)


def test_the_filter_works_with_any_result_and_offers_every_versions_decisions(page, server, world):
    api = server.api(world.key("decide"))
    report_days(api, world.publish("route", route()), ["billing", "delivery", "billing"])
    report_days(api, world.publish("route", URGENT), [True, False, False, False])
    sign_in(page, world.admin)
    page.goto(f"{ENTRY}/decisions")
    decision = page.get_by_label("Decision", exact=True)
    expect(decision.locator("option")).to_have_text(["Any", "Yes", "No", "billing", "delivery"])
    for label, count in (("billing", 2), ("Yes", 1)):
        decision.select_option(label=label)
        click(page, "Filter")
        expect(page.locator(".log tbody tr")).to_have_count(count)
    page.goto("/r/support/-/decisions")
    for typed, count in (("Yes", 1), ("no", 3)):
        decision.fill(typed)
        click(page, "Filter")
        expect(page.locator(".log tbody tr")).to_have_count(count)


def test_an_empty_log_blames_no_filter_and_says_whose_it_is(world):
    world.publish("route", route())
    registries.update_registry(world.access, visibility="public")
    own, guest = client_of(world.admin), client_of(World("rival", "theirs").admin)
    assert "No decisions yet" in own.get(f"{ENTRY}/decisions?decision=&failed=").text
    assert "No decision matches" in own.get(f"{ENTRY}/decisions?decision=billing").text
    for tab in ("decisions", "statistics"):
        said = ["only the decisions that" in client.get(f"{ENTRY}/{tab}").text for client in (own, guest)]
        assert said == [False, True]


def test_the_pages_say_when_records_were_pruned(world, api):
    report_days(api, world.publish("route", route()), ["billing"] * 12)
    client = client_of(world.admin)

    def say_so():
        paths = ("decisions", "statistics", "statistics?period=week")
        return ["were pruned" in client.get(f"{ENTRY}/{path}").text for path in paths]

    assert say_so() == [False, False, False]
    retention.prune_log(8)
    assert say_so() == [True, True, False]


def test_the_pages_pass_axe_fit_a_phone_and_keep_markup_as_text(page, server, world, model):
    registries.update_registry(world.access, keep_inputs_days=7)
    world.publish("route", route(**{MARKUP: "refund", "delivery": "parcel"}))
    sign_in(page, world.admin)
    paths = ["/r/support/-/decisions", *(f"{ENTRY}/{tab}" for tab in ("decisions", "statistics", "examples"))]
    for path in paths[1:]:
        page.goto(path)
        check_accessibility(page)
    api = server.api(world.key("decide", MARKUP))
    decide(api, f"refund {MARKUP}")
    paths.insert(0, f"{ENTRY}/decision?id={Record.objects.get().public_id}")
    model.says(Raw(400))
    decide(api, "parcel")
    page.goto(paths[0])
    click(page, "Keep as an example")
    for path in paths:
        page.goto(path)
        assert MARKUP in page.locator("main").inner_text() and not page.locator(".injected").count(), path
        assert fits_a_phone(page), path
        check_accessibility(page)


def test_the_log_is_filtered_and_downloaded(client, world, api):
    report_days(api, world.publish("route", route()), ["billing", "delivery", "billing"])
    client.force_login(world.admin)
    download = client.get(f"{ENTRY}/decisions?decision=billing&format=csv")
    rows = csv.DictReader(io.StringIO(b"".join(download.streaming_content).decode("utf-8-sig")))
    assert [row["id"] for row in rows] == ["1.0.0-0", "1.0.0-2"]
    for query in ("version=%5E%5E", "since=yesterday", "cursor=x", "decision=%00", "without=%00"):
        assert client.get(f"{ENTRY}/decisions?{query}").status_code == 400, query
    assert client.get(f"{ENTRY}/decision?id=%00").status_code in (400, 404)


def test_a_public_registry_shows_outsiders_no_decision_and_readers_no_example(world):
    report_days(Api(world.key()), world.publish("route", route()), ["billing"])
    registries.update_registry(world.access, visibility="public")
    draft = draft_url(drafts.open_draft(world.access, "route"))
    observed = ["/r/support/-/decisions", f"{ENTRY}/decisions", f"{ENTRY}/statistics"]
    edited = [f"{ENTRY}/examples", f"{draft}/workbench"]
    record = f"{ENTRY}/decision?id=1.0.0-0"

    def statuses(user, paths):
        client = client_of(user)
        return {client.get(path).status_code for path in paths}

    reader = world.person("reader@acme.example", grant="reader")
    assert statuses(reader, [*observed, record]) == {200}
    assert statuses(reader, edited) == {403}
    for nobody in (None, world.person("member@acme.example")):
        assert statuses(nobody, [*observed, record, *edited]) == {403}
    # Another organization's admin sees the decisions that their own keys made, of which there are none.
    assert statuses(World("other", "other").admin, [record]) == {404}


def test_pages_that_need_a_schema_say_so_for_a_prompt_or_a_draft(client, world):
    world.publish("greeting", "Hello")
    drafts.open_draft(world.access, "unpublished", content=route())
    client.force_login(world.admin)
    for name in ("greeting", "unpublished", "nothing"):
        for tab in ("decisions", "statistics"):
            assert client.get(f"/r/support/{name}/{tab}").status_code in (400, 404), (name, tab)
    assert client.get("/r/support/unpublished/examples").status_code == 200
