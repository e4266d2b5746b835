"""Settings for signing in. docs/access.md describes the environment variables."""

import os
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from registry.site import environment


def _proxies() -> int:
    """Imprint speaks no TLS itself, so an https address means that a proxy stands before it."""
    given = os.environ.get("IMPRINT_PROXIES", "").strip()
    if given and not given.isdecimal():
        raise ImproperlyConfigured("IMPRINT_PROXIES must be the number of proxies before Imprint, such as 2.")
    return int(given or environment.public_url().startswith("https:"))


def _oidc() -> dict[str, str]:
    needed = ("ISSUER", "CLIENT_ID", "CLIENT_SECRET")
    given = {
        name: os.environ.get(f"IMPRINT_OIDC_{name}", "").strip()
        for name in (*needed, "NAME", "TRUSTED_DOMAINS")
    }
    missing = [f"IMPRINT_OIDC_{name}" for name in needed if not given[name]]
    if len(missing) == len(needed):
        return {}
    if missing:
        raise ImproperlyConfigured(f"OpenID Connect also needs {' and '.join(missing)}.")
    issuer = urlsplit(given["ISSUER"])
    local = issuer.scheme == "http" and issuer.hostname in ("localhost", "127.0.0.1", "::1")
    # The provider's answers are believed because they come over TLS.
    if issuer.scheme != "https" and not local:
        raise ImproperlyConfigured("IMPRINT_OIDC_ISSUER must start with https://.")
    if "{tenantid}" in given["ISSUER"].lower():
        raise ImproperlyConfigured("In IMPRINT_OIDC_ISSUER, put your own tenant's ID in place of {tenantid}.")
    return given


PROXIES = _proxies()

# The provider's app is slow to import and has no tables. The others' tables exist in every installation.
SIGNIN_APPS = ["registry.onboarding", "allauth.account", "allauth.socialaccount"]
SIGNIN_MIDDLEWARE = ["allauth.account.middleware.AccountMiddleware"]

AUTHENTICATION_BACKENDS = [
    "django.contrib.auth.backends.ModelBackend",
    "guardian.backends.ObjectPermissionBackend",
]
MIN_PASSWORD_LENGTH = 10
AUTH_PASSWORD_VALIDATORS = [
    {
        "NAME": "django.contrib.auth.password_validation.MinimumLengthValidator",
        "OPTIONS": {"min_length": MIN_PASSWORD_LENGTH},
    },
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
LOGIN_URL = "/accounts/login/"
LOGIN_REDIRECT_URL = "/"

ACCOUNT_ADAPTER = "registry.web.accounts.adapter.AccountAdapter"
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
# allauth counts in one process's cache. registry.accounts.attempts counts in the database.
ACCOUNT_RATE_LIMITS = False
SOCIALACCOUNT_ADAPTER = "registry.web.accounts.oidc.SocialAdapter"

OIDC_NAME = OIDC_ISSUER = ""
if _provider := _oidc():
    OIDC_NAME = _provider["NAME"] or "single sign-on"
    OIDC_ISSUER = _provider["ISSUER"].partition("/.well-known/")[0].rstrip("/")
    SIGNIN_APPS.append("allauth.socialaccount.providers.openid_connect")
    SOCIALACCOUNT_PROVIDERS = {
        "openid_connect": {
            "APP": {
                "provider_id": "oidc",
                "name": OIDC_NAME,
                "client_id": _provider["CLIENT_ID"],
                "secret": _provider["CLIENT_SECRET"],
                "settings": {
                    "server_url": OIDC_ISSUER,
                    "oauth_pkce_enabled": True,
                    "verified_email": _provider["TRUSTED_DOMAINS"].replace(",", " ").split(),
                },
            }
        }
    }
