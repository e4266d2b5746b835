"""Every address of the API. Django tries routes in order, so the busiest come first."""

from typing import Any, NoReturn

from django.urls import include, path, re_path
from django.views.decorators.csrf import csrf_exempt

from imprint_client.errors import ErrorCode, NotFound
from registry.api import (
    audit,
    decisions,
    drafts,
    evaluations,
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
from registry.api.base import RegistryView

app_name = "api"


@csrf_exempt
def not_found(request: Any) -> NoReturn:
    hint = " Paths have no trailing slash." if request.path.endswith("/") else ""
    raise NotFound(ErrorCode.NOT_FOUND, f"There is no such call.{hint} See /api/v1/openapi.json.")


class NotInRegistryView(RegistryView):
    """A private registry answers alike for every path below it."""

    def http_method_not_allowed(self, request: Any, *args: Any, **kwargs: Any) -> NoReturn:
        not_found(request)


entry_routes = [
    path("versions", versions.VersionListView.as_view(), name="versions"),
    path("versions/<version>/withdrawal", versions.WithdrawalView.as_view(), name="withdrawal"),
    path("labels", versions.LabelListView.as_view(), name="labels"),
    path("labels/<label>", versions.LabelView.as_view(), name="label"),
    path("label-history", versions.LabelHistoryView.as_view(), name="label_history"),
    path("compare", versions.CompareView.as_view(), name="compare"),
    path("callers", versions.CallerListView.as_view(), name="callers"),
    path("drafts", drafts.DraftListView.as_view(), name="drafts"),
    path("statistics", decisions.StatisticsView.as_view(), name="statistics"),
    path("examples", evaluations.ExampleListView.as_view(), name="examples"),
    path("examples/<int:id>", evaluations.ExampleView.as_view(), name="example"),
]

registry_routes = [
    path("entries/<name>", registries.EntryView.as_view(), name="entry"),
    path("entries", registries.EntryListView.as_view(), name="entries"),
    path("discarded-drafts", drafts.DiscardedDraftListView.as_view(), name="discarded_drafts"),
    path("grants", registries.GrantListView.as_view(), name="grants"),
    path("grants/<grantee>", registries.GrantView.as_view(), name="grant"),
    path("import", transfer.ImportView.as_view(), name="import"),
    path("export", transfer.ExportView.as_view(), name="export"),
    path("audit", audit.RegistryAuditView.as_view(), name="registry_audit"),
]

draft_routes = [
    path("publish", drafts.PublishDraftView.as_view(), name="publish_draft"),
    path("restore", drafts.RestoreDraftView.as_view(), name="restore_draft"),
    path("revisions", drafts.RevisionListView.as_view(), name="revisions"),
    path("revisions/<int:revision>", drafts.RevisionView.as_view(), name="revision"),
    path("revisions/<int:revision>/restore", drafts.RestoreRevisionView.as_view(), name="restore_revision"),
    path("try", evaluations.TryView.as_view(), name="try"),
    path("trials", evaluations.TrialListView.as_view(), name="trials"),
    path("trials/<int:trial>", evaluations.TrialView.as_view(), name="trial"),
]

agent_routes = [
    path("runs/<path:run>", rollouts.RunView.as_view(), name="run"),
    path("release", rollouts.ReleaseView.as_view(), name="release"),
    path("packages", rollouts.PackageView.as_view(), name="packages"),
    path("plans", rollouts.PlanView.as_view(), name="plans"),
    path("activate", rollouts.ActivateView.as_view(), name="activate"),
    path("promote", rollouts.PromoteView.as_view(), name="promote"),
    path("rollback", rollouts.RollBackView.as_view(), name="rollback"),
]

v1_routes: list[Any] = [
    path("content/<path:ref>", resolve.ContentView.as_view(), name="content"),
    path("resolve", resolve.ResolveManyView.as_view(), name="resolve_many"),
    path("changes", resolve.ChangesView.as_view(), name="changes"),
    path("decisions", decisions.DecisionListView.as_view(), name="decisions"),
    path("decision-log", decisions.DecisionLogView.as_view(), name="decision_log"),
    path("registries/<registry>/entries/<name>/", include(entry_routes)),
    path("registries/<registry>/", include(registry_routes)),
    path("registries/<registry>", registries.RegistryDetailView.as_view(), name="registry"),
    path("registries", registries.RegistryListView.as_view(), name="registries"),
    path("agents/<str:agent>/", include(agent_routes)),
    path("agents/<str:agent>", rollouts.AgentView.as_view(), name="agent"),
    path("agents", rollouts.AgentListView.as_view(), name="agents"),
    path("deployments", rollouts.DeploymentView.as_view(), name="deployments"),
    path("deployments/apply", rollouts.ApplyDeploymentView.as_view(), name="apply_deployment"),
    path("drafts/<id>/", include(draft_routes)),
    path("drafts/<id>", drafts.DraftDetailView.as_view(), name="draft"),
    path("organization", people.OrganizationDetailView.as_view(), name="organization"),
    path("members", people.MemberListView.as_view(), name="members"),
    path("members/<email>", people.MemberView.as_view(), name="member"),
    path("members/<email>/keys", people.MemberKeyListView.as_view(), name="member_keys"),
    path("invitations", people.InvitationListView.as_view(), name="invitations"),
    path("invitations/<int:id>", people.InvitationView.as_view(), name="invitation"),
    path("teams", people.TeamListView.as_view(), name="teams"),
    path("teams/<team>", people.TeamView.as_view(), name="team"),
    path("teams/<team>/members/<email>", people.TeamMemberView.as_view(), name="team_member"),
    path("keys", keys.KeyListView.as_view(), name="keys"),
    path("keys/<int:id>", keys.KeyView.as_view(), name="key"),
    path("audit", audit.OrganizationAuditView.as_view(), name="audit"),
    path("openapi.json", openapi.document, name="openapi"),
]

urlpatterns = [
    path("api/v1/resolve/<path:ref>", resolve.ResolveView.as_view(), name="resolve"),
    path("api/v1/render", resolve.RenderView.as_view(), name="render"),
    path("api/v1/", include(v1_routes)),
    path("api/public/v2/prompts/<path:name>", langfuse.PromptView.as_view(), name="langfuse_prompt"),
    path("api/public/v2/prompts", langfuse.PromptListView.as_view(), name="langfuse_prompts"),
    path("api/public/v3/prompts", langfuse.PromptCursorListView.as_view(), name="langfuse_prompts_v3"),
    path("api/public/projects", langfuse.ProjectListView.as_view(), name="langfuse_projects"),
    path("beta/litellm_prompt_management", litellm.PromptView.as_view(), name="litellm_prompt"),
    re_path(r"^api/public/", langfuse.prompts_only, name="langfuse_not_found"),
    re_path(r"^api/v1/registries/(?P<registry>[^/]+)/", NotInRegistryView.as_view(), name="not_in_registry"),
    re_path(r"^(?:api|beta)/", not_found, name="not_found"),
]
