import csv
import io
import re
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from registry.accounts import teams
from registry.accounts.models import ApiKey
from registry.catalog.grants import give_grant
from registry.events.models import AuditRecord
from registry.web import urls
from tests.admin.helpers import client_of, invitation
from tests.support.world import OPERATOR, Api, World

EDITOR = "editor@example.com"
ACCESS, RULES, TRAIL = (f"/r/support/-/settings{rest}" for rest in ("", "/rules", "/audit"))
ORGANIZATION = [f"/o/acme/{tab}" for tab in ("members", "teams", "registries", "keys", "audit", "general")]
PAGES = [*ORGANIZATION, ACCESS, RULES, TRAIL]

ORGANIZATION_ADMIN, REGISTRY_ADMIN = {"organization admin"}, {"registry admin"}
CHANGES = [
    ("/o/acme/members", {"do": "invite", "email": "new@example.com", "role": "admin"}, ORGANIZATION_ADMIN),
    ("/o/acme/members", {"do": "change_role", "email": EDITOR, "role": "releaser"}, ORGANIZATION_ADMIN),
    ("/o/acme/teams", {"do": "create", "slug": "leads"}, ORGANIZATION_ADMIN),
    ("/o/acme/teams", {"do": "add", "team": "leads", "email": EDITOR}, ORGANIZATION_ADMIN),
    ("/o/acme/teams", {"do": "remove", "team": "leads", "email": EDITOR}, ORGANIZATION_ADMIN),
    ("/o/acme/teams", {"do": "disband", "team": "leads"}, ORGANIZATION_ADMIN),
    ("/o/acme/registries", {"do": "create", "slug": "sales"}, ORGANIZATION_ADMIN),
    ("/o/acme/keys", {"do": "create", "name": "gateway", "scope": "admin"}, ORGANIZATION_ADMIN),
    ("/o/acme/general", {"do": "save", "name": "Acme", "separate_approver": "on"}, ORGANIZATION_ADMIN),
    (ACCESS, {"do": "give", "grantee": EDITOR, "role": "reader"}, ORGANIZATION_ADMIN | REGISTRY_ADMIN),
    (ACCESS, {"do": "change", "grantee": EDITOR, "role": "editor"}, ORGANIZATION_ADMIN | REGISTRY_ADMIN),
    (ACCESS, {"do": "take", "grantee": EDITOR}, ORGANIZATION_ADMIN | REGISTRY_ADMIN),
    (RULES, {"do": "save", "keep_inputs_days": "7"}, REGISTRY_ADMIN),
    ("/o/acme/members", {"do": "remove", "email": EDITOR}, ORGANIZATION_ADMIN),
    (ACCESS, {"do": "show_to", "visibility": "public"}, REGISTRY_ADMIN),
]
VIEWS = [
    *((path, ORGANIZATION_ADMIN) for path in ORGANIZATION),
    ("/o/acme/audit?format=csv", ORGANIZATION_ADMIN),
    (ACCESS, ORGANIZATION_ADMIN | REGISTRY_ADMIN),
    *((path, REGISTRY_ADMIN) for path in (RULES, TRAIL, f"{TRAIL}?format=csv")),
]


@pytest.fixture
def admin(world):
    world.person(EDITOR)
    return client_of(world.admin)


def test_every_page_against_every_role_and_outsider(world, admin):
    people = {
        "anonymous": None,
        "outsider": World("rival", "theirs").admin,
        "member": world.person("member@example.com"),
        "releaser": world.person("releaser@example.com", member="releaser"),
        **{
            role: world.person(f"a-{role}@example.com", grant=role)
            for role in ("reader", "editor", "publisher")
        },
        "registry admin": world.person("registry-admin@example.com", grant="admin"),
        "organization admin": world.person("organization-admin@example.com", member="admin"),
    }
    clients = {name: client_of(user) for name, user in people.items()}
    of_a_registry = [each for each in urls.registry_pages if str(each.pattern).startswith("settings")]
    assert len(PAGES) == len(urls.organization_pages + of_a_registry)

    def check_views():
        for path, allowed in VIEWS:
            for name, client in clients.items():
                assert client.get(path).status_code == (200 if name in allowed else 403), (path, name)

    check_views()
    for name in ("anonymous", "outsider", "member"):
        paths = (ACCESS, RULES, TRAIL, "/r/support/anything")
        assert len({clients[name].get(path).content for path in paths}) == 1
        assert clients[name].get("/r/missing/-/settings").status_code == 404
        assert clients[name].get("/o/missing/keys").content == clients[name].get("/o/acme/keys").content
    for path, fields, allowed in CHANGES:
        before = AuditRecord.objects.count()
        for name in clients.keys() - allowed:
            assert clients[name].post(path, fields).status_code == 403, (fields, name)
        assert AuditRecord.objects.count() == before
        for name in allowed:
            assert clients[name].post(path, fields).status_code == 302, (fields, name)
        assert AuditRecord.objects.count() > before, fields
    # The last change made the registry public, which opens none of these pages.
    check_views()


