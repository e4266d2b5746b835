"""What gateways call: resolve, content, render and the change feed."""

import asyncio
import time
from typing import Any

from django.http import HttpResponse
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from imprint_client.errors import ErrorCode, ImprintError, Invalid, TooLarge
from imprint_client.templates import render
from imprint_core.content.inputs import check_inputs
from registry.api.base import OpenView
from registry.api.caching import reusable
from registry.api.openapi import CONTENT, operation
from registry.api.serializers import Flag, Json, Serializer, Text, extended
from registry.api.versions import VersionSerializer
from registry.catalog import usage
from registry.catalog.access import changes_since
from registry.catalog.models import EntryType
from registry.catalog.resolving import resolve
from registry.database.transactions import snapshot
from registry.events import feed
from registry.responses import RawJSON, deferred_json, json_bytes, json_response

MAX_BATCH_BYTES = 64 * 2**20


class ResolveView(OpenView):
    @operation("resolve", {200: VersionSerializer, 304: None})
    def get(self, request: Request, ref: str) -> HttpResponse:
        """The version that `[organization/]registry/name[@selector]` stands for now."""
        resolved = resolve(self.actor, ref)
        return reusable(request, resolved, json_bytes(VersionSerializer.dump(resolved.version)))


class ContentView(OpenView):
    @operation("getContent", {200: CONTENT, 304: None})
    def get(self, request: Request, ref: str) -> HttpResponse:
        """A version's canonical bytes. Their SHA-256 is its fingerprint."""
        resolved = resolve(self.actor, ref)
        return reusable(request, resolved, resolved.version.canonical.encode())


class ReferencesSerializer(Serializer):
    refs = serializers.ListField(child=Text(allow_blank=True), max_length=500)


class ResolutionsSerializer(Serializer):
    results = Json({"type": "array", "items": {"type": "object"}}, help_text="Each a version or an error.")


class ResolveManyView(OpenView):
    @operation("resolveMany", ResolutionsSerializer, ReferencesSerializer)
    def post(self, request: Request) -> Response:
        """Up to 500 references, all as they stood at one moment, in the order given."""
        references = self.body(ReferencesSerializer)["refs"]
        found: dict[str, tuple[bytes, usage.Use | None]] = {}
        size = 0
        with snapshot():
            for reference in references:
                if reference not in found:
                    found[reference] = self._resolve(reference)
                if (size := size + len(found[reference][0])) > MAX_BATCH_BYTES:
                    message = "One answer holds at most 64 MiB. Ask for fewer references."
                    raise TooLarge(ErrorCode.TOO_LARGE, message)
        for reference in references:
            usage.count(found[reference][1])
        results = [RawJSON(found[reference][0]) for reference in references]
        return Response(ResolutionsSerializer({"results": results}).data)

    def _resolve(self, reference: str) -> tuple[bytes, usage.Use | None]:
        try:
            resolved = resolve(self.actor, reference)
        except ImprintError as error:
            return json_bytes({**error.as_json(), "status": error.status}), None
        return json_bytes(VersionSerializer.dump(resolved.version)), usage.use_of(resolved)


class RenderRequestSerializer(Serializer):
    ref = Text()
    inputs = serializers.DictField(default=dict)


class RenderedSerializer(Serializer):
    ref = Text()
    version = Text(source="number")
    contentHash = Text(source="content_hash")
    text = Text(required=False, allow_blank=True)
    messages = serializers.ListField(child=Json(), required=False)


class RenderView(OpenView):
    @operation("render", RenderedSerializer, RenderRequestSerializer)
    def post(self, request: Request) -> HttpResponse:
        """A prompt with its inputs filled in."""
        data = self.body(RenderRequestSerializer)
        resolved = resolve(self.actor, data["ref"])
        version = resolved.version
        if version.entry.type != EntryType.PROMPT:
            message = f"{version.ref} is a decision schema. Send it to /api/v1/decisions."
            raise Invalid(ErrorCode.NOT_A_PROMPT, message)
        result = render(version.content, check_inputs(version.content, data["inputs"]))
        usage.count(usage.use_of(resolved))
        rendered = extended(version, **{"text" if isinstance(result, str) else "messages": result})
        return json_response(RenderedSerializer.dump(rendered))


class FeedQuerySerializer(Serializer):
    after = serializers.IntegerField(default=None, min_value=0, max_value=2**62, help_text="The last cursor.")
    wait = serializers.FloatField(
        default=0, min_value=0, max_value=120, help_text="Seconds to wait for news."
    )


class ChangedEntrySerializer(Serializer):
    registry = Text()
    name = Text()

    def to_representation(self, ref: str) -> Any:
        return dict(zip(self.fields, ref.split("/"), strict=True))


class FeedSerializer(Serializer):
    cursor = Text()
    changes = ChangedEntrySerializer(source="entries", many=True)
    reset = Flag(help_text="Your access changed, or you are too far behind: drop all that you hold.")


class ChangesView(OpenView):
    @operation("listChanges", FeedSerializer, query=[FeedQuerySerializer])
    def get(self, request: Request) -> HttpResponse:
        """The entries that changed after a cursor, as a long poll. With no cursor, the current one."""
        query, key = self.query(FeedQuerySerializer), self.actor.key
        page, seconds = changes_since(self.actor, query["after"]), query["wait"]
        if key and key.expires_at:
            seconds = min(seconds, key.expires_at.timestamp() - time.time())
        if query["after"] is None or not page.empty or not seconds > 0:
            return Response(FeedSerializer(page).data)

        async def wait() -> Any:
            deadline = asyncio.get_running_loop().time() + seconds
            return FeedSerializer(await feed.wait(page, deadline)).data

        return deferred_json(wait, only_waits=True)
