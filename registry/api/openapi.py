"""How an action says what it takes and gives, for its viewset and for the OpenAPI document.

drf-spectacular's `extend_schema` would add a fifth of a second of imports to every start. Here they wait
until the document is first asked for.
"""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from django.http import HttpRequest, HttpResponse

from registry.api.serializers import Serializer, Text
from registry.responses import json_bytes, json_response

CONTENT = {"$ref": "#/components/schemas/Content"}
DRAFT_CONTENT = {"type": "object", "description": "Content that may still be incomplete or invalid."}
DOWNLOADS = {(200, "text/csv"): str, (200, "application/x-ndjson"): str}


@dataclass
class operation:
    """A decorator. `responses` is the serializer of a 200, or a dict by status."""

    responses: Any = None
    body: type[Serializer] | None = None
    query: type[Serializer] | None = None
    permission: Any = None
    max_body: int = 16 * 2**20
    # How many levels of the body wrap content, whose own nesting is limited.
    envelope: int = 1

    def __call__(self, action: Any) -> Any:
        self.responses = self.responses if isinstance(self.responses, dict) else {200: self.responses}
        action.operation = self
        return action


@cache
def list_of(item: type[Serializer], paged: bool = False) -> type[Serializer]:
    fields = {"results": item(many=True), "next": Text(allow_null=True, help_text="The next page's URL.")}
    name = item.__name__.replace("Serializer", "ListSerializer")
    return type(name, (Serializer,), {**fields, "paged": paged})


page_of = partial(list_of, paged=True)


def document(request: HttpRequest) -> HttpResponse:
    return json_response(_document())


@cache
def _document() -> bytes:
    from registry.api.spectacular import generate

    return json_bytes(generate())
