from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth.password_validation import validate_password

from registry.web.forms import PageForm


class AddressField(forms.EmailField):
    def __init__(self, **options: Any) -> None:
        super().__init__(label="Email address", max_length=254, **options)

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").lower()


def own_name_field() -> forms.CharField:
    return forms.CharField(
        label="Your name",
        max_length=100,
        help_text="Shown beside what you publish.",
        widget=forms.TextInput({"autocomplete": "name"}),
    )


def password_field(label: str, autocomplete: str, **options: Any) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(label=label, strip=False, max_length=1000, widget=widget, **options)


class NewPasswordForm(PageForm):
    password = password_field(
        "Password",
        "new-password",
        validators=[validate_password],
        help_text=f"At least {settings.MIN_PASSWORD_LENGTH} characters.",
    )
    # Asked twice, because no mail can reset a mistyped password.
    repeated = password_field("Repeat the password", "new-password")

    def clean_repeated(self) -> str:
        if self.cleaned_data["repeated"] != self.data.get("password"):
            raise forms.ValidationError("The two passwords differ.")
        return self.cleaned_data["repeated"]
