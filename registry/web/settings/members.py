from typing import Any

from django import forms
from django.contrib.auth.models import Group
from django.db.models import Prefetch, Q
from django.http import HttpResponse

from registry.accounts import invitations, organizations
from registry.accounts.models import MemberRole
from registry.web.accounts.forms import AddressField
from registry.web.paging import paginate
from registry.web.settings import once
from registry.web.settings.page import ButtonForm, OrganizationPage, SettingsForm, ladder_field

ROLES = {
    MemberRole.MEMBER: "Creates registries, and works in those that they are given access to.",
    MemberRole.RELEASER: "Also approves, promotes and rolls back releases.",
    MemberRole.ADMIN: "Also manages members, teams, keys and access to every registry.",
}


class InviteForm(SettingsForm):
    email = AddressField(help_text="No mail is sent: you get a link to pass on.")
    role = ladder_field("Role", ROLES)
    beside = {"already_member": "email"}


class RoleForm(SettingsForm):
    email = forms.CharField(widget=forms.HiddenInput)
    role = ladder_field("Role", ROLES)
    beside = {"last_admin": "role"}


class MemberForm(ButtonForm):
    email = forms.CharField()


class InvitationForm(ButtonForm):
    invitation = forms.IntegerField()


class Members(OrganizationPage):
    template, tab = "settings/members.html", "members"
    form_classes = {
        "invite": InviteForm,
        "cancel": InvitationForm,
        "change_role": RoleForm,
        "remove": MemberForm,
    }

    def context(self) -> dict[str, Any]:
        query = self.request.GET.get("q", "").strip()[:254]
        teams = Group.objects.filter(team__organization=self.organization).select_related("team")
        members = (
            organizations.list_members(self.actor, self.organization)
            .filter(Q(user__email__icontains=query) | Q(user__name__icontains=query))
            .prefetch_related(Prefetch("user__groups", teams.order_by("name")))
        )
        return {
            "page": paginate(self.request, members),
            "query": query,
            "invitations": invitations.list_invitations(self.actor, self.organization),
            "new": once.handed(self.request),
            "days": invitations.LIFETIME.days,
        }

    def invite(self, email: str, role: str) -> HttpResponse:
        _, path = invitations.invite(self.actor, self.organization, email, role)
        link = self.request.build_absolute_uri(path)
        return once.hand_over(self.request, self.done(), {"email": email, "link": link})

    def cancel(self, invitation: int) -> HttpResponse:
        invitations.cancel_invitation(self.actor, self.organization, invitation)
        return self.done("The invitation is cancelled.")

    def change_role(self, email: str, role: str) -> HttpResponse:
        organizations.set_member_role(self.actor, self.organization, email, role)
        return self.done(f"{email} now has the {role} role.")

    def remove(self, email: str) -> HttpResponse:
        organizations.remove_member(self.actor, self.organization, email)
        return self.done(f"{email} is no longer a member.")
