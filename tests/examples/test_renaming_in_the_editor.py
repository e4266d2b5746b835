from playwright.sync_api import expect

from registry.catalog.drafts import open_draft
from registry.catalog.models import Draft
from tests.browser import click, sign_in
from tests.examples.tabs import keep, shown
from tests.support.world import choice


def test_the_form_knows_which_row_was_edited(page, world):
    def after_saving():
        expect(page.locator("#save-state")).to_have_text("Saved")
        return shown(world, Draft.objects.get())

    world.publish("route", choice("billing", "delivery", "refund"))
    keep(world, charged="billing", late="delivery", broken="refund")
    sign_in(page, world.admin)
    page.goto(open_draft(world.access, "route").get_absolute_url())
    for name in ("", "delivery", "payments"):
        page.get_by_label("Value of option 1", exact=True).fill(name)
        assert after_saving()["late"] == "delivery"
    click(page, "Move option 1 down")
    click(page, "Remove option 3")
    click(page, "Remove")
    click(page, "Add option")
    page.keyboard.type("return")
    page.get_by_label("Description of option 3", exact=True).fill("All about refund.")
    assert after_saving() == {"charged": "payments", "late": "delivery", "broken": "refund"}

    keep(world, Draft.objects.get(), unwanted="return")
    page.reload()
    page.get_by_label("Value of option 3", exact=True).fill("returns")
    assert after_saving()["unwanted"] == "returns"
    page.get_by_label("More actions").click()
    click(page, "Compare", "link")
    changes = ["“billing” was renamed to “payments”", "“refund” was removed", "“returns” was added"]
    expect(page.locator(".changes li")).to_contain_text(changes)
