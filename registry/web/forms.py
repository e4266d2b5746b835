from collections.abc import Iterator
from contextlib import contextmanager

from django import forms

from imprint_client.errors import ImprintError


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
