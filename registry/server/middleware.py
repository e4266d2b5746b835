"""The one place where an error becomes a response."""

import logging
from collections.abc import Callable

from asgiref.sync import async_to_sync
from django.core.exceptions import BadRequest, PermissionDenied, SuspiciousOperation
from django.http import Http404, HttpRequest, HttpResponse
from django.http.multipartparser import MultiPartParserError

from imprint_client.errors import ErrorCode, ImprintError, Invalid
from registry.database import faults, threads
from registry.responses import FOR_PROGRAMS, Deferred, EventStream, error_response, with_retry_after
from registry.web.errors import error_page

log = logging.getLogger("imprint")

_DJANGO_ANSWERS = (Http404, PermissionDenied, BadRequest, SuspiciousOperation, MultiPartParserError)


class ServerError(ImprintError):
    status = 500


def refusal_for(error: Exception, where: str) -> ImprintError:
    refusal = faults.explain(error)
    if refusal is None:
        log.error("Fault in %s", where, exc_info=error)
        message = "Imprint failed on this request. The server's log says where."
        return ServerError(ErrorCode.SERVER_ERROR, message)
    if refusal is not error:
        log.error("%s (%s)", refusal.message, type(error.__cause__ or error).__name__)
    return refusal


def refuse(request: HttpRequest, error: Exception) -> HttpResponse:
    # The route and not the path, which may hold a token.
    refusal = refusal_for(error, request.resolver_match.route if request.resolver_match else "a request")
    if not request.path.startswith(FOR_PROGRAMS):
        return with_retry_after(error_page(request, refusal), refusal)
    return error_response(refusal)


async def _whole(stream: EventStream) -> bytes:
    return b"".join([piece async for piece in stream.pieces()])


class ErrorMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        query = request.META.get("QUERY_STRING", "")
        if "\0" in request.path or "%00" in query:
            return refuse(request, Invalid(ErrorCode.INVALID_REQUEST, "The address holds a NUL character."))
        response = self.get_response(request)
        if isinstance(response, Deferred):
            finish = response.finish

            async def finish_or_refuse() -> HttpResponse:
                try:
                    return await finish()
                except Exception as error:
                    return await threads.in_thread(refuse, request, error)

            if threads.pool is None:
                return async_to_sync(finish_or_refuse)()
            response.finish = finish_or_refuse
        elif isinstance(response, EventStream) and threads.pool is None:
            response.content = async_to_sync(_whole)(response)
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return None if isinstance(error, _DJANGO_ANSWERS) else refuse(request, error)
