from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import include, path, re_path
from django.views.decorators.csrf import csrf_exempt

from imprint_client.errors import ErrorCode, NotFound
from registry.api import (
    audit,
    decisions,
    draft_history,
    drafts,
    keys,
    langfuse,
    litellm,
    openapi,
    people,
    registries,
    resolve,
    rollouts,
    transfer,
    versions,
)
from registry.api.base import caller
from registry.catalog.access import access_registry


@csrf_exempt
def no_such_call(request: HttpRequest, registry: str | None = None, **_: Any) -> HttpResponse:
    if registry:
        # A private registry answers alike for every path below it.
        access_registry(caller(request), registry)
    hint = " Paths have no trailing slash." if request.path.endswith("/") else ""
    raise NotFound(ErrorCode.NOT_FOUND, f"There is no such call.{hint} See /api/v1/openapi.json.")


# Django tries routes in order, so the busiest come first.
_MODULES = [
    resolve,
    versions,
    decisions,
    rollouts,
    drafts,
    draft_history,
    registries,
    transfer,
    keys,
    people,
    audit,
]

urlpatterns = [
    path("api/v1/", include([route for module in _MODULES for route in module.urlpatterns])),
    *langfuse.urlpatterns,
    *litellm.urlpatterns,
    path("api/v1/openapi.json", openapi.document),
    re_path(r"^api/v1/registries/(?P<registry>[^/]+)/", no_such_call),
    re_path(r"^(?:api|beta)/", no_such_call),
]
