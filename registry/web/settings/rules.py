"""A registry's description, and its rules for publishing and deciding."""

from typing import Any

from django import forms
from django.http import HttpResponse

from imprint_client.errors import ErrorCode, ImprintError
from registry.catalog.registries import update_registry
from registry.decisions.providers import providers_for
from registry.web.forms import EditForm
from registry.web.settings.base import RegistryView


class RulesForm(EditForm):
    description = forms.CharField(max_length=1000, required=False)
    allow_breaking = forms.BooleanField(
        label="Publishers may accept a breaking change",
        help_text="Otherwise no range or label is moved across one: it takes a major number and a new label.",
        required=False,
    )
    protected_labels = forms.CharField(
        help_text="Only this registry’s admins move or remove them. Separate them with commas.",
        max_length=2000,
        required=False,
    )
    provider = forms.ChoiceField(help_text="The operator lists providers in providers.toml.", required=False)
    keep_inputs_days = forms.IntegerField(
        label="Days to keep inputs",
        help_text="With 0 the log holds each decision, but not what it was about. Replay needs inputs.",
        min_value=0,
        max_value=3650,
    )
    error_fields = {ErrorCode.INVALID_LABEL: "protected_labels"}

    def clean_protected_labels(self) -> list[str]:
        return self.cleaned_data["protected_labels"].replace(",", " ").replace(";", " ").split()


class Rules(RegistryView):
    template_name = "settings/rules.html"
    form_classes = {"save": RulesForm}
    providers_fault = ""

    def initial(self, posted: str) -> dict[str, Any]:
        registry = self.access.registry
        return forms.model_to_dict(registry) | {"protected_labels": ", ".join(registry.protected_labels)}

    def choices(self, action: str) -> dict[str, Any]:
        registry = self.access.registry
        try:
            providers = providers_for(registry.organization)
        except ImprintError as error:
            providers, self.providers_fault = {}, error.message
        named = {name: f"{name} ({each.model or each.protocol})" for name, each in providers.items()}
        default = f"The default: {next(iter(named.values()))}" if named else "None is set up"
        if registry.provider:
            named.setdefault(registry.provider, f"{registry.provider} (no longer set up)")
        return {"provider": [("", default), *named.items()]}

    def save(self, **fields: Any) -> HttpResponse:
        update_registry(self.access, **fields)
        return self.done("The settings are saved.")
