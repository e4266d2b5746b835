"""The OpenAPI document, and the decorator by which a handler describes itself."""

from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponse
from rest_framework import serializers

from registry.api.fields import Shape, Text
from registry.responses import json_bytes, json_response


class Error(Shape):
    code = Text()
    message = Text()
    detail = serializers.DictField()


@cache
def list_of(shape: type[serializers.Serializer]) -> type[Shape]:
    fields = {"results": shape(many=True), "next": Text(allow_null=True, help_text="The next page's URL.")}
    return type(f"{shape.__name__}List", (Shape,), fields)


def operation(name: str, responses: Any, body: Any = None, query: Any = (), **more: Any) -> Any:
    """`responses` is the shape of a 200, or a dict by status. `more` goes to `extend_schema`."""

    def describe(handler: Any) -> Any:
        handler.operation = {
            "operation_id": name,
            "request": body,
            "parameters": list(query),
            "responses": responses if isinstance(responses, dict) else {200: responses},
            **more,
        }
        return handler

    return describe


def document(request: HttpRequest) -> HttpResponse:
    return json_response(_document())


@cache
def _document() -> bytes:
    # Imported late: drf-spectacular would add a fifth of a second to every start.
    from registry.api.spectacular import generate

    return json_bytes(generate())
