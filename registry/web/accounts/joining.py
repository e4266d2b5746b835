"""The pages behind an invitation's link and a reset link."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from registry.accounts.actors import ORGANIZATION_IN_SESSION, visitor
from registry.accounts.invitations import accept_invitation, find_invitation
from registry.accounts.models import User
from registry.signin import people
from registry.web.accounts.forms import NewPasswordForm, own_name_field
from registry.web.accounts.sessions import enter, form_page, sign_in_url
from registry.web.shortcuts import submitted


class JoinForm(NewPasswordForm):
    name = own_name_field()
    field_order = ["name"]


@never_cache
@form_page
def invitation(request: HttpRequest, token: str) -> HttpResponse:
    invited, user = find_invitation(token), visitor(request).user
    organization, form = invited.organization, JoinForm(submitted(request))
    welcome = f"You have joined {organization.name}."
    if user and form.is_bound:
        accept_invitation(token, user)
        request.session[ORGANIZATION_IN_SESSION] = organization.slug
        messages.success(request, welcome)
        return redirect("/")
    if form.is_valid():
        with form.refusals():
            user = people.join_with_password(token, form.cleaned_data["name"], form.cleaned_data["password"])
            messages.success(request, welcome)
            return enter(request, user, "/", organization)
    context = {
        "invitation": invited,
        "form": form,
        "has_account": User.objects.filter(email=invited.email).exists(),
        "next": request.path,
        "sign_in": sign_in_url(request.path),
        "provider": settings.OIDC_NAME,
    }
    return render(request, "account/invitation.html", context, status=400 if form.is_bound else 200)


@never_cache
@form_page
def reset(request: HttpRequest, token: str) -> HttpResponse:
    owner, form = people.find_reset(token), NewPasswordForm(submitted(request))
    if form.is_valid():
        response = enter(request, people.reset_password(token, form.cleaned_data["password"]), "/", None)
        messages.success(request, "Your new password is set.")
        return response
    context = {"owner": owner, "form": form}
    return render(request, "account/reset.html", context, status=400 if form.is_bound else 200)
