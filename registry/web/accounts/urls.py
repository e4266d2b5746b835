"""allauth's own URLs are not included: it has no page for signing up, or for anything that takes mail."""

from django.urls import path

from registry.web.accounts import joining, oidc, profile, sessions, setup

_PROVIDER = {"provider_id": "oidc"}

urlpatterns = [
    path("accounts/login/", sessions.sign_in, name="account_login"),
    path("accounts/logout/", sessions.sign_out),
    path("accounts/oidc/login/", oidc.start, _PROVIDER),
    path("accounts/oidc/callback/", oidc.finish, _PROVIDER, name="openid_connect_callback"),
    path("account", profile.Account.as_view()),
    path("account/organization", profile.switch_organization),
    path("invitations/<token>", joining.invitation),
    path("reset/<token>", joining.reset),
    path("setup/<token>", setup.setup),
    path("welcome", setup.welcome),
]
