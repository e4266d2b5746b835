"""The response of a hot read: an ETag for the client, and a mark for the server's cache."""

import math
import zlib

from django.http import HttpResponse, HttpResponseNotModified
from rest_framework.request import Request

from registry.catalog import usage
from registry.catalog.models import Protocol
from registry.catalog.resolving import Resolved
from registry.events import topics
from registry.responses import Reuse, json_response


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
        reuse = Reuse(
            topics=(*touched, topics.key(key.pk)) if key else touched,
            until=key.expires_at.timestamp() if key and key.expires_at else math.inf,
            key_id=key.pk if key else None,
            use=use,
        )
        request.META["imprint.reuse"] = reuse, body
    return response
