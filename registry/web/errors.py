"""Refusals and failures as pages."""

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from imprint_client.errors import Forbidden, ImprintError

_FACES = {
    401: ("Sign in to continue", "lock"),
    403: ("You don’t have access", "lock"),
    404: ("Not found", "search"),
    500: ("Something went wrong", "warning"),
    503: ("Unavailable for now", "clock"),
}


def error_page(request: HttpRequest, error: ImprintError) -> HttpResponse:
    heading, symbol = _FACES.get(error.status, ("That didn’t work", "warning"))
    context = {"error": error, "heading": heading, "symbol": symbol}
    if request.headers.get("HX-Request"):
        notice = {"tone": "danger", "title": heading, "content": error.message}
        return HttpResponse(render_to_string("ui/notice.html", notice), status=error.status)
    # The database may be what failed, so a failure's page does not ask who is signed in.
    page = render_to_string("error.html", context, request if error.status < 500 else None)
    return HttpResponse(page, status=error.status)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    message = "The form is out of date, or cookies are off. Go back, reload the page and send it again."
    return error_page(request, Forbidden("csrf_failed", message))
