"""Whole journeys in Chromium, and every account and settings page under axe."""

import json
import os
import subprocess
from datetime import timedelta

from django.utils import timezone
from playwright.sync_api import expect

from registry.accounts import organizations, teams
from registry.accounts.actors import Actor
from registry.accounts.models import ApiKey, User
from registry.catalog.grants import give_grant
from registry.catalog.models import Draft, Version
from registry.catalog.registries import create_registry, update_registry
from registry.onboarding.samples import load_samples
from tests.admin.helpers import LOGIN, NEW_PASSWORD, invitation, reset_path, setup_link
from tests.browser import check_accessibility, screenshots, sign_in
from tests.support.world import OPERATOR, PASSWORD, World

MARKUP = '<img src=x onerror="alert(1)">'


def look(page, name):
    check_accessibility(page)
    assert page.locator("img[src=x]").count() == 0
    wide = page.viewport_size
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360, f"{name} scrolls sideways"
    page.set_viewport_size(wide)
    if folder := os.environ.get("SCREENSHOTS"):
        screenshots(page, f"{folder}/{name}")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def choose_password(page):
    page.get_by_label("Password", exact=True).fill(NEW_PASSWORD)
    page.get_by_label("Repeat the password").fill(NEW_PASSWORD)


def draft_a_prompt(page, name, text):
    page.goto("/r/support")
    page.get_by_role("link", name="New prompt").first.click()
    page.get_by_label("Name", exact=True).fill(name)
    press(page, "Create draft")
    page.locator("#editor .cm-content").first.fill(text)
    page.get_by_role("link", name="Review").click()
    expect(page.get_by_role("heading", name="Review and publish")).to_be_visible()


def run_the_curl_line(page):
    line = page.locator(".snippet pre", has_text="curl").inner_text()
    return json.loads(subprocess.run(["sh", "-c", line], capture_output=True, check=True).stdout)


def test_from_the_first_start_to_a_resolve_with_a_new_key(server, page):
    page.goto("/")
    expect(page.get_by_text("Nobody has an account yet")).to_be_visible()
    page.goto(setup_link(server))
    look(page, "setup")
    page.get_by_label("Your name").fill("Admin")
    page.get_by_label("Email address").fill("admin@example.com")
    choose_password(page)
    page.get_by_label("Organization").fill("Acme")
    press(page, "Create your account")
    expect(page.get_by_role("heading", name="Acme is ready")).to_be_visible()
    look(page, "welcome")
    assert run_the_curl_line(page)["ref"] == "support/duplicate-charge@1.0.1"

    draft_a_prompt(page, "greeting", "Greet {{name}}.")
    press(page, "Publish 1.0.0")
    page.wait_for_url("**/r/support/greeting@1.0.0")

    page.get_by_role("navigation", name="Main").get_by_role("link", name="Settings").click()
    page.get_by_role("link", name="API keys").click()
    press(page, "New key")
    page.get_by_role("dialog").get_by_label("Name", exact=True).fill("gateway")
    look(page, "keys-dialog")
    press(page, "Create the key")
    resolved = run_the_curl_line(page)
    assert (resolved["ref"], resolved["content"]["template"]) == ("support/greeting@1.0.0", "Greet {{name}}.")
    look(page, "keys-new")
    page.reload()
    expect(page.get_by_text("Copy your key now")).to_have_count(0)
    assert ApiKey.objects.count() == 2


def test_someone_is_invited_refused_granted_and_refused_again(world, page, new_page):
    page.goto("/o/acme/members")
    page.get_by_role("main").get_by_role("link", name="Sign in").click()
    page.get_by_label("Email address").fill(world.admin.email)
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")
    press(page, "Invite someone")
    page.get_by_label("Email address").fill(world.admin.email)
    press(page, "Create the link")
    expect(page.get_by_role("dialog").get_by_text("already a member")).to_be_visible()
    look(page, "members-dialog")
    page.get_by_label("Email address").fill("editor@example.com")
    press(page, "Create the link")
    link = page.locator(".snippet pre").inner_text()
    look(page, "members-link")

    editor = new_page()
    editor.goto(link)
    look(editor, "invitation")
    editor.get_by_label("Your name").fill("Editor")
    choose_password(editor)
    press(editor, "Create your account")
    expect(editor.get_by_text("You have joined")).to_be_visible()
    assert editor.goto("/r/support").status == 403

    page.get_by_role("navigation", name="Sections").get_by_role("link", name="Registries").click()
    page.get_by_role("link", name="Manage access").click()
    press(page, "Give access")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Person or team").select_option("editor@example.com")
    dialog.get_by_role("radio", name="Editor").check()
    look(page, "access-dialog")
    press(dialog, "Give access")
    expect(page.get_by_text("now has the editor role")).to_be_visible()

    draft_a_prompt(editor, "greeting", "Hello")
    expect(editor.get_by_role("button", name="Publish")).to_have_count(0)
    draft = Draft.objects.get()
    token = next(each["value"] for each in editor.context.cookies() if each["name"] == "csrftoken")
    forced = editor.request.post(
        f"/api/v1/drafts/{draft.pk}/publish",
        data={"revision": draft.revision},
        headers={"X-CSRFToken": token},
    )
    assert (forced.status, "publisher role" in forced.text()) == (403, True)
    assert (draft.content["template"], Version.objects.count()) == ("Hello", 0)

    page.get_by_label("Actions for editor@example.com").click()
    press(page, "Take away")
    press(page.get_by_role("dialog"), "Take away")
    expect(page.get_by_text("is taken away")).to_be_visible()
    assert editor.reload().status == 403
    assert editor.goto("/r/support").status == 403


