"""Signing in by OpenID Connect. allauth speaks the protocol; this decides who gets in."""

import logging
from typing import Any

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_GET, require_POST

from imprint_client.errors import Forbidden, ImprintError
from registry.accounts.actors import ORGANIZATION_IN_SESSION
from registry.accounts.invitations import accept_invitation, find_invitation
from registry.signin import people
from registry.web.accounts.sessions import next_path, sign_in_url

log = logging.getLogger("imprint")

INVITATIONS = "/invitations/"


@require_POST
def start(request: HttpRequest, provider_id: str) -> HttpResponse:
    return _through_allauth("login", request, provider_id)


@require_GET
def finish(request: HttpRequest, provider_id: str) -> HttpResponse:
    return _through_allauth("callback", request, provider_id)


def _through_allauth(step: str, request: HttpRequest, provider_id: str) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        raise Http404
    from allauth.socialaccount.providers.openid_connect import views

    try:
        return getattr(views, step)(request, provider_id)
    except (OSError, KeyError, ValueError) as error:
        # allauth lets these rise when the provider is down, or is no OpenID Connect provider.
        return _provider_failed(request, error, next_path(request))


class SocialAdapter(DefaultSocialAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest, sociallogin: Any) -> bool:
        return False

    def populate_user(self, request: HttpRequest, sociallogin: Any, data: dict[str, Any]) -> Any:
        # A subject is unique only within its issuer, and the operator may change providers.
        sociallogin.account.provider = settings.OIDC_ISSUER[:200]
        # Everyone who reads a version sees its author's name, so it must not be an address.
        sociallogin.user.name = str(data.get("name") or data.get("email") or "").partition("@")[0][:100]
        return sociallogin.user

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        sociallogin.state["process"] = "login"
        destination = sociallogin.state.get("next") or ""
        token = destination.removeprefix(INVITATIONS) if destination.startswith(INVITATIONS) else None
        try:
            if not sociallogin.is_existing:
                _link(request, sociallogin, token)
            if token and find_invitation(token).email == sociallogin.user.email:
                membership = accept_invitation(token, sociallogin.user)
                request.session[ORGANIZATION_IN_SESSION] = membership.organization.slug
                sociallogin.state["next"] = "/"
        except ImprintError as error:
            raise ImmediateHttpResponse(_back(request, error.message, destination)) from None

    def on_authentication_error(
        self,
        request: HttpRequest,
        provider: Any,
        error: Any = None,
        exception: Exception | None = None,
        extra_context: Any = None,
    ) -> None:
        destination = extra_context.get("state", {}).get("next")
        if exception:
            raise ImmediateHttpResponse(_provider_failed(request, exception, destination))
        cause = "Signing in was cancelled, refused or took too long. Try again."
        raise ImmediateHttpResponse(_back(request, cause, destination))


def _link(request: HttpRequest, sociallogin: Any, token: str | None) -> None:
    verified = [address.email.lower() for address in sociallogin.email_addresses if address.verified]
    if not verified:
        raise Forbidden("unverified_address", "Your sign-in provider has not verified your email address.")
    sociallogin.user, lost_password = people.link_identity(
        sociallogin.account, verified[0], sociallogin.user.name, token
    )
    if lost_password:
        messages.info(request, f"You now sign in with {settings.OIDC_NAME}. Your password no longer works.")


def _provider_failed(request: HttpRequest, error: Exception, destination: str | None) -> HttpResponse:
    log.error("OpenID Connect with %s failed: %.300r", settings.OIDC_ISSUER, error)
    cause = f"Signing in with {settings.OIDC_NAME} failed. Try again; the server’s log has the cause."
    return _back(request, cause, destination)


def _back(request: HttpRequest, cause: str, destination: str | None) -> HttpResponse:
    messages.error(request, cause)
    return redirect(sign_in_url(destination or "/"))
