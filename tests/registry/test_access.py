"""One table: every route of the registry's API against every role, key scope and outsider."""

from datetime import timedelta

import pytest
from django.db import transaction
from django.test import Client
from django.utils import timezone

from registry.accounts import invitations, teams
from registry.accounts.models import ApiKey
from registry.catalog import drafts, grants, labels, registries
from tests.support.world import OPERATOR, Api, World, prompt

R = "/registries/support"
E = f"{R}/entries/greeting"

KEYS = ["read key", "decide key", "publish key", "admin key"]
GRANTED = ["reader", "editor", "publisher", "registry admin"]
MEMBERS = ["member", "releaser", "organization admin", "team editor", *GRANTED]
OUTSIDERS = ["anonymous", "stranger", "rival admin", "rival key"]
EVERYONE = [*KEYS, "key for elsewhere", *MEMBERS, *OUTSIDERS]

READ = {*GRANTED, "team editor", *KEYS}
OBSERVE = READ - {"read key"}
EDIT = {*GRANTED[1:], "team editor", *KEYS[2:]}
PUBLISH = {*GRANTED[2:], *KEYS[2:]}
ADMINISTER = {"registry admin", "admin key"}
GRANT = ADMINISTER | {"organization admin"}
# Calls on "your organization". A rival's are answered too, about their own: see the test below.
BELONG = {*MEMBERS, *KEYS, "key for elsewhere"}
CREATE = {*MEMBERS, "admin key"}
RUN = {"organization admin", "admin key"}
KEEP_KEYS = RUN | {"key for elsewhere"}

NEW = {"content": prompt("New")}
TABLE = [
    ("GET", "/resolve/support/greeting", None, READ),
    ("GET", "/content/support/greeting", None, READ),
    ("POST", "/render", {"ref": "support/greeting"}, READ),
    ("GET", R, None, READ),
    ("GET", f"{R}/entries", None, READ),
    ("GET", E, None, READ),
    ("GET", f"{E}/versions", None, READ),
    ("GET", f"{E}/labels", None, READ),
    ("GET", f"{E}/compare?from=1.0.0&to=latest", None, READ),
    ("GET", f"{E}/label-history", None, OBSERVE),
    ("GET", f"{E}/callers", None, OBSERVE),
    ("PATCH", E, {"title": "Hello"}, EDIT),
    ("GET", f"{E}/compare?from=1.0.0&to=draft:{{draft}}", None, EDIT),
    ("GET", f"{E}/drafts", None, EDIT),
    ("POST", f"{E}/drafts", NEW, EDIT),
    ("GET", "/drafts/{draft}", None, EDIT),
    ("PATCH", "/drafts/{draft}", {"revision": 1, **NEW}, EDIT),
    ("DELETE", "/drafts/{draft}", None, EDIT),
    ("POST", "/drafts/{draft}/publish", {"revision": 1}, PUBLISH),
    ("POST", f"{E}/versions", NEW, PUBLISH),
    ("PUT", f"{E}/versions/1.0.1/withdrawal", {"reason": "Rude"}, PUBLISH),
    ("DELETE", f"{E}/versions/1.0.1/withdrawal", None, PUBLISH),
    ("PUT", f"{E}/labels/staging", {"version": "1.0.1"}, PUBLISH),
    ("DELETE", f"{E}/labels/staging", None, PUBLISH),
    ("PUT", f"{E}/labels/production", {"version": "1.0.1"}, ADMINISTER),
    ("DELETE", f"{E}/labels/production", None, ADMINISTER),
    ("PATCH", R, {"description": "Ours"}, ADMINISTER),
    ("GET", f"{R}/audit", None, ADMINISTER),
    ("GET", f"{R}/grants", None, GRANT),
    ("PUT", f"{R}/grants/member@acme.example", {"role": "reader"}, GRANT),
    ("DELETE", f"{R}/grants/writers", None, GRANT),
    ("GET", "/registries", None, set(EVERYONE)),
    ("GET", "/changes", None, set(EVERYONE)),
    ("POST", "/resolve", {"refs": []}, set(EVERYONE)),
]
ORGANIZATION_TABLE = [
    ("GET", "/organization", None, BELONG),
    ("PATCH", "/organization", {"name": "Acme"}, RUN),
    ("POST", "/registries", {"slug": "new"}, CREATE),
    ("GET", "/keys", None, KEEP_KEYS),
    ("POST", "/keys", {"name": "New", "scope": "read", "registries": ["elsewhere"]}, KEEP_KEYS),
    ("DELETE", "/keys/{key}", None, KEEP_KEYS),
    ("GET", "/members", None, RUN),
    ("GET", "/members/spare@acme.example/keys", None, RUN),
    ("PUT", "/members/spare@acme.example", {"role": "admin"}, RUN),
    ("DELETE", "/members/spare@acme.example", None, RUN),
    ("GET", "/invitations", None, RUN),
    ("POST", "/invitations", {"email": "new@acme.example"}, RUN),
    ("DELETE", "/invitations/{invitation}", None, RUN),
    ("GET", "/teams", None, RUN),
    ("POST", "/teams", {"slug": "new"}, RUN),
    ("DELETE", "/teams/writers", None, RUN),
    ("PUT", "/teams/writers/members/spare@acme.example", None, RUN),
    ("DELETE", "/teams/writers/members/spare@acme.example", None, RUN),
    ("GET", "/audit", None, RUN),
]


