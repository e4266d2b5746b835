"""What becomes of the keys that someone made, when they leave or lose the admin role."""

import pytest
from playwright.sync_api import expect

from imprint_client.errors import Forbidden
from registry.accounts import memberships
from registry.accounts.actors import Actor
from registry.accounts.keys import create_key
from tests.admin.helpers import client_of
from tests.browser import check_accessibility, click, sign_in
from tests.support.world import OPERATOR, Api, World

LEAVER = "leaver@example.com"
MEMBERS = "/o/acme/members"


@pytest.fixture
def leaver(world):
    return world.person(LEAVER, member="admin")


@pytest.fixture
def secrets(world, leaver):
    """The leaver made `gateway`, and made `grandchild` with a key that has been revoked since."""

    def make(who, name, scope="read"):
        return Api(who).post("/keys", json={"name": name, "scope": scope}).json()

    parent = make(leaver, "parent", "admin")
    made = {"gateway": make(leaver, "gateway"), "grandchild": make(parent["key"], "grandchild")}
    Api(leaver).delete(f"/keys/{parent['id']}")
    return {name: each["key"] for name, each in made.items()} | {"other": make(world.admin, "other")["key"]}


def working(secrets):
    return [name for name, secret in secrets.items() if Api(secret).get("/registries").status_code == 200]


def names(keys):
    return [key["name"] for key in keys]


def test_a_removal_lists_the_members_keys_and_revokes_them(api, leaver, secrets):
    rival = World("rival", "theirs")
    secrets["elsewhere"] = create_key(OPERATOR, rival.organization, "elsewhere", "read")[1]
    rival.organization.keys.update(created_by=LEAVER)
    assert names(api.get(f"/members/{LEAVER}/keys").json()["results"]) == ["gateway", "grandchild"]
    answer = api.delete(f"/members/{LEAVER}").json()
    assert (names(answer["revokedKeys"]), answer["keptKeys"]) == (["gateway", "grandchild"], [])
    assert working(secrets) == ["other", "elsewhere"]
    reason = api.get("/audit?action=key.revoked").json()["results"][0]["detail"]["reason"]
    assert reason == f"{LEAVER} left the organization"


def test_a_removal_keeps_the_keys_when_told_to(api, secrets):
    assert api.delete(f"/members/{LEAVER}", json={"keepKeys": True}).status_code == 400
    assert api.delete(f"/members/{LEAVER}?keepKeys=perhaps").status_code == 400
    assert names(api.delete(f"/members/{LEAVER}?keepKeys=true").json()["keptKeys"]) == [
        "gateway",
        "grandchild",
    ]
    assert working(secrets) == list(secrets)
    assert len(api.get("/audit?action=member.removed").json()["results"][0]["detail"]["keptKeys"]) == 2


def test_a_key_that_outlasts_its_maker_is_marked(world, api, secrets):
    def marks():
        return client_of(world.admin).get("/o/acme/keys").text.count("who is no longer an admin")

    assert marks() == 0
    api.delete(f"/members/{LEAVER}?keepKeys=true")
    assert marks() == 2


def test_keys_end_with_the_admin_role_and_no_other(api, leaver, secrets):
    def change(role, **more):
        answer = api.put(f"/members/{LEAVER}", json={"role": role, **more}).json()
        return names(answer["revokedKeys"]), names(answer["keptKeys"])

    assert change("releaser", keepKeys=True) == ([], ["gateway", "grandchild"])
    assert change("member") == change("admin") == change("admin") == ([], [])
    assert change("member") == (["gateway", "grandchild"], [])
    assert working(secrets) == ["other"]


def test_only_admins_and_the_member_see_the_members_keys(world, secrets):
    member = Api(world.person("member@example.com"))
    assert member.get(f"/members/{LEAVER}/keys").status_code == 403
    assert member.get("/members/member@example.com/keys").json()["results"] == []
    assert Api(secrets["gateway"]).get(f"/members/{LEAVER}/keys").status_code == 403


def test_a_key_that_is_on_its_way_does_not_outlive_the_removal(world, leaver):
    actor = Actor(user=leaver)
    assert actor.memberships
    memberships.remove_member(OPERATOR, world.organization, LEAVER)
    with pytest.raises(Forbidden):
        create_key(actor, world.organization, "late", "admin")


def test_revoking_a_key_names_those_that_were_made_with_it(world, api):
    api.post("/keys", json={"name": "child", "scope": "read"})
    fields = {"do": "revoke", "key": world.organization.keys.get(name="admin").pk}
    assert "still work: “child”" in client_of(world.admin).post("/o/acme/keys", fields, follow=True).text


def open_dialog(page, action):
    page.get_by_label(f"Actions for {LEAVER}").click()
    click(page, action)
    return page.get_by_role("dialog")


@pytest.mark.parametrize("way", ["remove", "change role", "leave"])
def test_the_page_lists_the_keys_and_keeps_those_that_are_ticked(page, world, leaver, secrets, way):
    sign_in(page, leaver if way == "leave" else world.admin)
    page.goto("/account" if way == "leave" else MEMBERS)
    dialog = page.get_by_role("dialog")
    if way == "leave":
        click(page, "Leave acme")
    else:
        open_dialog(page, way.capitalize())
    if way == "change role":
        expect(dialog.get_by_text("gateway")).to_be_hidden()
        dialog.get_by_role("radio", name="Releaser").check()
    expect(dialog.get_by_role("checkbox")).to_have_count(2)
    check_accessibility(page)
    dialog.get_by_label("Keep “gateway”").check()
    dialog.locator(".primary").click()
    expect(page.get_by_text("Keys revoked: “grandchild”. Keys kept: “gateway”.")).to_be_visible()
    assert working(secrets) == ["gateway", "other"]


def test_a_key_that_the_page_did_not_list_stops_the_removal(page, world, leaver):
    sign_in(page, world.admin)
    page.goto(MEMBERS)
    secrets = {"new": create_key(Actor(user=leaver), world.organization, "new", "read")[1]}
    open_dialog(page, "Remove").get_by_role("button", name="Remove").click()
    expect(page.get_by_role("alert")).to_contain_text("it would revoke “new”")
    assert working(secrets) == ["new"]
    open_dialog(page, "Remove").get_by_role("button", name="Remove").click()
    expect(page.get_by_text("Keys revoked: “new”.")).to_be_visible()


def test_a_role_from_a_stale_tab_does_not_replace_a_newer_one_unasked(page, world):
    user = world.person(LEAVER)
    sign_in(page, world.admin)
    page.goto(MEMBERS)
    memberships.set_member_role(OPERATOR, world.organization, LEAVER, "admin")
    dialog = open_dialog(page, "Change role")
    dialog.get_by_role("radio", name="Releaser").check()
    click(page, "Save")
    expect(dialog).to_contain_text("Someone changed this to “admin”")
    assert user.memberships.get().role == "admin"
    dialog.get_by_role("button", name="Save").press("Enter")
    expect(page.get_by_text("now has the releaser role")).to_be_visible()
