"""A version as JSON, and the mark that puts an answer on the fast path."""

import math
import zlib
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseNotModified
from rest_framework import serializers

from registry.api.fields import Flag, Json, Shape, Text, Time
from registry.catalog import usage
from registry.catalog.models import EntryType, Protocol, Version
from registry.catalog.resolving import Resolved
from registry.events import topics
from registry.responses import Reuse, json_bytes, json_response


class VersionAnswer(Shape):
    ref = Text(help_text="registry/name@version")
    type = serializers.ChoiceField(EntryType.values)
    version = Text()
    contentHash = Text()
    withdrawn = Flag()
    withdrawalReason = Text(allow_null=True)
    author = Text()
    note = Text(allow_blank=True)
    publishedAt = Time()
    content = Json()


def version_bytes(version: Version, **more: Any) -> bytes:
    """The content is spliced in as its canonical bytes, which keeps its order and saves parsing it."""
    facts = {
        "ref": version.ref,
        "type": version.entry.type,
        "version": version.number,
        "contentHash": version.content_hash,
        "withdrawn": version.withdrawn,
        "withdrawalReason": version.withdrawal.reason if version.withdrawn else None,
        "author": version.author,
        "note": version.note,
        "publishedAt": version.published_at,
        **more,
    }
    return b'%s,"content":%s}' % (json_bytes(facts)[:-1], version.canonical.encode())


def list_bytes(items: list[bytes], **more: Any) -> bytes:
    return json_bytes({**more, "results": []})[:-2] + b",".join(items) + b"]}"


def reusable(
    request: HttpRequest,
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
        reuse = Reuse(
            topics=(*touched, topics.key(key.pk)) if key else touched,
            until=key.expires_at.timestamp() if key and key.expires_at else math.inf,
            key_id=key.pk if key else None,
            use=use,
        )
        request.META["imprint.reuse"] = reuse, body
    return response
