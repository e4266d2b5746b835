"""Every form: with its defaults, twice quickly, from a stale tab and after the sign-in has expired.

The forms are found by following links. Each try starts from the same copy of the database.
"""

import sqlite3
import sys
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import urlsplit

import pytest
from django.contrib.sessions.models import Session
from django.db import connection
from django.urls import resolve

from registry.accounts.models import User
from registry.events.models import AuditRecord
from tests.admin.helpers import setup_link
from tests.browser import sign_in
from tests.forms import scenery, tagging
from tests.forms.tabs import Tab
from tests.support.server import free_port

PAGES_OF_A_KIND = 2
# They change on every visit, or say nothing of what a form did.
NOISE = ("django_session", "web_submission", "signin_attempt", "catalog_usage", "sqlite_")
# Background jobs write these at their own pace.
NOISE += ("events_job", "evaluations_storedanswer")
# Sent from two tabs, each of these is meant to make a thing of its own.
REPEATABLE = {("/keys", "create"), ("/members", "invite"), ("/import", "")}


@dataclass(frozen=True)
class Form:
    source: str
    action: str
    path: str
    user: User | None
    copy: sqlite3.Connection


@pytest.fixture
def server(start_server):
    if connection.vendor != "sqlite":
        pytest.skip("Each try needs a copy of the database, which SQLite makes in milliseconds.")
    # Nothing listens there: the forms that lead to another service are only to be offered and sent.
    nobody = f"http://127.0.0.1:{free_port()}"
    oidc = {
        "IMPRINT_OIDC_ISSUER": nobody,
        "IMPRINT_OIDC_CLIENT_ID": "id",
        "IMPRINT_OIDC_CLIENT_SECRET": "secret",
    }
    server = start_server(env={**oidc, "IMPRINT_LANGFUSE_URL": nobody})
    server.kill()
    server.program = [sys.executable, tagging.__file__]
    return server.start()


def database():
    return closing(sqlite3.connect(connection.settings_dict["NAME"], timeout=30))


def copy_of_database():
    copy = sqlite3.connect(":memory:")
    with database() as live:
        live.backup(copy)
    return copy


def state():
    with database() as live:
        tables = [name for (name,) in live.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        rows = {
            name: live.execute(f'SELECT count(*) FROM "{name}"').fetchone()[0]
            for name in tables
            if not name.startswith(NOISE)
        }
    return Counter(rows) + Counter(AuditRecord.objects.values_list("action", flat=True))


def effect_since(before):
    after = state()
    return {name: after[name] - before[name] for name in after | before if after[name] != before[name]}


def find_forms(tab, user, paths, copy):
    tab.page.context.clear_cookies()
    if user:
        sign_in(tab.page, user)
    queue, seen, kinds = list(paths), set(paths), Counter()
    while queue:
        tab.open(path := queue.pop(0))
        for source, action in tab.forms():
            yield Form(source, action, path, user, copy)
        for link in map(urlsplit, tab.links()):
            address = link.path + (f"?{link.query}" if link.query else "")
            if address in seen or link.path.startswith("/api/") or "format=" in link.query:
                continue
            seen.add(address)
            if link.netloc == urlsplit(tab.page.url).netloc:
                kinds[route := resolve(link.path).route] += 1
                queue += [address] * (kinds[route] <= PAGES_OF_A_KIND)


class Trial:
    def __init__(self, form, tab, other_tab):
        self.form, self.tab, self.other_tab = form, tab, other_tab

    def begin(self, *tabs, fill=True):
        self.tab.page.unroute_all()
        # An editor that is left open would go on saving into the next try's database.
        for tab in (self.tab, self.other_tab):
            if "/drafts/" in tab.page.url:
                tab.page.goto("about:blank")
        with database() as live:
            self.form.copy.backup(live)
        self.tab.page.context.clear_cookies()
        if self.form.user:
            sign_in(self.tab.page, self.form.user)
        for tab in tabs:
            tab.open(self.form.path)
            tab.choose(self.form.source, self.form.action)
            if fill:
                tab.fill("admin@acme.example")
        for tab in tabs:
            scenery.bring_out(tab)
        return state()

    def with_its_defaults(self):
        before = self.begin(self.tab, fill=False)
        self.method = self.tab.form.evaluate("form => form.matches('[hx-post]') ? 'htmx' : form.method")
        if self.method == "dialog":
            return
        if not self.tab.left_blank():
            self.tab.send()
            assert 200 <= self.tab.worst_status() < 500
            if self.tab.worst_status() >= 400:
                assert not effect_since(before) and self.tab.said()[2:]

    def once(self):
        before = self.begin(self.tab)
        self.tab.send()
        self.effect, self.said, self.status = effect_since(before), self.tab.said(), self.tab.worst_status()
        assert 200 <= self.status < 500

    def twice_quickly(self):
        before = self.begin(self.tab)
        self.tab.send_each_request_twice()
        self.tab.send(twice=True)
        assert (effect_since(before), self.tab.said()) == (self.effect, self.said)

    def from_a_stale_tab(self):
        self.begin(self.tab, self.other_tab)
        # An editor that heard of the other tab's work would not be stale.
        self.tab.page.route("**/status?*", lambda route: route.abort())
        self.other_tab.send()
        before = state()
        self.tab.send()
        assert 200 <= self.tab.worst_status() < 500
        if not any(
            urlsplit(self.form.path).path.endswith(end) and self.form.action == action
            for end, action in REPEATABLE
        ):
            assert not effect_since(before)

    def after_the_sign_in_expired(self):
        before, tab = self.begin(self.tab), self.tab
        typed = tab.typed()
        Session.objects.all().delete()
        tab.send()
        assert not effect_since(before) and tab.worst_status() < 500
        if tab.page.locator("input[name=login]").count():
            return
        link = tab.page.locator("main").get_by_role("link", name="Sign in").first
        assert link.is_visible()
        sign_in(tab.page, self.form.user)
        if self.method == "post":
            link.click()
            tab.settle()
            assert urlsplit(tab.page.url).path == urlsplit(self.form.path).path
            if not typed:
                return
            tab.choose(self.form.source, self.form.action)
        assert tab.typed() == typed


def test_every_form_is_safe_however_it_is_sent(server, page, tmp_path, monkeypatch):
    tab, other_tab = Tab(page), Tab(page.context.new_page())
    found = list(find_forms(tab, None, [urlsplit(setup_link(server)).path], copy_of_database()))
    with scenery.furnished(server, page, tmp_path, monkeypatch) as visits:
        copy = copy_of_database()
        for user, paths in visits:
            found += find_forms(tab, user, paths, copy)
        forms = {(form.source, form.action): form for form in reversed(found)}
        unmet = tagging.forms_in_templates() - {source for source, _ in forms}
        failures, worked = [f"{source} was not found on any page" for source in sorted(unmet)], 0
        for form in forms.values():
            trial = Trial(form, tab, other_tab)
            try:
                (step := trial.with_its_defaults)()
                if trial.method == "dialog":
                    continue
                (step := trial.once)()
                worked += bool(trial.effect)
                if trial.method == "get":
                    assert not trial.effect
                    continue
                for step in (trial.twice_quickly, trial.from_a_stale_tab):
                    step()
                if form.user:
                    (step := trial.after_the_sign_in_expired)()
            except Exception as error:
                failures.append(f"{form.source} {form.action} at {form.path}, {step.__name__}: {error}")
    assert not failures, "\n\n".join(failures)
    assert worked > len(forms) / 2
