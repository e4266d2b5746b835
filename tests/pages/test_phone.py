from registry.evaluations.examples import NewExample, examples_of
from tests.browser import click, sign_in
from tests.support.world import choice

IN_REACH = """button => {
  button.scrollIntoView({block: "center"});
  button.closest(".table-wrap").scrollLeft = 0;
  const box = button.getBoundingClientRect();
  return button.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
}"""


def test_a_rows_buttons_are_on_a_phones_screen(new_page, world):
    for number in range(4):
        world.person(f"someone-with-a-long-address-{number}@example.com", grant="publisher")
    world.key(name="The production gateway")
    world.publish("route", choice("billing", "delivery"))
    examples_of(world.access, "route").add([NewExample({"message": "I was charged twice"}, "billing")])
    page = new_page(viewport={"width": 320, "height": 700})
    sign_in(page, world.admin)
    for path in ("/o/acme/keys", "/r/support/route/examples", "/o/acme/members", "/r/support/-/settings"):
        page.goto(path)
        buttons = page.locator("td .btn").all()
        assert buttons and all(button.evaluate(IN_REACH) for button in buttons), path
    # The rows beneath must not cover a row's menu.
    page.locator("td summary").first.click()
    assert all(item.evaluate(IN_REACH) for item in page.locator(".menu[open] button").all())
    click(page, "Change role")
