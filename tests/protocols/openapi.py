"""The URL map, the OpenAPI document, and how a response differs from what that says of it."""

import re
from functools import cache

from django.test import Client
from django.urls import URLResolver, get_resolver
from jsonschema import Draft202012Validator


def routes(patterns=None, prefix=""):
    """Every view of the whole URL map, by its route."""
    found = {}
    for each in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + str(each.pattern)
        found |= routes(each.url_patterns, route) if isinstance(each, URLResolver) else {route: each.callback}
    return found


@cache
def document():
    return Client().get("/api/v1/openapi.json").json()


@cache
def _validator(reference):
    # A field that the document leaves out counts as a fault too.
    schemas = {
        name: {"additionalProperties": False, **schema} if "properties" in schema else schema
        for name, schema in document()["components"]["schemas"].items()
    }
    return Draft202012Validator({"$ref": reference, "components": {"schemas": schemas}})


def undescribed(response):
    """Yields each fault. Other tools' protocols are not in the document."""
    route = response.resolver_match.route
    path, method = "/" + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", route), response.request["REQUEST_METHOD"]
    if path not in document()["paths"]:
        return
    described = document()["paths"][path][method.lower()]["responses"]
    status = str(response.status_code) if response.status_code < 400 else "default"
    if status not in described:
        yield f"{method} {path} is not said to answer {status}"
    elif response.get("Content-Type") == "application/json":
        reference = described[status]["content"]["application/json"]["schema"]["$ref"]
        for error in _validator(reference).iter_errors(response.json()):
            yield f"{method} {path} {error.json_path}: {error.message[:200]}"
