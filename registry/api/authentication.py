"""Who is calling. Each class puts an `Actor` into `request.auth`."""

import base64
from typing import Any

from rest_framework import authentication, exceptions
from rest_framework.request import Request

from imprint_client.errors import ErrorCode, Forbidden, Unauthorized
from registry.accounts.actors import Actor, authenticate, visitor
from registry.catalog import usage


class KeyAuthentication(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Actor] | None:
        if not (header := request.META.get("HTTP_AUTHORIZATION")):
            return None
        scheme, _, secret = header.partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthorized(ErrorCode.INVALID_KEY, "Send the API key as 'Authorization: Bearer KEY'.")
        return None, _key_holder(secret)


class SessionAuthentication(authentication.SessionAuthentication):
    """The person who is signed in, or an anonymous actor."""

    def authenticate(self, request: Request) -> tuple[Any, Any]:
        # On DRF's request the CSRF check would parse the body, and its faults would come before access.
        http_request = request.parser_context["http_request"]
        actor = visitor(http_request)
        try:
            if actor.user:
                self.enforce_csrf(http_request)
        except exceptions.PermissionDenied:
            message = "A signed-in browser must send its CSRF token as X-CSRFToken."
            raise Forbidden(ErrorCode.CSRF_FAILED, message) from None
        return http_request.user, actor


class LangfuseAuthentication(authentication.BaseAuthentication):
    """HTTP Basic. The user's name, which Langfuse calls the public key, is a registry's slug."""

    slug: str

    def authenticate(self, request: Request) -> tuple[None, Actor]:
        scheme, _, encoded = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        try:
            self.slug, secret = base64.b64decode(encoded).decode().split(":", 1)
        except ValueError:
            scheme = ""
        if scheme.lower() != "basic":
            message = "Use Basic authentication: a registry's slug, and an Imprint key."
            raise Unauthorized(ErrorCode.INVALID_KEY, message)
        return None, _key_holder(secret)


def _key_holder(secret: str) -> Actor:
    actor = authenticate(secret.strip())
    assert actor.key
    usage.note_key(actor.key.pk)
    return actor
