"""JSON in and JSON out: the parser, the renderer, and the negotiation that always picks them."""

import re
from typing import IO, Any

from rest_framework import negotiation, parsers, renderers

from imprint_client.errors import ErrorCode, TooLarge
from imprint_core import jsontext
from registry.responses import json_bytes

MAX_ANONYMOUS_BODY = 2**20
MAX_VALUES = 1_500_000
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


class StrictJSONParser(parsers.JSONParser):
    """Refuses what `jsontext` refuses, such as a repeated key, and a body past its operation's `max_body`."""

    def parse(self, stream: IO[Any], media_type: Any = None, parser_context: Any = None) -> Any:
        data, view = stream.read(), parser_context["view"]
        known = view.actor.key or view.actor.user
        limit, whose = (view.operation.max_body, "") if known else (MAX_ANONYMOUS_BODY, " without a key")
        if len(data) > limit:
            raise TooLarge(ErrorCode.TOO_LARGE, f"A request's body is at most {limit // 2**20} MiB{whose}.")
        # Parsed, a few megabytes of tiny values would take seconds and twenty times the memory.
        if data.count(b",") > MAX_VALUES and _STRING.sub(b"", data).count(b",") > MAX_VALUES:
            raise TooLarge(ErrorCode.TOO_LARGE, f"A request's body holds at most {MAX_VALUES:,} values.")
        return jsontext.loads(data, envelope=view.operation.envelope)


class JSONRenderer(renderers.JSONRenderer):
    def render(self, data: Any, accepted_media_type: Any = None, renderer_context: Any = None) -> bytes:
        return b"" if data is None else json_bytes(data)


class AlwaysJSON(negotiation.BaseContentNegotiation):
    """Reads neither Content-Type nor Accept, so a bare `curl -d` works and no time goes into choosing."""

    def select_parser(self, request: Any, parsers: Any) -> Any:
        return parsers[0]

    def select_renderer(self, request: Any, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type
