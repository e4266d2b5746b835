"""Pins what a prompt includes."""

from dataclasses import dataclass
from typing import Any

from imprint_client.errors import ErrorCode, Invalid
from imprint_core.content import includes
from registry.catalog.access import Access
from registry.catalog.models import Version
from registry.catalog.resolving import resolve


@dataclass
class Pinned:
    content: Any
    versions: dict[str, Version]

    @property
    def depth(self) -> int:
        return max((version.include_depth + 1 for version in self.versions.values()), default=0)


def pin_includes(access: Access, content: Any) -> Pinned:
    """The content with its includes written out, and the versions that they resolved to."""
    versions: dict[str, Version] = {}

    def fetch(reference: str) -> tuple[str, str, dict[str, Any]]:
        version = versions[reference] = versions.get(reference) or includable(access, reference)
        if version.include_depth >= includes.MAX_DEPTH:
            raise Invalid(ErrorCode.INVALID_CONTENT, f"Includes nest at most {includes.MAX_DEPTH} deep.")
        return version.ref, version.content_hash, version.content

    return Pinned(includes.expand(content, fetch), versions)


def includable(access: Access, reference: str) -> Version:
    resolved = resolve(access.actor, reference)
    source = resolved.access.registry
    if source != access.registry and not source.public:
        raise Invalid(
            ErrorCode.INVALID_CONTENT, "An include must be in the same registry or in a public one."
        )
    return resolved.version
