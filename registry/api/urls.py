"""Every address of the API. Django tries routes in order, so the busiest come first."""

from typing import Any, NoReturn

from django.urls import URLPattern, include, path, re_path
from django.views.decorators.csrf import csrf_exempt

from imprint_client.errors import ErrorCode, NotFound
from registry.api import openapi
from registry.api.audit import OrganizationAuditViewSet, RegistryAuditViewSet
from registry.api.base import RegistryViewSet
from registry.api.decisions import DecisionViewSet, StatisticsViewSet
from registry.api.drafts import DraftListViewSet, HistoryViewSet, OpenDraftViewSet
from registry.api.evaluations import EntryEvaluationViewSet, EvaluationViewSet
from registry.api.examples import ExampleViewSet
from registry.api.organization import PeopleViewSet, SettingsViewSet
from registry.api.protocols import LangfuseViewSet, LiteLLMViewSet, prompts_only
from registry.api.registries import CatalogViewSet, RegistryListViewSet
from registry.api.resolve import ResolveViewSet
from registry.api.rollouts import AgentViewSet
from registry.api.transfer import TransferViewSet
from registry.api.trying import TryViewSet
from registry.api.versions import VersionViewSet

app_name = "api"


def route(pattern: str, name: str, viewset: Any, **actions: str) -> URLPattern:
    return path(pattern, viewset.as_view(actions), name=name)


@csrf_exempt
def not_found(request: Any) -> NoReturn:
    hint = " Paths have no trailing slash." if request.path.endswith("/") else ""
    raise NotFound(ErrorCode.NOT_FOUND, f"There is no such call.{hint} See /api/v1/openapi.json.")


class NotInRegistryViewSet(RegistryViewSet):
    """A private registry answers alike for every path and method below it."""

    schema = None

    @openapi.operation()
    def http_method_not_allowed(self, request: Any, *args: Any, **kwargs: Any) -> NoReturn:
        not_found(request)


entry_routes = [
    route("versions", "versions", VersionViewSet, get="list_versions", post="publish"),
    route("versions/<version>/withdrawal", "withdrawal", VersionViewSet, put="withdraw", delete="restore"),
    route("labels", "labels", VersionViewSet, get="list_labels"),
    route("labels/<label>", "label", VersionViewSet, put="move_label", delete="remove_label"),
    route("label-history", "label_history", VersionViewSet, get="list_label_moves"),
    route("compare", "compare", VersionViewSet, get="compare"),
    route("callers", "callers", VersionViewSet, get="list_callers"),
    route("drafts", "drafts", DraftListViewSet, get="list_drafts", post="open_draft"),
    route("statistics", "statistics", StatisticsViewSet, get="get_statistics"),
    route("examples", "examples", ExampleViewSet, get="list_examples", post="add_examples"),
    route("examples/<int:id>", "example", ExampleViewSet, patch="change_example", delete="remove_example"),
    route("checks", "checks", ExampleViewSet, get="get_checks", put="set_checks"),
    route("evaluations", "evaluations", EntryEvaluationViewSet, get="list_evaluations", post="evaluate"),
]

registry_routes = [
    route("entries/<name>", "entry", CatalogViewSet, get="get_entry", patch="describe_entry"),
    route("entries", "entries", CatalogViewSet, get="list_entries"),
    route("discarded-drafts", "discarded_drafts", DraftListViewSet, get="list_discarded_drafts"),
    route("grants", "grants", CatalogViewSet, get="list_grants"),
    route("grants/<grantee>", "grant", CatalogViewSet, put="give_grant", delete="remove_grant"),
    route("import", "import", TransferViewSet, post="import_items"),
    route("export", "export", TransferViewSet, get="export_registry"),
    route("audit", "registry_audit", RegistryAuditViewSet, get="list_registry_audit"),
]

draft_routes = [
    route("publish", "publish_draft", OpenDraftViewSet, post="publish_draft"),
    route("restore", "restore_draft", HistoryViewSet, post="restore_draft"),
    route("revisions", "history", HistoryViewSet, get="list_draft_revisions", delete="erase_draft_revisions"),
    route("revisions/<int:revision>", "revision", HistoryViewSet, get="get_draft_revision"),
    route("revisions/<int:revision>/restore", "revert", OpenDraftViewSet, post="restore_draft_revision"),
    route("try", "try", TryViewSet, post="try_draft"),
]

