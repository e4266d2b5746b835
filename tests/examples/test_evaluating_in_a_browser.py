"""Evaluations as an editor meets them, on a real server."""

import io

import pytest
from django.conf import settings
from openpyxl import Workbook
from playwright.sync_api import expect

from registry.catalog import drafts, registries
from registry.decisions.models import Record
from registry.evaluations.examples import NewExample, examples_of
from registry.evaluations.models import Evaluation
from tests.browser import check_accessibility, click, fits_a_phone, retype, sign_in
from tests.decisions.fake_provider import Raw, chat_reply
from tests.decisions.schemas import route
from tests.examples import replies
from tests.examples.replies import CURT, MESSAGES, PAGE, curt_draft, support_model
from tests.examples.support import CASES, REWORDED
from tests.pages.scenery import MARKUP, draft_url
from tests.support.server import wait_until
from tests.support.world import prompt

RUN = "Run 20 examples beside production"
WORSE = "Worse than 1.0.0 (production)"


def spreadsheet():
    book, file = Workbook(), io.BytesIO()
    for row in [("Message", "Remarks"), *((message, "from the inbox") for message in MESSAGES)]:
        book.active.append(row)
    book.save(file)
    return {"name": "cases.xlsx", "mimeType": "application/octet-stream", "buffer": file.getvalue()}


def open_panel(page, user, draft, tab="Examples"):
    sign_in(page, user)
    page.goto(draft_url(draft))
    click(page, tab, "tab")


def held_from(model, message):
    """Requests about this message wait for `model.release`."""

    def answer(request):
        if message in request["messages"][-1]["content"]:
            model.release.wait(60)
        return support_model(request)

    model.says(answer)


def test_from_a_spreadsheet_to_what_got_worse_and_on_to_the_review(page, world, model):
    replies.in_production(world, model)
    draft = drafts.open_draft(world.access, "reply", content=prompt(CURT))
    open_panel(page, world.person("editor@acme.example", grant="editor"), draft)
    page.get_by_label("Upload a file").set_input_files(spreadsheet())
    expect(page.get_by_text("Added 20 examples.")).to_be_visible()
    expect(page.get_by_text("Nothing checks the replies yet")).to_be_visible()

    click(page, "Edit the checks", "link")
    click(page, "Add a check")
    page.locator("#check [name=text]").fill("tracking page")
    page.locator("#check [value=check]").click()
    expect(page.locator("#checks")).to_contain_text("tracking page")
    click(page, "Add a rubric")
    page.locator("#rubric [name=name]").fill("tone")
    page.locator("#rubric textarea").fill("The reply is kind.")
    page.locator("#rubric [value=rubric]").click()
    expect(page.locator("#checks")).to_contain_text("The reply is kind.")
    click(page, "Evaluate draft 1.0.1", "link")
    expect(page.get_by_label("Baseline")).to_have_value("production")
    expect(page.get_by_label("Candidate")).to_have_value(f"draft:{draft.pk}")
    page.goto(draft_url(draft))
    click(page, "Examples", "tab")
    expect(page.get_by_text("Each reply is held to 1 check and 1 rubric.")).to_be_visible()

    click(page, RUN)
    expect(page.get_by_text(WORSE)).to_be_visible()
    check_accessibility(page)
    click(page, "See what got worse", "link")
    worse = page.locator(".results td.worse")
    expect(worse).to_have_count(8)
    for part in (page.get_by_text(WORSE), page.locator(".interval"), page.locator(".causes"), worse.first):
        expect(part).to_be_in_viewport(ratio=1)
    expect(worse.first.locator("mark")).to_have_text(["Your", "online"])
    expect(worse.first).to_contain_text('does not contain "tracking page"')
    expect(worse.first).to_contain_text("tone 3 of 10, needs 7. It states the delay without an apology.")
    check_accessibility(page)

    page.goto(draft_url(draft))
    expect(page.get_by_text(WORSE)).to_be_visible()
    click(page, "Review", "link")
    expect(page.get_by_role("region", name="Evaluation")).to_contain_text(WORSE)
    expect(page.get_by_text("Out of date")).to_have_count(0)

    click(page, "Back to the editor", "link")
    retype(page.locator(".cm-content").first, "Apologise, and be brief. Answer: {{message}}")
    expect(page.locator("#examples")).to_contain_text("Out of date")
    click(page, "Review", "link")
    expect(page.get_by_role("region", name="Evaluation")).to_contain_text("Draft 1.0.1 has been edited")
    check_accessibility(page)
    model.requests.clear()
    click(page, "Evaluate again")
    expect(page.get_by_text("No difference found")).to_be_visible()
    expect(page.get_by_text("Out of date")).to_have_count(0)
    # The baseline is reused, and so are the grades of replies that were seen before.
    assert len(model.requests) == 20


