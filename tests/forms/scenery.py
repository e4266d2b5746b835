"""An installation in which every form is offered to someone."""

from contextlib import contextmanager

from django.conf import settings
from django.db import transaction

from imprint_core.evaluation.cases import Checks
from registry.accounts import organizations, teams
from registry.accounts.actors import Actor
from registry.accounts.models import User
from registry.catalog import drafts, grants, registries
from registry.catalog.access import Access
from registry.catalog.models import Draft
from registry.evaluations import starting
from registry.evaluations.checks import replace_checks
from registry.evaluations.examples import NewExample, examples_of
from registry.evaluations.starting import Choice, Options
from registry.events import jobs
from registry.transfer.models import Upload
from tests.admin.helpers import invitation, reset_path
from tests.browser import sign_in
from tests.decisions.fake_provider import FakeProvider
from tests.decisions.schemas import route
from tests.pages.scenery import draft_url, furnish
from tests.releases.support import Shell
from tests.support.world import OPERATOR, World, prompt


@contextmanager
def furnished(server, page, folder, monkeypatch):
    """Gives each visitor, and the pages from which they start."""
    world = World()
    outsider = World("globex", "sales").admin
    organizations.admit(OPERATOR, outsider.memberships.get().organization, world.admin, "member")
    _people(world)
    invited = invitation(world, outsider.email)
    strangers = ["/accounts/login/", invitation(world, "new@acme.example"), reset_path("pat@acme.example")]
    with FakeProvider() as provider:
        (server.data / "providers.toml").write_text(provider.table())
        monkeypatch.setattr(settings, "DATA_FOLDER", server.data)
        # A form is tried on the first page that has it, so a light page comes first.
        starts = ["/account", *_decisions(world, server), *furnish(world).values(), *_drafts(world)]
        starts += _examples(world)
        starts += [*_imports(world, page), _plan(world, server, folder, monkeypatch)]
        starts += [invited, "/r/sales", "/o/acme/members?q=a"]
        yield [(world.admin, starts), (outsider, [invited]), (None, strangers)]
        provider.shutdown()


def _people(world):
    admin = Actor(user=world.admin)
    world.person("pat@acme.example", "admin", "editor")
    world.person("zoe@acme.example", grant="reader")
    teams.create_team(admin, world.organization, "leads")
    teams.set_team_member(admin, world.organization, "leads", "pat@acme.example", belongs=True)
    grants.give_grant(world.access, "leads", "reader")


def _decisions(world, server):
    registries.update_registry(world.access, keep_inputs_days=30)
    gateway = server.api(world.key("decide"))
    for words in ("one", "two"):
        world.publish("triage", route(billing=words, delivery="parcel"))
        decided = gateway.post("/decisions", json={"schema": "support/triage", "inputs": {"message": words}})
    examples_of(world.access, "triage").add([NewExample({"message": "charged"}, "billing")])
    draft = drafts.open_draft(world.access, "triage", content=route())
    entry = "/r/support/triage"
    logged = f"{entry}/decision?id={decided.json()['id']}"
    return draft_url(draft), f"{entry}/examples", logged, *_evaluations(world)


def _evaluations(world):
    """One that was stopped, and one that stays running because it has no job."""
    for number in ("1.0.0", "1.0.1"):
        with transaction.atomic():
            evaluation, _ = starting.start(world.access, "triage", [Choice(number)], Options())
            jobs.cancel(starting.JOB, str(evaluation.pk))
        if number == "1.0.0":
            starting.stop(world.access, evaluation)
        yield evaluation.get_absolute_url()


def _examples(world):
    """Enough examples to search, a check, an input that they lack and a decision that is no option."""
    world.publish("answer", prompt("{{question}}"))
    examples_of(world.access, "answer").add([NewExample({"question": str(n)}, None) for n in range(11)])
    world.publish("answer", prompt("{{text}}"))
    replace_checks(world.access, "answer", Checks(contains=["Acme"]), None)
    world.publish("sorting", route())
    examples_of(world.access, "sorting").add([NewExample({"message": "charged"}, "billing")])
    world.publish("sorting", route(legal="court", delivery="parcel"))
    return "/r/support/answer/examples", "/r/support/sorting/examples"


def _drafts(world):
    edited = drafts.open_draft(world.access, "edited", content=prompt("One"))
    colleague = Access(Actor(user=User.objects.get(email="pat@acme.example")), world.registry)
    drafts.save_draft(colleague, edited, 1, prompt("Two"))
    discarded = [drafts.open_draft(world.access, name, content=prompt("Gone")) for name in ("tone", "taken")]
    paths = [
        f"{draft_url(edited)}/history/1",
        *map(draft_url, discarded),
        f"{draft_url(discarded[1])}/bring-back",
    ]
    for draft in discarded:
        drafts.discard_draft(world.access, draft)
    world.publish("taken", route())
    return paths


def bring_out(tab):
    """One form is offered only to a tab whose draft has been discarded under it."""
    if tab.form.get_attribute("data-when") == "discarded":
        for draft in Draft.objects.filter(pk=tab.page.url.rpartition("/")[2]):
            drafts.discard_draft(Access(OPERATOR, draft.entry.registry), draft)
        tab.form.wait_for()


def _plan(world, server, folder, monkeypatch):
    """An agent with an earlier version, a candidate that rolls out, and a plan that waits."""
    monkeypatch.setenv("IMPRINT_URL", server.url)
    monkeypatch.setenv("IMPRINT_API_KEY", world.key("admin", "ci"))
    project = Shell(folder / "advisor", server.url)
    project.release("first")
    project.prepare("second", words="Be brief.")
    project.activate("second", "stable", "percent:10")
    plan = project.run("prompt-plan", *project.terms("second", "stable", "percent:50"))
    return f"/plans/{plan['plan_digest']}"


def _imports(world, page):
    """A preview that offers to overrule what holds it back, and one that has."""
    sign_in(page, world.admin)
    for overruled in (False, True):
        page.goto("/r/support/-/import")
        page.locator("#files").set_input_files({"name": "new.md", "mimeType": "text/plain", "buffer": b"New"})
        page.get_by_role("button", name="Import 1 item").wait_for()
        upload = Upload.objects.latest("created_at")
        upload.overwrite = upload.accept_breaking = overruled
        upload.save()
        upload.outcomes.update(can_overwrite=True, can_accept_breaking=True)
        yield f"/r/support/-/import/{upload.pk}"
