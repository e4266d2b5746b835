"""What every API view shares: who is calling, strict JSON in, and lists in pages."""

import base64
import re
from collections.abc import Callable, Iterable
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.csrf import CsrfViewMiddleware
from rest_framework.serializers import Serializer
from rest_framework.views import APIView

from imprint_client.errors import ErrorCode, Forbidden, ImprintError, Invalid, TooLarge, Unauthorized
from imprint_core import jsontext
from registry.accounts.actors import Actor, OrgPermission, access_organization, visitor
from registry.accounts.keys import authenticate
from registry.accounts.models import Organization
from registry.api.fields import PageQuery, validated
from registry.catalog import usage
from registry.catalog.access import Access, RegistryPermission, access_registry
from registry.responses import json_response

MAX_BODY = 16 * 2**20
MAX_ANONYMOUS_BODY = 2**20
MAX_VALUES = 1_500_000
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


class WrongMethod(ImprintError):
    status = 405


def caller(request: HttpRequest) -> Actor:
    """The request's key, or else the person who is signed in, or nobody."""
    if header := request.META.get("HTTP_AUTHORIZATION"):
        scheme, _, secret = header.partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthorized(ErrorCode.INVALID_KEY, "Send the API key as 'Authorization: Bearer KEY'.")
        return key_holder(secret)
    actor = visitor(request)
    if actor.user and _CSRF.process_view(request, _no_view, (), {}):
        raise Forbidden(ErrorCode.CSRF_FAILED, "A signed-in browser must send its CSRF token as X-CSRFToken.")
    return actor


def key_holder(secret: str) -> Actor:
    actor = authenticate(secret.strip())
    assert actor.key
    usage.note_key(actor.key.pk)
    return actor


class _CsrfCheck(CsrfViewMiddleware):
    def _reject(self, request: HttpRequest, reason: str) -> Any:
        return reason


def _no_view(request: HttpRequest) -> HttpResponse:
    return HttpResponse()


_CSRF = _CsrfCheck(_no_view)


class View(APIView):
    """Handlers return Django responses and raise ImprintError, which the middleware turns into JSON.

    On a route with a `registry` parameter, `self.access` is set before anything else is looked at.
    """

    actor: Actor
    access: Access
    # What the registry is asked for first. Functions of the catalog then require what they need.
    permission = RegistryPermission.READ
    max_body = MAX_BODY
    # How many levels of the body wrap content, whose own nesting is limited.
    envelope = 1

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        # Every answer is JSON and access has its own rules, so DRF's negotiation would only cost time.
        self.actor = self.identify(request)
        if "registry" in kwargs:
            self.access = access_registry(self.actor, kwargs.pop("registry"), self.permission)
        method = (request.method or "").lower()
        if method == "options" or method not in self.http_method_names or not hasattr(self, method):
            allowed = [name for name in self.allowed_methods if name != "OPTIONS"]
            raise WrongMethod(
                ErrorCode.METHOD_NOT_ALLOWED, f"Use {', '.join(allowed)} here.", {"allowed": allowed}
            )
        response = getattr(self, method)(request, *args, **kwargs)
        response.setdefault("Cache-Control", "no-store")
        return response

    def identify(self, request: HttpRequest) -> Actor:
        return caller(request)

    def organization(self, permission: OrgPermission) -> Organization:
        """A key's organization, or the one that a person names in `?organization=` or works in now."""
        return access_organization(self.actor, permission, self.request.GET.get("organization"))

    def json(self) -> Any:
        data = self.request.body
        known = self.actor.key or self.actor.user
        limit, whose = (self.max_body, "") if known else (MAX_ANONYMOUS_BODY, " without a key")
        if len(data) > limit:
            raise TooLarge(ErrorCode.TOO_LARGE, f"A request's body is at most {limit // 2**20} MiB{whose}.")
        # Parsed, a few megabytes of tiny values would take seconds and twenty times the memory.
        if data.count(b",") > MAX_VALUES and _STRING.sub(b"", data).count(b",") > MAX_VALUES:
            raise TooLarge(ErrorCode.TOO_LARGE, f"A request's body holds at most {MAX_VALUES:,} values.")
        return jsontext.loads(data, envelope=self.envelope) if data else {}

    def body(self, shape: type[Serializer]) -> dict[str, Any]:
        return validated(shape, self.json())

    def query(self, shape: type[Serializer]) -> dict[str, Any]:
        """Parameters that the shape does not name are ignored."""
        given = self.request.GET
        return validated(shape, {name: given[name] for name in shape._declared_fields if name in given})

    def page(self, rows: QuerySet[Any], order: str, show: Callable[[Any], Any]) -> HttpResponse:
        found, following = self.page_of(rows, order)
        return json_response({"results": [show(row) for row in found], "next": following})

    def page_of(self, rows: QuerySet[Any], order: str) -> tuple[list[Any], str | None]:
        """One page in the order of a unique field, such as `name` or `-id`, and the next page's URL."""
        field = order.removeprefix("-")
        asked = self.query(PageQuery)
        limit = asked["limit"]
        rows = rows.order_by(order)
        if "cursor" in asked:
            try:
                last = base64.urlsafe_b64decode(asked["cursor"] + "==").decode()
                if not last.isprintable():
                    raise ValueError
                rows = rows.filter(**{f"{field}__{'gt' if field == order else 'lt'}": last})
            except (ValueError, ValidationError):
                raise Invalid(ErrorCode.INVALID_CURSOR, "That is not a cursor of this list.") from None
        found = list(rows[: limit + 1])
        following = None
        if len(found) > limit:
            parameters = self.request.GET.copy()
            last = str(getattr(found[limit - 1], field))
            parameters["cursor"] = base64.urlsafe_b64encode(last.encode()).decode().rstrip("=")
            following = self.request.build_absolute_uri(f"?{parameters.urlencode()}")
        return found[:limit], following


def whole_list(results: Iterable[Any]) -> HttpResponse:
    """A list that is short by nature, in the shape of a paged one."""
    return json_response({"results": list(results), "next": None})
