"""Signing in with a password, and signing out."""

from typing import Any

from allauth.account.forms import LoginForm
from allauth.account.utils import get_next_redirect_url, perform_login
from django.conf import settings
from django.contrib import auth
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from registry.accounts.actors import work_in
from registry.accounts.attempts import TooManyAttempts
from registry.accounts.models import Organization, User
from registry.web.accounts.forms import AddressField, password_field
from registry.web.forms import PageForm
from registry.web.shortcuts import require_form_methods, submitted


class SignInForm(LoginForm, PageForm):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.fields["login"] = AddressField()
        self.fields["login"].widget.attrs.update(autocomplete="username", autofocus=True)
        self.fields["password"] = password_field("Password", "current-password")


@never_cache
@require_form_methods
def sign_in(request: HttpRequest) -> HttpResponse:
    destination = next_path(request)
    if request.user.is_authenticated and request.method != "POST":
        return redirect(destination)
    form, status = SignInForm(submitted(request), request=request), 200
    if form.is_bound:
        try:
            if form.is_valid():
                return form.login(request, redirect_url=destination)
            status = 400
        except TooManyAttempts as refusal:
            form.add_error(None, refusal.message)
            status = refusal.status
    set_up = User.objects.exists()
    context = {"form": form, "next": destination, "provider": settings.OIDC_NAME, "set_up": set_up}
    return render(request, "account/login.html", context, status=status)


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    return redirect(sign_in_url(next_path(request)))


def sign_in_url(destination: str) -> str:
    return reverse("account_login", query=None if destination == reverse("home") else {"next": destination})


def log_in(
    request: HttpRequest, user: User, organization: Organization | None, to: str = "home"
) -> HttpResponse:
    """Signs in someone who has just chosen their password, and redirects to the route `to`."""
    response = perform_login(request, user, redirect_url=reverse(to))
    if organization:
        work_in(request, organization)
    return response


def next_path(request: HttpRequest) -> str:
    """Where to go afterwards: a path on this server."""
    asked = get_next_redirect_url(request) or ""
    return asked if asked.startswith("/") else reverse("home")
