from collections import defaultdict
from typing import Any

from django import forms
from django.http import HttpResponse

from imprint_client.errors import ErrorCode
from registry.accounts import organizations, teams
from registry.catalog.models import TeamGrant
from registry.web.forms import NAME_RULE, PageForm, name_field
from registry.web.settings.base import ButtonForm, OrganizationView
from registry.web.shortcuts import paginate


class NewTeamForm(PageForm):
    slug = name_field("support-leads", NAME_RULE)
    error_fields = {ErrorCode.SLUG_TAKEN: "slug", ErrorCode.INVALID_NAME: "slug"}


class AddForm(PageForm):
    team = forms.CharField(widget=forms.HiddenInput)
    email = forms.ChoiceField(label="Member")


class TeamForm(ButtonForm):
    team = forms.CharField()


class TeamMemberForm(TeamForm):
    email = forms.CharField()


class Teams(OrganizationView):
    template_name = "settings/teams.html"
    form_classes = {"create": NewTeamForm, "add": AddForm, "remove": TeamMemberForm, "disband": TeamForm}

    def choices(self, action: str) -> dict[str, Any]:
        if action != "add":
            return {}
        people = [each.user for each in organizations.list_members(self.actor, self.organization)]
        named = [(one.email, f"{one.name} ({one.email})") for one in people]
        return {"email": [("", "Choose a member"), *named]}

    def context(self) -> dict[str, Any]:
        page = paginate(self.request, teams.list_teams(self.actor, self.organization), size=24)
        grants = defaultdict(list)
        held = TeamGrant.objects.filter(group__team__organization=self.organization)
        for group, slug, role in held.values_list("group", "content_object__slug", "permission__codename"):
            grants[group].append((slug, role))
        cards = [(team, sorted(grants[team.group_id])) for team in page]
        return {"page": page, "teams": cards}

    def create(self, slug: str) -> HttpResponse:
        team = teams.create_team(self.actor, self.organization, slug)
        return self.done(f"The team {team.slug} is ready for members.")

    def add(self, team: str, email: str) -> HttpResponse:
        teams.set_team_member(self.actor, self.organization, team, email, belongs=True)
        return self.done(f"{email} is in {team}.")

    def remove(self, team: str, email: str) -> HttpResponse:
        teams.set_team_member(self.actor, self.organization, team, email, belongs=False)
        return self.done(f"{email} is no longer in {team}.")

    def disband(self, team: str) -> HttpResponse:
        teams.delete_team(self.actor, self.organization, team)
        return self.done(f"The team {team} is deleted.")
