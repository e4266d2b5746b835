"""Builds the OpenAPI document with drf-spectacular, from each action's `operation`."""

import inspect
from typing import Any

import msgspec
from drf_spectacular.extensions import OpenApiSerializerFieldExtension
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.openapi import AutoSchema
from rest_framework.fields import DictField

from imprint_client.errors import ErrorCode
from imprint_core.content.models import openapi_schemas
from registry.api.pagination import PageQuerySerializer
from registry.api.serializers import Json, Serializer, Text
from releases.camelcase import camel_name

# The components of the msgspec models that fields have named so far. They are the documents of releases, and
# get a prefix because content has a Prompt and a Tool too.
_models: dict[str, Any] = {}
_MODEL_REF = "#/components/schemas/Release{name}"


class ErrorSerializer(Serializer):
    code = Json(schema={"$ref": "#/components/schemas/ErrorCode"})
    message = Text()
    detail = DictField()


class JsonExtension(OpenApiSerializerFieldExtension):
    target_class = Json
    match_subclasses = True

    def map_serializer_field(self, auto_schema: Any, direction: Any) -> Any:
        # Null is added for a field that allows it.
        schema = self.target.schema or {"type": ["object", "array", "string", "number", "boolean"]}
        if not isinstance(schema, dict):
            (schema,), components = msgspec.json.schema_components([schema], ref_template=_MODEL_REF)
            _models.update({f"Release{name}": each for name, each in components.items()})
        return schema


class Schema(AutoSchema):
    view: Any

    @property
    def action(self) -> Any:
        return getattr(self.view, self.view.action)

    def get_operation_id(self) -> str:
        return camel_name(self.view.action)

    def get_description(self) -> str:  # type: ignore[override]
        """An action's own docstring. Its class's is written for those who read the code."""
        return inspect.cleandoc(self.action.__doc__ or "")

    def get_auth(self) -> list[Any]:
        return [{"key": []}]

    def get_override_parameters(self) -> list[Any]:
        paged = any(getattr(each, "paged", False) for each in self.action.operation.responses.values())
        return [each for each in (self.action.operation.query, paged and PageQuerySerializer) if each]

    def get_request_serializer(self) -> Any:
        return self.action.operation.body

    def get_response_serializers(self) -> Any:
        return {**self.action.operation.responses, "default": ErrorSerializer}


def generate() -> dict[str, Any]:
    document = SchemaGenerator().get_schema(public=True)
    codes = {"type": "string", "enum": sorted(ErrorCode)}
    document["components"]["schemas"] |= {**openapi_schemas(), **_models, "ErrorCode": codes}
    return document
