"""Conditions, loops and message parts in a real browser."""

import json
import re

import pytest
from playwright.sync_api import expect

from imprint_client.templates import render
from registry.catalog import drafts
from registry.catalog.models import Version
from registry.catalog.resolving import get_version
from tests.browser import check_accessibility, click, fits_a_phone, sign_in
from tests.pages.scenery import WORKED, chat, draft_url, jinja
from tests.pages.test_editor import box, saved
from tests.support.world import prompt


@pytest.fixture(autouse=True)
def signed_in(page, world):
    sign_in(page, world.admin)


def edit(page, world, content):
    page.goto(draft_url(drafts.open_draft(world.access, "reply", content=content)))


def expect_preview(page, text):
    expect(page.locator("#preview pre")).to_have_text(re.compile(f"^{re.escape(text)}$"))


def test_a_condition_and_a_loop_are_written_previewed_and_published_without_knowing_jinja(page, world):
    page.goto("/r/support")
    click(page, "New prompt", "link")
    box(page, "Name").fill("reply")
    click(page, "Create draft")
    box(page, "Prompt text").press_sequentially("Answer {{name}}.\n")
    expect(page.get_by_role("button", name="Condition")).to_be_hidden()
    click(page, "Logic", "switch")

    click(page, "Condition")
    box(page, "Variable").fill("vip")
    check_accessibility(page)
    click(page, "Add condition")
    page.keyboard.type("Be generous.")
    page.keyboard.press("Control+End")
    click(page, "Loop")
    box(page, "Name of the list").fill("orders")
    box(page, "Details of each item (optional)").fill("title, price")
    click(page, "Add loop")
    expect(page.locator("#variables .variable")).to_have_text(["name", "vip", "orders"])
    expect(page.locator(".cm-content .logic")).to_have_count(4)

    page.keyboard.type("\n{% if late %}Apologize.\nSign off.")
    expect(page.locator(".cm-line.faulty")).to_have_text("{% if late %}Apologize.")
    expect(page.locator("[data-problem=template]")).to_contain_text(
        "Line 6 has {% if %}, which is never closed"
    )
    check_accessibility(page)
    page.keyboard.type("{% endif %}")
    expect(page.locator(".cm-line.faulty")).to_have_count(0)

    click(page, "Preview", "tab")
    expect_preview(page, "Answer {{name}}.\n\n- {{orders[0].title}}, {{orders[0].price}}\n\n")
    box(page, "Sample value of name").fill("Ann")
    box(page, "Sample value of vip: true").check()
    click(page, "Add an item to orders")
    click(page, "Add an item to orders")
    for number, (title, price) in enumerate([("Dune", "9.90"), ("Emma", "5"), ("Ulysses", "12")], 1):
        box(page, f"Sample value of title of item {number} of orders").fill(title)
        box(page, f"Sample value of price of item {number} of orders").fill(price)
    click(page, "Remove item 2 of orders")
    expected = "Answer Ann.\nBe generous.\n- Dune, 9.90\n- Ulysses, 12\n\n"
    expect_preview(page, expected)
    check_accessibility(page)
    assert fits_a_phone(page)
    saved(page)
    page.reload()
    expect(box(page, "Sample value of title of item 2 of orders")).to_have_value("Ulysses")

    click(page, "Review and publish", "link")
    expect(page.locator(".diff .logic").first).to_have_text("{% if vip %}")
    click(page, "Publish 1.0.0")
    expect(page.locator(".document .logic").first).to_have_text("{% if vip %}")
    orders = [{"title": "Dune", "price": "9.90"}, {"title": "Ulysses", "price": 12}]
    inputs = {"name": "Ann", "vip": True, "orders": orders, "late": False}
    assert render(get_version(world.access, "reply").content, inputs) == expected


def test_a_sample_typed_as_json_is_taken_exactly_and_a_failure_names_its_line(page, world):
    edit(page, world, jinja("Hello.\n{% for doc in docs %}{{ doc.title }}{% endfor %}"))
    click(page, "Preview", "tab")
    click(page, "Edit as JSON")
    box(page, "Sample value of docs").fill('[{"name": "A"}')
    expect(page.locator("#preview")).to_contain_text("Check the sample of docs. Not valid JSON at line 1")
    box(page, "Sample value of docs").fill('[{"name": "A"}]')
    expect(page.locator("#preview")).to_contain_text(
        "Line 2 of the prompt prints doc.title, which is missing"
    )
    click(page, "Use fields")
    box(page, "Sample value of title of item 1 of docs").fill("B")
    expect_preview(page, "Hello.\nB")


