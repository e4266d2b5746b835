"""What gateways call: resolve, content, render and the change feed."""

import asyncio
import math
import time
import zlib
from typing import Any

from django.http import HttpResponse, HttpResponseNotModified
from rest_framework.fields import DictField, FloatField, IntegerField, ListField
from rest_framework.request import Request
from rest_framework.response import Response

from imprint_client.errors import ErrorCode, ImprintError, Invalid, TooLarge
from imprint_client.templates import render
from imprint_core.content.inputs import check_inputs
from registry.api.base import OpenViewSet
from registry.api.openapi import CONTENT, operation
from registry.api.serializers import Flag, Json, Serializer, Text, extended
from registry.api.versions import VersionSerializer
from registry.catalog import usage
from registry.catalog.access import changes_since
from registry.catalog.models import EntryType, Protocol
from registry.catalog.resolving import Resolved, resolve
from registry.database.transactions import snapshot
from registry.events import feed, topics
from registry.responses import RawJSON, Reuse, deferred_json, json_bytes, json_response

MAX_BATCH_BYTES = 64 * 2**20


class ReferencesSerializer(Serializer):
    refs = ListField(child=Text(allow_blank=True), max_length=500)


class ResolutionsSerializer(Serializer):
    results = Json({"type": "array", "items": {"type": "object"}}, help_text="Each a version or an error.")


class RenderRequestSerializer(Serializer):
    ref = Text()
    inputs = DictField(default=dict)


class RenderedSerializer(Serializer):
    ref = Text()
    version = Text(source="number")
    contentHash = Text(source="content_hash")
    text = Text(required=False, allow_blank=True)
    messages = ListField(child=Json(), required=False)


class FeedQuerySerializer(Serializer):
    after = IntegerField(default=None, min_value=0, max_value=2**62, help_text="The last cursor.")
    wait = FloatField(default=0, min_value=0, max_value=120, help_text="Seconds to wait for news.")


class ChangedEntrySerializer(Serializer):
    registry = Text()
    name = Text()

    def to_representation(self, ref: str) -> Any:
        return dict(zip(self.fields, ref.split("/"), strict=True))


class FeedSerializer(Serializer):
    cursor = Text()
    changes = ChangedEntrySerializer(source="entries", many=True)
    reset = Flag(help_text="Your access changed, or you are too far behind: drop all that you hold.")


class ResolveViewSet(OpenViewSet):
    @operation({200: VersionSerializer, 304: None})
    def resolve(self, request: Request, ref: str) -> HttpResponse:
        """The version that `[organization/]registry/name[@selector]` stands for now."""
        resolved = resolve(self.actor, ref)
        return reusable(request, resolved, json_bytes(VersionSerializer.dump(resolved.version)))

    @operation({200: CONTENT, 304: None})
    def get_content(self, request: Request, ref: str) -> HttpResponse:
        """A version's canonical bytes. Their SHA-256 is its fingerprint."""
        resolved = resolve(self.actor, ref)
        return reusable(request, resolved, resolved.version.canonical.encode())

    @operation(ResolutionsSerializer, ReferencesSerializer)
    def resolve_many(self, request: Request) -> Response:
        """Up to 500 references, all as they stood at one moment, in the order given."""
        references, size = self.body["refs"], 0
        found: dict[str, tuple[bytes, usage.Use | None]] = {}
        with snapshot():
            for reference in references:
                if reference not in found:
                    found[reference] = self._version_or_error(reference)
                if (size := size + len(found[reference][0])) > MAX_BATCH_BYTES:
                    message = "One answer holds at most 64 MiB. Ask for fewer references."
                    raise TooLarge(ErrorCode.TOO_LARGE, message)
        for reference in references:
            usage.count(found[reference][1])
        return self.respond({"results": [RawJSON(found[reference][0]) for reference in references]})

    def _version_or_error(self, reference: str) -> tuple[bytes, usage.Use | None]:
        try:
            resolved = resolve(self.actor, reference)
        except ImprintError as error:
            return json_bytes({**error.as_json(), "status": error.status}), None
        return json_bytes(VersionSerializer.dump(resolved.version)), usage.use_of(resolved)

    @operation(RenderedSerializer, RenderRequestSerializer)
    def render(self, request: Request) -> HttpResponse:
        """A prompt with its inputs filled in."""
        resolved = resolve(self.actor, self.body["ref"])
        version = resolved.version
        if version.entry.type != EntryType.PROMPT:
            message = f"{version.ref} is a decision schema. Send it to /api/v1/decisions."
            raise Invalid(ErrorCode.NOT_A_PROMPT, message)
        result = render(version.content, check_inputs(version.content, self.body["inputs"]))
        usage.count(usage.use_of(resolved))
        rendered = extended(version, **{"text" if isinstance(result, str) else "messages": result})
        return json_response(RenderedSerializer.dump(rendered))

    @operation(FeedSerializer, query=FeedQuerySerializer)
    def list_changes(self, request: Request) -> HttpResponse:
        """The entries that changed after a cursor, as a long poll. With no cursor, the current one."""
        page, seconds = changes_since(self.actor, self.query["after"]), self.query["wait"]
        if (key := self.actor.key) and key.expires_at:
            seconds = min(seconds, key.expires_at.timestamp() - time.time())
        if self.query["after"] is None or not page.empty or not seconds > 0:
            return self.respond(page)

        async def wait() -> Any:
            return FeedSerializer.dump(await feed.wait(page, asyncio.get_running_loop().time() + seconds))

        return deferred_json(wait, only_waits=True)


def reusable(
    request: Request,
    resolved: Resolved,
    body: bytes,
    protocol: Protocol = Protocol.IMPRINT,
    keep: bool = True,
) -> HttpResponse:
    """Answers a GET, and lets the server repeat the answer until the entry, registry or key changes.

    The body may depend on nothing but those, the path, the query and the Authorization header.
    One that does is sent with `keep=False`.
    """
    version, actor = resolved.version, resolved.access.actor
    etag = f'"{version.content_hash[7:39]}-{zlib.crc32(body):08x}"'
    known = etag in request.META.get("HTTP_IF_NONE_MATCH", "")
    response = HttpResponseNotModified() if known else json_response(body)
    response["ETag"] = etag
    response["Cache-Control"] = "private, no-cache"
    use = usage.use_of(resolved, protocol)
    usage.count(use)
    if protocol != Protocol.IMPRINT:
        usage.introduce(use)
    if keep and actor.user is None:
        slug, key = resolved.access.registry.slug, actor.key
        touched = (topics.entry(slug, version.entry.name), topics.registry(slug))
        if key:
            until = key.expires_at.timestamp() if key.expires_at else math.inf
            reuse = Reuse((*touched, topics.key(key.pk)), until, key.pk, use)
        request.META["imprint.reuse"] = reuse if key else Reuse(touched), body
    return response
