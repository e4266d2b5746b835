"""A browser tab that can find, fill in and send any form, as a person would."""

import re
import time

from playwright.sync_api import Error

from tests.admin.helpers import NEW_PASSWORD
from tests.support.world import PASSWORD

TYPED = "typed"
CSV_FILE = {
    "name": "typed.csv",
    "mimeType": "text/csv",
    "buffer": b"name,text,message,expected\nt,T,m,billing\n",
}

# Opens the menus, tabs and dialog that hide a form, and gives the button that sends it.
_REVEAL = """form => {
  const reveal = (element) => {
    const dialog = element.closest("dialog");
    const opener = dialog && !dialog.open && document.querySelector(`[data-dialog="${dialog.id}"]`);
    if (opener) opener.click();
    const panel = element.closest("[role=tabpanel][hidden]");
    if (panel) document.querySelector(`[aria-controls="${panel.id}"]`).click();
    const menu = element.closest("details:not([open])");
    if (menu) menu.querySelector("summary").click();
  };
  const buttons = [...form.elements].filter((each) => each.type === "submit");
  const button = buttons.find((each) => each.matches(".primary")) ?? buttons.at(-1);
  reveal(button ?? form);
  return button ?? null;
}"""

_FIELDS = "form => [...form.elements].filter((each) => each.name && !each.matches('button, [type=hidden]'))"
_FORMS = "[...document.forms].map((f) => [f.dataset.source, f.querySelector('[name=do]')?.value ?? ''])"
_BUSY = """document.readyState !== "complete" || Boolean(document.querySelector(
  ".htmx-request, .htmx-settling, .htmx-swapping, [data-step]," +
  "[hx-post][hx-trigger^=load], [hx-trigger^=load]:empty"))"""
# The editor's own findings come at their own pace.
_SAID = "h1, main :is(.messages .notice, :is(.notice.danger, .notice.success, .error):not(#editor *))"


class Tab:
    def __init__(self, page):
        self.page = page
        self.pending = set()
        self.answers = []
        page.on("request", self.pending.add)
        page.on("requestfinished", self.pending.discard)
        page.on("requestfailed", self.pending.discard)
        page.on("response", self._answered)

    def _answered(self, response):
        if response.request.resource_type in ("document", "xhr") or response.url.endswith("/try"):
            self.answers.append(response)

    def settle(self, answered=False):
        """Until the page has had nothing to do for a moment."""
        deadline, quiet = time.monotonic() + 60, 0
        while quiet < 3:
            assert time.monotonic() < deadline, [request.url for request in self.pending]
            self.page.wait_for_timeout(20)
            quiet = 0 if self.pending or (answered and not self.answers) or self._busy() else quiet + 1

    def _busy(self):
        try:
            return self.page.evaluate(_BUSY)
        except Error:
            return True  # The page is being replaced.

    def open(self, path):
        self.page.goto(path)
        self.pending.clear()
        self.settle()
        self.page.evaluate("sessionStorage.clear()")
        # Or the last try's click, at the same place, could make this one's a second.
        self.page.keyboard.press("Shift")
        self.answers.clear()

    def forms(self):
        """The source and the button's value of each. One template may draw the forms of several dialogs."""
        return self.page.evaluate(_FORMS)

    def links(self):
        return self.page.locator("a[href]:not([download], svg a)").evaluate_all(
            "all => all.map((a) => a.href)"
        )

    def choose(self, source, action):
        selector = f'form[data-source="{source}"]' + (f':has([name=do][value="{action}"])' if action else "")
        # The last row of a list is seldom the visitor's own. The editor's first notice is the one that shows.
        self.form = self.page.locator(selector).nth(0 if "editor/" in source else -1)
        self.button = self.form.evaluate_handle(_REVEAL).as_element()

    def fields(self):
        found = self.form.evaluate_handle(_FIELDS).get_properties().values()
        return [
            (each, each.evaluate("({name, type, value, required}) => ({name, type, value, required})"))
            for each in found
        ]

    def typed(self):
        return {
            about["name"]: about["value"]
            for _, about in self.fields()
            if about["type"] not in ("password", "file", "radio", "checkbox")
        }

    def fill(self, address):
        """Types into every empty field, and changes those that edit a saved text."""
        for field, about in self.fields():
            name, kind, value = about["name"], about["type"], about["value"]
            edits = self.form.locator(f'[name="initial-{name}"]').count()
            if kind == "password":
                new = field.get_attribute("autocomplete") == "new-password"
                field.fill(NEW_PASSWORD if new else PASSWORD)
            elif kind == "email":
                field.fill(address if name == "login" else f"{TYPED}@acme.example")
            elif kind in ("text", "textarea", "search") and (edits or not value):
                field.fill(TYPED)
            elif kind == "select-one" and about["required"] and not value:
                field.select_option(index=field.evaluate("select => select.length - 1"))
            elif (kind == "radio" and edits) or (kind == "checkbox" and name == "accept_breaking"):
                field.check()
            elif kind == "file" and self.button:
                field.set_input_files(CSV_FILE)
        self.settle()
        self.answers.clear()

    def left_blank(self):
        """Whether the browser holds the form back. It may do that only for a field with nothing in it."""
        invalid = self.form.evaluate(
            "form => [...form.elements].filter((each) => each.willValidate && !each.validity.valid)"
            ".map((each) => each.type === 'select-one' ? each.selectedOptions[0].text : each.value)"
        )
        assert all(re.fullmatch(r"|Choose.*", text) for text in invalid), invalid
        return bool(invalid)

    def send(self, twice=False):
        if self.button is None:
            files = self.form.locator("input[type=file]")
            files.first.set_input_files(CSV_FILE) if files.count() else self.form.evaluate(
                "f => f.requestSubmit()"
            )
        elif self.form.get_attribute("data-confirm"):
            self._press(self.button, twice)
            assert not self.answers, "the form did not ask first"
            self.page.keyboard.press("Shift")
            self._press(self.page.locator("#confirm [value=yes]"), twice)
        else:
            self._press(self.button, twice)
        self.settle(answered=True)

    def _press(self, button, twice):
        button.scroll_into_view_if_needed()
        box = button.bounding_box()
        place = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.page.mouse.click(*place)
        if twice:
            self.page.wait_for_timeout(250)
            self.page.mouse.down(click_count=2)
            self.page.mouse.up(click_count=2)

    def send_each_request_twice(self):
        """As when a second click comes before the first answer, or a page is reloaded."""

        def repeat(route):
            request = route.request
            if (
                request.method != "POST"
                or not request.is_navigation_request()
                or request.post_data_buffer is None
            ):
                return route.continue_()
            if "multipart" in request.headers["content-type"]:
                return route.continue_()
            route.fetch(max_redirects=0)
            return route.continue_()

        self.page.route(lambda url: "/static/" not in url, repeat)

    def said(self):
        """What the page tells of the result, without the parts that differ from run to run."""
        texts = self.page.locator(_SAID).filter(visible=True).all_inner_texts()
        path = self.page.evaluate("location.pathname")
        return [re.sub(r"[0-9a-f-]{24,}|\d\d:\d\d", "…", text) for text in (path, *texts) if text.strip()]

    def worst_status(self):
        return max((each.status for each in self.answers), default=0)
