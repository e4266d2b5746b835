"""The base of settings pages. Each has several small forms, which post to it so that errors show in place."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.utils.html import format_html
from django.views.generic import View
from django.views.generic.base import ContextMixin

from imprint_client.errors import ErrorCode, Forbidden, Invalid
from registry.accounts.actors import Actor, OrgPermission, access_organization, reauthenticate, visitor
from registry.catalog.access import RegistryPermission, access_registry
from registry.database.transactions import writing
from registry.web.forms import EditForm, PageForm
from registry.web.settings import shown_once
from registry.web.shortcuts import render_page


class ButtonForm(PageForm):
    """Nothing is typed into it, so its errors are shown at the top of the page."""


def role_field(label: str, meanings: dict[Any, str]) -> forms.ChoiceField:
    """Radio buttons for roles or scopes, each with what it allows, the least one chosen."""
    html = '{} <span class="help">{}</span>'
    choices = [(step.value, format_html(html, step.label, meaning)) for step, meaning in meanings.items()]
    return forms.ChoiceField(label=label, choices=choices, initial=choices[0][0], widget=forms.RadioSelect)


class SettingsView(ContextMixin, View):
    template_name: str
    # By the value of the field `do`, which is also the name of the method that takes the cleaned fields.
    form_classes: dict[str, type[PageForm]] = {}

    def check_access(self, actor: Actor) -> None:
        """Fetches what the page is about, or raises if the actor may not see it."""
        raise NotImplementedError

    def context(self) -> dict[str, Any]:
        return {}

    def initial(self, posted: str) -> dict[str, Any]:
        """The values as they are now. `posted` is the form's action if it was posted, and otherwise blank."""
        return {}

    def choices(self, action: str) -> dict[str, Any]:
        """The choices of that form's fields, where they depend on the page."""
        return {}

    def dispatch(self, request: HttpRequest, *arguments: Any, **options: Any) -> HttpResponseBase:
        self.actor = visitor(request)
        self.check_access(self.actor)
        return super().dispatch(request)

    def get(self, request: HttpRequest) -> HttpResponseBase:
        return self.render({})

    def post(self, request: HttpRequest) -> HttpResponse:
        action = request.POST.get("do", "")
        if action not in self.form_classes:
            raise Invalid(ErrorCode.INVALID_REQUEST, "This page has no such form.")
        if not issubclass(self.form_classes[action], EditForm):
            return self.submit(action)
        with writing():
            # Read again, so that nothing changes between the comparison and the save.
            self.check_access(reauthenticate(self.actor))
            return self.submit(action)

    def submit(self, action: str) -> HttpResponse:
        form = self.form(action, self.request.POST)
        if form.is_valid():
            if isinstance(form, EditForm) and not form.edited:
                return self.done("There was nothing to change.")
            with form.catch_errors():
                return getattr(self, action)(**form.cleaned_data)
        if isinstance(form, ButtonForm):
            causes = (str(each) for errors in form.errors.values() for each in errors)
            messages.error(self.request, " ".join(causes))
        return self.render({action: form})

    def form(self, action: str, data: Any = None) -> PageForm:
        initial = self.initial(action if data else "")
        form = self.form_classes[action](data, initial=initial, auto_id=f"{action}-%s")
        for name, choices in self.choices(action).items():
            field: Any = form.fields[name]
            field.choices = choices
        return form

    def render(self, bound: dict[str, PageForm]) -> HttpResponse:
        self.forms = {action: bound.get(action) or self.form(action) for action in self.form_classes}
        context = self.get_context_data(forms=self.forms, **self.context())
        return shown_once.clear(self.request, render_page(self.request, self.template_name, **context))

    def done(self, message: str = "") -> HttpResponse:
        """Redirects back to the page, or home if the change ended the person's own access to it."""
        if message:
            messages.success(self.request, message)
        try:
            self.check_access(reauthenticate(self.actor))
        except Forbidden:
            return redirect("home")
        return redirect(self.request.path)


class OrganizationView(SettingsView):
    def check_access(self, actor: Actor) -> None:
        slug = self.kwargs["organization"].lower()
        self.organization = access_organization(actor, OrgPermission.ADMINISTER, slug)
        self.extra_context = {"organization": self.organization}


class RegistryView(SettingsView):
    permission = RegistryPermission.ADMINISTER

    def check_access(self, actor: Actor) -> None:
        self.access = access_registry(actor, self.kwargs["slug"], self.permission)
        self.extra_context = {"access": self.access, "tab": "registry_sharing"}
