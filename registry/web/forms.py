from collections.abc import Iterator
from contextlib import contextmanager

from django import forms

from imprint_client.errors import ImprintError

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
    @contextmanager
    def refusals(self, **fields: str) -> Iterator[None]:
        """Shows a refusal of what was typed beside the field named for its code, or above the form."""
        try:
            yield
        except ImprintError as error:
            if error.code not in fields and error.status not in (400, 409, 413):
                raise
            self.add_error(fields.get(error.code) or None, forms.ValidationError(error.message, error.code))
