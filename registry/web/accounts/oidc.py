"""Signing in by OpenID Connect. allauth speaks the protocol; this decides who gets in."""

import logging
from contextlib import suppress
from functools import partial
from typing import Any

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import Resolver404, resolve, reverse
from django.views.decorators.http import require_GET, require_POST

from imprint_client.errors import ErrorCode, Forbidden, ImprintError
from imprint_client.network import requests_options
from registry.accounts import signin
from registry.accounts.actors import work_in
from registry.accounts.invitations import accept_invitation, find_invitation
from registry.web.accounts.sessions import next_path, sign_in_url

log = logging.getLogger("imprint")

EVERY_TENANT = (
    "This server is set up with the sign-in address that all Entra ID tenants share. Its operator must put "
    "your own tenant’s ID in IMPRINT_OIDC_ISSUER: https://login.microsoftonline.com/TENANT_ID/v2.0."
)


def _through_allauth(step: str, request: HttpRequest, provider_id: str) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        raise Http404
    from allauth.socialaccount.providers.openid_connect import views

    try:
        if step == "login":
            issuer = views.OpenIDConnectOAuth2Adapter(request, provider_id).openid_config["issuer"]
            # Anyone can make a tenant, and give its people any address.
            if "{tenantid}" in issuer:
                return _sign_in_again(request, EVERY_TENANT, next_path(request))
        return getattr(views, step)(request, provider_id)
    except (OSError, KeyError, TypeError, ValueError) as error:
        # allauth lets these rise when the provider is down, or is no OpenID Connect provider.
        return _provider_failed(request, error, next_path(request))


start = require_POST(partial(_through_allauth, "login"))
finish = require_GET(partial(_through_allauth, "callback"))


class SocialAdapter(DefaultSocialAccountAdapter):
    def get_requests_session(self) -> Any:
        session = super().get_requests_session()
        send = session.request
        session.request = lambda method, url, **options: send(method, url, **requests_options(url) | options)
        return session

    def is_open_for_signup(self, request: HttpRequest, sociallogin: Any) -> bool:
        return False

    def populate_user(self, request: HttpRequest, sociallogin: Any, data: dict[str, Any]) -> Any:
        # A subject is unique only within its issuer, and the operator may change providers.
        sociallogin.account.provider = settings.OIDC_ISSUER[:200]
        return sociallogin.user

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        sociallogin.state["process"] = "login"
        destination = sociallogin.state.get("next") or ""
        token = _invitation_token(destination)
        try:
            if not sociallogin.is_existing:
                _link(request, sociallogin, token)
            if token and find_invitation(token).email == sociallogin.user.email:
                membership = accept_invitation(token, sociallogin.user)
                work_in(request, membership.organization)
                sociallogin.state["next"] = reverse("home")
        except ImprintError as error:
            raise ImmediateHttpResponse(_sign_in_again(request, error.message, destination)) from None

    def on_authentication_error(self, request: HttpRequest, provider: Any, **details: Any) -> None:
        destination = details["extra_context"].get("state", {}).get("next")
        if exception := details.get("exception"):
            raise ImmediateHttpResponse(_provider_failed(request, exception, destination))
        cause = "Signing in was cancelled, refused or took too long. Try again."
        raise ImmediateHttpResponse(_sign_in_again(request, cause, destination))


def _invitation_token(destination: str) -> str | None:
    with suppress(Resolver404):
        if (page := resolve(destination)).url_name == "invitation":
            return page.kwargs["token"]
    return None


def _link(request: HttpRequest, sociallogin: Any, token: str | None) -> None:
    claims = _claims(sociallogin.account.extra_data)
    address = _verified_address(sociallogin.provider, claims)
    # Everyone who reads a version sees its author's name, so it must not be an address.
    name = str(claims.get("name") or address).partition("@")[0][:100]
    sociallogin.user, lost_password = signin.link_identity(sociallogin.account, address, name, token)
    if lost_password:
        messages.info(request, f"You now sign in with {settings.OIDC_NAME}. Your password no longer works.")


def _claims(answers: dict[str, Any]) -> dict[str, Any]:
    """The claims of userinfo, filled in from the ID token, where alone Entra ID may give the address."""
    token, userinfo = answers.get("id_token") or {}, answers.get("userinfo") or {}
    if token and userinfo and token["sub"] != userinfo["sub"]:
        raise ValueError("The ID token and userinfo are about different people.")
    if not userinfo.get("email"):
        return {"name": userinfo.get("name"), **token}
    # A claim that an address is verified holds only for the address that it came with.
    same = str(token.get("email")).lower() == str(userinfo["email"]).lower()
    return {**token, **userinfo} if same else userinfo


def _verified_address(provider: Any, claims: dict[str, Any]) -> str:
    address = str(claims.get("email") or "")
    try:
        validate_email(address)
    except ValidationError:
        raise Forbidden(
            ErrorCode.NO_ADDRESS,
            "Your sign-in provider did not give your email address. Ask its admin to send the email claim.",
        ) from None
    # Entra ID has no email_verified. If asked to, it says whether the address's domain is its tenant's own.
    if "xms_edov" in claims:
        verified = _is_true(claims["xms_edov"])
    else:
        trusted = get_adapter().is_email_verified(provider, address)
        verified = trusted or _is_true(claims.get("email_verified"))
    if not verified:
        raise Forbidden(
            ErrorCode.UNVERIFIED_ADDRESS,
            "Your sign-in provider has not verified your email address. If it never says so, this server’s "
            "operator can list your domain in IMPRINT_OIDC_TRUSTED_DOMAINS.",
        )
    return address.lower()


def _is_true(claim: Any) -> bool:
    """Some providers send a boolean claim as a string."""
    return str(claim).lower() in ("true", "1")


def _provider_failed(request: HttpRequest, error: Exception, destination: str | None) -> HttpResponse:
    log.error("OpenID Connect with %s failed: %.300r", settings.OIDC_ISSUER, error)
    cause = f"Signing in with {settings.OIDC_NAME} failed. Try again; the server’s log has the cause."
    return _sign_in_again(request, cause, destination)


def _sign_in_again(request: HttpRequest, cause: str, destination: str | None) -> HttpResponse:
    messages.error(request, cause)
    return redirect(sign_in_url(destination or reverse("home")))
