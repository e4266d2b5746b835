"""The pages behind an invitation's link and a reset link."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache

from registry.accounts import signin
from registry.accounts.actors import visitor, work_in
from registry.accounts.invitations import accept_invitation, find_invitation
from registry.accounts.models import User
from registry.web.accounts.forms import NewPasswordForm, own_name_field
from registry.web.accounts.sessions import log_in, sign_in_url
from registry.web.shortcuts import render_page, require_form_methods, submitted


class JoinForm(NewPasswordForm):
    name = own_name_field()
    field_order = ["name"]


@never_cache
@require_form_methods
def invitation(request: HttpRequest, token: str) -> HttpResponse:
    invited, user = find_invitation(token), visitor(request).user
    organization, form = invited.organization, JoinForm(submitted(request))
    welcome = f"You have joined {organization.name}."
    if user and form.is_bound:
        accept_invitation(token, user)
        work_in(request, organization)
        messages.success(request, welcome)
        return redirect("home")
    if form.is_valid():
        with form.catch_errors():
            user = signin.join_with_password(token, form.cleaned_data["name"], form.cleaned_data["password"])
            messages.success(request, welcome)
            return log_in(request, user, organization)
    context = {
        "invitation": invited,
        "form": form,
        "has_account": User.objects.filter(email=invited.email).exists(),
        "next": request.path,
        "sign_in": sign_in_url(request.path),
        "provider": settings.OIDC_NAME,
    }
    return render_page(request, "account/invitation.html", **context)


@never_cache
@require_form_methods
def reset(request: HttpRequest, token: str) -> HttpResponse:
    owner, form = signin.find_reset(token), NewPasswordForm(submitted(request))
    if form.is_valid():
        response = log_in(request, signin.reset_password(token, form.cleaned_data["password"]), None)
        messages.success(request, "Your new password is set.")
        return response
    return render_page(request, "account/reset.html", owner=owner, form=form)
