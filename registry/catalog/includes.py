"""Pins what a prompt includes, and follows those pins in both directions."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.db.models import F

from imprint_client import templates
from imprint_client.errors import ImprintError, Invalid
from imprint_client.references import split_reference
from registry.catalog.access import Access, registries_for
from registry.catalog.models import Inclusion, Version
from registry.catalog.resolving import resolve
from registry.content import includes


@dataclass
class Pinned:
    content: Any
    versions: dict[str, Version]

    @property
    def depth(self) -> int:
        return max((version.include_depth + 1 for version in self.versions.values()), default=0)


@dataclass
class Include:
    reference: str
    version: Version
    # What the reference resolves to today, if that is another version.
    newer: Version | None


def pin_includes(access: Access, content: Any) -> Pinned:
    """The content with its includes written out, and the versions that they resolved to."""
    versions: dict[str, Version] = {}

    def fetch(reference: str) -> tuple[str, str, dict[str, Any]]:
        version = versions[reference] = versions.get(reference) or _includable(access, reference)
        if version.include_depth >= includes.MAX_DEPTH:
            raise Invalid("invalid_content", f"Includes nest at most {includes.MAX_DEPTH} deep.")
        return version.ref, version.content_hash, version.content

    return Pinned(includes.expand(content, fetch), versions)


def recover_pins(access: Access, content: dict[str, Any], typed: Any) -> Pinned:
    """For imported content, whose includes are written out already: those of its pins that are here."""
    as_typed: dict[tuple[str, str], str] = {}
    for reference in includes.references(typed):
        parts = split_reference(reference)
        as_typed[parts.registry, parts.name] = reference
    versions = {}
    for pin in content.get("includes", []):
        with suppress(ImprintError):
            parts = split_reference(pin["ref"])
            found = _includable(access, f"{parts.registry}/{parts.name}@{pin['contentHash']}")
            versions[as_typed.get((parts.registry, parts.name), pin["ref"])] = found
    if set(includes.references(typed)) <= versions.keys():
        written = includes.expand(
            typed,
            lambda reference: (reference, versions[reference].content_hash, versions[reference].content),
        )
        if dict(templates.texts(written)) != dict(templates.texts(content)):
            raise Invalid(
                "invalid_content", "The text as typed, with its includes, does not give the content."
            )
    return Pinned(content, versions)


def includes_of(access: Access, version: Version) -> list[Include]:
    """What a version includes, as far as the actor may read it."""
    readable = version.inclusions.filter(included__entry__registry__in=registries_for(access.actor))
    found = []
    for each in readable.select_related("included__entry__registry"):
        today = each.included
        with suppress(ImprintError):
            today = _includable(access, each.reference)
        found.append(Include(each.reference, each.included, today if today != each.included else None))
    return found


def included_by(access: Access, version: Version) -> list[Inclusion]:
    """The latest versions, of those the actor may read, that include any version of this one's entry."""
    inclusions = Inclusion.objects.filter(
        included__entry=version.entry,
        version__entry__latest=F("version"),
        version__entry__registry__in=registries_for(access.actor),
    )
    related = inclusions.select_related("version__entry__registry", "included")
    return list(related.defer("version__canonical", "version__typed", "included__canonical")[:100])


def _includable(access: Access, reference: str) -> Version:
    resolved = resolve(access.actor, reference)
    source = resolved.access.registry
    if source != access.registry and not source.public:
        raise Invalid("invalid_content", "An include must be in the same registry or in a public one.")
    return resolved.version
