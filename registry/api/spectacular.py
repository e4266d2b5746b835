"""Builds the OpenAPI document with drf-spectacular, from each handler's `operation`."""

import inspect
from typing import Any

import msgspec
from drf_spectacular.extensions import OpenApiSerializerFieldExtension
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.openapi import AutoSchema
from rest_framework import serializers

from imprint_client.errors import ErrorCode
from imprint_core.content.models import openapi_schemas
from registry.api.serializers import Json, Serializer, Text

_REF = "#/components/schemas/{name}"
# The components of the msgspec models that fields have named so far.
_models = openapi_schemas()


class ErrorSerializer(Serializer):
    code = Json(schema={"$ref": _REF.format(name="ErrorCode")})
    message = Text()
    detail = serializers.DictField()


class JsonExtension(OpenApiSerializerFieldExtension):
    target_class = Json
    match_subclasses = True

    def map_serializer_field(self, auto_schema: Any, direction: Any) -> Any:
        # Null is added for a field that allows it.
        schema = self.target.schema or {"type": ["object", "array", "string", "number", "boolean"]}
        if not isinstance(schema, dict):
            (schema,), components = msgspec.json.schema_components([schema], ref_template=_REF)
            _models.update(components)
        return schema


class Schema(AutoSchema):
    @property
    def handler(self) -> Any:
        return getattr(self.view, self.method.lower())

    def is_excluded(self) -> bool:
        return not hasattr(self.handler, "operation")

    def get_operation_id(self) -> str:
        return self.handler.operation.id

    def get_description(self) -> str:  # type: ignore[override]
        """A handler's own docstring. Its class's is written for those who read the code."""
        return inspect.cleandoc(self.handler.__doc__ or "")

    def get_override_parameters(self) -> list[Any]:
        return list(self.handler.operation.query)

    def get_request_serializer(self) -> Any:
        return self.handler.operation.body

    def get_response_serializers(self) -> Any:
        responses = self.handler.operation.responses
        return {
            **(responses if isinstance(responses, dict) else {200: responses}),
            "default": ErrorSerializer,
        }


def generate() -> dict[str, Any]:
    document = SchemaGenerator().get_schema(public=True)
    schemas = document["components"]["schemas"]
    assert not schemas.keys() & _models.keys(), "A serializer and a model have the same name."
    schemas |= {**_models, "ErrorCode": {"type": "string", "enum": sorted(ErrorCode)}}
    return document
