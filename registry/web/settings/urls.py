from django.urls import path
from django.views.generic import RedirectView

from registry.web.settings import audit, keys, members, organization, rules, sharing, teams

urlpatterns = [
    path("o/<organization>", RedirectView.as_view(url="/o/%(organization)s/members")),
    path("o/<organization>/members", members.Members.as_view()),
    path("o/<organization>/teams", teams.Teams.as_view()),
    path("o/<organization>/registries", organization.Registries.as_view()),
    path("o/<organization>/keys", keys.Keys.as_view()),
    path("o/<organization>/audit", audit.OrganizationTrail.as_view()),
    path("o/<organization>/general", organization.General.as_view()),
    path("r/<registry>/-/settings", sharing.Sharing.as_view()),
    path("r/<registry>/-/settings/rules", rules.Rules.as_view()),
    path("r/<registry>/-/settings/audit", audit.RegistryTrail.as_view()),
]
