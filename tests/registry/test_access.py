"""Every route of the URL map, against every role, key scope and outsider."""

import re
from collections import defaultdict
from contextlib import contextmanager
from copy import deepcopy
from datetime import timedelta
from itertools import product
from uuid import uuid4

import pytest
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import resolve
from django.utils import timezone

from registry.accounts import invitations
from registry.accounts.models import ApiKey
from registry.catalog import registries
from tests.admin.helpers import LOGIN, client_of
from tests.decisions.conftest import fake, model, providers_file  # noqa: F401
from tests.protocols.openapi import routes, undescribed
from tests.registry import access_table as table
from tests.registry.access_scenery import (
    Caller,
    furnish_agent,
    furnish_organization,
    furnish_registry,
    make_cast,
)
from tests.releases.conftest import connected, served  # noqa: F401
from tests.support.world import Api, World, prompt

R = "/registries/support"
E = f"{R}/entries/greeting"
NEW = {"content": prompt("New")}
# The record that a form was sent is no change to anything that it is about.
WRITE = re.compile(r"\s*(WITH|INSERT|UPDATE|DELETE)\b(?!.{0,20}web_submission)")


@pytest.fixture
def cast(world):
    return make_cast(world)


@contextmanager
def rolled_back():
    """Gives a list, which afterwards holds the statements that wrote."""
    writes = []
    connection.queries_log.clear()
    with transaction.atomic(), CaptureQueriesContext(connection) as queries:
        yield writes
        writes += [query["sql"] for query in queries if WRITE.match(query["sql"])]
        transaction.set_rollback(True)


def faults_of_calls(cast, scenery, rows, suffix=""):
    """Whatever differs from the table or from the OpenAPI document, and every refusal that wrote."""
    callers = {name: Caller(who) for name, who in cast.items()}
    for method, path, body, allowed, *status in rows:
        address, body = path.format(**scenery) + suffix, scenery[body] if isinstance(body, str) else body
        for name, caller in callers.items():
            with rolled_back() as writes:
                response = caller.send(method, address, body)
            got = "success" if response.status_code < 300 else (response.status_code, response.json()["code"])
            if name in allowed:
                right = response.status_code in status if status else got == "success"
            elif path.startswith("/api/public/") and not caller.key:
                right = got == (401, "invalid_key")
            else:
                right = got == (403, "forbidden")
            if not right or (writes and got != "success"):
                yield f"{method} {path} as {name}: {got} {writes[:1]}"
            yield from undescribed(response)


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize("visibility", ["private", "public"])
def test_calls_on_a_registry(world, cast, visibility):
    registries.update_registry(world.access, visibility=visibility)
    wider = table.WHEN_PUBLIC if visibility == "public" else {}
    rows = [
        (method, path, body, wider.get(path) or wider.get(allowed, allowed), *status)
        for method, path, body, allowed, *status in table.REGISTRY_CALLS + table.REFUSED_CALLS
    ]
    assert list(faults_of_calls(cast, furnish_registry(world, cast), rows)) == []


def test_calls_on_an_organization(world, cast, served):  # noqa: F811
    scenery = furnish_organization(world) | furnish_agent(served)
    assert list(faults_of_calls(cast, scenery, table.ORGANIZATION_CALLS, "?organization=acme")) == []


@pytest.mark.usefixtures("model")
def test_pages(world, cast, served):  # noqa: F811
    scenery = furnish_organization(world) | furnish_registry(world, cast) | furnish_agent(served)
    people = ["anonymous", "rival admin", "member", "releaser", "organization admin", *table.GRANTED]
    clients = {name: client_of(cast[name]) for name in people}
    # These pages look at the form before they ask for the last of the rights that they take.
    forms = {
        "publish": {"revision": 2, "version": "1.0.3"},
        "approve": {"digest": scenery["plan_digest"], "generation": 2},
        "organization": {"organization": "acme"},
    }
    faults = []
    for methods, path, allowed in table.PAGES:
        for method, (name, client) in product(methods, clients.items()):
            address, cookies = path.format(**scenery), deepcopy(client.cookies)
            form = forms.get(path.rpartition("/")[2], {})
            with rolled_back() as writes:
                response = client.get(address) if method == "GET" else client.post(address, form)
            client.cookies, status = cookies, response.status_code
            if name in allowed:
                # A 400 or a 409 is about the form, which is looked at after access.
                right = status in (200, 204, 302, 400, 409)
            else:
                right = not writes and (status in (403, 404) or response.get("Location") == LOGIN)
            if not right:
                faults.append(f"{method} {path} as {name}: {status} {writes[:1]}")
    assert faults == []


