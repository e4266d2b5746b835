"""Runs inside Django: makes the admin whose pages are measured, and prints a session for them."""


def main(organization: str) -> None:
    from django.conf import settings
    from django.test import Client

    from registry.accounts import organizations
    from registry.accounts.actors import Actor
    from registry.accounts.models import MemberRole, Organization, User
    from registry.catalog import grants
    from registry.catalog.access import access_registry

    operator, owner = Actor(operator=True), Organization.objects.get(slug=organization)
    admin = User.objects.create(email="admin@example.com", name="Admin")
    organizations.admit(operator, owner, admin, MemberRole.ADMIN)
    for registry in owner.registries.all():
        grants.give_grant(access_registry(operator, registry.slug), admin.email, "admin")
    browser = Client()
    browser.force_login(admin)
    print(browser.cookies[settings.SESSION_COOKIE_NAME].value)
