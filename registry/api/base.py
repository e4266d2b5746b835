"""The base classes of the API's viewsets. Each of their actions carries an `@operation`."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.functional import cached_property
from rest_framework import viewsets
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response

from registry.accounts.actors import Actor, OrgPermission
from registry.accounts.models import Organization
from registry.api.pagination import CursorPagination
from registry.api.permissions import HasDraftPermission, HasOrganizationPermission, HasRegistryPermission
from registry.catalog.access import Access, RegistryPermission
from registry.responses import JSON


class ViewSet(viewsets.ViewSet):
    http_method_names = ["get", "post", "put", "patch", "delete", "head"]
    # What the permission class asks for, unless the action's operation names its own.
    permission: Any = None
    action_map: Any
    pagination_class = CursorPagination

    @property
    def actor(self) -> Actor:
        return self.request.auth  # type: ignore[return-value]

    @cached_property
    def operation(self) -> Any:
        """The action's. A method that the route lacks is judged like the route's first."""
        action = self.action_map.get(str(self.request.method).lower()) or next(iter(self.action_map.values()))
        return getattr(self, action).operation

    @property
    def required_permission(self) -> Any:
        return self.operation.permission or self.permission

    @cached_property
    def body(self) -> dict[str, Any]:
        """Validated when it is first read, which is after access has been decided."""
        return self.operation.body.parse(self.request.data)

    @cached_property
    def query(self) -> dict[str, Any]:
        return self.operation.query.parse(self.request.query_params)

    def respond(self, instance: Any, status: int = 200) -> Response:
        """Writes `instance` with the serializer that the operation names for this status."""
        return Response(self._serializer(status).dump(instance), status)

    def _serializer(self, status: int) -> Any:
        responses = self.operation.responses
        return responses[status] if status in responses else responses[status, JSON]

    def respond_all(self, rows: Any) -> Response:
        """A list that is short by nature comes whole, in the shape of a page."""
        return self.respond({"results": rows, "next": None})

    def paginate(
        self, rows: QuerySet[Any], ordering: str, prepare: Any = lambda row: row, size: Any = None
    ) -> Response:
        """One page in the order of a unique field, such as `-id`. `prepare` is first called on each row."""
        paginator = self.pagination_class(ordering, size)
        page = paginator.paginate_queryset(rows, self.request)
        return self.respond({"results": map(prepare, page), "next": paginator.get_next_link()})

    @property
    def default_response_headers(self) -> dict[str, str]:
        # Only a 405 carries the Allow header.
        return {}

    def get_parser_context(self, http_request: HttpRequest) -> dict[str, Any]:
        return {"view": self, "http_request": http_request}

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        response = super().finalize_response(request, response, *args, **kwargs)
        response.setdefault("Cache-Control", "no-store")
        # DRF's view, handlers, request and response refer to one another, and so would keep bodies of many
        # megabytes in memory until the garbage collector came by.
        if isinstance(response, Response):
            response.render()
            response.data = response.renderer_context = None  # type: ignore[attr-defined]
        request.parser_context.clear()
        for method in self.action_map:
            vars(self).pop(method, None)
        return response


class OpenViewSet(ViewSet):
    """For calls that name their registries in references. What they call applies the access rule to each."""

    permission_classes = [AllowAny]


class RegistryViewSet(ViewSet):
    permission_classes = [HasRegistryPermission]
    permission = RegistryPermission.READ
    access: Access

    def get_registry_slug(self) -> str:
        return self.kwargs["registry"]


class OrganizationViewSet(ViewSet):
    permission_classes = [HasOrganizationPermission]
    permission: OrgPermission | None = OrgPermission.ADMINISTER
    organization: Organization


class DraftViewSet(ViewSet):
    permission_classes = [HasDraftPermission]
    permission = RegistryPermission.EDIT
    # Whether a draft that was published or discarded is found too.
    finds_closed = False
    access: Access
    draft: Any
