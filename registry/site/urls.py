import sys

from django.http import HttpRequest, HttpResponse
from django.urls import include, path

from imprint_client.errors import ErrorCode, Forbidden, Invalid, NotFound
from registry.database import sql
from registry.responses import json_response
from registry.server import metrics
from registry.server.middleware import refuse


def health(request: HttpRequest) -> HttpResponse:
    sql.rows("SELECT 1")
    return json_response({"status": "ok"})


def handler400(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = "The request is malformed, or past a limit of size."
    return refuse(request, Invalid(ErrorCode.INVALID_REQUEST, message))


def handler403(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refuse(request, Forbidden(ErrorCode.FORBIDDEN, "You may not do that."))


def handler404(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refuse(request, NotFound(ErrorCode.NOT_FOUND, "There is no page at this address."))


def handler500(request: HttpRequest) -> HttpResponse:
    """For an exception in middleware, which `ErrorMiddleware` does not see."""
    error = sys.exception()
    assert isinstance(error, Exception)
    return refuse(request, error)


urlpatterns = [
    path("", include("registry.api.urls")),
    path("healthz", health),
    path("metrics", metrics.exposition),
    path("", include("registry.web.urls")),
]
