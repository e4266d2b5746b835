"""Pages follow the API's rules of access, with the same status codes."""

import pytest
from django.test import Client

from registry.catalog import registries
from registry.catalog.models import Draft, Label, Version, Withdrawal
from tests.admin.helpers import client_of
from tests.pages.scenery import furnish
from tests.support.world import World

ROLES = ["public", "reader", "editor", "publisher"]
NEEDS = {
    "reader": ["callers"],
    "editor": ["new entry", "unpublished", "details", "new draft", "editor", "review"],
    "publisher": ["move label", "remove label", "withdraw", "restore"],
}


def needed_role(page):
    words = {page, *page.split()} - {"withdrawn"}
    return next((role for role, pages in NEEDS.items() if words & set(pages)), "public")


def in_registry(pages):
    return {name: path for name, path in pages.items() if path.startswith("/r/")}


@pytest.mark.parametrize("role", ROLES)
def test_each_role_opens_its_pages_and_no_others(world, role):
    pages = in_registry(furnish(world))
    registries.update_registry(world.access, visibility="public")
    client = client_of(world.person("someone@example.com", grant=role) if role != "public" else None)
    for name, path in pages.items():
        allowed = ROLES.index(role) >= ROLES.index(needed_role(name))
        refusal = 404 if name == "unpublished" else 403
        assert client.get(path).status_code == (200 if allowed else refusal), name


@pytest.mark.parametrize("who", ["anonymous", "member", "outsider"])
def test_a_private_registry_answers_the_same_bytes_on_every_path(world, who):
    paths = [
        *in_registry(furnish(world)).values(),
        "/r/support/nothing@^9",
        "/r/support/a/b/c",
        "/r/support/",
    ]
    users = {
        "anonymous": None,
        "member": world.person("member@example.com"),
        "outsider": World("b", "b").admin,
    }
    client = client_of(users[who])
    answers = {(answer.status_code, answer.content) for answer in map(client.get, paths)}
    [(status, body)] = answers
    assert status == 403
    assert b"Sign in" in body


def test_the_public_sees_no_draft_caller_or_address(world):
    pages = furnish(world)
    registries.update_registry(world.access, visibility="public")
    for name, path in pages.items():
        answer = Client().get(path)
        for secret in ("/drafts/", "@acme.example", "unpublished</a>", "Who uses", "Back to 1.0.0"):
            assert secret not in answer.text, name
    draft = Draft.objects.filter(entry__name="advisor").get()
    assert Client().get(f"/r/support/advisor/compare?to=draft:{draft.pk}").status_code == 403


def test_home_and_search_show_only_what_may_be_read(world):
    world.publish("secret-plan", "The hidden words.")
    outsider = client_of(world.person("member@example.com"))
    for path in ("/", "/search?q=hidden"):
        assert "secret-plan" in client_of(world.admin).get(path).text
        assert "secret-plan" not in outsider.get(path).text
    assert Client().get("/").url == "/accounts/login/"


@pytest.mark.parametrize(
    "path, status",
    [
        ("/r/nowhere", 404),
        ("/r/support/nothing", 404),
        ("/r/support/tone@9.0.0", 404),
        ("/r/support/tone@^^", 400),
        ("/r/support/tone@%5E1", 200),
        ("/r/support/tone@>=1 <2", 200),
        ("/r/Support/Tone", 200),
        ("/r/support/tone/elsewhere", 404),
        ("/r/support/tone/drafts/not-an-id", 404),
        ("/r/support/tone/compare?from=draft:x", 404),
        ("/r/support/tone/labels/remove", 400),
        ("/r/support?page=99999999999999999999&sort=x&type=y", 200),
        ("/search?q=(*[\\", 200),
    ],
)
def test_addresses(world, path, status):
    world.publish("tone", "Be brief.")
    assert client_of(world.admin).get(path).status_code == status


def test_an_editor_changes_nothing_that_takes_a_publisher(world):
    pages = furnish(world)
    client = client_of(world.person("editor@example.com", grant="editor"))

    def state():
        return [list(model.objects.values()) for model in (Version, Label, Withdrawal, Draft)]

    before = state()
    fields = {"label": "production", "version": "4.0.0", "reason": "Because.", "revision": 1}
    for name in ("review", "move label", "remove label", "withdraw", "restore"):
        assert client.post(pages[name], fields).status_code == 403, name
    assert state() == before
