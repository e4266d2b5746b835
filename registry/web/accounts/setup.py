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
from registry.signin import first_start, samples
from registry.web.accounts.forms import AddressField, NewPasswordForm, own_name_field
from registry.web.accounts.sessions import enter, form_page
from registry.web.settings import once
from registry.web.settings.keys import first_call
from registry.web.shortcuts import submitted

WELCOME = "/welcome"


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
@form_page
def setup(request: HttpRequest, token: str) -> HttpResponse:
    first_start.check_link(token)
    form = SetupForm(submitted(request))
    if form.is_valid():
        given = {name: form.cleaned_data[name] for name in ("email", "name", "password", "organization")}
        with form.refusals():
            started = first_start.set_up(token, **given, samples=form.cleaned_data.get("samples", False))
            response = enter(request, started.admin, WELCOME, started.organization)
            return once.hand_over(request, response, {"secret": started.key})
    return render(request, "setup/setup.html", {"form": form}, status=400 if form.is_bound else 200)


@require_safe
def welcome(request: HttpRequest) -> HttpResponse:
    actor = visitor(request)
    organization = access_organization(actor, OrgPermission.MANAGE_KEYS)
    handed = once.handed(request)
    if not handed:
        return redirect("/")
    context = {"organization": organization, **handed, **first_call(request, organization, handed["secret"])}
    return once.forget(request, render(request, "setup/welcome.html", context))
