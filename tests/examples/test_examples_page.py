"""The examples page, as editors use it."""

import pytest
from playwright.sync_api import expect

from imprint_core.evaluation.cases import Checks, Rubric
from imprint_core.models import to_json
from registry.catalog import drafts, registries
from registry.decisions.models import Record
from registry.evaluations.checks import checks_of, replace_checks
from registry.evaluations.examples import NewExample, examples_of
from tests.browser import check_accessibility, click, fits_a_phone, sign_in
from tests.decisions.schemas import route
from tests.examples.support import CASES, add, expectations
from tests.pages.scenery import MARKUP
from tests.support.world import prompt

PAGE = "/r/support/route/examples"
REPLY_PAGE = "/r/support/reply/examples"
ON_TEXT = route() | {"inputs": {"text": {"type": "string"}}}


def dialog(page):
    return page.get_by_role("dialog")


def cells(page):
    return page.locator(".examples td:not(.end)")


def inputs(world):
    return [each.inputs for each in examples_of(world.access, "route").rows]


@pytest.fixture
def reply(world):
    content = prompt("Answer {{q}}", tools=[{"name": "find"}, {"name": "refund"}])
    world.publish("reply", content)
    examples = examples_of(world.access, "reply")
    examples.add([NewExample({"q": "Where is it?"}, None)])
    return examples


def test_examples_are_typed_changed_and_removed_and_the_form_asks_before_it_overwrites(page, world, version):
    def type_in(message, expected):
        click(page, "Add an example")
        dialog(page).get_by_label("message").fill(message)
        dialog(page).get_by_label("Expected decision").select_option(expected)
        click(page, "Add")

    sign_in(page, world.admin)
    page.goto(PAGE)
    type_in("parcel lost", "billing")
    type_in("a refund", "")
    type_in("parcel lost", "delivery")
    expect(dialog(page)).to_contain_text("expects “billing”. Replace that with “delivery”?")
    expect(cells(page)).to_have_text(["parcel lost", "billing", "a refund", "Anything"])
    click(page, "Replace")
    click(page, "Change what example 2 expects")
    dialog(page).get_by_label("Expected decision").select_option("billing")
    click(page, "Save")
    expect(cells(page)).to_have_text(["parcel lost", "delivery", "a refund", "billing"])
    click(page, "Remove example 1")
    dialog(page).get_by_role("button", name="Remove").click()
    expect(cells(page)).to_have_text(["a refund", "billing"])


def test_keeping_a_logged_decision_asks_and_asks_again_if_the_example_has_changed(page, server, world, model):
    registries.update_registry(world.access, keep_inputs_days=7)
    world.publish("route", route(billing="refund", delivery="parcel", legal="court"))
    given = {"message": "parcel lost"}
    server.api(world.key("decide")).post("/decisions", json={"schema": "support/route", "inputs": given})
    examples = examples_of(world.access, "route")
    examples.add([NewExample(given, "billing")])
    sign_in(page, world.admin)
    page.goto(f"/r/support/route/decision?id={Record.objects.get().public_id}")
    click(page, "Keep as an example")
    expect(page.get_by_text("expects “billing”. Replace that with “delivery”?")).to_be_visible()
    examples.add([NewExample(given, "legal")])
    click(page, "Replace")
    expect(page.get_by_text("expects “legal”. Replace that with “delivery”?")).to_be_visible()
    assert examples.rows.get().expected == "legal"
    # Or the click would count as the second half of a double click.
    page.keyboard.press("Shift")
    click(page, "Replace")
    expect(page.get_by_text("expected “legal”, and now expects “delivery”")).to_be_visible()
    assert examples.rows.get().expected == "delivery"


def test_a_renamed_input_is_filled_in_one_step(page, server, world, version):
    api = server.api(world.key("admin"))
    add(api)
    draft = drafts.open_draft(world.access, "route", content=ON_TEXT)
    sign_in(page, world.admin)
    page.goto(f"{PAGE}?draft={draft.pk}")
    expect(page.locator("#fill")).to_contain_text("3 examples lack the input text")
    expect(cells(page).first).to_contain_text("message (not used here): charged twice")
    page.get_by_label("Fill text with").select_option(label="A copy of message")
    click(page, "Fill text")
    expect(page.get_by_text("Filled text in 3 examples.")).to_be_visible()
    assert inputs(world) == [{"message": text, "text": text} for text in CASES]
    assert expectations(api) == CASES and not page.locator("#fill").count()


