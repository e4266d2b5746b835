"""How a handler describes itself for the OpenAPI document.

This stands in for drf-spectacular's `extend_schema`, whose imports would add a fifth of a second to every
start. `spectacular.py` reads the descriptions when the document is first asked for.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponse

from registry.api.serializers import Serializer, Text
from registry.responses import json_bytes, json_response

CONTENT = {"$ref": "#/components/schemas/Content"}
DRAFT_CONTENT = {"type": "object", "description": "Content that may still be incomplete or invalid."}


@dataclass
class operation:
    """A decorator. `responses` is the serializer of a 200, or a dict by status."""

    id: str
    responses: Any
    body: type[Serializer] | None = None
    query: Sequence[type[Serializer]] = ()

    def __call__(self, handler: Any) -> Any:
        handler.operation = self
        return handler


@cache
def list_of(item: type[Serializer]) -> type[Serializer]:
    fields = {"results": item(many=True), "next": Text(allow_null=True, help_text="The next page's URL.")}
    return type(item.__name__.replace("Serializer", "ListSerializer"), (Serializer,), fields)


def document(request: HttpRequest) -> HttpResponse:
    return json_response(_document())


@cache
def _document() -> bytes:
    from registry.api.spectacular import generate

    return json_bytes(generate())
