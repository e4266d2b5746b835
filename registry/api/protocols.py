"""The prompt APIs of other tools: Langfuse's and LiteLLM's. They are not in the OpenAPI document."""

import math
from typing import Any, NoReturn
from urllib.parse import parse_qs, urlsplit

from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework.fields import BooleanField, ChoiceField, IntegerField, ListField
from rest_framework.request import Request
from rest_framework.response import Response

from imprint_client.errors import ErrorCode, NotFound
from registry.api.authentication import LangfuseAuthentication
from registry.api.base import OpenViewSet, RegistryViewSet
from registry.api.openapi import operation
from registry.api.pagination import CursorPagination
from registry.api.resolve import reusable
from registry.api.serializers import Flag, Json, Serializer, Text, Time
from registry.api.versions import MAX_NOTE
from registry.catalog.access import RegistryPermission
from registry.catalog.aliases import MAX_INTEGER, MAX_NAME
from registry.catalog.models import Protocol
from registry.protocols import litellm
from registry.protocols.langfuse import listing, prompts, reading, writing
from registry.responses import WrongMethod, json_bytes


def _words(most: int) -> ListField:
    return ListField(child=Text(max_length=100), max_length=most, default=None, allow_null=True)


class NewPromptSerializer(Serializer):
    # A newer SDK may send more.
    ignore_unknown_fields = True
    name = Text(max_length=MAX_NAME)
    type = Text(default=None, allow_null=True)
    prompt = Json()
    config = Json(default=None, allow_null=True)
    labels = _words(100)
    tags = _words(50)
    commitMessage = Text(default=None, allow_null=True, allow_blank=True, max_length=MAX_NOTE)
    acceptBreaking = Flag(default=False)


class NewLabelsSerializer(Serializer):
    ignore_unknown_fields = True
    newLabels = _words(100)
    removeLabels = _words(100)
    acceptBreaking = Flag(default=False)


class PromptQuerySerializer(Serializer):
    version = IntegerField(default=None, min_value=0)
    label: Any = Text(default=None, max_length=MAX_NAME)
    resolve = BooleanField(default=True)


class SearchSerializer(Serializer):
    name = Text(required=False)
    label: Any = Text(required=False)
    tag = Text(required=False)
    version = IntegerField(required=False, min_value=0, max_value=MAX_INTEGER)
    fromUpdatedAt = Time(required=False)
    toUpdatedAt = Time(required=False)
    filter = Text(default="", allow_blank=True)
    page = IntegerField(default=1, min_value=1, max_value=10**6)
    limit = IntegerField(default=100, min_value=1, max_value=500)


class LangfuseViewSet(RegistryViewSet):
    """Langfuse's public key is a registry's slug, and its secret key an Imprint key."""

    authentication_classes = [LangfuseAuthentication]
    schema = None

    def get_registry_slug(self) -> str:
        return self.request.successful_authenticator.slug  # type: ignore[union-attr]

    @property
    def sdk(self) -> str:
        return self.request.META.get("HTTP_X_LANGFUSE_SDK_NAME", "")

    @operation()
    def list_projects(self, request: Request) -> Response:
        """The SDKs' key check."""
        slug, organization = self.access.registry.slug, self.actor.organizations[0].slug
        project = {"id": slug, "name": slug, "organization": {"id": organization, "name": organization}}
        return Response({"data": [{**project, "metadata": {}}]})

    @operation(query=SearchSerializer)
    def list_prompts(self, request: Request) -> Response:
        entries = listing.matching_prompts(self.access, self.query)
        page, limit, total = self.query["page"], self.query["limit"], entries.count()
        meta = {"page": page, "limit": limit, "totalItems": total, "totalPages": math.ceil(total / limit)}
        shown = list(entries[(page - 1) * limit : page * limit])
        return Response({"data": listing.summaries(shown, self.query), "meta": meta})

    @operation(query=SearchSerializer)
    def list_prompts_by_cursor(self, request: Request) -> Response:
        paginator = CursorPagination("name")
        entries = paginator.paginate_queryset(listing.matching_prompts(self.access, self.query), request)
        cursor = parse_qs(urlsplit(link).query)["cursor"][0] if (link := paginator.get_next_link()) else None
        meta = {"limit": self.query["limit"], "cursor": cursor}
        return Response({"data": listing.overviews(entries), "meta": meta})

    @operation(body=NewPromptSerializer, permission=RegistryPermission.PUBLISH)
    def create_prompt(self, request: Request) -> Response:
        found = writing.create(self.access, self.body)
        return Response(reading.as_json(found, reading.prompt_for(found, self.sdk)), 201)

    @operation(query=PromptQuerySerializer)
    def get_prompt(self, request: Request, name: str) -> HttpResponse:
        found = prompts.find(self.access, name, self.query["version"], self.query["label"])
        if self.query["resolve"]:
            reading.require_readable(found, self.sdk)
            prompt = reading.prompt_for(found, self.sdk)
        else:
            prompt = reading.unresolved_prompt(found)
        body = json_bytes(reading.as_json(found, prompt))
        # The server's cache knows neither which SDK asks, nor when an included entry gains a name.
        keep = self.query["resolve"] and reading.reads_alike(found)
        return reusable(request, found.resolved, body, Protocol.LANGFUSE, keep=keep)

    @operation(body=NewLabelsSerializer, permission=RegistryPermission.PUBLISH)
    def relabel(self, request: Request, name: str) -> Response:
        # It shares the route of a prompt, because a name may itself hold "/versions/".
        name, _, integer = name.rpartition("/versions/")
        if not (name and integer.isascii() and integer.isdigit() and len(integer) < 20):
            raise NotFound(ErrorCode.VERSION_NOT_FOUND, "Labels are moved at NAME/versions/INTEGER.")
        return Response(reading.as_json(writing.relabel(self.access, name, int(integer), self.body)))

    @operation()
    def refuse_deletion(self, request: Request, name: str) -> NoReturn:
        message = "A published version is never deleted. Withdraw it in Imprint instead."
        raise WrongMethod(ErrorCode.METHOD_NOT_ALLOWED, message, {"allowed": ["GET", "PATCH"]})


@csrf_exempt
def prompts_only(request: HttpRequest) -> NoReturn:
    message = "Imprint serves only prompts. Send traces and scores to Langfuse: see docs/langfuse.md."
    raise NotFound(ErrorCode.PROMPTS_ONLY, message)


class LiteLLMQuerySerializer(Serializer):
    prompt_id = Text()
    role = ChoiceField(("user", "system", "developer"), default="user")


class LiteLLMViewSet(OpenViewSet):
    schema = None

    @operation(query=LiteLLMQuerySerializer)
    def get_prompt(self, request: Request) -> HttpResponse:
        resolved = litellm.find(self.actor, self.query["prompt_id"])
        body = json_bytes(litellm.as_json(resolved.version, self.query["role"]))
        return reusable(request, resolved, body, Protocol.LITELLM)
