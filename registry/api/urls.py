from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import include, path, re_path
from django.views.decorators.csrf import csrf_exempt

from imprint_client.errors import ErrorCode, NotFound
from registry.api import (
    audit,
    decisions,
    draft_history,
    drafts,
    keys,
    langfuse,
    litellm,
    openapi,
    people,
    registries,
    resolve,
    rollouts,
    transfer,
    versions,
)
from registry.api.legacy import caller
from registry.catalog.access import access_registry


@csrf_exempt
def no_such_call(request: HttpRequest, registry: str | None = None, **_: Any) -> HttpResponse:
    if registry:
        # A private registry answers alike for every path below it.
        access_registry(caller(request), registry)
    hint = " Paths have no trailing slash." if request.path.endswith("/") else ""
    raise NotFound(ErrorCode.NOT_FOUND, f"There is no such call.{hint} See /api/v1/openapi.json.")


# Django tries routes in order, so the busiest come first.
_MODULES = [
    resolve,
    versions,
    decisions,
    drafts,
    draft_history,
    registries,
    transfer,
    keys,
    people,
    audit,
]

_AGENTS = [
    path("agents/<str:agent>/runs/<path:run>", rollouts.RunView.as_view(), name="run"),
    path("agents", rollouts.AgentListView.as_view(), name="agents"),
    path("agents/<str:agent>", rollouts.AgentView.as_view(), name="agent"),
    path("agents/<str:agent>/release", rollouts.ReleaseView.as_view(), name="release"),
    path("agents/<str:agent>/packages", rollouts.PackageView.as_view(), name="packages"),
    path("agents/<str:agent>/plans", rollouts.PlanView.as_view(), name="plans"),
    path("agents/<str:agent>/activate", rollouts.ActivateView.as_view(), name="activate"),
    path("agents/<str:agent>/promote", rollouts.PromoteView.as_view(), name="promote"),
    path("agents/<str:agent>/rollback", rollouts.RollBackView.as_view(), name="rollback"),
    path("deployments", rollouts.DeploymentView.as_view(), name="deployments"),
    path("deployments/apply", rollouts.ApplyDeploymentView.as_view(), name="apply-deployment"),
]

urlpatterns = [
    path("api/v1/", include([route for module in _MODULES for route in module.urlpatterns] + _AGENTS)),
    *langfuse.urlpatterns,
    *litellm.urlpatterns,
    path("api/v1/openapi.json", openapi.document),
    re_path(r"^api/v1/registries/(?P<registry>[^/]+)/", no_such_call),
    re_path(r"^(?:api|beta)/", no_such_call),
]
