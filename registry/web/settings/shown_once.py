"""Carries a new secret to the page that shows it, once.

It travels in a cookie, so that the server stores it nowhere and a reload makes no second one.
"""

import json
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.cache import add_never_cache_headers

from registry.responses import set_private_cookie

COOKIE = "shown_once"
SECONDS = 120


def store(request: HttpRequest, redirection: HttpResponse, values: dict[str, Any]) -> HttpResponse:
    path = redirection["Location"]
    set_private_cookie(redirection, COOKIE, json.dumps(values), f"{request.user.pk}{path}", SECONDS, path)
    return redirection


def read(request: HttpRequest) -> dict[str, Any]:
    salt = f"{request.user.pk}{request.path}"
    return json.loads(request.get_signed_cookie(COOKIE, "{}", salt, SECONDS))


def clear(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    if COOKIE in request.COOKIES:
        response.delete_cookie(COOKIE, request.path)
        add_never_cache_headers(response)
    return response
