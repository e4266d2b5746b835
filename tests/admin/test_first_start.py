import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.utils import timezone

from registry.accounts.models import OperatorLink, Organization, User
from registry.catalog.models import Registry, Version
from registry.onboarding.first_start import setup_path
from tests.admin.helpers import Visitor, chosen, command, setup_link, signed_in
from tests.support.world import Api

FORM = chosen(name="Admin", email=" Admin@Example.com", organization="Acme Ltd", samples="on")


def test_samples_resolve_and_render_with_the_first_key(db, client):
    welcome = client.post(setup_path(), FORM, follow=True)
    api = Api(re.search(r"imp_\w+", welcome.text)[0])
    assert "/api/v1/resolve/support/duplicate-charge@production" in welcome.text
    assert api.get("/resolve/acme-ltd/support/duplicate-charge@production").json()["version"] == "1.0.1"
    reply = api.post("/render", json={"ref": "support/reply", "inputs": {"history": [], "message": "Hi"}})
    assert "Write warmly" in reply.json()["messages"][0]["content"]
    assert api.get("/keys").status_code == 403
    assert User.objects.get().email == "admin@example.com"
    assert "no-store" in welcome["Cache-Control"]
    assert client.get("/welcome")["Location"] == "/"


def test_without_samples_the_curl_line_still_answers(db, client):
    welcome = client.post(setup_path(), FORM | {"samples": "", "organization": "名前"}, follow=True)
    assert "/api/v1/registries" in welcome.text
    assert Api(re.search(r"imp_\w+", welcome.text)[0]).get("/registries").json()["results"] == []
    assert Organization.objects.get().slug == "main"


def test_a_link_works_once_and_ends_the_others(db, client):
    first, second = setup_path(), setup_path()
    assert client.get("/setup/guess").status_code == 404
    assert client.post(first, FORM).status_code == 302
    for path in (first, second):
        assert client.post(path, FORM | {"email": "second@example.com"}).status_code == 404
    assert User.objects.count() == 1
    assert setup_path() is None


def test_a_link_expires(db, client):
    path = setup_path()
    OperatorLink.objects.update(expires_at=timezone.now())
    assert client.post(path, FORM).status_code == 404


@pytest.mark.parametrize(
    ("field", "fault"),
    [
        ("email", {"email": "admin"}),
        ("password", chosen("short")),
        ("password", chosen("password123")),
        ("repeated", {"repeated": "something else again"}),
        ("name", {"name": "a\0b"}),
    ],
)
def test_a_fault_is_explained_beside_its_field_and_the_link_stays_good(db, client, field, fault):
    path = setup_path()
    refused = client.post(path, FORM | fault)
    assert refused.status_code == 400
    assert f'id="id_{field}_error"' in refused.text
    assert 'value="Acme Ltd"' in refused.text
    assert not User.objects.exists()
    assert client.get(path).status_code == 200


def test_an_organization_from_the_command_line_gets_its_first_admin(db, client):
    command("create-organization", "acme")
    assert "support/duplicate-charge" in command("load-samples", "--organization", "acme")["entries"]
    path = setup_path()
    assert "Add sample content" not in client.get(path).text
    client.post(path, FORM | {"organization": "acme"})
    assert signed_in(client)
    assert Organization.objects.get().memberships.get().role == "admin"
    assert Api(User.objects.get()).get("/resolve/support/reply").status_code == 200


def test_samples_never_go_into_a_registry_that_exists(world):
    with pytest.raises(SystemExit):
        command("load-samples", "--organization", "acme")
    assert not Version.objects.exists()
    command("load-samples", "--organization", "acme", "--registry", "Demo")
    includes = Api(world.admin).get("/resolve/demo/reply").json()["content"]["includes"]
    assert includes[0]["ref"] == "demo/tone@1.0.0"


def test_of_people_on_two_servers_one_becomes_the_admin(start_server):
    servers = [start_server(), start_server()]

    def try_it(number):
        server = servers[number % 2]
        fields = FORM | {"email": f"admin-{number}@example.com", "organization": f"Team {number}"}
        return Visitor(server.url).submit(setup_link(server), fields).status_code

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(try_it, range(4))) == [302, 404, 404, 404]
    assert (User.objects.count(), Organization.objects.count(), Registry.objects.count()) == (1, 1, 1)
    assert "/setup/" not in start_server().output
