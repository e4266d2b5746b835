"""What ends as the side effect of something else is in the audit trail too."""

from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from registry.accounts import audit_log
from registry.accounts.models import ApiKey, Invitation
from registry.events.models import AuditRecord
from tests.admin.helpers import chosen, client_of, invitation, reset_path
from tests.support.world import PASSWORD, Api

EDITOR = "editor@example.com"


def trail(api, action, path="/audit"):
    records = api.get(f"{path}?action={action}").json()["results"]
    return [(each["target"], each["detail"]) for each in reversed(records)]


@pytest.fixture
def in_a_team(world, api):
    world.person(EDITOR, grant="editor")
    api.post("/teams", json={"slug": "leads"})
    api.put(f"/teams/leads/members/{EDITOR}")
    api.put("/registries/support/grants/leads", json={"role": "publisher"})


def test_grants_that_end_with_a_member(api, in_a_team):
    api.delete(f"/members/{EDITOR}")
    assert trail(api, "grant.removed", "/registries/support/audit") == [
        (EDITOR, {"role": "editor", "reason": "they left the organization"})
    ]
    assert trail(api, "team.left") == [("leads", {"person": EDITOR})]


def test_grants_that_end_with_a_team(api, in_a_team):
    api.delete("/teams/leads")
    assert trail(api, "grant.removed", "/registries/support/audit") == [
        ("leads", {"role": "publisher", "reason": "the team was deleted"})
    ]
    assert trail(api, "team.deleted") == [("leads", {"members": [EDITOR]})]


def test_invitations_that_end_with_a_new_link_a_key_or_a_role(world, api):
    invitation(world, "a@example.com"), invitation(world, "a@example.com")
    key = api.post("/keys", json={"name": "inviter", "scope": "admin"}).json()
    Api(key["key"]).post("/invitations", json={"email": "b@example.com"})
    api.delete(f"/keys/{key['id']}")
    world.person(EDITOR, member="admin")
    api.put(f"/members/{world.admin.email}", json={"role": "member"})
    assert [(email, detail["reason"]) for email, detail in trail(api, "invitation.cancelled")] == [
        ("a@example.com", "a new link replaces it"),
        ("b@example.com", "the key that made it was revoked"),
        ("a@example.com", "admin@acme.example lost the admin role"),
    ]


def test_an_expiry_is_recorded_when_it_is_set_and_once_when_it_comes(world, api):
    for name in ("gateway", "revoked"):
        made = api.post("/keys", json={"name": name, "scope": "read", "expiresAt": "2099-01-31"}).json()
    api.delete(f"/keys/{made['id']}")
    invitation(world, EDITOR)
    assert trail(api, "key.created")[-1][1]["expiresAt"] == "2099-01-31T00:00:00+00:00"
    assert trail(api, "key.expired") == []

    end = timezone.now().replace(microsecond=0) - timedelta(hours=3)
    for model in (ApiKey, Invitation):
        model.objects.exclude(expires_at=None).update(expires_at=end)
    [record] = api.get("/audit?action=key.expired").json()["results"]
    assert (record["target"], record["actor"]) == ("gateway", "Imprint")
    assert datetime.fromisoformat(record["time"]) == end
    audit_log.record_expiries()
    assert (len(trail(api, "key.expired")), trail(api, "invitation.expired")) == (1, [(EDITOR, {})])


def test_changes_to_an_account(world):
    client = client_of(world.admin)
    client.post("/account", {"do": "rename", "name": "Night shift"})
    reset_path(world.admin.email)
    client.post("/account", chosen(do="change_password", current=PASSWORD))
    assert list(AuditRecord.objects.order_by("-id").values_list("action", flat=True)[:3]) == [
        "member.password_changed",
        "member.reset_link_made",
        "member.renamed",
    ]


def test_a_changed_setting_shows_both_values(world, api):
    for labels in (["production"], []):
        api.patch("/registries/support", json={"protectedLabels": labels})
    api.patch("/organization", json={"separateApprover": True})
    page = client_of(world.admin).get("/o/acme/audit").text
    assert "production → none" in page and "no → yes" in page