def test_every_route_and_every_method_of_the_api_has_a_row():
    calls = table.REGISTRY_CALLS + table.REFUSED_CALLS + table.ORGANIZATION_CALLS
    rows = [row[:2] for row in calls] + [("GET", row[1]) for row in table.PAGES]
    names = defaultdict(lambda: 1, upload=uuid4(), invitation_link="/invitations/a", reset_link="/reset/a")
    covered = defaultdict(set)
    for method, path in rows:
        covered[resolve(path.format_map(names).partition("?")[0]).route].add(method)
    everything = routes()
    assert covered.keys() == everything.keys()
    for route, view in everything.items():
        if hasattr(view, "cls"):
            assert covered[route] >= {method.upper() for method in view.actions} - {"HEAD"}, route


def test_a_rival_reaches_nothing_of_ours_by_id(world, cast):
    ids = furnish_organization(world)
    for path in ("/keys/{key}", "/invitations/{invitation}", "/teams/writers", "/members/spare@acme.example"):
        assert Api(cast["rival key"]).delete(path.format(**ids)).status_code == 404


@pytest.mark.parametrize("outsider", ["anonymous", "member", "rival key", "key for elsewhere"])
def test_a_private_registry_answers_alike_for_every_name_selector_and_path(cast, outsider):
    client = Api(cast[outsider])
    paths = [
        f"/resolve/support/{rest}" for rest in ("greeting", "nothing", "greeting@9", "greeting@", "!@^^")
    ]
    paths += [
        R,
        f"{R}/",
        f"{R}/nothing/here",
        f"{E}/versions?limit=0",
        f"{R}/entries/!/drafts",
        f"{R}/grants",
    ]
    answers = [client.get(path) for path in paths] + [
        client.post(f"{E}/versions", content=b"{"),
        client.put(E),
    ]
    assert {(answer.status_code, answer.content) for answer in answers} == {(403, answers[0].content)}
    in_a_batch = client.post("/resolve", json={"refs": ["support/greeting"]}).json()["results"][0]
    assert in_a_batch == {**answers[0].json(), "status": 403}
    assert "support" not in [each["slug"] for each in client.get("/registries").json()["results"]]


def test_the_order_of_refusals(world, api):
    rival = World("rival", "theirs")
    rival.add_registry("open", "public")
    world.publish("greeting", "Hi")
    expired, revoked = (
        world.key(name="expired"),
        api.post("/keys", json={"name": "k", "scope": "read"}).json(),
    )
    ApiKey.objects.filter(name="expired").update(expires_at=timezone.now() - timedelta(seconds=1))
    api.delete(f"/keys/{revoked['id']}")
    for key in ("imp_unknown", expired, revoked["key"]):
        answer = Api(key).get("/resolve/rival/open/nothing")
        assert (answer.status_code, answer.json()["code"]) == (401, "invalid_key")
    expected = {
        "rival/nowhere/nothing": (403, "foreign_organization"),
        "rival/open/nothing": (403, "foreign_organization"),
        "nowhere/nothing": (404, "registry_not_found"),
        "acme/theirs/nothing": (404, "registry_not_found"),
        "theirs/nothing": (403, "forbidden"),
        "open/nothing": (404, "entry_not_found"),
        "acme/support/greeting@2": (404, "version_not_found"),
    }
    answers = {ref: api.get(f"/resolve/{ref}") for ref in expected}
    assert {ref: (answer.status_code, answer.json()["code"]) for ref, answer in answers.items()} == expected