def test_a_run_finishes_after_its_tab_is_closed(new_page, world, model):
    draft = curt_draft(world, model)
    held_from(model, MESSAGES[-1])
    open_panel(page := new_page(), world.admin, draft)
    click(page, RUN)
    expect(page.get_by_text("19 of 20", exact=True)).to_be_visible()
    page.close()
    model.release.set()
    wait_until(lambda: Evaluation.objects.get().status == "done")
    sign_in(page := new_page(), world.admin)
    page.goto(f"{PAGE}/evaluations")
    expect(page.locator(".runs tbody tr")).to_contain_text([WORSE])
    check_accessibility(page)
    page.set_viewport_size({"width": 320, "height": 700})
    assert page.locator(".table-wrap").evaluate("each => each.scrollWidth <= each.clientWidth")


@pytest.mark.parametrize(
    ("tab", "button", "result"),
    [
        ("Examples", "Run 3 examples beside 1.0.0", "Of 3, 1 got better and 0 got worse."),
        ("Replay", "Replay the last 3 decisions", "1 of the last 3 would change"),
    ],
)
def test_a_second_click_and_a_second_tab_join_the_run(new_page, server, world, model, tab, button, result):
    registries.update_registry(world.access, keep_inputs_days=7)
    world.publish("route", route())
    gateway = server.api(world.key("decide"))
    for message in CASES:
        gateway.post("/decisions", json={"schema": "support/route", "inputs": {"message": message}})
    examples_of(world.access, "route").add([NewExample({"message": each}, to) for each, to in CASES.items()])
    draft = drafts.open_draft(world.access, "route", content=REWORDED)
    model.says(model.hang)
    *watching, stale = pages = [new_page(), new_page(), new_page()]
    for page in pages:
        open_panel(page, world.admin, draft, tab)
    for page in watching:
        page.get_by_role("button", name=button).dblclick()
        expect(page.get_by_text("0 of 3", exact=True)).to_be_visible()
    model.release.set()
    for page in watching:
        expect(page.get_by_text(result)).to_be_visible()
    click(stale, button)
    expect(stale.get_by_text(result)).to_be_visible()
    assert (Evaluation.objects.count(), Record.objects.count()) == (1, 3)
    click(stale, "See the cases", "link")
    expect(stale.locator(".results .reply strong")).to_have_text(["billing", "delivery"])
    stale.get_by_text("Confusion matrix").click()
    check_accessibility(stale)


@pytest.mark.parametrize("reading", [False, True])
def test_the_cases_fill_in_unless_someone_is_reading_them(page, world, model, reading):
    curt_draft(world, model)
    held_from(model, MESSAGES[-1])
    sign_in(page, world.admin)
    page.goto(f"{PAGE}/evaluations")
    page.get_by_role("button", name="Run 20 examples").dblclick()
    expect(page.get_by_text("Waiting…")).to_have_count(1)
    if reading:
        page.locator(".results .reply").first.click(click_count=3)
    model.release.set()
    expect(page.get_by_text(WORSE)).to_be_visible()
    if reading:
        assert page.evaluate("String(getSelection())").startswith("We are sorry")
        click(page, "Show the latest results", "link")
    expect(page.locator(".results tbody tr")).to_have_count(8)
    assert Evaluation.objects.count() == 1


def test_a_run_says_what_it_waits_for_and_is_stopped_and_run_again(page, world, model):
    draft = curt_draft(world, model)
    model.says(Raw(503, headers={"Retry-After": "0"}))
    open_panel(page, world.admin, draft)
    click(page, RUN)
    expect(page.locator(".waiting-for")).to_contain_text("Provider 'main'")
    click(page, "Watch or stop it", "link")
    click(page, "Stop")
    expect(page.get_by_text("0 of 20 cases have run. Admin stopped it.")).to_be_visible()
    model.says(support_model)
    click(page, "Run again")
    expect(page.get_by_text(WORSE)).to_be_visible()