def test_pages_before_signing_in(world, page):
    page.goto(LOGIN)
    page.get_by_label("Email address").fill(world.admin.email)
    page.get_by_label("Password").fill("wrong")
    press(page, "Sign in")
    expect(page.get_by_text("is wrong")).to_be_visible()
    look(page, "login")
    page.goto(reset_path(world.admin.email))
    look(page, "reset")
    rival = World("rival", "theirs")
    path = invitation(rival, world.admin.email, "admin")
    page.goto(path)
    look(page, "invitation-known")
    sign_in(page, rival.admin)
    page.goto(path)
    look(page, "invitation-other")
    press(page, "Sign out and continue")
    page.get_by_label("Email address").fill(world.admin.email)
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")
    press(page, "Accept the invitation")
    expect(page.get_by_text("You have joined rival")).to_be_visible()


def test_empty_settings(world, page):
    new = organizations.create_organization(Actor(user=world.admin), "new")
    sign_in(page, world.admin)
    for tab in ("teams", "registries", "keys", "audit?actor=nobody"):
        page.goto(f"/o/{new.slug}/{tab}")
        expect(page.locator(".empty")).to_be_visible()
        look(page, f"empty-{tab.partition('?')[0]}")


def fill(world):
    organization = world.organization
    load_samples(Actor(user=world.admin), organization, "samples")
    create_registry(OPERATOR, organization, "legal", "public")
    create_registry(OPERATOR, organization, "finance")
    for team in ("support-leads", "prompt-writers", "on-call"):
        teams.create_team(OPERATOR, organization, team)
    for name, member, grant, team in [
        ("lead", "releaser", "reader", "support-leads"),
        ("editor", "member", "editor", "prompt-writers"),
        ("night-shift", "member", None, "support-leads"),
        ("a-rather-long-address-for-the-quality-team", "admin", "publisher", "prompt-writers"),
        ("reader", "member", None, "prompt-writers"),
    ]:
        person = world.person(f"{name}@example.com", member, grant)
        teams.set_team_member(OPERATOR, organization, team, person.email, belongs=True)
    User.objects.filter(email="reader@example.com").update(name=MARKUP)
    give_grant(world.access, "support-leads", "publisher")
    update_registry(world.access, protected_labels=["production"], description=MARKUP)
    world.publish("greeting", "Hello")
    invitation(world, "new@example.com")
    world.key("read", "production gateway", registries=["support", "samples"])
    world.key("publish", MARKUP, expires_at=timezone.now() + timedelta(days=9))
    world.key("admin", "old migration")
    ApiKey.objects.filter(scope="admin").update(expires_at=timezone.now(), last_used_at=timezone.now())
    organizations.create_organization(Actor(user=world.admin), "other", MARKUP)


def test_full_settings(world, page):
    fill(world)
    sign_in(page, world.admin)
    for name, path in {
        "account": "/account",
        **{tab: f"/o/acme/{tab}" for tab in ("members", "teams", "registries", "keys", "audit", "general")},
        "rules": "/r/support/-/settings/rules",
        "registry-audit": "/r/support/-/settings/audit",
        "access": "/r/support/-/settings",
    }.items():
        assert page.goto(path).status == 200
        look(page, name)

    press(page, "Make public")
    expect(page.get_by_text("Every published version of 1 entry")).to_be_visible()
    look(page, "going-public")
    press(page.get_by_role("dialog"), "Make public")
    expect(page.get_by_text("support is public.")).to_be_visible()

    page.goto("/o/acme/members")
    page.get_by_label("Actions for lead@example.com").click()
    press(page, "Change role")
    expect(page.get_by_role("radio", name="Releaser")).to_be_checked()
    page.get_by_role("radio", name="Admin").check()
    press(page, "Save")
    expect(page.get_by_text("lead@example.com now has the admin role.")).to_be_visible()

    page.goto("/o/acme/audit")
    page.get_by_label("What").select_option("key")
    press(page, "Filter")
    page.wait_for_url("**/audit?*")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 5
