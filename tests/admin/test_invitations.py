from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.test import Client
from django.utils import timezone

from registry.accounts.models import Invitation, User
from tests.admin.helpers import (
    NEW_PASSWORD,
    can_sign_in,
    chosen,
    client_of,
    command,
    invitation,
    reset_path,
    signed_in,
)
from tests.support.world import Api, World

EDITOR = "editor@example.com"


def organizations_of(email):
    return sorted(User.objects.get(email=email).memberships.values_list("organization__slug", flat=True))


def test_the_operators_link_makes_a_member_once(world, client):
    path = urlsplit(
        command("invite", "Editor@example.com", "--organization", "acme", "--role", "releaser")["link"]
    ).path
    assert client.post(path, chosen("short", name="Editor")).status_code == 400
    client.post(path, chosen(name="Editor", email="someone-else@example.com"))
    assert signed_in(client)
    assert User.objects.get(email=EDITOR).memberships.get().role == "releaser"
    assert Client().post(path, chosen(name="Again")).status_code == 404
    with pytest.raises(SystemExit):
        command("invite", "no address", "--organization", "acme")


def test_a_link_that_is_replaced_cancelled_or_expired_is_gone(world, client):
    replaced, cancelled = invitation(world, EDITOR), invitation(world, EDITOR)
    client_of(world.admin).post(
        "/o/acme/members", {"do": "cancel", "invitation": Invitation.objects.get().pk}
    )
    assert [client.get(path).status_code for path in (replaced, cancelled)] == [404, 404]
    expired = invitation(world, EDITOR)
    Invitation.objects.update(expires_at=timezone.now())
    assert client.post(expired, chosen(name="Editor")).status_code == 404


def test_an_admin_who_holds_the_link_cannot_get_into_an_existing_account(world, client):
    editor, rival = world.person(EDITOR), World("rival", "theirs")
    path = invitation(rival, EDITOR)
    assert client.post(path, chosen(name="Changed")).status_code == 400
    assert client_of(rival.admin).post(path, chosen(name="Changed")).status_code == 403
    assert not signed_in(client)
    assert User.objects.get(email=EDITOR).password == editor.password
    assert organizations_of(EDITOR) == ["acme"]

    own = client_of(editor)
    own.get(path)
    assert organizations_of(EDITOR) == ["acme"]
    own.post(path)
    assert organizations_of(EDITOR) == ["acme", "rival"]


def test_claiming_an_address_first_gives_nothing_in_another_organization(world):
    rival, claimant, owner = World("rival", "theirs"), Client(), Client()
    pending = invitation(world, EDITOR)
    claimant.post(invitation(rival, EDITOR), chosen(name="Claimant"))
    assert organizations_of(EDITOR) == ["rival"]
    assert claimant.get("/api/v1/registries/support/entries").status_code == 403

    assert "reset link" in owner.get(pending).text
    owner.post(reset_path(EDITOR), chosen("the owner’s own passphrase"))
    owner.post(pending)
    assert organizations_of(EDITOR) == ["acme", "rival"]
    assert not signed_in(claimant)
    assert not can_sign_in(EDITOR, NEW_PASSWORD)


def test_an_invitation_ends_with_the_key_that_made_it(world):
    end = timezone.now() + timedelta(hours=1)
    Api(world.key(expires_at=end)).post("/invitations", json={"email": "new@example.com"})
    assert world.organization.invitations.get().expires_at == end
