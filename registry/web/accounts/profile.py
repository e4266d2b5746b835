"""A person's own account."""

from typing import Any

from allauth.account.adapter import get_adapter
from django import forms
from django.conf import settings
from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from imprint_client.errors import ErrorCode, Forbidden
from registry.accounts import attempts, signin
from registry.accounts.actors import Actor, OrgPermission, access_organization, visitor, work_in
from registry.accounts.keys import keys_by_maker
from registry.accounts.memberships import remove_member
from registry.web.accounts.forms import NewPasswordForm, own_name_field, password_field
from registry.web.forms import EditForm
from registry.web.settings.base import ButtonForm, SettingsView
from registry.web.settings.members import DepartureForm, describe_keys


class NameForm(EditForm):
    name = own_name_field()


class PasswordForm(NewPasswordForm):
    current = password_field("Current password", "current-password")
    field_order = ["current"]
    error_fields = {ErrorCode.WRONG_PASSWORD: "current", ErrorCode.TOO_MANY_ATTEMPTS: "current"}


class LeaveForm(ButtonForm, DepartureForm):
    organization = forms.CharField()


class Account(SettingsView):
    template_name = "account/account.html"
    form_classes = {"rename": NameForm, "change_password": PasswordForm, "leave": LeaveForm}

    def check_access(self, actor: Actor) -> None:
        if actor.user is None:
            raise Forbidden(ErrorCode.FORBIDDEN, "Sign in to see your account.")
        self.user = actor.user

    def initial(self, posted: str) -> dict[str, Any]:
        return {"name": self.user.name}

    def context(self) -> dict[str, Any]:
        own = self.actor.memberships.values()
        memberships = [(each, keys_by_maker(each.organization)[self.user.email]) for each in own]
        return {"memberships": memberships, "provider": settings.OIDC_NAME}

    def rename(self, name: str) -> HttpResponse:
        signin.rename(self.user, name)
        return self.done("Your name is saved.")

    def change_password(self, current: str, password: str, repeated: str) -> HttpResponse:
        user = get_adapter().authenticate(self.request, email=self.user.email, password=current)
        if user is None:
            raise Forbidden(ErrorCode.WRONG_PASSWORD, "That is not your current password.")
        signin.change_password(user, password)
        self.request.user = user
        update_session_auth_hash(self.request, user)
        response = self.done("Your password is changed, and you are signed out everywhere else.")
        attempts.remember_browser(response, user)
        return response

    def leave(self, organization: str, keep: list[int], listed: int | None) -> HttpResponse:
        left = access_organization(self.actor, OrgPermission.SEE, organization)
        changed = remove_member(self.actor, left, self.user.email, keep, listed)
        return self.done(f"You have left {left.name}.{describe_keys(changed)}")


@require_POST
def switch_organization(request: HttpRequest) -> HttpResponse:
    chosen = access_organization(visitor(request), OrgPermission.SEE, request.POST.get("organization", ""))
    work_in(request, chosen)
    return redirect("home")