def test_logic_goes_on_and_off_without_changing_what_the_text_means(page, world):
    plain = prompt("Fill {{ a }}, not {{code here}} or {{count}}.", literal=["count"])
    edit(page, world, plain)
    switch = page.get_by_role("switch", name="Logic")
    switch.click()
    expect(switch).to_be_checked()
    assert render(saved(page), {"a": 1}) == render(plain, {"a": 1})
    switch.click()
    expect(switch).not_to_be_checked()
    assert saved(page) == plain

    box(page, "Prompt text").press("Control+End")
    page.keyboard.type("\n{% if b %}B{% endif %}")
    expect(page.locator("#unrendered li")).to_have_text(["Line 2: {% if b %} {% endif %}"])
    expect(page.locator("#warnings")).to_be_hidden()
    check_accessibility(page)
    click(page, "Run them as logic")
    expect(page.locator("#unrendered")).to_be_hidden()
    assert render(saved(page), {"a": 1, "b": True}) == "Fill 1, not {{code here}} or {{count}}.\nB"

    switch.click()
    expect(page.locator("#switching code")).to_have_count(2)
    click(page, "Keep logic on")
    expect(switch).to_be_checked()
    switch.click()
    click(page, "Turn it off anyway")
    click(page, "Publish them as text…", "link")
    expect(box(page, "Publish these tags as text")).to_be_checked()
    # A browser would press the form's first button, which runs the tags.
    box(page, "Publish these tags as text").press("Enter")
    click(page, "Publish 1.0.0")
    expect(page.get_by_text("Published support/reply@1.0.0.")).to_be_visible()
    assert Version.objects.get().content == plain | {
        "template": plain["template"] + "\n{% if b %}B{% endif %}"
    }


def test_an_image_and_a_worked_tool_call_are_written_and_no_page_loads_the_image(page, world):
    edit(page, world, {"type": "prompt", "messages": [{"role": "user", "content": "What is this?"}]})
    box(page, "Add to message 1").click()
    click(page, "Image")
    page.keyboard.type("https://pictures.invalid/{{photo}}")
    box(page, "Detail of part 2 of message 1").select_option("low")
    click(page, "Move part 2 of message 1 up")
    click(page, "Add message")
    box(page, "Add to message 2").click()
    click(page, "Tool call")
    expect(page.get_by_text("The tool’s name")).to_be_visible()
    page.keyboard.type("identify")
    box(page, "Arguments of tool call 1 of message 2").fill('{"photo": "{{photo}}"}')
    click(page, "Add message")
    page.keyboard.type("A cat.")
    expect(page.locator(".cm-content .variable")).to_have_text(["{{photo}}"] * 2)
    check_accessibility(page)
    assert fits_a_phone(page)
    image = {"type": "image_url", "image_url": {"url": "https://pictures.invalid/{{photo}}", "detail": "low"}}
    function = {"name": "identify", "arguments": '{"photo": "{{photo}}"}'}
    assert saved(page)["messages"] == [
        {"role": "user", "content": [image, {"type": "text", "text": "What is this?"}]},
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": "call_1", "type": "function", "function": function}],
        },
        {"role": "tool", "content": "A cat.", "tool_call_id": "call_1"},
    ]

    # The fixture fails on any request to another origin.
    box(page, "Sample value of photo").fill("cat.png")
    click(page, "Preview", "tab")
    expect(page.locator("#preview .attachment")).to_contain_text(["pictures.invalid/cat.png", "identify"])
    click(page, "Review and publish", "link")
    expect(page.locator("#differences")).to_contain_text("pictures.invalid")
    click(page, "Publish 1.0.0")
    expect(page.locator(".attachment")).to_contain_text(["pictures.invalid/{{photo}}", "identify"])
    assert page.locator("main img, main [href*='pictures.invalid']").count() == 0

    page.goto(draft_url(drafts.open_draft(world.access, "reply")))
    click(page, "Remove part 1 of message 1")
    click(page, "Remove")
    expect(box(page, "Text of message 1")).to_have_text("What is this?")
    assert saved(page)["messages"][0] == {"role": "user", "content": "What is this?"}


