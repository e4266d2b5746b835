from datetime import timedelta

import pytest
from django.contrib.auth.hashers import make_password
from django.db.models import F
from django.test import Client

from registry.accounts import attempts
from registry.accounts.models import Attempt, User
from registry.accounts.organizations import admit
from tests.admin.helpers import LOGIN, NEW_PASSWORD, can_sign_in, chosen, client_of, reset_path, signed_in
from tests.support.world import OPERATOR, PASSWORD, World

ADMIN = "admin@acme.example"


@pytest.fixture(autouse=True)
def people(world, quick_hashes):
    world.person("editor@example.com")
    User.objects.update(password=make_password(PASSWORD))
    world.admin.refresh_from_db()


def attempt(email=ADMIN, password="wrong", peer="192.0.2.1", forwarded=None, client=None):
    headers = {"X-Forwarded-For": forwarded} if forwarded else {}
    fields = {"login": email, "password": password}
    return (client or Client()).post(LOGIN, fields, REMOTE_ADDR=peer, headers=headers).status_code


@pytest.mark.parametrize(
    ("asked", "reached"),
    [
        ("/r/support?q=1", "/r/support?q=1"),
        ("", "/"),
        ("https://elsewhere.example/", "/"),
        ("//elsewhere.example", "/"),
        ("/\\elsewhere.example", "/"),
        ("word", "/"),
        ("/a\nb", "/a%0Ab"),
    ],
)
def test_signing_in_leads_only_to_this_server(client, asked, reached):
    answer = client.post(LOGIN, {"login": " Admin@ACME.example ", "password": PASSWORD, "next": asked})
    assert answer["Location"] == reached
    assert signed_in(client)
    assert client.get("/accounts/logout/").status_code == 405
    client.post("/accounts/logout/")
    assert not signed_in(client)


@pytest.mark.parametrize("email", [ADMIN, "nobody@example.com"])
def test_a_refusal_keeps_the_address_and_does_not_say_whether_it_is_known(client, email):
    refused = client.post(LOGIN, {"login": email, "password": "wrong"})
    assert refused.status_code == 400
    assert "The address or the password is wrong." in refused.text
    assert f'value="{email}"' in refused.text


@pytest.mark.parametrize("path", ["signup/", "email/", "password/reset/", "3rdparty/", "oidc/callback/"])
def test_there_is_no_other_way_in(client, path):
    assert client.get(f"/accounts/{path}").status_code == 404


def test_a_guesser_is_stopped_and_the_owner_is_not():
    tries = [attempt(ADMIN.upper(), forwarded=f"198.51.100.{n}") for n in range(40)]
    assert tries == [400] * 5 + [429] * 35
    assert attempt(password=PASSWORD) == 429
    assert attempt(password=PASSWORD, peer="192.0.2.2") == 302
    assert attempt("editor@example.com", PASSWORD) == 302
    Attempt.objects.update(time=F("time") - timedelta(minutes=attempts.WINDOW_MINUTES))
    assert attempt(password=PASSWORD) == 302


def test_right_passwords_use_up_nothing_and_give_nothing_back():
    assert {attempt(password=PASSWORD) for _ in range(8)} == {302}
    assert {attempt() for _ in range(4)} == {400}
    assert [attempt(password=PASSWORD), attempt(), attempt()] == [302, 400, 429]


@pytest.mark.parametrize(
    ("proxies", "header"),
    [
        (1, "198.51.100.{n}, {client}"),
        (1, "{client}:4{n}"),
        (2, "198.51.100.{n}, {client}, 10.0.0.1"),
        (1, "::ffff:{client}"),
    ],
)
def test_behind_a_proxy_one_network_cannot_try_every_account_or_lock_others_out(settings, proxies, header):
    settings.PROXIES = proxies
    tries = [
        attempt(f"{n}@example.com", forwarded=header.format(n=n, client="203.0.113.1")) for n in range(32)
    ]
    assert tries == [400] * 30 + [429] * 2
    assert attempt(password=PASSWORD, forwarded=header.format(n=0, client="203.0.113.2")) == 302


