"""Plans and agents in a real browser, with the commands run against the same server."""

import pytest
from playwright.sync_api import expect

from imprint_client import Client
from registry.accounts import organizations
from registry.catalog import drafts
from tests.browser import check_accessibility, fits_a_phone, sign_in
from tests.evaluation.support import MockProvider
from tests.pages.scenery import MARKUP, draft_url
from tests.releases.support import Shell
from tests.support.world import OPERATOR, World, prompt

SUBJECTS = [f"customer-{n}" for n in range(60)]


@pytest.fixture
def project(server, world, tmp_path, monkeypatch):
    monkeypatch.setenv("IMPRINT_URL", server.url)
    monkeypatch.setenv("IMPRINT_API_KEY", world.key("publish", "ci"))
    return Shell(tmp_path / "advisor", server.url)


def submit(project, name, baseline="stable", rollout="full"):
    """Returns the path of the plan's page."""
    return f"/plans/{project.run('prompt-plan', *project.terms(name, baseline, rollout))['plan_digest']}"


def press(page, name):
    page.get_by_role("button", name=name).click()


def test_a_shared_prompt_goes_from_the_editor_to_a_rollout_and_back(page, project, world):
    shared = world.add_registry("shared")
    world.publish("tone", "Be brief.", registry="shared")
    project.depend()
    suite = project.read("suites/support-regression.json")
    case = {"id": "real", "input": suite["cases"][0]["input"], "recording": "recordings/real.json"}
    project.write(
        "suites/support-regression.json", suite | {"cases": [case | {"expect": {"contains": "order"}}]}
    )

    def record_and_prepare(name):
        with MockProvider() as provider:
            provider.respond = lambda request: {"output": {"reply": "Which order?", "action": "ask"}}
            table = f'[providers.main]\nprotocol = "openai-chat"\nurl = "{provider.url}"\nmodel = "mock"\n'
            project.write("providers.toml", table)
            project.text("eval", "--suite", "support-regression", "--record")
        return project.prepare(name)

    gateway = Client(api_key=world.key("decide"), follow=False)

    def admit(run):
        return gateway.admit("advisor", run=run, subject=run).package_digest

    project.run("pack-install")
    first = record_and_prepare("first")
    sign_in(page, world.admin)
    page.goto(submit(project, "first", "none"))
    press(page, "Approve and start")
    expect(page.get_by_text(f"Every new run gets {first[:12]}")).to_be_visible()
    pinned = {"early": project.admit("early")}
    assert pinned == {"early": first}

    page.goto(draft_url(drafts.open_draft(shared, "tone", content=prompt("Be warm."))) + "/publish")
    press(page, "Publish 1.0.1")
    expect(page.get_by_text("Published shared/tone@1.0.1.")).to_be_visible()
    project.run("pack-install", "--update")
    status, printed = project.call("eval", "--suite", "support-regression")
    assert status == 1 and "incompatible" in printed
    second = record_and_prepare("second")
    submit(project, "second", rollout="percent:10")

    page.goto("/agents")
    page.get_by_role("link", name="advisor").click()
    page.get_by_role("link", name="Review").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Release advisor to 10% of subjects")
    expect(page.locator("main del")).to_have_text(["brief"])
    expect(page.locator("main ins")).to_have_text(["warm"])
    expect(page.get_by_text("0 scripted, 1 recorded")).to_be_visible()
    press(page, "Approve and start")
    expect(page.get_by_text("goes to 10% of subjects")).to_be_visible()
    pinned |= {subject: admit(subject) for subject in SUBJECTS}
    assert 0 < list(pinned.values()).count(second) < 20

    for button, stable in (("Promote", second), ("Roll back", first)):
        press(page, button)
        expect(page.get_by_text(f"New runs get {stable[:12]}.")).to_be_visible()
        assert {run: admit(run) for run in pinned} == pinned
        pinned[button] = admit(button)
        assert pinned[button] == stable
    assert [event["action"] for event in project.status()["history"]] == [
        "activate",
        "activate",
        "promote",
        "rollback",
    ]


def test_a_stale_tab_changes_nothing(page, project, world):
    project.release("first")
    project.prepare("second", words="Be kind.")
    project.activate("second", rollout="percent:10")
    sign_in(page, world.admin)
    page.goto("/agents/advisor")
    project.activate("second", rollout="percent:50")
    before = project.status()
    press(page, "Promote")
    expect(page.get_by_text("Nothing was changed.")).to_be_visible()
    assert project.status() == before


def test_only_a_releaser_approves_and_outsiders_see_nothing(client, project, world):
    project.prepare("first")
    plan = submit(project, "first", "none")
    form = {"digest": plan.rpartition("/")[2], "generation": 0}
    assert [client.get(path).status_code for path in ("/agents", "/agents/advisor", plan)] == [403] * 3
    client.force_login(World("other", "other").admin)
    assert client.get("/agents/advisor?organization=acme").status_code == 403
    assert client.get(plan).status_code in (403, 404)
    assert client.post(f"{plan}/approve", form).status_code in (403, 404)
    client.force_login(world.person("member@acme.example"))
    assert b"Someone else approves this plan" in client.get(plan).content
    for path in (f"{plan}/approve", "/agents/advisor/promote", "/agents/advisor/rollback"):
        assert client.post(path, form).status_code == 403
    client.force_login(world.person("releaser@acme.example", member="releaser"))
    client.post(f"{plan}/approve", form | {"digest": "0" * 64})
    assert project.status()["stable"] is None
    client.post(f"{plan}/approve", form)
    assert project.status()["generation"] == 1


def test_with_a_separate_approver_only_another_person_approves(page, project, world):
    organizations.update_organization(OPERATOR, world.organization, separate_approver=True)
    digest = project.prepare("first")
    terms = project.terms("first", "none")
    project.refused("APPROVER_NOT_ALLOWED", *project.approval(*terms))
    sign_in(page, world.admin)
    page.goto(submit(project, "first", "none"))
    press(page, "Approve and start")
    expect(page.get_by_text("Approved. New runs follow the plan.")).to_be_visible()
    assert project.status()["stable"] == digest


def test_the_pages_pass_axe_fit_a_phone_and_keep_markup_as_text(page, project, world):
    sign_in(page, world.admin)
    page.goto("/agents")
    check_accessibility(page)
    project.release("first")
    project.admit("one")
    project.run("run-finish", "--run", "one", "--model", MARKUP[:50])
    project.prepare("second", words=MARKUP)
    plan = submit(project, "second", rollout="percent:10")
    for path, shown in (("/agents", "advisor"), ("/agents/advisor", MARKUP[:40]), (plan, MARKUP)):
        page.goto(path)
        assert shown in page.locator("main").inner_text() and not page.locator(".injected").count(), path
        assert fits_a_phone(page), path
        check_accessibility(page)
