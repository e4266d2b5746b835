"""The choice of keys to keep, for the forms that end a membership or an admin's role."""

from typing import Any

from django import forms

from imprint_client.errors import Conflict, ErrorCode
from registry.accounts.departures import Changed
from registry.accounts.models import ApiKey
from registry.web.forms import PageForm


class IdsField(forms.TypedMultipleChoiceField):
    widget = forms.MultipleHiddenInput

    def valid_value(self, value: Any) -> bool:
        return True


class DepartureForm(PageForm):
    """Takes the fields of `settings/made_keys.html`."""

    keep = IdsField(coerce=int, required=False)
    # The id of the newest key that the page listed, or 0 if it listed none.
    listed = forms.IntegerField(required=False, widget=forms.HiddenInput)


def refuse_unlisted(keys: list[ApiKey], listed: int | None) -> None:
    """Refuses to revoke a key that was made after the page was shown."""
    if listed is not None and (unlisted := [key for key in keys if key.pk > listed]):
        message = f"Nothing was changed: it would revoke {key_names(unlisted)}, which was not listed yet."
        raise Conflict(ErrorCode.STALE_FORM, message)


def key_names(keys: list[ApiKey]) -> str:
    return ", ".join(f"“{key.name}”" for key in keys)


def describe_keys(changed: Changed) -> str:
    fates = {"Keys revoked": changed.revoked, "Keys kept": changed.kept}
    return "".join(f" {fate}: {key_names(keys)}." for fate, keys in fates.items() if keys)
