"""The form that starts an evaluation of any two to four sides."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from registry.evaluations.readiness import ProviderChoice
from registry.evaluations.starting import DEFAULT_TOKENS, MOST_TOKENS, Choice, Options
from registry.web.forms import PageForm

SIDES = {"baseline": "Baseline", "candidate": "Candidate", "third": "Third side", "fourth": "Fourth side"}
_GONE = {"invalid_choice": "What you chose is no longer there. Choose again."}


def shown_at(posted: Mapping[str, Any]) -> datetime | None:
    """When the page was drawn. The same run, if it has finished since, is what its sender is asking for."""
    try:
        return forms.DateTimeField(required=False).clean(posted.get("shown_at"))
    except ValidationError:
        return None


class EvaluationForm(PageForm):
    judge = forms.ChoiceField(
        required=False, error_messages=_GONE, help_text="It grades the rubrics that name no judge."
    )
    tokens = forms.IntegerField(
        label="Limit on tokens",
        initial=DEFAULT_TOKENS,
        min_value=1,
        max_value=MOST_TOKENS,
        required=False,
        help_text="For all sides and the judge together.",
    )
    cost = forms.FloatField(
        label="Limit on cost", min_value=0, required=False, help_text="It needs the providers’ prices."
    )
    fresh = forms.BooleanField(
        label="Ask the model again",
        required=False,
        help_text="Otherwise a request that was answered before is not paid for twice.",
    )

    def __init__(self, data: Any, versions: list[Any], providers: ProviderChoice, **options: Any) -> None:
        super().__init__(data, **options)
        self._providers = providers
        names = [(name, name) for name in providers.names]
        self.fields["judge"].choices = [("", "The first side’s provider"), *names]  # type: ignore[attr-defined]
        for name, label in SIDES.items():
            required = name == "candidate"
            self.fields[name] = forms.ChoiceField(
                label=label,
                choices=versions if required else [("", "None"), *versions],
                required=required,
                error_messages=_GONE,
            )
            self.fields[f"{name}_provider"] = forms.ChoiceField(
                choices=[(each, f"on {each}") for each in providers.names],
                initial=providers.default,
                required=False,
                error_messages=_GONE,
                widget=forms.Select({"aria-label": f"Provider of the {label.lower()}"}),
            )

    def sides(self) -> list[tuple[forms.BoundField, forms.BoundField]]:
        return [(self[name], self[f"{name}_provider"]) for name in SIDES]

    @property
    def shows_options(self) -> bool:
        return self.is_bound and bool(
            {"judge", "tokens", "cost", "fresh"} & {*self.changed_data, *self.errors}
        )

    def clean(self) -> None:
        typed = self.cleaned_data
        self.choices: list[Choice] = []
        for name in filter(typed.get, SIDES):
            choice = Choice(typed[name], typed.get(f"{name}_provider") or self._providers.default)
            if choice in self.choices:
                self.add_error(name, "This is a side already. Choose another version or provider.")
            self.choices.append(choice)

    @property
    def options(self) -> Options:
        typed = self.cleaned_data
        tokens = typed["tokens"] or DEFAULT_TOKENS
        return Options(judge=typed["judge"] or None, tokens=tokens, cost=typed["cost"], fresh=typed["fresh"])
