import json
import re
from io import StringIO
from urllib.parse import urlsplit

import httpx
from django.core.management import call_command
from django.test import Client

from registry.accounts.actors import Actor
from registry.accounts.invitations import invite
from tests.support.world import PASSWORD

LOGIN = "/accounts/login/"
NEW_PASSWORD = "quite another passphrase"


def client_of(user):
    client = Client()
    if user:
        client.force_login(user)
    return client


def signed_in(client):
    return client.get("/account").status_code == 200


def can_sign_in(email, password=PASSWORD):
    return Client().post(LOGIN, {"login": email, "password": password}).status_code == 302


def chosen(password=NEW_PASSWORD, **fields):
    return {"password": password, "repeated": password, **fields}


def invitation(world, email, role="member"):
    return invite(Actor(user=world.admin), world.organization, email, role)[1]


def command(*arguments):
    printed = StringIO()
    call_command(*arguments, stdout=printed)
    return json.loads(printed.getvalue())


def reset_path(email):
    return urlsplit(command("reset-link", email)["link"]).path


def setup_link(server):
    return re.search(r"http\S+/setup/\w+", server.output)[0]


class Visitor(httpx.Client):
    """Someone who fills in the forms of a real server."""

    def __init__(self, url, **options):
        super().__init__(base_url=url, **{"timeout": 60, "trust_env": False, "verify": False, **options})

    def submit(self, path, fields, headers=None):
        if "csrftoken" not in self.cookies:
            self.get(LOGIN)
        return self.post(
            path, data={"csrfmiddlewaretoken": self.cookies["csrftoken"], **fields}, headers=headers
        )

    def sign_in(self, email, password=PASSWORD, headers=None):
        return self.submit(LOGIN, {"login": email, "password": password}, headers)