@pytest.mark.parametrize("link", [None, "Watch or stop it"], ids=["in the editor", "on its page"])
def test_progress_is_followed_through_an_outage_and_an_expired_sign_in(new_page, page, world, model, link):
    draft = curt_draft(world, model)
    held_from(model, MESSAGES[-1])
    open_panel(page, world.admin, draft)
    click(page, RUN)
    if link:
        click(page, link, "link")
        page.wait_for_url("**/evaluations/*")
    faults = [lambda route: route.abort(), lambda route: route.fulfill(status=502, body="Bad gateway")]
    page.route("**/evaluations/*", lambda route: faults.pop()(route), times=2)
    page.context.clear_cookies(name=settings.SESSION_COOKIE_NAME)
    expect(page.locator("#refusal")).to_contain_text("Sign in")
    sign_in(page, world.admin)
    model.release.set()
    expect(page.get_by_text(WORSE)).to_be_visible()
    assert not faults and not page.locator("#refusal").count()
    # htmx logs the request that was dropped.
    new_page.faults[:] = [each for each in new_page.faults if not each.startswith("console: htmx:")]


def test_four_sides_with_long_texts_fit_a_phone_and_stay_text(page, world, model):
    curt_draft(world, model)
    replies.add_messages(world, [f"{MARKUP} {'x' * 900}"])
    replies.check(world, not_contains=MARKUP)
    world.publish("reply", "Hurry. Answer: {{message}}", "1.0.2")
    world.publish("reply", "Slowly. Answer: {{message}}", "1.0.3")
    model.says(lambda request: chat_reply(request["messages"][0]["content"] + "\nline" * 40 + " the end"))
    sign_in(page, world.admin)
    page.goto(f"{PAGE}/evaluations")
    assert fits_a_phone(page)
    page.get_by_label("Third side").select_option("1.0.2")
    page.get_by_label("Fourth side").select_option("1.0.3")
    click(page, "Run 21 examples")
    expect(page.locator(".results .badge.danger")).to_have_count(4)
    expect(page.locator(".results tbody tr")).to_have_count(1)
    click(page, "Show this case in full", "link")
    expect(page.get_by_text("the end")).to_have_count(4)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth") and fits_a_phone(page)
    assert MARKUP in page.locator(".results").inner_text() and not page.locator(".injected").count()
    check_accessibility(page)


def test_back_shows_the_examples_and_the_result_as_they_are_now(page, world, model):
    replies.in_production(world, model)
    open_panel(page, world.admin, drafts.open_draft(world.access, "reply", content=prompt(CURT)))
    page.get_by_label("Upload a file").set_input_files(spreadsheet())
    click(page, RUN)
    click(page, "See the cases", "link")
    page.wait_for_url("**/evaluations/*")
    page.go_back()
    expect(page.get_by_role("button", name=RUN)).to_be_visible()
    click(page, "See the cases", "link")
    click(page, "Edit draft 1.0.1", "link")
    retype(page.locator(".cm-content").first, "Hurry. Answer: {{message}}")
    expect(page.locator("#examples")).to_contain_text("Out of date")
    page.go_back()
    expect(page.locator("#summary")).to_contain_text("Out of date")


def test_coming_back_from_another_tab_shows_what_it_outdated(page, world, model):
    open_panel(page, world.admin, curt_draft(world, model))
    click(page, RUN)
    expect(page.get_by_text(WORSE)).to_be_visible()
    replies.check(world, contains="parcel")
    # A browser without a window never hides a tab.
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.locator("#examples")).to_contain_text("The checks have changed.")


def test_a_draft_that_is_closed_in_the_middle_of_its_run_leads_to_the_result(page, world, model):
    draft = curt_draft(world, model)
    held_from(model, MESSAGES[-1])
    open_panel(page, world.admin, draft)
    click(page, RUN)
    expect(page.get_by_text("19 of 20", exact=True)).to_be_visible()
    drafts.discard_draft(world.access, draft)
    model.release.set()
    click(page, "See the evaluation", "link")
    expect(page.get_by_text(WORSE)).to_be_visible()