def test_another_organizations_things_cannot_be_reached_by_id(world, admin):
    rival = World("rival", "theirs")
    key, _ = rival.key(), invitation(rival, "new@example.com")
    for path, fields in [
        ("/o/acme/keys", {"do": "revoke", "key": rival.organization.keys.get().pk}),
        ("/o/acme/keys", {"do": "revoke", "key": 10**30}),
        ("/o/acme/members", {"do": "cancel", "invitation": rival.organization.invitations.get().pk}),
        ("/o/acme/members", {"do": "remove", "email": rival.admin.email}),
        (ACCESS, {"do": "change", "grantee": rival.admin.email, "role": "reader"}),
    ]:
        assert admin.post(path, fields).status_code == 404
    assert Api(key).get("/keys").status_code == 200


@pytest.mark.parametrize(
    ("path", "fields", "field", "cause"),
    [
        ("/o/acme/members", {"do": "invite", "email": EDITOR, "role": "member"}, "email", "already a member"),
        ("/o/acme/members", {"do": "invite", "email": "editor@", "role": "member"}, "email", "valid email"),
        ("/o/acme/teams", {"do": "create", "slug": "Two words"}, "slug", ""),
        ("/o/acme/registries", {"do": "create", "slug": "Support"}, "slug", "already a registry"),
        ("/o/acme/keys", {"do": "create", "name": "k" * 101, "scope": "read"}, "name", "at most 100"),
        (
            RULES,
            {"do": "save", "protected_labels": "v2", "keep_inputs_days": "0"},
            "protected_labels",
            "range",
        ),
        (RULES, {"do": "save", "keep_inputs_days": "-1"}, "keep_inputs_days", "greater than"),
    ],
)
def test_a_fault_is_explained_beside_its_field_and_what_was_typed_stays(admin, path, fields, field, cause):
    before = AuditRecord.objects.count()
    refused = admin.post(path, fields)
    assert refused.status_code == 400
    assert cause in re.search(f'id="{fields["do"]}-{field}_error">(.+?)<', refused.text)[1]
    assert f'value="{fields[field]}"' in refused.text
    assert AuditRecord.objects.count() == before


def test_missing_and_odd_fields_are_never_a_fault(admin):
    for path, fields, _ in CHANGES:
        for name in fields:
            for odd in ("", "\0", "x" * 5000, "名@前"):
                assert admin.post(path, fields | {name: odd}).status_code in (302, 400, 404), (fields, name)


def test_the_last_admin_stays_and_another_may_step_down(world, admin):
    step_down = {"do": "change_role", "email": world.admin.email, "role": "member"}
    assert "needs an admin" in admin.post("/o/acme/members", step_down).text
    assert "needs an admin" in admin.post("/o/acme/members", step_down | {"do": "remove"}).text
    admin.post("/o/acme/members", {"do": "change_role", "email": EDITOR, "role": "admin"})
    assert admin.post("/o/acme/members", step_down)["Location"] == "/"


def test_a_key_is_shown_once_with_its_limits_and_can_be_revoked(world, admin):
    world.add_registry("sales")
    world.publish("greeting", "Hello")
    world.publish("pitch", "Buy", registry="sales")
    fields = {"do": "create", "name": "gateway", "scope": "read", "registries": ["support"], "days": 30}
    shown = admin.post("/o/acme/keys", fields, follow=True).text
    secret, key = re.search(r"imp_\w{48}", shown)[0], ApiKey.objects.get()
    assert "/api/v1/resolve/support/greeting" in shown
    assert secret not in admin.get("/o/acme/keys").text
    assert (key.expires_at - timezone.now()).days == 29
    assert [
        Api(secret).get(f"/resolve/{ref}").status_code for ref in ("support/greeting", "sales/pitch")
    ] == [200, 403]
    admin.post("/o/acme/keys", {"do": "revoke", "key": key.pk})
    assert Api(secret).get("/resolve/support/greeting").status_code == 401