def test_an_ipv6_network_counts_as_one():
    assert [attempt(peer=f"2001:db8::{n}") for n in range(6)][-1] == 429


def test_a_proxy_that_names_no_client_does_not_let_one_lock_all_out(settings):
    settings.PROXIES = 1
    for n in range(40):
        attempt(f"{n}@example.com")
    assert attempt(password=PASSWORD) == 302


def test_guesses_from_many_networks_stop_and_a_known_browser_still_gets_in(settings, client):
    settings.PROXIES = 1
    attempt(password=PASSWORD, client=client)
    client.post("/accounts/logout/")
    stranger = Client()
    attempt("editor@example.com", PASSWORD, client=stranger)
    assert [attempt(forwarded=f"198.51.100.{n}", client=stranger) for n in range(21)] == [400] * 20 + [429]
    assert attempt(password=PASSWORD, client=client) == 302
    assert [attempt(client=client) for _ in range(11)] == [400] * 10 + [429]


def test_changing_the_password_takes_the_old_one_and_ends_other_sessions(world):
    here, elsewhere = client_of(world.admin), client_of(world.admin)
    refused = here.post("/account", chosen(do="change_password", current="wrong"))
    assert (refused.status_code, "change_password-current_error" in refused.text) == (400, True)
    assert signed_in(elsewhere)
    here.post("/account", chosen(do="change_password", current=PASSWORD))
    assert (signed_in(here), signed_in(elsewhere)) == (True, False)
    assert (can_sign_in(ADMIN), can_sign_in(ADMIN, NEW_PASSWORD)) == (False, True)


def test_the_current_password_cannot_be_guessed_from_an_open_session(world):
    client = client_of(world.admin)
    for _ in range(5):
        client.post("/account", chosen(do="change_password", current="wrong"))
    assert "Too many" in client.post("/account", chosen(do="change_password", current=PASSWORD)).text


def test_a_reset_link_works_once_and_ends_sessions(world, client):
    elsewhere, replaced = client_of(world.admin), reset_path(ADMIN)
    path = reset_path(" Admin@acme.example")
    assert client.get(replaced).status_code == 404
    assert client.post(path, chosen("short")).status_code == 400
    assert client.post(path.replace("reset", "setup"), chosen()).status_code == 404
    client.post(path, chosen())
    assert (signed_in(client), signed_in(elsewhere)) == (True, False)
    assert client.post(path, chosen("yet another passphrase")).status_code == 404
    assert can_sign_in(ADMIN, NEW_PASSWORD)
    with pytest.raises(SystemExit):
        reset_path("nobody@example.com")


def test_a_reset_ends_the_lock_out_in_every_browser(client):
    assert {attempt(peer=f"192.0.2.{n // 5 + 1}") for n in range(20)} == {400}
    assert attempt(password=PASSWORD) == 429
    client.post(reset_path(ADMIN), chosen())
    assert attempt(password=NEW_PASSWORD) == 302


def test_changing_the_password_ends_an_unused_reset_link(world, client):
    path = reset_path(ADMIN)
    client_of(world.admin).post("/account", chosen(do="change_password", current=PASSWORD))
    assert client.post(path, chosen("yet another passphrase")).status_code == 404
    assert can_sign_in(ADMIN, NEW_PASSWORD)


def test_renaming_switching_and_leaving(world):
    client, rival = client_of(world.admin), World("rival", "theirs")
    assert client.post("/account/organization", {"organization": "rival"}).status_code == 403
    admit(OPERATOR, rival.organization, world.admin, "member")
    client.post("/account/organization", {"organization": "rival"})
    assert client.get("/api/v1/organization").json()["slug"] == "rival"
    assert "needs an admin" in client.post("/account", {"do": "leave", "organization": "acme"}).text
    client.post("/account", {"do": "leave", "organization": "rival"})
    assert client.get("/api/v1/organization").json()["slug"] == "acme"
    client.post("/account", {"do": "rename", "name": "Night shift"})
    assert User.objects.get(email=ADMIN).name == "Night shift"
