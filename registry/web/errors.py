"""Error pages."""

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from imprint_client.errors import ErrorCode, Forbidden, ImprintError

_HEADINGS_AND_ICONS = {
    401: ("Sign in to continue", "lock"),
    403: ("You don’t have access", "lock"),
    404: ("Not found", "search"),
    429: ("Too many requests", "clock"),
    500: ("Something went wrong", "warning"),
    503: ("Unavailable for now", "clock"),
}


def error_page(request: HttpRequest, error: ImprintError) -> HttpResponse:
    heading, symbol = _HEADINGS_AND_ICONS.get(error.status, ("That didn’t work", "warning"))
    denied = error.code in (ErrorCode.FORBIDDEN, ErrorCode.CSRF_FAILED)
    signed_out = denied and not (hasattr(request, "user") and request.user.is_authenticated)
    message = error.message
    if signed_out:
        heading, message = _HEADINGS_AND_ICONS[401][0], "You are not signed in, or your sign-in has expired."
    context = {"error": error, "heading": heading, "message": message, "signed_out": signed_out}
    if request.headers.get("HX-Request"):
        return HttpResponse(render_to_string("error_notice.html", context), status=error.status)
    context |= {"symbol": symbol, "form_sent": request.method == "POST"}
    # The database may be what failed, and the server refuses some requests before they have a session.
    knows_visitor = error.status < 500 and hasattr(request, "user")
    page = render_to_string("error.html", context, request if knows_visitor else None)
    return HttpResponse(page, status=error.status)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    message = "The form is out of date, or cookies are off. Go back to it and send it again."
    return error_page(request, Forbidden(ErrorCode.CSRF_FAILED, message))
