"""An organization's settings, members, invitations and teams."""

from rest_framework import ISO_8601, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from imprint_client.errors import ErrorCode, Invalid
from registry.accounts import departures, invitations, organizations, teams
from registry.accounts.actors import OrgPermission
from registry.accounts.models import MemberRole, Team
from registry.api.base import OrganizationView
from registry.api.keys import KeySerializer
from registry.api.openapi import list_of, operation
from registry.api.pagination import PageQuerySerializer, list_response
from registry.api.serializers import Flag, Serializer, Text, Time, extended

KEEP_KEYS = "Keeps the keys that the member made, which are otherwise revoked."


class OrganizationSerializer(Serializer):
    name = Text(required=False, max_length=100)
    separateApprover = Flag(source="separate_approver", required=False)
    slug = Text(read_only=True)


class OrganizationDetailView(OrganizationView):
    permission = OrgPermission.SEE
    permission_by_method = {"PATCH": OrgPermission.ADMINISTER}

    @operation("getOrganization", OrganizationSerializer)
    def get(self, request: Request) -> Response:
        return Response(OrganizationSerializer(self.organization).data)

    @operation("changeOrganization", OrganizationSerializer, OrganizationSerializer)
    def patch(self, request: Request) -> Response:
        organizations.update_organization(self.actor, self.organization, **self.body(OrganizationSerializer))
        return self.get(request)


class RoleRequestSerializer(Serializer):
    role = serializers.ChoiceField(MemberRole.values)
    keepKeys = Flag(source="keep_keys", default=False, help_text=KEEP_KEYS)


class RemovalQuerySerializer(Serializer):
    keepKeys = serializers.BooleanField(source="keep_keys", default=False, help_text=KEEP_KEYS)


class MemberKeysSerializer(Serializer):
    revokedKeys = KeySerializer(source="revoked", many=True)
    keptKeys = KeySerializer(source="kept", many=True)


class MemberSerializer(Serializer):
    role = serializers.ChoiceField(MemberRole.values)
    email = Text(source="user.email")
    name = Text(source="user.name", allow_blank=True)


class ChangedMemberSerializer(MemberSerializer, MemberKeysSerializer):
    pass


class MemberListView(OrganizationView):
    @operation("listMembers", list_of(MemberSerializer), query=[PageQuerySerializer])
    def get(self, request: Request) -> Response:
        return self.paginate(
            organizations.list_members(self.actor, self.organization), "id", MemberSerializer
        )


class MemberView(OrganizationView):
    # Any member may leave. `remove_member` asks for more to remove somebody else.
    permission_by_method = {"DELETE": OrgPermission.SEE}

    @operation("changeMember", ChangedMemberSerializer, RoleRequestSerializer)
    def put(self, request: Request, email: str) -> Response:
        """An admin who loses that role loses their invitations and keys too."""
        data = self.body(RoleRequestSerializer)
        changed = departures.set_member_role(self.actor, self.organization, email, **data)
        member = extended(changed.membership, revoked=changed.revoked, kept=changed.kept)
        return Response(ChangedMemberSerializer(member).data)

    @operation("removeMember", {200: MemberKeysSerializer, 204: None}, query=[RemovalQuerySerializer])
    def delete(self, request: Request, email: str) -> Response:
        """Also ends the person's grants and revokes their keys. The answer lists those, if there are any."""
        if request.data:
            # A wish to keep the keys must never go unheard.
            message = "This call takes no body. To keep keys, add ?keepKeys=true."
            raise Invalid(ErrorCode.INVALID_REQUEST, message)
        query = self.query(RemovalQuerySerializer)
        changed = departures.remove_member(self.actor, self.organization, email, **query)
        if changed.revoked or changed.kept:
            return Response(MemberKeysSerializer(changed).data)
        return Response(status=204)


class MemberKeyListView(OrganizationView):
    permission = OrgPermission.SEE

    @operation("listMemberKeys", list_of(KeySerializer))
    def get(self, request: Request, email: str) -> Response:
        """The working keys that the member made, directly or through their keys."""
        return list_response(departures.keys_of_member(self.actor, self.organization, email), KeySerializer)


class InvitationSerializer(Serializer):
    email = serializers.EmailField(max_length=254)
    role = serializers.ChoiceField(MemberRole.values, default=MemberRole.MEMBER.value)
    id = serializers.IntegerField(read_only=True)
    expiresAt = Time(ISO_8601, source="expires_at", read_only=True)


class NewInvitationSerializer(InvitationSerializer):
    link = Text(help_text="Shown this once.")


class InvitationListView(OrganizationView):
    @operation("listInvitations", list_of(InvitationSerializer), query=[PageQuerySerializer])
    def get(self, request: Request) -> Response:
        found = invitations.list_invitations(self.actor, self.organization)
        return self.paginate(found, "-id", InvitationSerializer)

    @operation("invite", {201: NewInvitationSerializer}, InvitationSerializer)
    def post(self, request: Request) -> Response:
        data = self.body(InvitationSerializer)
        invitation, path = invitations.invite(self.actor, self.organization, **data)
        link = request.build_absolute_uri(path)
        return Response(NewInvitationSerializer(extended(invitation, link=link)).data, 201)


class InvitationView(OrganizationView):
    @operation("cancelInvitation", {204: None})
    def delete(self, request: Request, id: int) -> Response:
        invitations.cancel_invitation(self.actor, self.organization, id)
        return Response(status=204)


class TeamSerializer(Serializer):
    slug = Text()
    members = serializers.SerializerMethodField()

    def get_members(self, team: Team) -> list[str]:
        return sorted(user.email for user in team.group.user_set.all())


class TeamListView(OrganizationView):
    @operation("listTeams", list_of(TeamSerializer), query=[PageQuerySerializer])
    def get(self, request: Request) -> Response:
        return self.paginate(teams.list_teams(self.actor, self.organization), "slug", TeamSerializer)

    @operation("createTeam", {201: TeamSerializer}, TeamSerializer)
    def post(self, request: Request) -> Response:
        team = teams.create_team(self.actor, self.organization, self.body(TeamSerializer)["slug"])
        return Response(TeamSerializer(team).data, 201)


class TeamView(OrganizationView):
    @operation("deleteTeam", {204: None})
    def delete(self, request: Request, team: str) -> Response:
        teams.delete_team(self.actor, self.organization, team)
        return Response(status=204)


class TeamMemberView(OrganizationView):
    @operation("addTeamMember", {204: None})
    def put(self, request: Request, team: str, email: str) -> Response:
        teams.set_team_member(self.actor, self.organization, team, email, belongs=True)
        return Response(status=204)

    @operation("removeTeamMember", {204: None})
    def delete(self, request: Request, team: str, email: str) -> Response:
        teams.set_team_member(self.actor, self.organization, team, email, belongs=False)
        return Response(status=204)
