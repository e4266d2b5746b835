"""The first start."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from registry.accounts.actors import OrgPermission, access_organization, visitor
from registry.accounts.models import Organization
from registry.catalog.models import Registry
from registry.onboarding import first_start, samples
from registry.web.accounts.forms import AddressField, NewPasswordForm, own_name_field
from registry.web.accounts.sessions import log_in
from registry.web.settings import shown_once
from registry.web.settings.keys import first_call
from registry.web.shortcuts import render_page, require_form_methods, submitted


class OrganizationChoice(forms.ModelChoiceField):
    def label_from_instance(self, obj: Any) -> str:
        return obj.name


class SetupForm(NewPasswordForm):
    name = own_name_field()
    email = AddressField(widget=forms.EmailInput({"autocomplete": "username"}))
    organization = forms.CharField(
        max_length=100,
        help_text="Your company or team.",
        widget=forms.TextInput({"autocomplete": "organization"}),
    )
    samples = forms.BooleanField(
        label="Add sample content",
        help_text=f"Prompts and decision schemas with a history, in a registry named {samples.REGISTRY}.",
        required=False,
        initial=True,
    )
    field_order = ["name", "email", "password", "repeated"]

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        if Organization.objects.exists():
            self.fields["organization"] = OrganizationChoice(
                Organization.objects.order_by("pk"),
                empty_label=None,
                to_field_name="slug",
                help_text="Made from the command line. You become its admin.",
            )
        if Registry.objects.filter(slug=samples.REGISTRY).exists():
            del self.fields["samples"]


@never_cache
@require_form_methods
def setup(request: HttpRequest, token: str) -> HttpResponse:
    first_start.check_link(token)
    form = SetupForm(submitted(request))
    if form.is_valid():
        given = {name: form.cleaned_data[name] for name in ("email", "name", "password", "organization")}
        with form.catch_errors():
            started = first_start.set_up(token, **given, samples=form.cleaned_data.get("samples", False))
            response = log_in(request, started.admin, started.organization, to="welcome")
            return shown_once.store(request, response, {"secret": started.key})
    return render_page(request, "setup/setup.html", form=form)


@require_safe
def welcome(request: HttpRequest) -> HttpResponse:
    actor = visitor(request)
    organization = access_organization(actor, OrgPermission.MANAGE_KEYS)
    key = shown_once.read(request)
    if not key:
        return redirect("home")
    context = {"organization": organization, **key, **first_call(request, organization, key["secret"])}
    return shown_once.clear(request, render(request, "setup/welcome.html", context))
