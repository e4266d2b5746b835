from typing import Any

from django import forms
from django.contrib.auth.models import Group
from django.db.models import Prefetch, Q
from django.http import HttpResponse

from imprint_client.errors import ErrorCode
from registry.accounts import invitations, keys, memberships, organizations
from registry.accounts.models import MemberRole, Membership
from registry.web.accounts.forms import AddressField
from registry.web.forms import EditForm, PageForm
from registry.web.settings import shown_once
from registry.web.settings.base import ButtonForm, OrganizationView, role_field
from registry.web.shortcuts import paginate

ROLES = {
    MemberRole.MEMBER: "Creates registries, and works in those that they are given access to.",
    MemberRole.RELEASER: "Also approves, promotes and rolls back releases.",
    MemberRole.ADMIN: "Also manages members, teams, keys and access to every registry.",
}


class IdsField(forms.TypedMultipleChoiceField):
    widget = forms.MultipleHiddenInput

    def valid_value(self, value: Any) -> bool:
        return True


class DepartureForm(PageForm):
    """Ends a membership or an admin's role, with the keys to keep. See `settings/made_keys.html`."""

    keep = IdsField(coerce=int, required=False)
    # The id of the newest key that the page listed, or 0 if it listed none.
    listed = forms.IntegerField(required=False, widget=forms.HiddenInput)


class InviteForm(PageForm):
    email = AddressField(help_text="No mail is sent: you get a link to pass on.")
    role = role_field("Role", ROLES)
    error_fields = {ErrorCode.ALREADY_MEMBER: "email"}


class RoleForm(EditForm, DepartureForm):
    email = forms.CharField(widget=forms.HiddenInput)
    role = role_field("Role", ROLES)
    error_fields = {ErrorCode.LAST_ADMIN: "role"}


class MemberForm(ButtonForm, DepartureForm):
    email = forms.CharField()


class InvitationForm(ButtonForm):
    invitation = forms.IntegerField()


class Members(OrganizationView):
    template_name = "settings/members.html"
    form_classes = {
        "invite": InviteForm,
        "cancel": InvitationForm,
        "change_role": RoleForm,
        "remove": MemberForm,
    }

    def initial(self, posted: str) -> dict[str, Any]:
        if posted != "change_role":
            return {}
        member = organizations.find_member(self.organization.pk, self.request.POST.get("email", ""))
        return {"role": member.role}

    def _role_form(self, member: Membership) -> PageForm:
        """Each member has their own, because an admin's lists their keys."""
        if (posted := self.forms["change_role"])["email"].value() == member.user.email:
            return posted
        initial = {"email": member.user.email, "role": member.role}
        return RoleForm(initial=initial, auto_id=f"role-{member.pk}-%s")

    def context(self) -> dict[str, Any]:
        query = self.request.GET.get("q", "").strip()[:254]
        teams = Group.objects.filter(team__organization=self.organization).select_related("team")
        members = (
            organizations.list_members(self.actor, self.organization)
            .filter(Q(user__email__icontains=query) | Q(user__name__icontains=query))
            .prefetch_related(Prefetch("user__groups", teams.order_by("name")))
        )
        page, made = paginate(self.request, members), keys.keys_by_maker(self.organization)
        return {
            "page": page,
            "members": [(member, made[member.user.email], self._role_form(member)) for member in page],
            "query": query,
            "invitations": invitations.list_invitations(self.actor, self.organization),
            "new": shown_once.read(self.request),
            "days": invitations.LIFETIME.days,
        }

    def invite(self, email: str, role: str) -> HttpResponse:
        _, path = invitations.invite(self.actor, self.organization, email, role)
        link = self.request.build_absolute_uri(path)
        return shown_once.store(self.request, self.done(), {"email": email, "link": link})

    def cancel(self, invitation: int) -> HttpResponse:
        invitations.cancel_invitation(self.actor, self.organization, invitation)
        return self.done("The invitation is cancelled.")

    def change_role(self, email: str, role: str, keep: list[int], listed: int | None) -> HttpResponse:
        changed = memberships.set_member_role(self.actor, self.organization, email, role, keep, listed)
        return self.done(f"{email} now has the {role} role.{describe_keys(changed)}")

    def remove(self, email: str, keep: list[int], listed: int | None) -> HttpResponse:
        changed = memberships.remove_member(self.actor, self.organization, email, keep, listed)
        return self.done(f"{email} is no longer a member.{describe_keys(changed)}")


def describe_keys(changed: memberships.MemberChange) -> str:
    fates = {"Keys revoked": changed.revoked, "Keys kept": changed.kept}
    return "".join(f" {fate}: {keys.key_names(made)}." for fate, made in fates.items() if made)
