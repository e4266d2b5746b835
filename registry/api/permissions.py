"""Permission classes. Each calls an `access_*` function, which refuses or fetches an object for the view."""

from typing import Any

from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from registry.accounts.actors import access_organization
from registry.catalog.access import access_registry
from registry.catalog.drafts import access_any_draft, access_draft
from registry.evaluations.reports import access_evaluation


class DenyAll(BasePermission):
    """The default, so that a view which names no permission class is closed."""

    def has_permission(self, request: Request, view: Any) -> bool:
        return False


class HasRegistryPermission(BasePermission):
    """Checked even for a method that the view lacks: a private registry answers alike for all of them."""

    def has_permission(self, request: Request, view: Any) -> bool:
        view.access = access_registry(view.actor, view.get_registry_slug(), view.required_permission)
        return True


class HasOrganizationPermission(BasePermission):
    """In a key's organization, or the one that a person names in `?organization=` or works in now."""

    def has_permission(self, request: Request, view: Any) -> bool:
        if request.method in view.allowed_methods and view.required_permission:
            slug = request.query_params.get("organization")
            view.organization = access_organization(view.actor, view.required_permission, slug)
        return True


class HasDraftPermission(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        actor, id = view.actor, view.kwargs["id"]
        if request.method in view.allowed_methods and view.finds_closed:
            view.access, view.draft = access_any_draft(actor, id)
        elif request.method in view.allowed_methods:
            view.access, view.draft = access_draft(actor, id, view.required_permission)
        return True


class HasEvaluationPermission(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        if request.method in view.allowed_methods:
            view.access, view.evaluation = access_evaluation(view.actor, view.kwargs["id"])
        return True
