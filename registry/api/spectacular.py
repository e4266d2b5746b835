"""Hands the described operations to drf-spectacular."""

import inspect
from typing import Any

from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import extend_schema
from rest_framework.fields import JSONField

from registry.api.openapi import Error


class Schema(AutoSchema):
    def _is_list_view(self, serializer: Any = None) -> bool:
        return False

    def _get_serializer_field_meta(self, field: Any, direction: Any) -> Any:
        meta = super()._get_serializer_field_meta(field, direction)
        if isinstance(field, JSONField):
            # Any value includes null. Marked nullable, it would become a oneOf that null fits twice.
            meta.pop("nullable", None)
        return meta

    def get_description(self) -> str:  # type: ignore[override]
        """A handler's own docstring. Its class's is written for those who read the code."""
        return inspect.cleandoc(getattr(self.view, self.method.lower()).__doc__ or "")


class Generator(SchemaGenerator):
    def create_view(self, callback: Any, method: str, request: Any = None) -> Any:
        view = super().create_view(callback, method, request)
        described = getattr(getattr(view, method.lower()), "operation", {"exclude": True})
        responses = {**described.get("responses", {}), "default": Error}
        carrier: Any = extend_schema(**{**described, "responses": responses})(lambda: None)
        view.schema = carrier.kwargs["schema"]()
        return view


def generate() -> dict[str, Any]:
    return Generator().get_schema(public=True)
