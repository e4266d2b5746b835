"""The routes that Langfuse's SDKs call for prompts."""

import base64
import math
from typing import Any
from urllib.parse import parse_qs, urlsplit

from django.http import HttpRequest, HttpResponse
from django.urls import path, re_path
from rest_framework import serializers

from imprint_client.errors import ErrorCode, NotFound, Unauthorized
from registry.accounts.actors import Actor
from registry.api.answers import reusable
from registry.api.fields import Flag, Json, Text, Time
from registry.api.langfuse import answers, listing, prompts, writing
from registry.api.legacy import View, WrongMethod, key_holder
from registry.api.versions import MAX_NOTE
from registry.catalog.access import RegistryPermission, access_registry
from registry.catalog.aliases import MAX_INTEGER, MAX_NAME
from registry.catalog.models import Protocol
from registry.responses import json_bytes, json_response

# These shapes ignore unknown fields, unlike Imprint's own: a newer SDK may send more.
Shape = serializers.Serializer


def _words(most: int) -> serializers.ListField:
    return serializers.ListField(child=Text(max_length=100), max_length=most, default=None, allow_null=True)


class NewPrompt(Shape):
    name = Text(max_length=MAX_NAME)
    type = Text(default=None, allow_null=True)
    prompt = Json()
    config = Json(default=None, allow_null=True)
    labels = _words(100)
    tags = _words(50)
    commitMessage = Text(default=None, allow_null=True, allow_blank=True, max_length=MAX_NOTE)
    acceptBreaking = Flag(default=False)


class NewLabels(Shape):
    newLabels = _words(100)
    removeLabels = _words(100)
    acceptBreaking = Flag(default=False)


class Choice(Shape):
    version = serializers.IntegerField(default=None, min_value=0)
    label = Text(default=None, max_length=MAX_NAME)  # type: ignore[assignment]
    resolve = serializers.BooleanField(default=True)


class Search(Shape):
    name = Text(required=False)
    label = Text(required=False)  # type: ignore[assignment]
    tag = Text(required=False)
    version = serializers.IntegerField(required=False, min_value=0, max_value=MAX_INTEGER)
    fromUpdatedAt = Time(required=False)
    toUpdatedAt = Time(required=False)
    filter = Text(default="", allow_blank=True)
    page = serializers.IntegerField(default=1, min_value=1, max_value=10**6)
    limit = serializers.IntegerField(default=100, min_value=1, max_value=500)


class LangfuseView(View):
    def identify(self, request: HttpRequest) -> Actor:
        scheme, _, encoded = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        try:
            slug, secret = base64.b64decode(encoded).decode().split(":", 1)
        except ValueError:
            scheme = ""
        if scheme.lower() != "basic":
            raise Unauthorized(
                ErrorCode.INVALID_KEY, "Use Basic authentication: a registry's slug, and an Imprint key."
            )
        actor = key_holder(secret)
        self.access = access_registry(actor, slug)
        self.sdk = answers.Sdk.named(request.headers.get("X-Langfuse-Sdk-Name", ""))
        return actor


class Projects(LangfuseView):
    def get(self, request: HttpRequest) -> HttpResponse:
        """The SDKs' key check."""
        slug = self.access.registry.slug
        organization = self.actor.organizations[0].slug
        project = {"id": slug, "name": slug, "organization": {"id": organization, "name": organization}}
        return json_response({"data": [{**project, "metadata": {}}]})


class Prompts(LangfuseView):
    def get(self, request: HttpRequest) -> HttpResponse:
        asked = self.query(Search)
        entries, page, limit = listing.matching_prompts(self.access, asked), asked["page"], asked["limit"]
        total = entries.count()
        meta = {"page": page, "limit": limit, "totalItems": total, "totalPages": math.ceil(total / limit)}
        shown = list(entries[(page - 1) * limit : page * limit])
        return json_response({"data": listing.summaries(shown, asked), "meta": meta})

    def post(self, request: HttpRequest) -> HttpResponse:
        self.access.require(RegistryPermission.PUBLISH)
        found = writing.create(self.access, self.body(NewPrompt))
        return json_response(answers.as_json(found, answers.prompt_for(found, self.sdk)), 201)


class PromptsByCursor(LangfuseView):
    def get(self, request: HttpRequest) -> HttpResponse:
        asked = self.query(Search)
        entries, following = self.page_of(listing.matching_prompts(self.access, asked), "name")
        cursor = parse_qs(urlsplit(following).query)["cursor"][0] if following else None
        meta = {"limit": asked["limit"], "cursor": cursor}
        return json_response({"data": listing.overviews(entries), "meta": meta})


class Prompt(LangfuseView):
    def get(self, request: HttpRequest, name: str) -> HttpResponse:
        asked = self.query(Choice)
        found = prompts.find(self.access, name, asked["version"], asked["label"])
        if asked["resolve"]:
            answers.require_readable(found, self.sdk)
            prompt = answers.prompt_for(found, self.sdk)
        else:
            prompt = answers.unresolved_prompt(found)
        body = json_bytes(answers.as_json(found, prompt))
        # The server's cache knows neither which SDK asks, nor when an included entry gains a name.
        keep = asked["resolve"] and answers.reads_alike(found)
        return reusable(request, found.resolved, body, Protocol.LANGFUSE, keep=keep)

    def patch(self, request: HttpRequest, name: str) -> HttpResponse:
        self.access.require(RegistryPermission.PUBLISH)
        # One route serves both, because a name may itself hold "/versions/".
        name, _, integer = name.rpartition("/versions/")
        if not (name and integer.isascii() and integer.isdigit() and len(integer) < 20):
            raise NotFound(ErrorCode.VERSION_NOT_FOUND, "Labels are moved at NAME/versions/INTEGER.")
        found = writing.relabel(self.access, name, int(integer), self.body(NewLabels))
        return json_response(answers.as_json(found))

    def delete(self, request: HttpRequest, name: str) -> HttpResponse:
        message = "A published version is never deleted. Withdraw it in Imprint instead."
        raise WrongMethod(ErrorCode.METHOD_NOT_ALLOWED, message, {"allowed": ["GET", "PATCH"]})


class Elsewhere(View):
    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        raise NotFound(
            ErrorCode.PROMPTS_ONLY,
            "Imprint serves only prompts. Send traces and scores to Langfuse: see docs/langfuse.md.",
        )


urlpatterns = [
    path("api/public/projects", Projects.as_view()),
    path("api/public/v2/prompts", Prompts.as_view()),
    path("api/public/v3/prompts", PromptsByCursor.as_view()),
    path("api/public/v2/prompts/<path:name>", Prompt.as_view()),
    re_path(r"^api/public/", Elsewhere.as_view()),
]
