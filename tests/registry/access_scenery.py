"""Everybody in the access table, and one of everything that its paths name."""

import base64
import json

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from registry.accounts import invitations, teams
from registry.accounts.models import ApiKey
from registry.catalog import grants, labels, registries
from tests.admin.helpers import client_of, reset_path
from tests.decisions.schemas import reported, route
from tests.registry.access_table import GRANTED, KEYS
from tests.support.world import OPERATOR, Api, World, prompt

E = "/registries/support/entries"


class Caller:
    def __init__(self, who):
        self.key = who if isinstance(who, str) else None
        self.client = Client() if self.key else client_of(who)

    def send(self, method, path, body=None):
        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        if self.key and path.startswith("/api/public/"):
            headers["Authorization"] = f"Basic {base64.b64encode(f'support:{self.key}'.encode()).decode()}"
        data = "" if body is None else json.dumps(body)
        return self.client.generic(method, path, data, "application/json", headers=headers)


def make_cast(world):
    """A key's secret, a person or None, by the names that the table uses."""
    rival, acme = World("rival", "theirs"), world.organization
    world.add_registry("elsewhere")
    for text in ("Hi", "Hello"):
        world.publish("greeting", text)
    for label in ("staging", "production"):
        labels.move_label(world.access, "greeting", label, "1.0.0")
    registries.update_registry(world.access, protected_labels=["production"])
    world.person("spare@acme.example")
    cast = {name: world.key(name.split()[0]) for name in KEYS}
    cast |= {name: world.person(f"{name[:8]}@acme.example", grant=name.split()[-1]) for name in GRANTED}
    cast |= {
        "key for elsewhere": world.key(registries=["elsewhere"]),
        "member": world.person("member@acme.example"),
        "releaser": world.person("releaser@acme.example", "releaser"),
        "organization admin": world.person("owner@acme.example", "admin"),
        "team editor": world.person("writer@acme.example"),
        "anonymous": None,
        "stranger": world.person("stranger@example.com", member=None),
        "rival admin": rival.admin,
        "rival key": rival.key(),
    }
    teams.create_team(OPERATOR, acme, "writers")
    teams.set_team_member(OPERATOR, acme, "writers", "writer@acme.example", True)
    grants.give_grant(world.access, "writers", "editor")
    return cast


def furnish_organization(world):
    world.key("read", "spare", registries=["elsewhere"])
    invitation, link = invitations.invite(OPERATOR, world.organization, "invited@acme.example", "member")
    return {
        "key": ApiKey.objects.get(name="spare").pk,
        "invitation": invitation.pk,
        "invitation_link": link,
        "reset_link": reset_path("spare@acme.example"),
    }


def furnish_registry(world, cast):
    api = Api(cast["admin key"])
    world.publish("greeting", "Hey")
    api.put(f"{E}/greeting/versions/1.0.2/withdrawal", json={"reason": "Rude"})
    discarded = api.post(f"{E}/greeting/drafts", json={"content": prompt("Gone")}).json()["id"]
    api.delete(f"/drafts/{discarded}")
    draft = api.post(f"{E}/greeting/drafts", json={"content": prompt("Draft")}).json()["id"]
    Api(cast["editor"]).patch(f"/drafts/{draft}", json={"revision": 1, "content": prompt("Second draft")})
    schema, case = world.publish("triage", route()), {"inputs": {"message": "A refund"}}
    api.post(f"{E}/triage/examples", json={"examples": [case]})
    schema_draft = api.post(f"{E}/triage/drafts", json={"content": route(billing="a", delivery="b")}).json()
    upload = {"files": SimpleUploadedFile("new.md", b"New")}
    return {
        "draft": draft,
        "discarded": discarded,
        "schema_draft": schema_draft["id"],
        "example": api.get(f"{E}/triage/examples").json()["results"][0]["id"],
        "evaluation": api.post(f"{E}/triage/evaluations", json={"candidate": "1.0.0"}).json()["id"],
        "decision": api.post("/decisions", json={"schema": "support/triage", **case}).json()["id"],
        "reported": {"decisions": [reported(schema, "ours")]},
        "upload": client_of(cast["publisher"]).post("/r/support/-/import", upload).url.rpartition("/")[2],
    }


def furnish_agent(project):
    """A stable release, a run of it, a candidate that rolls out, and plans to take that further."""
    stable = project.release("one")
    project.admit("first")
    candidate = project.prepare("two", words="Be brief.")
    project.activate("two", "stable", "percent:10")
    digest = project.submit("two", "stable", "percent:50").rpartition("/")[2]
    package = {"package": project.read("two.json")}
    terms = {"baselineDigest": stable, "report": project.read("two-report.json"), "rollout": "percent:50"}
    project.run("deploy", "plan", "--json")
    return {
        "plan_digest": digest,
        "package": package,
        "plan": package | terms,
        "activation": terms | {"candidateDigest": candidate, "approve": digest, "approver": "reviewer"},
        "deployment": {"plan": project.read("deploy-plan.json")},
    }