v1_routes: list[Any] = [
    route("content/<path:ref>", "content", ResolveViewSet, get="get_content"),
    route("resolve", "resolve_many", ResolveViewSet, post="resolve_many"),
    route("changes", "changes", ResolveViewSet, get="list_changes"),
    route("decisions", "decisions", DecisionViewSet, get="list_decisions", post="decide"),
    route("decision-log", "decision_log", DecisionViewSet, post="report_decisions"),
    route("agents/<str:agent>/runs/<path:run>", "run", AgentViewSet, put="admit_run", patch="finish_run"),
    path("registries/<registry>/entries/<name>/", include(entry_routes)),
    path("registries/<registry>/", include(registry_routes)),
    route("registries/<registry>", "registry", CatalogViewSet, get="get_registry", patch="change_registry"),
    route("registries", "registries", RegistryListViewSet, get="list_registries", post="create_registry"),
    path("drafts/<id>/", include(draft_routes)),
    route(
        "drafts/<id>", "draft", OpenDraftViewSet, get="get_draft", patch="save_draft", delete="discard_draft"
    ),
    route("evaluations/<id>", "evaluation", EvaluationViewSet, get="get_evaluation"),
    route("evaluations/<id>/cases", "evaluation_cases", EvaluationViewSet, get="list_evaluation_cases"),
    route("evaluations/<id>/stop", "stop_evaluation", EvaluationViewSet, post="stop_evaluation"),
    route("agents", "agents", AgentViewSet, get="list_agents"),
    route("agents/<str:agent>", "agent", AgentViewSet, get="get_agent"),
    route("agents/<str:agent>/release", "release", AgentViewSet, get="get_release"),
    route("agents/<str:agent>/packages", "packages", AgentViewSet, post="publish_package"),
    route("agents/<str:agent>/plans", "plans", AgentViewSet, post="submit_plan"),
    route("agents/<str:agent>/activate", "activate", AgentViewSet, post="activate"),
    route("agents/<str:agent>/promote", "promote", AgentViewSet, post="promote"),
    route("agents/<str:agent>/rollback", "rollback", AgentViewSet, post="roll_back"),
    route("deployments", "deployments", AgentViewSet, post="submit_deployment"),
    route("deployments/apply", "apply_deployment", AgentViewSet, post="apply_deployment"),
    route("organization", "settings", SettingsViewSet, get="get_organization", patch="change_organization"),
    route("keys", "keys", SettingsViewSet, get="list_keys", post="create_key"),
    route("keys/<int:id>", "key", SettingsViewSet, delete="revoke_key"),
    route("members", "members", PeopleViewSet, get="list_members"),
    route("members/<email>", "member", PeopleViewSet, put="change_member", delete="remove_member"),
    route("members/<email>/keys", "member_keys", PeopleViewSet, get="list_member_keys"),
    route("invitations", "invitations", PeopleViewSet, get="list_invitations", post="invite"),
    route("invitations/<int:id>", "invitation", PeopleViewSet, delete="cancel_invitation"),
    route("teams", "teams", PeopleViewSet, get="list_teams", post="create_team"),
    route("teams/<team>", "team", PeopleViewSet, delete="delete_team"),
    route(
        "teams/<team>/members/<email>",
        "team_member",
        PeopleViewSet,
        put="add_team_member",
        delete="remove_team_member",
    ),
    route("audit", "audit", OrganizationAuditViewSet, get="list_audit"),
    path("openapi.json", openapi.document, name="openapi"),
]

langfuse_routes = [
    route(
        "v2/prompts/<path:name>",
        "langfuse_prompt",
        LangfuseViewSet,
        get="get_prompt",
        patch="relabel",
        delete="refuse_deletion",
    ),
    route("v2/prompts", "langfuse_prompts", LangfuseViewSet, get="list_prompts", post="create_prompt"),
    route("v3/prompts", "langfuse_prompts_v3", LangfuseViewSet, get="list_prompts_by_cursor"),
    route("projects", "langfuse_projects", LangfuseViewSet, get="list_projects"),
]

not_in_registry = NotInRegistryViewSet.as_view({"get": "http_method_not_allowed"})

urlpatterns = [
    route("api/v1/resolve/<path:ref>", "resolve", ResolveViewSet, get="resolve"),
    route("api/v1/render", "render", ResolveViewSet, post="render"),
    path("api/v1/", include(v1_routes)),
    path("api/public/", include(langfuse_routes)),
    route("beta/litellm_prompt_management", "litellm_prompt", LiteLLMViewSet, get="get_prompt"),
    re_path(r"^api/public/", prompts_only, name="langfuse_not_found"),
    re_path(r"^api/v1/registries/(?P<registry>[^/]+)/", not_in_registry, name="not_in_registry"),
    re_path(r"^(?:api|beta)/", not_found, name="not_found"),
]
