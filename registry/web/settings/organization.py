"""An organization's registries, its name and its rule for releases."""

from collections import Counter
from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect

from registry.accounts.organizations import update_organization
from registry.catalog.access import registries_for
from registry.catalog.models import PersonGrant, TeamGrant
from registry.catalog.registries import create_registry
from registry.web.forms import EditForm
from registry.web.home import RegistryForm
from registry.web.settings.base import OrganizationView
from registry.web.shortcuts import paginate


class PrivateRegistryForm(RegistryForm):
    visibility = None  # type: ignore[assignment]


class Registries(OrganizationView):
    template_name = "settings/registries.html"
    form_classes = {"create": PrivateRegistryForm}

    def context(self) -> dict[str, Any]:
        page = paginate(self.request, self.organization.registries.order_by("slug"))
        shown = [registry.pk for registry in page]
        readable = set(registries_for(self.actor).filter(pk__in=shown).values_list("pk", flat=True))
        people, teams = (
            Counter(grants.filter(content_object__in=shown).values_list("content_object", flat=True))
            for grants in (PersonGrant.objects.all(), TeamGrant.objects.all())
        )
        rows = [(each, each.pk in readable, people[each.pk], teams[each.pk]) for each in page]
        return {"page": page, "registries": rows}

    def create(self, slug: str, description: str) -> HttpResponse:
        access = create_registry(self.actor, self.organization, slug, description=description)
        return redirect(access.registry)


class GeneralForm(EditForm):
    name = forms.CharField(max_length=100)
    separate_approver = forms.BooleanField(
        label="Require a separate approver",
        help_text="A plan is approved by a person who neither submitted it nor wrote a version that it pins.",
        required=False,
    )


class General(OrganizationView):
    template_name = "settings/general.html"
    form_classes = {"save": GeneralForm}

    def initial(self, posted: str) -> dict[str, Any]:
        return forms.model_to_dict(self.organization)

    def save(self, **fields: Any) -> HttpResponse:
        update_organization(self.actor, self.organization, **fields)
        return self.done("The settings are saved.")
