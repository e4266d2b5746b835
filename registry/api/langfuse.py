"""The calls that Langfuse's SDKs make for prompts. Its public key is a slug, and its secret key Imprint's."""

import math
from typing import Any, NoReturn
from urllib.parse import parse_qs, urlsplit

from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from imprint_client.errors import ErrorCode, NotFound
from registry.api.authentication import LangfuseAuthentication
from registry.api.base import RegistryView
from registry.api.caching import reusable
from registry.api.pagination import CursorPagination
from registry.api.serializers import Flag, Json, Serializer, Text, Time
from registry.api.versions import MAX_NOTE
from registry.catalog.access import RegistryPermission
from registry.catalog.aliases import MAX_INTEGER, MAX_NAME
from registry.catalog.models import Protocol
from registry.protocols.langfuse import listing, prompts, reading, writing
from registry.responses import WrongMethod, json_bytes


def _words(most: int) -> serializers.ListField:
    return serializers.ListField(child=Text(max_length=100), max_length=most, default=None, allow_null=True)


class SdkRequestSerializer(Serializer):
    # A newer SDK may send more.
    ignore_unknown_fields = True


class NewPromptSerializer(SdkRequestSerializer):
    name = Text(max_length=MAX_NAME)
    type = Text(default=None, allow_null=True)
    prompt = Json()
    config = Json(default=None, allow_null=True)
    labels = _words(100)
    tags = _words(50)
    commitMessage = Text(default=None, allow_null=True, allow_blank=True, max_length=MAX_NOTE)
    acceptBreaking = Flag(default=False)


class NewLabelsSerializer(SdkRequestSerializer):
    newLabels = _words(100)
    removeLabels = _words(100)
    acceptBreaking = Flag(default=False)


class PromptQuerySerializer(Serializer):
    version = serializers.IntegerField(default=None, min_value=0)
    label: Any = Text(default=None, max_length=MAX_NAME)
    resolve = serializers.BooleanField(default=True)


class SearchSerializer(Serializer):
    name = Text(required=False)
    label: Any = Text(required=False)
    tag = Text(required=False)
    version = serializers.IntegerField(required=False, min_value=0, max_value=MAX_INTEGER)
    fromUpdatedAt = Time(required=False)
    toUpdatedAt = Time(required=False)
    filter = Text(default="", allow_blank=True)
    page = serializers.IntegerField(default=1, min_value=1, max_value=10**6)
    limit = serializers.IntegerField(default=100, min_value=1, max_value=500)


class LangfuseView(RegistryView):
    authentication_classes = [LangfuseAuthentication]

    def get_registry_slug(self) -> str:
        assert isinstance(self.request.successful_authenticator, LangfuseAuthentication)
        return self.request.successful_authenticator.slug

    @property
    def sdk(self) -> reading.Sdk:
        return reading.Sdk.named(self.request.META.get("HTTP_X_LANGFUSE_SDK_NAME", ""))


class ProjectListView(LangfuseView):
    def get(self, request: Request) -> Response:
        """The SDKs' key check."""
        slug, organization = self.access.registry.slug, self.actor.organizations[0].slug
        project = {"id": slug, "name": slug, "organization": {"id": organization, "name": organization}}
        return Response({"data": [{**project, "metadata": {}}]})


class PromptListView(LangfuseView):
    permission_by_method = {"POST": RegistryPermission.PUBLISH}

    def get(self, request: Request) -> Response:
        query = self.query(SearchSerializer)
        entries, page, limit = listing.matching_prompts(self.access, query), query["page"], query["limit"]
        total = entries.count()
        meta = {"page": page, "limit": limit, "totalItems": total, "totalPages": math.ceil(total / limit)}
        shown = list(entries[(page - 1) * limit : page * limit])
        return Response({"data": listing.summaries(shown, query), "meta": meta})

    def post(self, request: Request) -> Response:
        found = writing.create(self.access, self.body(NewPromptSerializer))
        return Response(reading.as_json(found, reading.prompt_for(found, self.sdk)), 201)


class PromptCursorListView(LangfuseView):
    def get(self, request: Request) -> Response:
        query, paginator = self.query(SearchSerializer), CursorPagination("name")
        entries = paginator.paginate_queryset(listing.matching_prompts(self.access, query), request)
        cursor = parse_qs(urlsplit(link).query)["cursor"][0] if (link := paginator.get_next_link()) else None
        meta = {"limit": query["limit"], "cursor": cursor}
        return Response({"data": listing.overviews(entries), "meta": meta})


class PromptView(LangfuseView):
    permission_by_method = {"PATCH": RegistryPermission.PUBLISH}

    def get(self, request: Request, name: str) -> HttpResponse:
        query = self.query(PromptQuerySerializer)
        found = prompts.find(self.access, name, query["version"], query["label"])
        if query["resolve"]:
            reading.require_readable(found, self.sdk)
            prompt = reading.prompt_for(found, self.sdk)
        else:
            prompt = reading.unresolved_prompt(found)
        body = json_bytes(reading.as_json(found, prompt))
        # The server's cache knows neither which SDK asks, nor when an included entry gains a name.
        keep = query["resolve"] and reading.reads_alike(found)
        return reusable(request, found.resolved, body, Protocol.LANGFUSE, keep=keep)

    def patch(self, request: Request, name: str) -> Response:
        # One route serves both, because a name may itself hold "/versions/".
        name, _, integer = name.rpartition("/versions/")
        if not (name and integer.isascii() and integer.isdigit() and len(integer) < 20):
            raise NotFound(ErrorCode.VERSION_NOT_FOUND, "Labels are moved at NAME/versions/INTEGER.")
        found = writing.relabel(self.access, name, int(integer), self.body(NewLabelsSerializer))
        return Response(reading.as_json(found))

    def delete(self, request: Request, name: str) -> NoReturn:
        message = "A published version is never deleted. Withdraw it in Imprint instead."
        raise WrongMethod(ErrorCode.METHOD_NOT_ALLOWED, message, {"allowed": ["GET", "PATCH"]})


@csrf_exempt
def prompts_only(request: HttpRequest) -> NoReturn:
    message = "Imprint serves only prompts. Send traces and scores to Langfuse: see docs/langfuse.md."
    raise NotFound(ErrorCode.PROMPTS_ONLY, message)
