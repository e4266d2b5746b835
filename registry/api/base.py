"""The base classes of the API's views."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from registry.accounts.actors import Actor, OrgPermission
from registry.accounts.models import Organization
from registry.api.pagination import CursorPagination
from registry.api.permissions import HasDraftPermission, HasOrganizationPermission, HasRegistryPermission
from registry.api.serializers import Serializer
from registry.catalog.access import Access, RegistryPermission


class View(APIView):
    http_method_names = ["get", "post", "put", "patch", "delete", "head"]
    permission: Any = None
    permission_by_method: dict[str, Any] = {}
    max_body = 16 * 2**20
    # How many levels of the body wrap content, whose own nesting is limited.
    envelope = 1

    @property
    def actor(self) -> Actor:
        return self.request.auth  # type: ignore[return-value]

    @property
    def default_response_headers(self) -> dict[str, str]:
        # Only a 405 carries the Allow header.
        return {}

    def get_required_permission(self) -> Any:
        return self.permission_by_method.get(self.request.method or "", self.permission)

    def get_parser_context(self, http_request: HttpRequest) -> dict[str, Any]:
        return {"view": self, "http_request": http_request}

    def body(self, serializer_class: type[Serializer]) -> dict[str, Any]:
        return serializer_class.parse(self.request.data)

    def query(self, serializer_class: type[Serializer]) -> dict[str, Any]:
        return serializer_class.parse(self.request.query_params)

    def paginate(
        self, rows: QuerySet[Any], ordering: str, serializer_class: type[Serializer], prepare: Any = None
    ) -> Response:
        """One page in the order of a unique field, such as `-id`. `prepare` is first called on each row."""
        paginator = CursorPagination(ordering)
        page = paginator.paginate_queryset(rows, self.request)
        items = map(prepare, page) if prepare else page
        return paginator.get_paginated_response(serializer_class(items, many=True).data)

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        response = super().finalize_response(request, response, *args, **kwargs)
        response.setdefault("Cache-Control", "no-store")
        if isinstance(response, Response):
            response.render()
            response.data = response.renderer_context = None  # type: ignore[attr-defined]
        # DRF's view, request and response refer to one another, and so would keep bodies of many megabytes
        # in memory until the garbage collector came by.
        request.parser_context.clear()
        vars(self).pop("head", None)
        return response


class OpenView(View):
    """For a call that names its registries in references. What it calls applies the access rule to each."""

    permission_classes = [AllowAny]


class RegistryView(View):
    """Below `registries/<registry>`. `self.access` is set before anything else is looked at."""

    permission_classes = [HasRegistryPermission]
    permission = RegistryPermission.READ
    access: Access

    def get_registry_slug(self) -> str:
        return self.kwargs["registry"]


class OrganizationView(View):
    """About the caller's organization. `self.organization` is set before the path or the body is read."""

    permission_classes = [HasOrganizationPermission]
    permission: OrgPermission | None = OrgPermission.ADMINISTER
    organization: Organization


class DraftView(View):
    """Below `drafts/<id>`. `self.draft` and `self.access` are set before anything else is read."""

    permission_classes = [HasDraftPermission]
    permission = RegistryPermission.EDIT
    # Whether a draft that was published or discarded is found too.
    finds_closed = False
    access: Access
    draft: Any