def test_parts_and_schemas_survive_an_edit_and_a_collision_and_a_schema_can_be_changed(page, world):
    world.publish("reply", WORKED)
    draft = drafts.open_draft(world.access, "reply")
    page.goto(draft_url(draft))
    box(page, "Text of message 1").press("x")
    page.keyboard.press("Backspace")
    assert saved(page) == WORKED

    click(page, "Settings of orders")
    schema = box(page, "JSON Schema of orders")
    written = json.loads(schema.input_value())
    schema.fill('{"maxItems": ')
    expect(page.locator("[data-problem='inputs.orders']")).to_contain_text("line 1")
    saved(page)
    page.reload()
    click(page, "Settings of orders")
    expect(schema).to_have_value('{"maxItems": ')

    draft.refresh_from_db()
    drafts.save_draft(world.access, draft, draft.revision, prompt("Theirs."))
    schema.fill(json.dumps(written | {"maxItems": 3}))
    expect(page.locator("#collision")).to_contain_text("pictures.invalid")
    click(page, "Use mine, drop theirs")
    orders = WORKED["inputs"]["orders"] | {"maxItems": 3}
    assert saved(page) == WORKED | {"inputs": WORKED["inputs"] | {"orders": orders}}


def test_a_condition_goes_around_the_selected_text_of_the_message_that_has_the_cursor(page, world):
    edit(page, world, chat("Advise."))
    box(page, "Text of message 3").press("Control+a")
    click(page, "Logic", "switch")
    click(page, "Condition")
    box(page, "Variable").fill("the plan")
    click(page, "Add condition")
    expect(page.locator("#condition")).to_be_visible()
    box(page, "Variable").fill("customer.plan")
    box(page, "Use the text when it").select_option("equals")
    box(page, "The text").fill('"pro" %}')
    box(page, "Add a text for the other case").check()
    click(page, "Add condition")
    content = saved(page)
    for plan, said in (('"pro" %}', "Why?"), ("free", "Text for the other case.")):
        inputs = {"customer": {"plan": plan}, "question": "Why?", "history": []}
        assert [each["content"] for each in render(content, inputs)] == ["Advise.", said]


def test_a_switch_that_rewrites_nothing_keeps_what_can_be_undone(page, world):
    edit(page, world, chat("Advise."))
    box(page, "Text of message 1").press("Control+a")
    page.keyboard.press("Delete")
    numbers = page.locator(".message .cm-gutters").first
    expect(numbers).to_be_hidden()
    click(page, "Logic", "switch")
    expect(numbers).to_be_visible()
    box(page, "Text of message 1").press("Control+z")
    assert saved(page) == chat("Advise.", syntax="jinja")


def test_the_dialogs_write_beside_a_tag_and_never_into_it(page, world):
    edit(page, world, prompt("{{code here}} Hi {{name}}"))
    box(page, "Prompt text").press("Control+End")
    page.keyboard.press("ArrowLeft")
    click(page, "Logic", "switch")
    expect(page.locator(".cm-content .raw")).to_be_visible()
    click(page, "Loop")
    box(page, "Name of the list").fill("loops")
    click(page, "Add loop")
    assert render(saved(page), {"name": "Ann", "loops": ["a"]}) == "{{code here}} Hi Ann\n- a\n"

    page.keyboard.press("Control+Home")
    page.keyboard.press("Shift+ArrowRight")
    click(page, "Condition")
    box(page, "Variable").fill("vip")
    click(page, "Add condition")
    assert render(saved(page), {"name": "Ann", "loops": [], "vip": False}) == " Hi Ann\n"


def test_an_address_takes_no_line_break_and_its_fault_names_it(page, world):
    edit(page, world, chat("Advise.", syntax="jinja"))
    box(page, "Add to message 3").click()
    click(page, "Image")
    paste = """(box, text) => {
        const clipboardData = new DataTransfer();
        clipboardData.setData("text/plain", text);
        box.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    }"""
    box(page, "Address of part 2 of message 3").evaluate(paste, "https://pictures.invalid/\r\n")
    page.keyboard.press("Enter")
    page.keyboard.type("{{ photo")
    expect(page.locator(".part .error").last).to_contain_text("The address has {{")
    assert saved(page)["messages"][2]["content"][1]["image_url"]["url"] == "https://pictures.invalid/{{ photo"


def test_two_tabs_keep_each_others_samples(page, world):
    edit(page, world, jinja("{{ name }} {{ customer.plan }}"))
    other = page.context.new_page()
    other.goto(page.url)
    expect(box(other, "Sample value of name")).to_be_visible()
    click(page, "Edit as JSON")
    box(page, "Sample value of customer").fill('{"plan": 1}')
    box(other, "Sample value of name").fill("Ann")
    page.reload()
    expect(box(page, "Sample value of name")).to_have_value("Ann")
    expect(box(page, "Sample value of customer")).to_have_value('{"plan": 1}')
