"""Decorators and small helpers that the views share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from registry.accounts.actors import visitor
from registry.catalog.access import RegistryPermission, access_registry

View = Callable[..., HttpResponseBase]

require_form_methods = require_http_methods(["GET", "HEAD", "POST"])


def in_registry(
    permission: RegistryPermission = RegistryPermission.READ, find: Callable[..., Any] | None = None
) -> Callable[[View], View]:
    """Checks the permission before anything else, and passes the view an `Access` in place of the slug.

    With `find`, such as `get_entry`, the view gets what that returns in place of the name and the id.
    """

    def decorate(view: View) -> View:
        @wraps(view)
        def checked(request: HttpRequest, slug: str, **rest: Any) -> HttpResponseBase:
            access = request.access = access_registry(visitor(request), slug, permission)  # type: ignore[attr-defined]
            if find:
                found = find(access, *(rest.pop(key) for key in ("name", "id") if key in rest))
                return view(request, access, found, **rest)
            return view(request, access, **rest)

        return checked

    return decorate


def submitted(request: HttpRequest) -> Any:
    return request.POST if request.method == "POST" else None


def read_number(fields: QueryDict, name: str, digits: int = 9) -> int:
    """An id, a revision or a page number. Anything else is 0, which none of them is."""
    given = fields.get(name, "")
    return int(given) if given.isdecimal() and len(given) <= digits else 0


def render_page(request: HttpRequest, template: str, **context: Any) -> HttpResponse:
    """Adds the `access` that `in_registry` found. A form that succeeds redirects, so a POST gets a 400."""
    context.setdefault("access", getattr(request, "access", None))
    return render(request, template, context, status=400 if request.method == "POST" else 200)


class UncountedPaginator(Paginator):
    """Fetches one row more than it shows, in place of a COUNT.

    Pages link only to their neighbours, and on a filtered trail of 100,000 records the COUNT takes 25 times
    as long as the page.
    """

    def page(self, number: Any) -> Page:
        start = (number - 1) * self.per_page
        rows = list(self.object_list[start : start + self.per_page + 1])
        self.count = start + len(rows)
        return Page(rows[: self.per_page], number, self)


def paginate(request: HttpRequest, rows: Any, size: int = 50) -> Page:
    """The page of a queryset or list that `?page=` names."""
    return UncountedPaginator(rows, size).page(read_number(request.GET, "page", digits=7) or 1)
