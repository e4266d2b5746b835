"""An organization's settings, members, invitations and teams."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import path
from rest_framework import serializers

from imprint_client.errors import ErrorCode, Invalid
from registry.accounts import departures, invitations, organizations, teams
from registry.accounts.actors import OrgPermission
from registry.accounts.models import MemberRole, Team
from registry.api.fields import Flag, PageQuery, Shape, Text, Time
from registry.api.keys import KeyAnswer
from registry.api.legacy import View, whole_list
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
        return json_response(OrganizationAnswer(self.organization(OrgPermission.SEE)).data)

    @operation("changeOrganization", OrganizationAnswer, OrganizationSettings)
    def patch(self, request: HttpRequest) -> HttpResponse:
        organization = self.organization(OrgPermission.ADMINISTER)
        organizations.update_organization(self.actor, organization, **self.body(OrganizationSettings))
        return json_response(OrganizationAnswer(organization).data)


KEEP_KEYS = "Keeps the keys that the member made, which are otherwise revoked."


class RoleRequest(Shape):
    role = serializers.ChoiceField(MemberRole.values)
    keepKeys = Flag(source="keep_keys", default=False, help_text=KEEP_KEYS)


class RemovalQuery(Shape):
    keepKeys = serializers.BooleanField(source="keep_keys", default=False, help_text=KEEP_KEYS)


class KeysOfMember(Shape):
    revokedKeys = KeyAnswer(source="revoked", many=True)
    keptKeys = KeyAnswer(source="kept", many=True)


class Member(Shape):
    role = serializers.ChoiceField(MemberRole.values)
    email = Text(source="user.email")
    name = Text(source="user.name", allow_blank=True)


class ChangedMember(Member, KeysOfMember):
    pass


class Members(View):
    @operation("listMembers", list_of(Member), query=[PageQuery])
    def get(self, request: HttpRequest) -> HttpResponse:
        members = organizations.list_members(self.actor, self.organization(OrgPermission.ADMINISTER))
        return self.page(members, "id", Member().to_representation)


class OneMember(View):
    @operation("changeMember", ChangedMember, RoleRequest)
    def put(self, request: HttpRequest, email: str) -> HttpResponse:
        """An admin who loses that role loses their invitations and keys too."""
        organization = self.organization(OrgPermission.ADMINISTER)
        changed = departures.set_member_role(self.actor, organization, email, **self.body(RoleRequest))
        return json_response({**Member(changed.membership).data, **KeysOfMember(changed).data})

    @operation("removeMember", {200: KeysOfMember, 204: None}, query=[RemovalQuery])
    def delete(self, request: HttpRequest, email: str) -> HttpResponse:
        """Also ends the person's grants and revokes their keys. The answer lists those, if there are any."""
        organization = self.organization(OrgPermission.SEE)
        if self.json():
            # A wish to keep the keys must never go unheard.
            raise Invalid(
                ErrorCode.INVALID_REQUEST, "This call takes no body. To keep keys, add ?keepKeys=true."
            )
        changed = departures.remove_member(self.actor, organization, email, **self.query(RemovalQuery))
        return json_response(KeysOfMember(changed).data) if changed.revoked or changed.kept else no_content()


class MemberKeys(View):
    @operation("listMemberKeys", list_of(KeyAnswer))
    def get(self, request: HttpRequest, email: str) -> HttpResponse:
        """The working keys that the member made, directly or through their keys."""
        found = departures.keys_of_member(self.actor, self.organization(OrgPermission.SEE), email)
        return whole_list(KeyAnswer(found, many=True).data)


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
        found = invitations.list_invitations(self.actor, self.organization(OrgPermission.ADMINISTER))
        return self.page(found, "-id", InvitationAnswer().to_representation)

    @operation("invite", {201: NewInvitation}, InvitationRequest)
    def post(self, request: HttpRequest) -> HttpResponse:
        organization = self.organization(OrgPermission.ADMINISTER)
        invitation, link = invitations.invite(self.actor, organization, **self.body(InvitationRequest))
        return json_response(
            {**InvitationAnswer(invitation).data, "link": request.build_absolute_uri(link)}, 201
        )


class OneInvitation(View):
    @operation("cancelInvitation", {204: None})
    def delete(self, request: HttpRequest, id: int) -> HttpResponse:
        invitations.cancel_invitation(self.actor, self.organization(OrgPermission.ADMINISTER), id)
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
        return self.page(
            teams.list_teams(self.actor, self.organization(OrgPermission.ADMINISTER)), "slug", _team
        )

    @operation("createTeam", {201: TeamAnswer}, TeamRequest)
    def post(self, request: HttpRequest) -> HttpResponse:
        team = teams.create_team(
            self.actor, self.organization(OrgPermission.ADMINISTER), self.body(TeamRequest)["slug"]
        )
        return json_response(_team(team), 201)


class OneTeam(View):
    @operation("deleteTeam", {204: None})
    def delete(self, request: HttpRequest, team: str) -> HttpResponse:
        teams.delete_team(self.actor, self.organization(OrgPermission.ADMINISTER), team)
        return no_content()


class TeamMember(View):
    @operation("addTeamMember", {204: None})
    def put(self, request: HttpRequest, team: str, email: str) -> HttpResponse:
        teams.set_team_member(
            self.actor, self.organization(OrgPermission.ADMINISTER), team, email, belongs=True
        )
        return no_content()

    @operation("removeTeamMember", {204: None})
    def delete(self, request: HttpRequest, team: str, email: str) -> HttpResponse:
        teams.set_team_member(
            self.actor, self.organization(OrgPermission.ADMINISTER), team, email, belongs=False
        )
        return no_content()


urlpatterns = [
    path("organization", OwnOrganization.as_view()),
    path("members", Members.as_view()),
    path("members/<email>", OneMember.as_view()),
    path("members/<email>/keys", MemberKeys.as_view()),
    path("invitations", Invitations.as_view()),
    path("invitations/<int:id>", OneInvitation.as_view()),
    path("teams", Teams.as_view()),
    path("teams/<team>", OneTeam.as_view()),
    path("teams/<team>/members/<email>", TeamMember.as_view()),
]
