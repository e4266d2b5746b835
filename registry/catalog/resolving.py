"""From a reference to a version."""

from contextlib import suppress
from typing import NamedTuple

from django.db.models import QuerySet

from imprint_client.errors import ErrorCode, Invalid, NotFound
from imprint_client.references import Selector, clean_name, parse_selector, split_reference
from registry.accounts.actors import Actor
from registry.catalog import queries
from registry.catalog.access import Access, RegistryPermission, access_registry
from registry.catalog.entries import get_entry
from registry.catalog.models import Version


class Resolved(NamedTuple):
    access: Access
    selector: Selector
    version: Version


def resolve(
    actor: Actor, reference: str, permission: RegistryPermission = RegistryPermission.READ
) -> Resolved:
    parts = split_reference(reference)
    if actor.user is None and not parts.organization:
        # One statement answers most calls. All else, and every refusal, takes the way below.
        with suppress(Invalid):
            selector, own = parse_selector(parts.selector), actor.key.organization_id if actor.key else 0
            version = queries.find_version(own, parts.registry, clean_name(parts.name), selector)
            if version and (access := Access(actor, version.entry.registry)).allows(permission):
                return Resolved(access, selector, version)
    access = access_registry(actor, parts.registry, permission, parts.organization)
    return resolve_in(access, parts.name, parts.selector)


def resolve_in(access: Access, name: str, selector: str | None = None) -> Resolved:
    """The version comes with its entry, registry and withdrawal, so using those costs no query."""
    access.require(RegistryPermission.READ)
    registry, name, wanted = access.registry, clean_name(name), parse_selector(selector)
    if version := queries.find_version(registry.organization_id, registry.slug, name, wanted, registry):
        return Resolved(access, wanted, version)
    entry = get_entry(access, name)
    raise NotFound(ErrorCode.VERSION_NOT_FOUND, f"No version of {entry.ref} matches {wanted.text}.")


def get_version(access: Access, name: str, selector: str | None = None) -> Version:
    return resolve_in(access, name, selector).version


def list_versions(access: Access, name: str) -> QuerySet[Version]:
    """Highest first, with withdrawals and labels. Add `.defer("canonical", "typed")` to skip the text."""
    versions = get_entry(access, name).versions.select_related("withdrawal").prefetch_related("labels")
    return versions.order_by("-position")
