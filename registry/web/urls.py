"""Every page's address. Templates and views link to a page by its name here."""

from django.urls import URLPattern, URLResolver, include, path
from django.views.generic import RedirectView

from registry.web import draft_history, drafts, editor, entries, home, labels, registries, rollouts, transfer
from registry.web.accounts import joining, oidc, profile, sessions, setup
from registry.web.decisions import log, statistics
from registry.web.evaluations import cards, examples, keeping, panels, runs, trying
from registry.web.settings import audit, keys, members, organization, rules, sharing, teams

# allauth's own URLs are not included: there is no page for signing up, or for anything that takes mail.
# It looks up `account_login` and `openid_connect_callback` by those names.
account_pages = [
    path("accounts/login/", sessions.sign_in, name="account_login"),
    path("accounts/logout/", sessions.sign_out, name="account_logout"),
    path("accounts/oidc/login/", oidc.start, {"provider_id": "oidc"}, name="oidc_login"),
    path("accounts/oidc/callback/", oidc.finish, {"provider_id": "oidc"}, name="openid_connect_callback"),
    path("account", profile.Account.as_view(), name="account"),
    path("account/organization", profile.switch_organization, name="switch_organization"),
    path("invitations/<token>", joining.invitation, name="invitation"),
    path("reset/<token>", joining.reset, name="reset_password"),
    path("setup/<token>", setup.setup, name="setup"),
    path("welcome", setup.welcome, name="welcome"),
]

rollout_pages = [
    path("agents", rollouts.agent_list, name="agents"),
    path("agents/<name>", rollouts.agent_page, name="agent"),
    path("agents/<name>/promote", rollouts.change_agent, {"promoting": True}, name="agent_promote"),
    path("agents/<name>/rollback", rollouts.change_agent, {"promoting": False}, name="agent_rollback"),
    path("plans/<digest>", rollouts.plan_page, name="plan"),
    path("plans/<digest>/approve", rollouts.approve, name="plan_approve"),
]

organization_pages = [
    path("members", members.Members.as_view(), name="organization_members"),
    path("teams", teams.Teams.as_view(), name="organization_teams"),
    path("registries", organization.Registries.as_view(), name="organization_registries"),
    path("keys", keys.Keys.as_view(), name="organization_keys"),
    path("audit", audit.OrganizationTrail.as_view(), name="organization_audit"),
    path("general", organization.General.as_view(), name="organization_general"),
]

registry_pages = [
    path("new", registries.new_entry, name="new_entry"),
    path("discarded", draft_history.discarded, name="registry_discarded"),
    path("decisions", log.records, name="registry_decisions"),
    path("import", transfer.choose, name="import"),
    path("import/<uuid:upload_id>", transfer.review, name="import_review"),
    path("import/<uuid:upload_id>/step", transfer.step, name="import_step"),
    path("export", transfer.export, name="export"),
    path("settings", sharing.Sharing.as_view(), name="registry_sharing"),
    path("settings/rules", rules.Rules.as_view(), name="registry_rules"),
    path("settings/audit", audit.RegistryTrail.as_view(), name="registry_audit"),
]

draft_pages = [
    path("save", editor.save, name="draft_save"),
    path("status", editor.status, name="draft_status"),
    path("arrived", editor.arrived, name="draft_arrived"),
    path("inspect", editor.inspect, name="draft_inspect"),
    path("syntax", editor.switch_syntax, name="draft_syntax"),
    path("fork", editor.fork, name="draft_fork"),
    path("publish", drafts.review, name="draft_publish"),
    path("discard", draft_history.discard, name="draft_discard"),
    path("bring-back", draft_history.bring_back, name="draft_bring_back"),
    path("history", draft_history.history, name="draft_history"),
    path("history/erase", draft_history.erase, name="draft_erase"),
    path("history/<int:revision>", draft_history.history, name="revision"),
    path("history/<int:revision>/restore", draft_history.restore, name="revision_restore"),
    path("history/<int:revision>/copy", draft_history.copy, name="revision_copy"),
    path("workbench", panels.overview, name="draft_panels"),
    path("try", trying.try_once, name="draft_try"),
    path("try/keep", keeping.keep, name="draft_try_keep"),
    path("try/fields", trying.fields, name="draft_try_fields"),
    path("examples", panels.examples, name="draft_examples"),
]

entry_pages: list[URLPattern | URLResolver] = [
    path("versions", entries.versions, name="entry_versions"),
    path("versions/<number>/withdraw", labels.set_withdrawn, {"withdrawn": True}, name="version_withdraw"),
    path("versions/<number>/restore", labels.set_withdrawn, {"withdrawn": False}, name="version_restore"),
    path("callers", entries.callers, name="entry_callers"),
    path("compare", entries.compare, name="entry_compare"),
    path("details", entries.details, name="entry_details"),
    path("includable", editor.includable, name="entry_includable"),
    path("labels", labels.overview, name="entry_labels"),
    path("labels/move", labels.move, name="label_move"),
    path("labels/remove", labels.remove, name="label_remove"),
    path("decisions", log.records, name="entry_decisions"),
    path("decision", log.record, name="decision"),
    path("statistics", statistics.overview, name="entry_statistics"),
    path("examples", examples.overview, name="entry_examples"),
    path("examples/<int:id>", examples.detail, name="example"),
    path("evaluations", runs.overview, name="entry_evaluations"),
    path("evaluations/latest", cards.contents, name="evaluation_card"),
    path("evaluations/<id>", runs.detail, name="evaluation"),
    path("evaluations/<id>/stop", runs.stop, name="evaluation_stop"),
    path("evaluations/<id>/again", runs.again, name="evaluation_again"),
    path("drafts", draft_history.overview, name="entry_drafts"),
    path("drafts/new", drafts.new, name="new_draft"),
    path("drafts/<id>", editor.editor, name="draft"),
    path("drafts/<id>/", include(draft_pages)),
]

urlpatterns = [
    path("", home.home, name="home"),
    path("search", home.search, name="search"),
    path("registries/new", home.new_registry, name="new_registry"),
    *account_pages,
    *rollout_pages,
    path("o/<organization>", RedirectView.as_view(pattern_name="organization_members"), name="organization"),
    path("o/<organization>/", include(organization_pages)),
    path("r/<slug>", registries.registry, name="registry"),
    path("r/<slug>/", registries.unknown, {"rest": ""}, name="registry_with_slash"),
    # No entry can be named "-".
    path("r/<slug>/-/", include(registry_pages)),
    path("r/<slug>/<name>@<selector>", entries.version, name="version"),
    path("r/<slug>/<name>", entries.version, name="entry"),
    path("r/<slug>/<name>/", include(entry_pages)),
    path("r/<slug>/<path:rest>", registries.unknown, name="registry_not_found"),
]
