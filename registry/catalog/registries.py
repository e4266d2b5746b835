"""Creating a registry, and its settings."""

from typing import Any

from django.db.models import QuerySet

from imprint_client.errors import Conflict, ErrorCode
from imprint_client.references import clean_label, clean_name
from registry.accounts.actors import Actor, OrgPermission
from registry.accounts.models import Organization
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.grants import assign
from registry.catalog.models import Registry, Role, Visibility
from registry.database.transactions import writing
from registry.events.audit import Action
from registry.events.models import AuditRecord


def create_registry(
    actor: Actor,
    organization: Organization,
    slug: str,
    visibility: str = Visibility.PRIVATE,
    description: str = "",
) -> Access:
    actor.require(OrgPermission.CREATE_REGISTRY, organization)
    slug = clean_name(slug, "registry")
    with writing():
        if Registry.objects.filter(slug=slug).exists():
            raise Conflict(ErrorCode.SLUG_TAKEN, f"There is already a registry {slug} in this installation.")
        registry = organization.registries.create(
            slug=slug, visibility=Visibility(visibility), description=description
        )
        access = Access(actor, registry)
        access.record(Action.REGISTRY_CREATED, slug, {"visibility": visibility})
        if actor.user:
            assign(access, actor.user, Role.ADMIN)
    return access


def update_registry(access: Access, **settings: Any) -> Registry:
    """Changes description, visibility, allow_breaking, protected_labels, provider or keep_inputs_days."""
    access.require(RegistryPermission.ADMINISTER)
    registry = access.registry
    if "protected_labels" in settings:
        settings["protected_labels"] = sorted({clean_label(name) for name in settings["protected_labels"]})
    with writing():
        registry.refresh_from_db()
        if changed := {name: value for name, value in settings.items() if getattr(registry, name) != value}:
            Registry.objects.filter(pk=registry.pk).update(**changed)
            before = {name: getattr(registry, name) for name in changed}
            access.record(Action.REGISTRY_CHANGED, registry.slug, {**changed, "before": before})
            registry.refresh_from_db()
    return registry


def registry_trail(access: Access) -> QuerySet[AuditRecord]:
    access.require(RegistryPermission.ADMINISTER)
    return AuditRecord.objects.filter(registry=access.registry.slug).order_by("-id")