def test_examples_that_expect_no_option_are_flagged_and_set_in_one_step(page, world, version):
    examples_of(world.access, "route").add(
        [NewExample({"message": text}, name) for text, name in CASES.items()]
    )
    world.publish("route", route(billing="charged", shipping="van", legal="court"))
    sign_in(page, world.admin)
    page.goto(PAGE)
    expect(page.locator("#strays")).to_contain_text("2 examples expect no option: delivery")
    click(page, "2 examples", "link")
    click(page, "Change what example 1 expects")
    click(page, "Save")
    expect(page.get_by_text("The example stays as it is.")).to_be_visible()
    expect(page.locator(".examples").get_by_text("Expects no option")).to_have_count(2)
    page.get_by_label("In place of delivery").select_option("shipping")
    click(page, "Change all 2")
    expect(page.locator(".examples td:nth-child(2)")).to_have_text(["billing", "shipping", "shipping"])


def add_check(page, kind, text, exact=False):
    click(page, "Add a check")
    dialog(page).get_by_label("The reply").select_option(label=kind)
    dialog(page).get_by_label("Text").fill(text)
    if exact:
        dialog(page).get_by_label("Upper and lower case must match").check()
    click(page, "Add")


def test_checks_are_written_in_plain_words_for_all_examples_and_for_one(page, world, reply, model):
    sign_in(page, world.admin)
    page.goto(REPLY_PAGE)
    add_check(page, "does not contain", "sorry")
    add_check(page, "contains", "Acme", exact=True)
    add_check(page, "calls these tools", "find, refund")
    for kind, text, refusal in [
        ("matches a pattern", "(", "This pattern cannot be used"),
        ("calls these tools", "fnid", "There is no tool “fnid”"),
        ("calls these tools", "", "Remove that first"),
    ]:
        add_check(page, kind, text)
        expect(dialog(page)).to_contain_text(refusal)
        click(page, "Cancel")
    click(page, "Add a rubric")
    dialog(page).get_by_label("Name").fill("Polite")
    dialog(page).get_by_label("What to look for").fill("It is polite.")
    dialog(page).get_by_label("Passes with at least").fill("8")
    click(page, "Save")
    page.get_by_role("button", name="Remove the check: calls").click()
    dialog(page).get_by_role("button", name="Remove").click()
    expect(page.get_by_text("The check is removed.")).to_be_visible()
    assert to_json(checks_of(world.access, "reply")) == {
        "contains": ["Acme"],
        "not_icontains": ["sorry"],
        "rubrics": [{"name": "Polite", "rubric": "It is polite.", "threshold": 0.8, "judge": ""}],
    }
    click(page, "Open example 1", "link")
    add_check(page, "matches a pattern", r"\d{6}")
    click(page, "All examples", "link")
    expect(cells(page).last).to_have_text(r"matches the pattern \d{6}")


def test_two_people_edit_checks_and_neither_undoes_the_other(new_page, world, reply):
    replace_checks(world.access, "reply", Checks(rubrics=[Rubric(name="Tone", rubric="Warm.")]), None)
    first, second, third = pages = new_page(), new_page(), new_page()
    for page in pages:
        sign_in(page, world.admin)
        page.goto(REPLY_PAGE)
    for page, words in ((first, "Calm."), (second, "Brief.")):
        click(page, "Change the rubric Tone")
        dialog(page).get_by_label("What to look for").fill(words)
        click(page, "Save")
    expect(dialog(second)).to_contain_text("It now asks for “Calm.”")
    expect(dialog(second).get_by_label("What to look for")).to_have_value("Brief.")
    add_check(third, "contains", "a")
    expect(third.get_by_text("The check is added.")).to_be_visible()
    checks = checks_of(world.access, "reply")
    assert (checks.icontains, checks.rubrics[0].rubric) == (["a"], "Calm.")
    click(second, "Save")
    expect(second.get_by_text("The rubric is changed.")).to_be_visible()
    assert [each.rubric for each in checks_of(world.access, "reply").rubrics] == ["Brief."]


def test_the_pages_pass_axe_fit_a_phone_and_keep_markup_as_text(page, world, reply):
    checks = Checks(contains=[MARKUP], rubrics=[Rubric(name="Tone", rubric=MARKUP)])
    replace_checks(world.access, "reply", checks, None)
    reply.add([NewExample({"q": MARKUP, MARKUP: "x" * 400}, MARKUP, checks=checks)])
    draft = drafts.open_draft(world.access, "reply", content=prompt("{{text}}"))
    sign_in(page, world.admin)
    for path in (f"{REPLY_PAGE}?draft={draft.pk}", f"{REPLY_PAGE}/{reply.rows.last().pk}"):
        page.goto(path)
        assert MARKUP in page.locator("main").inner_text() and not page.locator(".injected").count()
        assert fits_a_phone(page)
        check_accessibility(page)
