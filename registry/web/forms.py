from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms

from imprint_client.errors import ErrorCode, ImprintError

NAME_RULE = "Lower-case letters, digits, dots, hyphens and underscores."


def name_field(example: str, help_text: str, label: str = "Name") -> forms.CharField:
    typing = {"placeholder": example, "autocomplete": "off", "autocapitalize": "none", "spellcheck": "false"}
    return forms.CharField(label=label, help_text=help_text, widget=forms.TextInput(typing))


class ProseField(forms.CharField):
    """Several lines of text. Browsers send a line break as CRLF."""

    widget = forms.Textarea({"rows": 3})

    def to_python(self, value: str | None) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class PageForm(forms.Form):
    # The field at which each code of error is shown, or "" for above the form.
    error_fields: dict[str, str] = {}

    @contextmanager
    def catch_errors(self) -> Iterator[None]:
        """Adds an error about what was typed to the form. Others, such as a 403, are raised as usual."""
        try:
            yield
        except ImprintError as error:
            if error.code not in self.error_fields and error.status not in (400, 409, 413):
                raise
            self.add_error(self.error_fields.get(error.code) or None, error.message)


class EditForm(PageForm):
    """Edits values that someone else may change while the page is open.

    The page sends back what it showed. Only the fields that its author changed are left in `cleaned_data`,
    with the hidden ones, and a field that was changed on both sides is an error that shows both values.
    `initial` must hold the values as they are now, read inside the `writing()` that saves them.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.data = self.data.copy()  # type: ignore[attr-defined]
        self.edited: list[str] = []
        for field in self.fields.values():
            field.show_hidden_initial = not field.widget.is_hidden

    def clean(self) -> None:
        for bound in self.visible_fields():
            now = _comparable(bound, bound.initial)
            seen = _comparable(bound, self.data.get(bound.html_initial_name, bound.initial))
            typed = _comparable(bound, bound.data)
            # Shown again, the form starts from what is saved now, so a second save replaces that.
            self._put(bound.html_initial_name, bound.initial)
            if typed in (seen, now):
                self._put(bound.html_name, bound.initial)
                self.cleaned_data.pop(bound.name, None)
                self.errors.pop(bound.name, None)
            elif seen == now:
                self.edited.append(bound.name)
            else:
                self.add_error(bound.name, forms.ValidationError(_conflict(now, typed), ErrorCode.STALE_FORM))

    def _put(self, name: str, value: Any) -> None:
        self.data[name] = "" if value is None else str(value)  # type: ignore[index]


def _comparable(bound: forms.BoundField, value: Any) -> str:
    if isinstance(bound.field, forms.BooleanField):
        return "on" if bound.field.to_python(value) else "off"
    # A browser changes the line breaks of a text that it only shows.
    text = "" if value is None else str(value)
    return ("\n" if bound.widget_type == "textarea" else "").join(text.splitlines()).strip()


def _conflict(now: str, typed: str) -> str:
    theirs, yours = (f"“{value}”" if value else "nothing" for value in (now, typed))
    return f"Someone changed this to {theirs} since you opened the page. Save again to make it {yours}."
