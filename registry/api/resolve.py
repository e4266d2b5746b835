"""What gateways call: resolve, content, render and the change feed."""

import asyncio
import time

from django.http import HttpRequest, HttpResponse
from django.urls import path
from rest_framework import serializers

from imprint_client.errors import ErrorCode, ImprintError, Invalid, TooLarge
from imprint_client.templates import render
from imprint_core.content.inputs import check_inputs
from registry.api.answers import VersionAnswer, list_bytes, reusable, version_bytes
from registry.api.fields import Flag, Json, Shape, Text
from registry.api.legacy import View
from registry.api.openapi import operation
from registry.catalog import feed, usage
from registry.catalog.models import EntryType
from registry.catalog.resolving import resolve
from registry.database.transactions import snapshot
from registry.responses import Deferred, json_bytes, json_response

MAX_BATCH_BYTES = 64 * 2**20


class Resolve(View):
    @operation("resolve", {200: VersionAnswer, 304: None})
    def get(self, request: HttpRequest, ref: str) -> HttpResponse:
        """The version that `[organization/]registry/name[@selector]` stands for now."""
        resolved = resolve(self.actor, ref)
        return reusable(request, resolved, version_bytes(resolved.version))


class Content(View):
    @operation("getContent", {200: dict, 304: None})
    def get(self, request: HttpRequest, ref: str) -> HttpResponse:
        """A version's canonical bytes. Their SHA-256 is its fingerprint."""
        resolved = resolve(self.actor, ref)
        return reusable(request, resolved, resolved.version.canonical.encode())


class References(Shape):
    refs = serializers.ListField(child=Text(allow_blank=True), max_length=500)


class Resolutions(Shape):
    results = serializers.ListField(child=serializers.DictField(), help_text="Each a version or an error.")


class ResolveMany(View):
    @operation("resolveMany", Resolutions, References)
    def post(self, request: HttpRequest) -> HttpResponse:
        """Up to 500 references, all as they stood at one moment, in the order given."""
        references = self.body(References)["refs"]
        answers: dict[str, tuple[bytes, usage.Use | None]] = {}
        size = 0
        with snapshot():
            for reference in references:
                if reference not in answers:
                    answers[reference] = self._answer(reference)
                if (size := size + len(answers[reference][0])) > MAX_BATCH_BYTES:
                    raise TooLarge(
                        ErrorCode.TOO_LARGE, "One answer holds at most 64 MiB. Ask for fewer references."
                    )
        for reference in references:
            usage.count(answers[reference][1])
        return json_response(list_bytes([answers[reference][0] for reference in references]))

    def _answer(self, reference: str) -> tuple[bytes, usage.Use | None]:
        try:
            resolved = resolve(self.actor, reference)
        except ImprintError as error:
            return json_bytes({**error.as_json(), "status": error.status}), None
        return version_bytes(resolved.version), usage.use_of(resolved)


class RenderRequest(Shape):
    ref = Text()
    inputs = serializers.DictField(default=dict)


class Rendered(Shape):
    ref = Text()
    version = Text()
    contentHash = Text()
    text = Text(required=False, allow_blank=True)
    messages = serializers.ListField(child=Json(), required=False)


class Render(View):
    @operation("render", Rendered, RenderRequest)
    def post(self, request: HttpRequest) -> HttpResponse:
        """A prompt with its inputs filled in."""
        asked = self.body(RenderRequest)
        resolved = resolve(self.actor, asked["ref"])
        version = resolved.version
        if version.entry.type != EntryType.PROMPT:
            raise Invalid(
                ErrorCode.NOT_A_PROMPT, f"{version.ref} is a decision schema. Send it to /api/v1/decisions."
            )
        result = render(version.content, check_inputs(version.content, asked["inputs"]))
        usage.count(usage.use_of(resolved))
        facts = {"ref": version.ref, "version": version.number, "contentHash": version.content_hash}
        return json_response({**facts, "text" if isinstance(result, str) else "messages": result})


class FeedQuery(Shape):
    after = serializers.IntegerField(
        required=False, min_value=0, max_value=2**62, help_text="The last cursor."
    )
    wait = serializers.FloatField(
        default=0, min_value=0, max_value=120, help_text="Seconds to wait for news."
    )


class Changed(Shape):
    registry = Text()
    name = Text()


class Feed(Shape):
    cursor = Text()
    changes = Changed(many=True)
    reset = Flag(help_text="Your access changed, or you are too far behind: drop all that you hold.")


class Changes(View):
    @operation("listChanges", Feed, query=[FeedQuery])
    def get(self, request: HttpRequest) -> HttpResponse:
        """The entries that changed after a cursor, as a long poll. With no cursor, the current one."""
        asked = self.query(FeedQuery)
        page = feed.read(self.actor, asked.get("after"))
        key = self.actor.key
        seconds = min(
            asked["wait"], key.expires_at.timestamp() - time.time() if key and key.expires_at else 120
        )
        if "after" not in asked or not page.empty or not seconds > 0:
            return _feed(page)

        async def finish() -> HttpResponse:
            return _feed(await feed.wait(self.actor, page, asyncio.get_running_loop().time() + seconds))

        return Deferred(finish, only_waits=True)


def _feed(page: feed.Page) -> HttpResponse:
    changes = [dict(zip(("registry", "name"), entry.split("/"), strict=True)) for entry in page.entries]
    return json_response({"cursor": str(page.cursor), "changes": changes, "reset": page.reset})


urlpatterns = [
    path("resolve/<path:ref>", Resolve.as_view()),
    path("content/<path:ref>", Content.as_view()),
    path("resolve", ResolveMany.as_view()),
    path("render", Render.as_view()),
    path("changes", Changes.as_view()),
]
