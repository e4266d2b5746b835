"""An organization's settings, members, invitations and teams."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path
from rest_framework import serializers

from registry.accounts import invitations, organizations, teams
from registry.accounts.actors import Duty
from registry.accounts.models import MemberRole, Team
from registry.api.base import View
from registry.api.fields import Flag, PageQuery, Shape, Text, Time
from registry.api.openapi import list_of, operation
from registry.responses import json_response, no_content


class OrganizationSettings(Shape):
    name = Text(required=False, max_length=100)
    separateApprover = Flag(source="separate_approver", required=False)


class OrganizationAnswer(OrganizationSettings):
    slug = Text()


class OwnOrganization(View):
    @operation("getOrganization", OrganizationAnswer)
    def get(self, request: HttpRequest) -> HttpResponse:
        return json_response(OrganizationAnswer(self.organization(Duty.SEE)).data)

    @operation("changeOrganization", OrganizationAnswer, OrganizationSettings)
    def patch(self, request: HttpRequest) -> HttpResponse:
        organization = self.organization(Duty.ADMINISTER)
        organizations.update_organization(self.actor, organization, **self.body(OrganizationSettings))
        return json_response(OrganizationAnswer(organization).data)


class RoleRequest(Shape):
    role = serializers.ChoiceField(MemberRole.values)


class Member(RoleRequest):
    email = Text(source="user.email")
    name = Text(source="user.name", allow_blank=True)


class Members(View):
    @operation("listMembers", list_of(Member), query=[PageQuery])
    def get(self, request: HttpRequest) -> HttpResponse:
        members = organizations.list_members(self.actor, self.organization(Duty.ADMINISTER))
        return self.page(members, "id", Member().to_representation)


class OneMember(View):
    @operation("changeMember", Member, RoleRequest)
    def put(self, request: HttpRequest, email: str) -> HttpResponse:
        organization = self.organization(Duty.ADMINISTER)
        member = organizations.set_member_role(
            self.actor, organization, email, self.body(RoleRequest)["role"]
        )
        return json_response(Member(member).data)

    @operation("removeMember", {204: None})
    def delete(self, request: HttpRequest, email: str) -> HttpResponse:
        """Also ends the person's grants."""
        organizations.remove_member(self.actor, self.organization(Duty.SEE), email)
        return no_content()


class InvitationRequest(Shape):
    email = serializers.EmailField(max_length=254)
    role = serializers.ChoiceField(MemberRole.values, default=MemberRole.MEMBER.value)


class InvitationAnswer(InvitationRequest):
    id = serializers.IntegerField()
    expiresAt = Time(source="expires_at")


class NewInvitation(InvitationAnswer):
    link = Text(help_text="Shown this once.")


class Invitations(View):
    @operation("listInvitations", list_of(InvitationAnswer), query=[PageQuery])
    def get(self, request: HttpRequest) -> HttpResponse:
        found = invitations.list_invitations(self.actor, self.organization(Duty.ADMINISTER))
        return self.page(found, "-id", InvitationAnswer().to_representation)

    @operation("invite", {201: NewInvitation}, InvitationRequest)
    def post(self, request: HttpRequest) -> HttpResponse:
        organization = self.organization(Duty.ADMINISTER)
        invitation, link = invitations.invite(self.actor, organization, **self.body(InvitationRequest))
        return json_response(
            {**InvitationAnswer(invitation).data, "link": request.build_absolute_uri(link)}, 201
        )


class OneInvitation(View):
    @operation("cancelInvitation", {204: None})
    def delete(self, request: HttpRequest, id: int) -> HttpResponse:
        invitations.cancel_invitation(self.actor, self.organization(Duty.ADMINISTER), id)
        return no_content()


class TeamRequest(Shape):
    slug = Text()


class TeamAnswer(TeamRequest):
    members = serializers.ListField(child=Text())


def _team(team: Team) -> dict[str, Any]:
    return {"slug": team.slug, "members": sorted(user.email for user in team.group.user_set.all())}


class Teams(View):
    @operation("listTeams", list_of(TeamAnswer), query=[PageQuery])
    def get(self, request: HttpRequest) -> HttpResponse:
        return self.page(teams.list_teams(self.actor, self.organization(Duty.ADMINISTER)), "slug", _team)

    @operation("createTeam", {201: TeamAnswer}, TeamRequest)
    def post(self, request: HttpRequest) -> HttpResponse:
        team = teams.create_team(
            self.actor, self.organization(Duty.ADMINISTER), self.body(TeamRequest)["slug"]
        )
        return json_response(_team(team), 201)


class OneTeam(View):
    @operation("deleteTeam", {204: None})
    def delete(self, request: HttpRequest, team: str) -> HttpResponse:
        teams.delete_team(self.actor, self.organization(Duty.ADMINISTER), team)
        return no_content()


class TeamMember(View):
    @operation("addTeamMember", {204: None})
    def put(self, request: HttpRequest, team: str, email: str) -> HttpResponse:
        teams.set_team_member(self.actor, self.organization(Duty.ADMINISTER), team, email, belongs=True)
        return no_content()

    @operation("removeTeamMember", {204: None})
    def delete(self, request: HttpRequest, team: str, email: str) -> HttpResponse:
        teams.set_team_member(self.actor, self.organization(Duty.ADMINISTER), team, email, belongs=False)
        return no_content()


urlpatterns = [
    path("organization", OwnOrganization.as_view()),
    path("members", Members.as_view()),
    path("members/<email>", OneMember.as_view()),
    path("invitations", Invitations.as_view()),
    path("invitations/<int:id>", OneInvitation.as_view()),
    path("teams", Teams.as_view()),
    path("teams/<team>", OneTeam.as_view()),
    path("teams/<team>/members/<email>", TeamMember.as_view()),
]