@pytest.mark.parametrize(("days", "words"), [(7, "in 7 days"), (30, "in 30 days")])
def test_an_expiry_reads_as_it_was_chosen(admin, days, words):
    admin.post("/o/acme/keys", {"do": "create", "name": "gateway", "scope": "read", "days": days})
    ApiKey.objects.update(expires_at=F("expires_at") - timedelta(hours=1))
    assert f">{words}<" in admin.get("/o/acme/keys").text


def test_access_is_shown_with_what_it_comes_through(world, admin):
    teams.create_team(OPERATOR, world.organization, "leads")
    teams.set_team_member(OPERATOR, world.organization, "leads", EDITOR, belongs=True)
    give_grant(world.access, "leads", "publisher")
    give_grant(world.access, EDITOR, "reader")
    world.add_registry("sales")
    world.key(name="everywhere")
    world.key(name="only-sales", registries=["sales"])
    page = admin.get(ACCESS).text
    row = next(row for row in page.split("<tr>") if f">{EDITOR}<" in row)
    assert all(
        words in row for words in (">Publisher<", "Their own grant (reader)", "Team leads (publisher)")
    )
    assert ("everywhere" in page, "only-sales" in page) == (True, False)
    assert "everywhere" not in client_of(world.person("lead@example.com", grant="admin")).get(ACCESS).text


def test_the_rules_are_saved(world, admin, settings, tmp_path):
    settings.DATA_FOLDER = tmp_path
    (tmp_path / "providers.toml").write_text(
        '[providers.ours]\nprotocol = "openai-chat"\nmodel = "small"\nurl = "http://127.0.0.1:9/inside"\n'
        '[providers.theirs]\nprotocol = "openai-chat"\nmodel = "large"\nurl = "http://127.0.0.1:9/inside"\n'
        'organizations = ["rival"]\n'
    )
    page = admin.get(RULES).text
    assert ("ours (small)" in page, "theirs" in page, "inside" in page) == (True, False, False)
    fields = {"do": "save", "protected_labels": "Staging, production;", "keep_inputs_days": 30}
    assert admin.post(RULES, fields | {"provider": "theirs"}).status_code == 400
    admin.post(RULES, fields | {"provider": "ours"})
    registry = world.registry
    registry.refresh_from_db()
    assert (registry.provider, registry.keep_inputs_days, registry.allow_breaking) == ("ours", 30, False)
    assert registry.protected_labels == ["production", "staging"]

    (tmp_path / "providers.toml").write_text("not toml")
    assert 'value="ours" selected>ours (no longer set up)' in admin.get(RULES).text


def test_the_trail_is_filtered_and_its_csv_holds_no_formula(world, admin):
    World("rival", "theirs").key(name="their key")
    world.key(name="=1+1")
    world.publish("greeting", "Hello")
    today = timezone.now().date()

    def rows(path="/o/acme/audit", **filters):
        body = b"".join(admin.get(path, {"format": "csv", **filters}).streaming_content)
        return list(csv.DictReader(io.StringIO(body.decode("utf-8-sig"))))

    assert [row["target"] for row in rows(action="key")] == ["'=1+1"]
    assert [row["action"] for row in rows(actor="ADMIN@", action="version", registry="support")] == [
        "version.published"
    ]
    assert {row["registry"] for row in rows(TRAIL)} == {"support"}
    assert (
        rows(since=today - timedelta(days=1), until=today)
        == rows(since="0001-01-01", until="9999-12-31")
        == rows()
    )
    assert rows(since=today + timedelta(days=1)) == []
    page = admin.get("/o/acme/audit?action=version").text
    assert ("Version published" in page, "Key created" in page) == (True, False)
    assert admin.get("/o/acme/audit?since=yesterday&format=csv").status_code == 400


def test_a_page_makes_a_fixed_number_of_queries(world, admin):
    def grow(numbers):
        for number in numbers:
            email, team = world.person(f"{number}@example.com", grant="editor").email, f"team-{number}"
            teams.create_team(OPERATOR, world.organization, team)
            teams.set_team_member(OPERATOR, world.organization, team, email, belongs=True)
            give_grant(world.access, team, "reader")
            give_grant(world.add_registry(f"registry-{number}"), team, "reader")
            invitation(world, f"invited-{number}@example.com")
            world.key()

    def queries(path):
        with CaptureQueriesContext(connection) as made:
            assert admin.get(path).status_code == 200
        return len(made)

    grow(range(1))
    few = {path: queries(path) for path in [*PAGES, "/account"]}
    grow(range(1, 9))
    assert {path: queries(path) for path in few} == few
    assert 0 < max(few.values()) <= 16
