"""Turns DRF's exceptions, and Imprint's own, into the one error body."""

from collections.abc import Iterator
from typing import Any

from django.http import HttpResponse
from rest_framework import exceptions

from imprint_client.errors import ErrorCode, Forbidden, ImprintError, Invalid
from registry.responses import WrongMethod, error_response


def exception_handler(error: Exception, context: dict[str, Any]) -> HttpResponse | None:
    """Any other exception goes on to the middleware, which explains or logs it."""
    match error:
        case ImprintError():
            return error_response(error)
        case exceptions.ValidationError():
            problems = [{"path": path, "message": text} for path, text in _flatten(error.detail, "")][:50]
            summary = " ".join(f"{each['path']}: {each['message']}" for each in problems[:3])
            return error_response(Invalid(ErrorCode.INVALID_REQUEST, summary, {"problems": problems}))
        case exceptions.MethodNotAllowed():
            allowed = context["view"].allowed_methods
            message = f"Use {', '.join(allowed)} here."
            return error_response(WrongMethod(ErrorCode.METHOD_NOT_ALLOWED, message, {"allowed": allowed}))
        case exceptions.PermissionDenied() | exceptions.NotAuthenticated():
            return error_response(Forbidden(ErrorCode.FORBIDDEN, "You may not do that."))
    return None


def _flatten(detail: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(detail, dict):
        for key, inner in detail.items():
            step = "" if key == "non_field_errors" else f"[{key}]" if isinstance(key, int) else f".{key}"
            yield from _flatten(inner, (path + step).removeprefix("."))
    elif isinstance(detail, list):
        for index, inner in enumerate(detail):
            yield from _flatten(inner, path if isinstance(inner, str) else f"{path}[{index}]")
    else:
        yield path, str(detail)
