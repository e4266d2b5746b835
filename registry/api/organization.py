"""An organization's settings, members, invitations, teams and keys."""

from rest_framework import ISO_8601
from rest_framework.fields import (
    BooleanField,
    ChoiceField,
    EmailField,
    IntegerField,
    ListField,
    SerializerMethodField,
)
from rest_framework.request import Request
from rest_framework.response import Response

from imprint_client.errors import ErrorCode, Invalid
from registry.accounts import invitations, keys, memberships, organizations, teams
from registry.accounts.actors import OrgPermission
from registry.accounts.models import MemberRole, Scope, Team
from registry.api.base import OrganizationViewSet
from registry.api.openapi import list_of, operation, page_of
from registry.api.serializers import Flag, Serializer, Text, Time, extended

KEEP_KEYS = "Keeps the keys that the member made, which are otherwise revoked."


class KeySerializer(Serializer):
    name = Text(max_length=100)
    scope = ChoiceField(Scope.values)
    registries = ListField(
        child=Text(), required=False, allow_null=True, max_length=100, help_text="Limits the key to these."
    )
    expiresAt = Time(ISO_8601, source="expires_at", required=False, allow_null=True)
    id = IntegerField(read_only=True)
    hint = Text(read_only=True, help_text="The key's first characters.")
    createdBy = Text(source="created_by", read_only=True, help_text="An address, a key, or the operator.")
    createdAt = Time(ISO_8601, source="created_at", read_only=True)
    lastUsedAt = Time(ISO_8601, source="last_used_at", read_only=True, allow_null=True)


class NewKeySerializer(KeySerializer):
    key = Text(help_text="Shown this once.")


class OrganizationSerializer(Serializer):
    name = Text(required=False, max_length=100)
    separateApprover = Flag(source="separate_approver", required=False)
    slug = Text(read_only=True)


class RoleRequestSerializer(Serializer):
    role = ChoiceField(MemberRole.values)
    keepKeys = Flag(source="keep_keys", default=False, help_text=KEEP_KEYS)


class RemovalSerializer(Serializer):
    keepKeys = BooleanField(source="keep_keys", default=False, help_text=KEEP_KEYS)


class MemberKeysSerializer(Serializer):
    revokedKeys = KeySerializer(source="revoked", many=True)
    keptKeys = KeySerializer(source="kept", many=True)


class MemberSerializer(Serializer):
    role = ChoiceField(MemberRole.values)
    email = Text(source="user.email")
    name = Text(source="user.name", allow_blank=True)


class ChangedMemberSerializer(MemberSerializer, MemberKeysSerializer):
    pass


class InvitationSerializer(Serializer):
    email = EmailField(max_length=254)
    role = ChoiceField(MemberRole.values, default=MemberRole.MEMBER.value)
    id = IntegerField(read_only=True)
    expiresAt = Time(ISO_8601, source="expires_at", read_only=True)


class NewInvitationSerializer(InvitationSerializer):
    link = Text(help_text="Shown this once.")


class TeamSerializer(Serializer):
    slug = Text()
    members = SerializerMethodField()

    def get_members(self, team: Team) -> list[str]:
        return sorted(user.email for user in team.group.user_set.all())


class SettingsViewSet(OrganizationViewSet):
    @operation(OrganizationSerializer, permission=OrgPermission.SEE)
    def get_organization(self, request: Request) -> Response:
        return self.respond(self.organization)

    @operation(OrganizationSerializer, OrganizationSerializer)
    def change_organization(self, request: Request) -> Response:
        organizations.update_organization(self.actor, self.organization, **self.body)
        return self.respond(self.organization)

    @operation(list_of(KeySerializer), permission=OrgPermission.MANAGE_KEYS)
    def list_keys(self, request: Request) -> Response:
        return self.respond_all(keys.list_keys(self.actor, self.organization))

    @operation({201: NewKeySerializer}, KeySerializer, permission=OrgPermission.MANAGE_KEYS)
    def create_key(self, request: Request) -> Response:
        key, secret = keys.create_key(self.actor, self.organization, **self.body)
        return self.respond(extended(key, key=secret), 201)

    @operation({204: None}, permission=OrgPermission.MANAGE_KEYS)
    def revoke_key(self, request: Request, id: int) -> Response:
        keys.revoke_key(self.actor, self.organization, id)
        return Response(status=204)


class PeopleViewSet(OrganizationViewSet):
    @operation(page_of(MemberSerializer))
    def list_members(self, request: Request) -> Response:
        return self.paginate(organizations.list_members(self.actor, self.organization), "id")

    @operation(ChangedMemberSerializer, RoleRequestSerializer)
    def change_member(self, request: Request, email: str) -> Response:
        """An admin who loses that role loses their invitations and keys too."""
        changed = memberships.set_member_role(self.actor, self.organization, email, **self.body)
        return self.respond(extended(changed.membership, revoked=changed.revoked, kept=changed.kept))

    # Any member may leave. `remove_member` asks for more where it is somebody else.
    @operation({200: MemberKeysSerializer, 204: None}, query=RemovalSerializer, permission=OrgPermission.SEE)
    def remove_member(self, request: Request, email: str) -> Response:
        """Also ends the person's grants and revokes their keys. The answer lists those, if there are any."""
        if request.data:
            # A wish to keep the keys must never go unheard.
            message = "This call takes no body. To keep keys, add ?keepKeys=true."
            raise Invalid(ErrorCode.INVALID_REQUEST, message)
        changed = memberships.remove_member(self.actor, self.organization, email, **self.query)
        return self.respond(changed) if changed.revoked or changed.kept else Response(status=204)

    @operation(list_of(KeySerializer), permission=OrgPermission.SEE)
    def list_member_keys(self, request: Request, email: str) -> Response:
        """The working keys that the member made, directly or through their keys."""
        return self.respond_all(memberships.keys_of_member(self.actor, self.organization, email))

    @operation(page_of(InvitationSerializer))
    def list_invitations(self, request: Request) -> Response:
        return self.paginate(invitations.list_invitations(self.actor, self.organization), "-id")

    @operation({201: NewInvitationSerializer}, InvitationSerializer)
    def invite(self, request: Request) -> Response:
        invitation, path = invitations.invite(self.actor, self.organization, **self.body)
        return self.respond(extended(invitation, link=request.build_absolute_uri(path)), 201)

    @operation({204: None})
    def cancel_invitation(self, request: Request, id: int) -> Response:
        invitations.cancel_invitation(self.actor, self.organization, id)
        return Response(status=204)

    @operation(page_of(TeamSerializer))
    def list_teams(self, request: Request) -> Response:
        return self.paginate(teams.list_teams(self.actor, self.organization), "slug")

    @operation({201: TeamSerializer}, TeamSerializer)
    def create_team(self, request: Request) -> Response:
        return self.respond(teams.create_team(self.actor, self.organization, self.body["slug"]), 201)

    @operation({204: None})
    def delete_team(self, request: Request, team: str) -> Response:
        teams.delete_team(self.actor, self.organization, team)
        return Response(status=204)

    @operation({204: None})
    def add_team_member(self, request: Request, team: str, email: str) -> Response:
        teams.set_team_member(self.actor, self.organization, team, email, belongs=True)
        return Response(status=204)

    @operation({204: None})
    def remove_team_member(self, request: Request, team: str, email: str) -> Response:
        teams.set_team_member(self.actor, self.organization, team, email, belongs=False)
        return Response(status=204)
