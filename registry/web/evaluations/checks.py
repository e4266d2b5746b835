"""The forms in which people add and remove checks, for all of an entry's examples or for one."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.http import HttpRequest

from imprint_client import schemas, templates
from imprint_client.errors import Conflict, ImprintError, Invalid, TooLarge
from imprint_core.evaluation.cases import Checks, Rubric
from registry.evaluations.checks import judges_for
from registry.evaluations.examples import Examples
from registry.evaluations.expectations import Check, each_check, with_check, without_check
from registry.web.forms import ProseField

# Applies a change to the checks as they are now.
Save = Callable[[Callable[[Checks], Checks]], Any]


class CheckForm(forms.Form):
    kind = forms.ChoiceField(label="The reply")
    text = forms.CharField(required=False, strip=False, widget=forms.TextInput({"autocomplete": "off"}))
    exact = forms.BooleanField(label="Upper and lower case must match", required=False)

    def __init__(self, data: Any, tools: list[str]) -> None:
        super().__init__(data, auto_id="check-%s")
        self.tools = tools
        kinds = {"contains": "contains", "not_contains": "does not contain", "matches": "matches a pattern"}
        kinds |= {"calls": "calls these tools"} if tools else {}
        self.fields["kind"].choices = kinds.items()  # type: ignore[attr-defined]

    def clean_text(self) -> Any:
        kind, text = self.cleaned_data.get("kind"), self.cleaned_data["text"]
        if kind == "calls":
            names = text.replace(",", " ").split()
            if unknown := [name for name in names if name not in self.tools]:
                raise forms.ValidationError(f"There is no tool “{unknown[0][:60]}”.")
            return names
        if not text.strip():
            raise forms.ValidationError("Type what to look for.")
        if kind == "matches":
            try:
                schemas.validator({"pattern": text})
            except ImprintError as error:
                raise forms.ValidationError(f"This pattern cannot be used. {error.message}") from None
        return text

    def as_check(self) -> Check:
        kind = self.cleaned_data["kind"]
        field = kind if self.cleaned_data["exact"] else kind.replace("contains", "icontains")
        return Check(field, self.cleaned_data["text"])


class RubricForm(forms.Form):
    replacing = forms.CharField(required=False, widget=forms.HiddenInput)
    name = forms.CharField(max_length=60, widget=forms.TextInput({"placeholder": "Polite"}))
    rubric = ProseField(label="What to look for", help_text="A model reads the reply, and grades it by this.")
    threshold = forms.FloatField(
        label="Passes with at least", help_text="Out of 10.", initial=7, min_value=0.1, max_value=10
    )
    judge = forms.ChoiceField(required=False)

    def __init__(self, data: Any, judges: list[str]) -> None:
        super().__init__(data, auto_id="rubric-%s")
        choices = [("", "The evaluation’s judge"), *((name, name) for name in judges)]
        self.fields["judge"].choices = choices  # type: ignore[attr-defined]
        if len(judges) < 2:
            self.fields["judge"].widget = forms.HiddenInput()

    def as_check(self) -> Check:
        given = {name: self.cleaned_data[name] for name in ("name", "rubric", "judge")}
        return Check("rubrics", Rubric(**given, threshold=round(self.cleaned_data["threshold"] / 10, 6)))


class ChecksSection:
    """What `evaluations/parts/checks.html` shows, and what its forms do."""

    ACTIONS = ("check", "rubric", "uncheck")

    def __init__(self, request: HttpRequest, examples: Examples, checks: Checks, save: Save) -> None:
        self._posted, self._save = request.POST, save
        self.action = request.POST.get("do", "")
        self.checks = list(each_check(checks))
        judges = dict.fromkeys([*_judges(examples), *(each.judge for each in checks.rubrics if each.judge)])
        self.check_form = CheckForm(request.POST if self.action == "check" else None, _tools(examples))
        self.rubric_form = RubricForm(request.POST if self.action == "rubric" else None, list(judges))

    def submit(self) -> str | None:
        """Says what was done, or leaves its errors in the form."""
        if self.action == "uncheck":
            self._save(lambda checks: without_check(checks, self._posted.get("key", "")))
            return "The check is removed."
        form = self.check_form if self.action == "check" else self.rubric_form
        if not form.is_valid():
            return None
        replacing = form.cleaned_data.get("replacing", "")
        try:
            self._save(lambda checks: with_check(checks, form.as_check(), replacing))
        except (Conflict, Invalid, TooLarge) as error:
            form.add_error(None, error.message)
            form.data = self._posted.dict() | {"replacing": error.detail.get("replacing", replacing)}
            return None
        return f"The {self.action} is {'changed' if replacing else 'added'}."


def _judges(examples: Examples) -> list[str]:
    try:
        return judges_for(examples.access)
    except ImprintError:
        # A fault in the list of providers must not close the page.
        return []


def _tools(examples: Examples) -> list[str]:
    """A draft may be incomplete."""
    tools = [tool for content in examples.contents for tool in templates.listed(content, "tools")]
    names = (tool.get("name") for tool in tools if isinstance(tool, dict))
    return list(dict.fromkeys(name for name in names if name and isinstance(name, str)))
