"""Organizations, people and keys for a test, made through the functions that the product uses."""

import json
from functools import cache
from pathlib import Path

import pytest
from django.contrib.auth.hashers import make_password
from django.test import Client

from registry.accounts import keys, organizations
from registry.accounts.actors import Actor
from registry.accounts.models import User
from registry.catalog import grants, publishing, registries
from registry.catalog.access import access_registry

OPERATOR = Actor(operator=True)
PASSWORD = "a long enough passphrase"

PUBLIC_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
needs_public_data = pytest.mark.skipif(
    not PUBLIC_DATA.is_dir(), reason="the public data is not beside the checkout"
)


def prompt(template, **more):
    return {"type": "prompt", "template": template, **more}


def choice(*values, **more):
    return {
        "type": "decision",
        "kind": "choice",
        "instructions": "Which team should take this message?",
        "inputs": {"message": {"type": "string"}},
        "options": [{"value": value, "description": f"All about {value}."} for value in values],
        **more,
    }


@cache
def _password_hash():
    return make_password(PASSWORD)


class World:
    """An organization with one private registry, and an admin of both."""

    def __init__(self, organization="acme", registry="support"):
        self.organization = organizations.create_organization(OPERATOR, organization)
        self.admin = self.person(f"admin@{organization}.example", member="admin")
        self.access = self.add_registry(registry)
        self.registry = self.access.registry

    def add_registry(self, slug, visibility="private"):
        """Returns the admin's access to it."""
        return registries.create_registry(Actor(user=self.admin), self.organization, slug, visibility)

    def person(self, email, member="member", grant=None):
        """`member` is their role in the organization, or None; `grant` is their role in the registry."""
        name = email.partition("@")[0].replace("-", " ").capitalize()
        user = User.objects.create(email=email, name=name, password=_password_hash())
        if member:
            organizations.admit(OPERATOR, self.organization, user, member)
        if grant:
            grants.give_grant(self.access, email, grant)
        return user

    def key(self, scope="admin", name=None, **limits):
        """Returns the secret."""
        return keys.create_key(OPERATOR, self.organization, name or scope, scope, **limits)[1]

    def publish(self, name, content, number=None, registry=None, **options):
        """Text stands for a prompt of that text. Returns the version."""
        access = access_registry(Actor(user=self.admin), registry) if registry else self.access
        content = prompt(content) if isinstance(content, str) else content
        return publishing.publish(access, name, content, number, **options).version


class Api:
    """Calls /api/v1 within this process, as a key's holder, a person or nobody."""

    def __init__(self, who=None):
        self.client = Client(headers={"Authorization": f"Bearer {who}"} if isinstance(who, str) else {})
        if isinstance(who, User):
            self.client.force_login(who)

    def request(self, method, path, json=None, content=b"", headers=None):
        body = content if json is None else _dumps(json)
        return self.client.generic(method, f"/api/v1{path}", body, "application/json", headers=headers)

    def __getattr__(self, method):
        return lambda path, **options: self.request(method.upper(), path, **options)


_dumps = json.dumps