def test_a_key_never_makes_a_wider_one(world, refused):
    world.add_registry("elsewhere")
    tomorrow = timezone.now() + timedelta(days=1)
    narrow = Api(world.key(registries=["support"], expires_at=tomorrow))
    within = {"name": "k", "scope": "admin", "registries": ["support"], "expiresAt": tomorrow.isoformat()}
    for wider in ({"registries": None}, {"registries": ["support", "elsewhere"]}, {"expiresAt": None}):
        refused(403, "forbidden", lambda wider=wider: narrow.post("/keys", json=within | wider))
    assert narrow.post("/keys", json=within).status_code == 201


def test_a_key_is_shown_once_and_stored_hashed(api):
    secret = api.post("/keys", json={"name": "Gateway", "scope": "read"}).json()["key"]
    stored = str(list(ApiKey.objects.values()))
    assert secret not in stored + api.get("/keys").text + api.get("/audit").text


def test_leaving_ends_grants_even_after_a_return(world, cast):
    clients = {name: Api(cast[name]) for name in ("reader", "team editor", "admin key")}
    for name, email in (("reader", "reader@acme.example"), ("team editor", "writer@acme.example")):
        assert clients["admin key"].delete(f"/members/{email}").status_code == 204
        link = clients["admin key"].post("/invitations", json={"email": email}).json()["link"]
        invitations.accept_invitation(link.rpartition("/")[2], type(world.admin).objects.get(email=email))
        assert clients[name].get(E).status_code == 403


def test_an_organization_keeps_an_admin(api, refused):
    refused(409, "last_admin", lambda: api.delete("/members/admin@acme.example"))
    refused(409, "last_admin", lambda: api.put("/members/admin@acme.example", json={"role": "member"}))


def test_only_members_get_grants(world, api, refused):
    world.person("stranger@example.com", member=None)
    refused(
        404, "member_not_found", lambda: api.put(f"{R}/grants/stranger@example.com", json={"role": "reader"})
    )


def test_a_signed_in_browser_needs_its_csrf_token(world):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(world.admin)
    assert browser.post(f"/api/v1{E}/versions", NEW, "application/json").json()["code"] == "csrf_failed"


def test_every_change_is_audited(world, api):
    api.post(f"{E}/versions", json=NEW)
    api.put(f"{E}/labels/live", json={"version": "1.0.0"}), api.delete(f"{E}/labels/live")
    (
        api.put(f"{E}/versions/1.0.0/withdrawal", json={"reason": "Rude"}),
        api.delete(f"{E}/versions/1.0.0/withdrawal"),
    )
    (
        api.put(f"{R}/grants/admin@acme.example", json={"role": "reader"}),
        api.delete(f"{R}/grants/admin@acme.example"),
    )
    api.delete(f"/keys/{api.post('/keys', json={'name': 'k', 'scope': 'read'}).json()['id']}")
    trail = api.get("/audit?actor=admin (key").json()["results"]
    assert [record["action"] for record in reversed(trail)] == [
        *("version.published", "label.moved", "label.removed", "version.withdrawn", "version.restored"),
        *("grant.given", "grant.removed", "key.created", "key.revoked"),
    ]


def test_invitations_end_with_the_right_to_invite(world, api):
    key = api.post("/keys", json={"name": "Script", "scope": "admin"}).json()
    inviters = [world.person("a@acme.example", "admin"), world.person("b@acme.example", "admin"), key["key"]]
    for index, inviter in enumerate([*inviters, world.admin]):
        Api(inviter).post("/invitations", json={"email": f"guest-{index}@example.com", "role": "admin"})
    api.delete("/members/a@acme.example"), api.put("/members/b@acme.example", json={"role": "member"})
    api.delete(f"/keys/{key['id']}")
    assert [each["email"] for each in api.get("/invitations").json()["results"]] == ["guest-3@example.com"]
