"""Sample content, published as a team would have published it."""

import tomllib
from pathlib import Path
from typing import Any

from registry.accounts.actors import Actor
from registry.accounts.models import MemberRole, Organization
from registry.catalog.access import Access
from registry.catalog.entries import describe_entry
from registry.catalog.grants import assign
from registry.catalog.labels import move_label
from registry.catalog.models import Role
from registry.catalog.publishing import publish
from registry.catalog.registries import create_registry
from registry.database.transactions import writing

REGISTRY = "support"


def load_samples(actor: Actor, organization: Organization, slug: str = REGISTRY) -> Access:
    """Always in a new registry, so that no label that callers rely on can move."""
    with writing():
        access = create_registry(actor, organization, slug, description="Samples for a support team.")
        for admin in organization.memberships.filter(role=MemberRole.ADMIN):
            assign(access, admin.user, Role.ADMIN)
        text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
        for name, entry in tomllib.loads(text.replace("REGISTRY/", f"{access.registry.slug}/")).items():
            content: dict[str, Any] = {}
            for version in entry["versions"]:
                content |= version["content"]
                publish(access, name, content, version["number"], version["note"])
            describe_entry(access, name, entry["title"], entry["description"], entry["tags"])
            for label, number in entry["labels"].items():
                move_label(access, name, label, number)
    return access
