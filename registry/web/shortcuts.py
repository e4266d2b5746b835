"""What the catalog's pages share: how they reach a registry, and how they link to each other."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from registry.accounts.actors import visitor
from registry.catalog.access import RegistryPermission, access_registry
from registry.catalog.models import Draft, Entry, Version

View = Callable[..., HttpResponseBase]


def in_registry(permission: RegistryPermission = RegistryPermission.READ) -> Callable[[View], View]:
    """Decides access before anything else is looked at, and hands the view the Access for the slug."""

    def decorate(view: View) -> View:
        @wraps(view)
        def checked(request: HttpRequest, slug: str, **parameters: Any) -> HttpResponseBase:
            return view(request, access_registry(visitor(request), slug, permission), **parameters)

        return checked

    return decorate


def submitted(request: HttpRequest) -> Any:
    return request.POST if request.method == "POST" else None


def show(request: HttpRequest, template: str, **context: Any) -> HttpResponse:
    """A page that answers a POST is a form that was refused."""
    return render(
        request, f"catalog/{template}.html", context, status=400 if request.method == "POST" else 200
    )


def url_of(thing: Entry | Version | Draft) -> str:
    if isinstance(thing, Draft):
        return f"/r/{thing.entry.ref}/drafts/{thing.pk}"
    return f"/r/{thing.ref}"


def caret(number: str) -> str:
    """The usual range for following a version."""
    major = number.partition(".")[0]
    return f"^{number}" if major == "0" else f"^{major}"
