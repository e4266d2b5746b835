"""Tells the scheduler whose a request is. This is not authentication, and decides nobody's rights.

A credential counts only once the database knows it, or a flood could make up a new one for each request.
"""

import base64
import time
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.backends.db import SessionStore
from django.http.cookie import parse_cookie

from imprint_client.errors import Unauthorized
from registry.accounts.actors import authenticate
from registry.accounts.models import Membership
from registry.addresses import network
from registry.database.threads import in_thread
from registry.server.pool import working_for
from registry.server.scheduler import ANONYMOUS, KNOWN, Caller

REMEMBER_SECONDS = 60

_READING = ("GET", "HEAD")
_PROBES = ("/healthz", "/metrics")
# These take a body, and still never wait for the writers' lock.
_POSTS_THAT_READ = ("/api/v1/resolve", "/api/v1/render", "/api/v1/decisions")


def changes(scope: Any) -> bool:
    return scope.method not in _READING and scope.path not in _POSTS_THAT_READ


class CallerDirectory:
    def __init__(self) -> None:
        self._keys: dict[str, Caller] = {}
        self._sessions: dict[str, Caller] = {}
        self._forget_at = 0.0

    async def identify(self, scope: Any) -> Caller:
        # These need no credential, and must not wait behind an anonymous flood.
        if scope.path in _PROBES and scope.method in _READING:
            return Caller("probes", _network(scope), ANONYMOUS)
        if scope.path.startswith("/static/") and scope.method in _READING:
            return Caller("static files", _network(scope), ANONYMOUS)
        if (now := time.monotonic()) > self._forget_at:
            self._keys, self._sessions, self._forget_at = {}, {}, now + REMEMBER_SECONDS
        secret, session = _secret(scope.headers), _session(scope.headers)
        caller = self._remembered(secret, session)
        if caller is None and (secret or session):
            working_for.set((Caller("newcomers", _network(scope), KNOWN), False))
            caller = await in_thread(self._look_up, secret, session)
        return caller or Caller("anonymous", _network(scope), ANONYMOUS)

    def _remembered(self, secret: str, session: str) -> Caller | None:
        return self._keys.get(secret) or self._sessions.get(session)

    def _look_up(self, secret: str, session: str) -> Caller | None:
        # Another request may have asked while this one waited.
        if caller := self._remembered(secret, session):
            return caller
        with suppress(Unauthorized):
            if secret and (key := authenticate(secret).key):
                caller = Caller(f"organization {key.organization_id}", f"key {key.pk}", KNOWN)
                return self._keys.setdefault(secret, caller)
        if session and (person := SessionStore(session).get(SESSION_KEY)):
            first = Membership.objects.filter(user_id=person).order_by("pk").first()
            group = f"organization {first.organization_id}" if first else "guests"
            return self._sessions.setdefault(session, Caller(group, f"person {person}", KNOWN))
        return None


def _secret(headers: Any) -> str:
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        try:
            secret = base64.b64decode(secret).decode().partition(":")[2]
        except ValueError:
            return ""
    return secret.strip()


def _session(headers: Any) -> str:
    cookies = headers.get("cookie")
    session = parse_cookie(cookies).get(settings.SESSION_COOKIE_NAME, "") if cookies else ""
    return session if session.isalnum() else ""


def _network(scope: Any) -> str:
    # A proxy may add a header of its own after the caller's, so the last of them counts.
    forwarded = ",".join(value for name, value in scope.headers.items() if name == "x-forwarded-for")
    return network(scope.client, forwarded)