@pytest.fixture
def cast(world):
    """A client for everyone, and the ids that paths name."""
    rival, acme = World("rival", "theirs"), world.organization
    world.add_registry("elsewhere")
    world.publish("greeting", "Hi"), world.publish("greeting", "Hello")
    for label in ("staging", "production"):
        labels.move_label(world.access, "greeting", label, "1.0.0")
    registries.update_registry(world.access, protected_labels=["production"])
    world.person("spare@acme.example")
    who = {name: world.key(name.split()[0]) for name in KEYS}
    who |= {name: world.person(f"{name[:8]}@acme.example", grant=name.split()[-1]) for name in GRANTED}
    who |= {
        "key for elsewhere": world.key(registries=["elsewhere"]),
        "member": world.person("member@acme.example"),
        "releaser": world.person("releaser@acme.example", "releaser"),
        "organization admin": world.person("owner@acme.example", "admin"),
        "team editor": world.person("writer@acme.example"),
        "anonymous": None,
        "stranger": world.person("stranger@example.com", member=None),
        "rival admin": rival.admin,
        "rival key": rival.key(),
    }
    teams.create_team(OPERATOR, acme, "writers")
    teams.set_team_member(OPERATOR, acme, "writers", "writer@acme.example", True)
    grants.give_grant(world.access, "writers", "editor")
    world.key("read", "spare", registries=["elsewhere"])
    ids = {
        "draft": drafts.open_draft(world.access, "greeting", content=prompt("Draft")).pk,
        "key": ApiKey.objects.get(name="spare").pk,
        "invitation": invitations.invite(OPERATOR, acme, "invited@acme.example", "member")[0].pk,
    }
    return {name: Api(who[name]) for name in EVERYONE}, ids


def outcomes(cast, table, suffix=""):
    """For each row, who succeeded and what the others were told."""
    clients, ids = cast
    for method, path, body, allowed in table:
        succeeded, refusals = set(), set()
        for name, client in clients.items():
            with transaction.atomic():
                response = client.request(method, path.format(**ids) + suffix, json=body)
                transaction.set_rollback(True)
            if response.status_code < 300:
                succeeded.add(name)
            else:
                refusals.add((response.status_code, response.json()["code"]))
        yield f"{method} {path}", allowed, succeeded, refusals


@pytest.mark.parametrize("visibility", ["private", "public"])
def test_calls_on_a_registry(world, cast, visibility):
    registries.update_registry(world.access, visibility=visibility)
    for call, allowed, succeeded, refusals in outcomes(cast, TABLE):
        assert succeeded == (set(EVERYONE) if visibility == "public" and allowed is READ else allowed), call
        assert refusals <= {(403, "forbidden")}, call


def test_calls_on_an_organization(cast):
    for call, allowed, succeeded, refusals in outcomes(cast, ORGANIZATION_TABLE, "?organization=acme"):
        assert succeeded == allowed, call
        assert refusals == {(403, "forbidden")}, call


def test_a_rival_reaches_nothing_of_ours_by_id(cast):
    clients, ids = cast
    for path in ("/keys/{key}", "/invitations/{invitation}", "/teams/writers", "/members/spare@acme.example"):
        assert clients["rival key"].delete(path.format(**ids)).status_code == 404


@pytest.mark.parametrize("outsider", ["anonymous", "member", "rival key", "key for elsewhere"])
def test_a_private_registry_answers_alike_for_every_name_selector_and_path(cast, outsider):
    client = cast[0][outsider]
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
    clients, _ = cast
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
