"""Against a real provider on loopback."""

import os
import subprocess
from urllib.parse import parse_qs, urlsplit
from uuid import uuid4

import httpx
import pytest
from oidc_provider_mock import run_server_in_thread
from playwright.sync_api import expect

from registry.accounts.models import User
from tests.admin.entra import Entra
from tests.admin.helpers import LOGIN, NEW_PASSWORD, Visitor, chosen, invitation, reset_path, signed_in
from tests.browser import check_accessibility
from tests.client.company_network import CompanyNetwork
from tests.support.server import MANAGE, free_port
from tests.support.world import World

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:authlib")

EDITOR = "editor@example.com"


def configured(issuer):
    return {
        "IMPRINT_OIDC_ISSUER": issuer,
        "IMPRINT_OIDC_CLIENT_ID": "imprint",
        "IMPRINT_OIDC_CLIENT_SECRET": "the client's secret",
        "IMPRINT_OIDC_NAME": "Acme ID",
        "IMPRINT_OIDC_TRUSTED_DOMAINS": "trusted.example, other.example",
    }


@pytest.fixture
def issuer(monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    with run_server_in_thread() as provider:
        yield f"http://127.0.0.1:{provider.server_port}"


@pytest.fixture
def server(start_server, issuer):
    return start_server(env=configured(issuer + "/"))


def known(issuer, subject, email, verified=True):
    claims = {"email": email, "email_verified": verified, "name": "Editor"}
    httpx.put(f"{issuer}/users/{subject}", json=claims, trust_env=False).raise_for_status()
    return {"sub": subject}


def callback(visitor, answer, **fields):
    authorize = visitor.submit("/accounts/oidc/login/", fields).headers["Location"]
    assert parse_qs(urlsplit(authorize).query)["code_challenge_method"] == ["S256"]
    return httpx.post(authorize, data=answer, trust_env=False).headers["Location"]


def through(server, answer, **fields):
    """Whether that signed someone in, and the page that they ended on."""
    visitor = Visitor(server.url)
    page = visitor.get(callback(visitor, answer, **fields), follow_redirects=True)
    assert page.status_code == 200
    return signed_in(visitor), page.text


def test_only_members_and_the_invited_get_in(world, server, issuer):
    world.person("former@example.com", member=None)
    path, before = invitation(world, EDITOR), User.objects.count()
    for answer, fields, cause in [
        (known(issuer, "a", "stranger@example.com"), {}, "is not a member"),
        (known(issuer, "b", "former@example.com"), {}, "is not a member"),
        (known(issuer, "c", "stranger@example.com"), {"next": path}, "is not a member"),
        (known(issuer, "d", world.admin.email, verified=False), {}, "has not verified"),
        (known(issuer, "e", EDITOR, verified="false"), {"next": path}, "has not verified"),
        (known(issuer, "f", EDITOR), {"next": "/invitations/guess"}, "has expired"),
        ({"action": "deny"}, {}, "cancelled"),
    ]:
        entered, page = through(server, answer, **fields)
        assert (entered, cause in page) == (False, True), answer
    assert User.objects.count() == before

    assert through(server, known(issuer, "g", "Editor@Example.com"), next=path, process="connect")[0]
    assert User.objects.get(email=EDITOR).memberships.get().organization == world.organization
    assert through(server, known(issuer, "g", "renamed@example.com"))[0]
    assert "another identity" in through(server, known(issuer, "h", EDITOR))[1]
    world.person("reader@trusted.example")
    assert through(server, known(issuer, "i", "reader@trusted.example", verified=False))[0]

    started_elsewhere, visitor = callback(Visitor(server.url), {"sub": "g"}), Visitor(server.url)
    visitor.get(started_elsewhere)
    assert not signed_in(visitor)


def test_the_owner_of_an_address_shuts_out_whoever_claimed_it_first(world, server, issuer):
    claimant = Visitor(server.url)
    claimant.submit(invitation(World("rival", "theirs"), EDITOR), chosen(name="Claimant"))
    assert signed_in(claimant)
    entered, page = through(server, known(issuer, "owner", EDITOR), next=invitation(world, EDITOR))
    assert (entered, "password no longer works" in page) == (True, True)
    assert User.objects.get(email=EDITOR).memberships.count() == 2
    assert not signed_in(claimant)
    assert claimant.sign_in(EDITOR, NEW_PASSWORD).status_code == 400

    # A password from the operator's link is the owner's own, so it stays.
    Visitor(server.url).submit(reset_path(EDITOR), chosen())
    assert through(server, known(issuer, "owner-again", EDITOR))[0]
    assert Visitor(server.url).sign_in(EDITOR, NEW_PASSWORD).status_code == 302


def test_the_same_subject_at_another_provider_is_someone_else(world, server, start_server, issuer):
    assert through(server, known(issuer, "1", world.admin.email))[0]
    with run_server_in_thread() as provider:
        other = f"http://127.0.0.1:{provider.server_port}"
        moved = start_server(env=configured(other))
        assert not through(moved, known(other, "1", "stranger@example.com"))[0]
        assert through(moved, known(other, "2", world.admin.email))[0]


@pytest.fixture
def entra():
    with Entra() as provider:
        yield provider


def through_entra(server, entra, token, userinfo=None, **fields):
    """Signs in as someone new, of whom the ID token and userinfo say this."""
    subject = uuid4().hex
    entra.token, entra.userinfo = {"sub": subject, **token}, {"sub": subject, **(userinfo or {})}
    visitor = Visitor(server.url)
    location = visitor.submit("/accounts/oidc/login/", fields).headers["Location"]
    if state := parse_qs(urlsplit(location).query).get("state"):
        location = f"/accounts/oidc/callback/?code=any&state={state[0]}"
    page = visitor.get(location, follow_redirects=True)
    assert page.status_code == 200
    return signed_in(visitor), page.text


def test_the_address_may_come_from_the_id_token_if_it_is_verified(world, start_server, entra):
    server, admin = start_server(env=configured(entra.issuer)), world.admin.email
    world.person("reader@trusted.example")
    verified = {"email_verified": True, "xms_edov": True}
    for token, userinfo, cause in [
        ({"email": admin}, {}, "has not verified"),
        ({"email": admin}, {"email_verified": True}, "has not verified"),
        ({"email": "own@example.com", **verified}, {"email": admin}, "has not verified"),
        ({"email": "reader@trusted.example", "xms_edov": False}, {}, "has not verified"),
        ({"preferred_username": "reader@trusted.example"}, {}, "did not give your email address"),
        ({"email": admin, **verified}, {"sub": "someone-else"}, "Acme ID failed"),
    ]:
        entered, page = through_entra(server, entra, token, userinfo)
        assert (entered, cause in page) == (False, True), (token, userinfo)

    assert through_entra(server, entra, {"email": "Reader@Trusted.example"}, {"email": None})[0]
    assert through_entra(server, entra, {"email": admin, "xms_edov": True}, {"email": admin})[0]
    invited = {"email": EDITOR, "xms_edov": True}
    assert through_entra(server, entra, invited, {"name": "Edith"}, next=invitation(world, EDITOR))[0]
    assert User.objects.get(email=EDITOR).name == "Edith"


def test_the_issuer_of_every_tenant_is_explained(world, start_server, entra):
    server = start_server(env=configured(f"{entra.url}/common/v2.0"))
    entra.issuer = entra.url + "/{tenantid}/v2.0"
    entered, page = through_entra(server, entra, {"email": world.admin.email, "xms_edov": True})
    assert (entered, "own tenant’s ID in IMPRINT_OIDC_ISSUER" in page) == (False, True)


@pytest.mark.parametrize("proxy_host", ["127.0.0.1", "localhost"])
def test_a_company_proxy_and_its_certificate_are_used(world, start_server, entra, tmp_path, proxy_host):
    with CompanyNetwork(entra.url, tmp_path, proxy_host) as network:
        entra.url, entra.issuer = network.url("https"), network.url("https") + "/tenant/v2.0"
        env, token = configured(entra.issuer) | network.env, {"email": world.admin.email, "xms_edov": True}
        assert not through_entra(start_server(env=env | {"SSL_CERT_FILE": ""}), entra, token)[0]
        assert through_entra(start_server(env=env), entra, token)[0]


def test_a_provider_that_is_down_is_explained_and_passwords_still_work(world, start_server):
    server = start_server(env=configured(f"http://127.0.0.1:{free_port()}"))
    visitor = Visitor(server.url)
    assert visitor.submit("/accounts/oidc/login/", {}).headers["Location"] == LOGIN
    assert "Signing in with Acme ID failed" in visitor.get(LOGIN).text
    assert "ConnectionError" in server.output
    assert "the client's secret" not in server.output
    assert visitor.sign_in(world.admin.email).status_code == 302


@pytest.mark.slow
def test_the_tables_do_not_depend_on_the_provider(tmp_path):
    def migrations(env):
        env = os.environ | {"IMPRINT_DATA": str(tmp_path), "DATABASE_URL": ""} | env
        return subprocess.run([*MANAGE, "showmigrations", "--plan"], env=env, capture_output=True, text=True)

    with_provider = migrations(configured("https://id.example.com")).stdout
    assert "socialaccount" in with_provider
    assert with_provider == migrations({}).stdout
    assert (
        "needs IMPRINT_OIDC_CLIENT_ID" in migrations({"IMPRINT_OIDC_ISSUER": "https://id.example.com"}).stderr
    )
    assert "own tenant" in migrations(configured("https://id.example.com/{tenantid}/v2.0")).stderr
    assert "must start with https" in migrations(configured("http://id.example.com")).stderr


def test_joining_in_a_browser(world, server, issuer, new_page):
    new_page.origins.add(issuer)
    page = new_page()
    answer = known(issuer, "editor", EDITOR)

    def authorize(route):
        # The provider's own page loads styles from the internet, so its form is sent without showing it.
        target = route.fetch(max_redirects=0).headers["location"]
        back = httpx.post(target, data=answer, trust_env=False).headers["Location"]
        route.fulfill(status=302, headers={"Location": back})

    page.route("**/accounts/oidc/login/", authorize)
    page.goto(LOGIN)
    check_accessibility(page)
    page.goto(invitation(world, EDITOR))
    page.get_by_role("button", name="Continue with Acme ID").click()
    expect(page.get_by_label("Account menu")).to_be_visible()
    page.goto("/account")
    expect(page.get_by_text("You sign in with Acme ID")).to_be_visible()
