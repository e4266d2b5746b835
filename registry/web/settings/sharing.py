"""Who has access to a registry, and through what."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import HttpResponse

from registry.accounts.actors import Actor, OrgPermission
from registry.accounts.keys import list_keys
from registry.accounts.models import Team, User
from registry.catalog import grants
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.models import Role, Visibility
from registry.catalog.registries import update_registry
from registry.database.transactions import writing
from registry.web.forms import EditForm, PageForm
from registry.web.settings.base import ButtonForm, RegistryView, role_field

ROLES = {
    Role.READER: "Reads published versions, the decision log and statistics.",
    Role.EDITOR: "Also writes drafts and tries them.",
    Role.PUBLISHER: "Also publishes, moves labels and withdraws.",
    Role.ADMIN: "Also manages access, settings and protected labels.",
}


class GiveForm(PageForm):
    grantee = forms.ChoiceField(
        label="Person or team", help_text="Only members of the organization are listed."
    )
    role = role_field("Role", ROLES)


class ChangeForm(EditForm):
    grantee = forms.CharField(widget=forms.HiddenInput)
    role = role_field("Role", ROLES)


class TakeForm(ButtonForm):
    grantee = forms.CharField()


class VisibilityForm(ButtonForm):
    visibility = forms.ChoiceField(choices=Visibility.choices)


@dataclass
class Holder:
    """A person, their highest role, and each grant that reaches them."""

    user: User
    role: str
    through: list[grants.Grant]


class Sharing(RegistryView):
    template_name, permission = "settings/sharing.html", RegistryPermission.MANAGE_GRANTS
    form_classes = {"give": GiveForm, "change": ChangeForm, "take": TakeForm, "show_to": VisibilityForm}

    def choices(self, action: str) -> dict[str, Any]:
        if action != "give":
            return {}
        organization_id = self.access.registry.organization_id
        teams = Team.objects.filter(organization_id=organization_id).order_by("slug")
        people = User.objects.filter(memberships__organization_id=organization_id).order_by("name", "email")
        groups = [
            ("Teams", [(team.slug, team.slug) for team in teams]),
            ("People", [(user.email, f"{user.name} ({user.email})") for user in people]),
        ]
        return {"grantee": [("", "Choose"), *groups]}

    def initial(self, posted: str) -> dict[str, Any]:
        grantee = self.request.POST.get("grantee", "")
        return {"role": grants.granted_role(self.access, grantee)} if posted == "change" else {}

    def context(self) -> dict[str, Any]:
        registry = self.access.registry
        given = grants.list_grants(self.access)
        context = {
            "teams": [grant for grant in given if grant.kind == "team"],
            "people": _holders(given),
            "organization": registry.organization,
            "published": registry.entries.filter(published_at__isnull=False).count(),
        }
        if self.actor.may(OrgPermission.MANAGE_KEYS, registry.organization_id):
            working = [key for key in list_keys(self.actor, registry.organization) if not key.expired]
            context["keys"] = [key for key in working if Access(Actor(key=key), registry).insider]
            context["manages_keys"] = True
        return context

    def give(self, grantee: str, role: str) -> HttpResponse:
        with writing():
            held = grants.granted_role(self.access, grantee)
            if held is None or Role(role).includes(held):
                return self.change(grantee, role)
        # Whoever gives access means to add to it, so a lower role is offered as a change to confirm.
        form = self.form("change", {"grantee": grantee, "role": role})
        form.add_error("role", f"{grantee} already has the {held} role. Save to lower it to {role}.")
        return self.render({"change": form})

    def change(self, grantee: str, role: str) -> HttpResponse:
        held = grants.granted_role(self.access, grantee)
        grant = grants.give_grant(self.access, grantee, role)
        if kept := self._through_teams(grant.grantee, above=role):
            return self.done(f"The grant to {grant.grantee} is now {role}, but {kept}.")
        replaced = f", in place of {held}" if held not in (None, role) else ""
        return self.done(f"{grant.grantee} now has the {role} role{replaced}.")

    def take(self, grantee: str) -> HttpResponse:
        held = grants.granted_role(self.access, grantee)
        grants.remove_grant(self.access, grantee)
        but = f", but {kept}" if (kept := self._through_teams(grantee)) else ""
        if held is None:
            return self.done(f"{grantee} has no grant to take away{but}.")
        return self.done(f"The {held} grant to {grantee} is taken away{but}.")

    def _through_teams(self, email: str, above: str | None = None) -> str:
        """Says which role a person still has through teams, if it is higher than `above`."""
        for holder in _holders(grants.list_grants(self.access)):
            if holder.user.email == email and holder.role != above:
                teams = " and ".join(grant.grantee for grant in holder.through if grant.role == holder.role)
                return f"they keep the {holder.role} role through the team {teams}"
        return ""

    def show_to(self, visibility: str) -> HttpResponse:
        registry = update_registry(self.access, visibility=visibility)
        return self.done(f"{registry.slug} is {visibility}.")


def _holders(given: list[grants.Grant]) -> list[Holder]:
    """A person's own grant comes before their teams'."""
    through = defaultdict(list, {grant.holder: [grant] for grant in given if isinstance(grant.holder, User)})
    by_group = {grant.holder.group_id: grant for grant in given if isinstance(grant.holder, Team)}
    joined = User.groups.through.objects.filter(group_id__in=by_group).select_related("user")
    for each in joined.order_by("group__name"):
        through[each.user].append(by_group[each.group_id])
    return [
        Holder(user, max((grant.role for grant in held), key=Role.values.index), held)
        for user, held in sorted(through.items(), key=lambda pair: pair[0].email)
    ]
