"""Pins what a prompt includes, and follows those pins in both directions."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from imprint_client.errors import ErrorCode, ImprintError, Invalid
from imprint_core.content.includes import MAX_DEPTH, expand
from registry.catalog import numbers
from registry.catalog.access import Access, registries_for
from registry.catalog.models import Entry, Inclusion, Version
from registry.catalog.resolving import resolve

_TEXTS = ("canonical", "typed")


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
        if version.include_depth >= MAX_DEPTH:
            raise Invalid(ErrorCode.INVALID_CONTENT, f"Includes nest at most {MAX_DEPTH} deep.")
        return version.ref, version.content_hash, version.content

    return Pinned(expand(content, fetch), versions)


def includable(access: Access, reference: str) -> Version:
    resolved = resolve(access.actor, reference)
    source = resolved.access.registry
    if source != access.registry and not source.public:
        message = "An include must be in the same registry or in a public one."
        raise Invalid(ErrorCode.INVALID_CONTENT, message)
    return resolved.version


@dataclass
class Include:
    reference: str
    version: Version
    # The include whose own text holds this one. None for a direct one.
    through: Version | None
    # What the reference resolves to today, if that is another version.
    matches: Version | None
    # The entry's latest version, if it is of a later major than the reference reaches.
    new_major: Version | None


@dataclass
class Includer:
    entry: Entry
    # Highest first, each with its labels.
    versions: list[Version]
    # The number that the highest of them pins. None if it comes through another prompt.
    pinned_to: str | None

    @property
    def notable(self) -> list[Version]:
        """The highest version, and those that a label points to."""
        return [each for each in self.versions if each == self.versions[0] or each.labels.all()]


@dataclass
class Includers:
    named: list[Includer]
    # How many more there are in the organization's registries that the actor may not read.
    unreadable: int

    def __bool__(self) -> bool:
        return bool(self.named or self.unreadable)


def includes_of(access: Access, version: Version) -> list[Include]:
    return follow(access, _pins(access, [version])[version.pk])


def follow(access: Access, pins: Iterable[tuple[str, Version]]) -> list[Include]:
    """These pins and all that they include in turn, as far as the actor may read them."""
    found = level = [_include(access, reference, version, None) for reference, version in pins]
    while level:
        seen, inner = {each.version for each in found}, _pins(access, [each.version for each in level])
        deeper = {
            version: (reference, outer.through or outer.version)
            for outer in level
            for reference, version in inner[outer.version.pk]
            if version not in seen
        }
        level = [_include(access, reference, each, through) for each, (reference, through) in deeper.items()]
        found = found + level
    return found


def includers(access: Access, version_ids: Iterable[int]) -> Includers:
    """The prompts that serve the text of any of these versions, directly or through another."""
    pins = Inclusion.objects.filter(included__in=version_ids)
    direct, level = dict(pins.values_list("version", "included__number")), pins.values("version")
    reached = Version.objects.none()
    for _ in range(MAX_DEPTH):
        if not level.exists():
            break
        reached |= Version.objects.filter(pk__in=level)
        level = Inclusion.objects.filter(included__in=level).values("version")
    standing, readable = reached.filter(withdrawal=None), registries_for(access.actor)
    shown = standing.filter(entry__registry__in=readable).select_related("entry__registry").defer(*_TEXTS)
    ordered = shown.prefetch_related("labels").order_by("entry__registry__slug", "entry__name", "-position")
    named = []
    for entry, group in groupby(ordered, lambda version: version.entry):
        held = list(group)
        named.append(Includer(entry, held, direct.get(held[0].pk)))
    others = standing.filter(entry__registry__organization=access.registry.organization_id)
    unreadable = others.exclude(entry__registry__in=readable).values("entry").distinct()
    return Includers(named, unreadable.count() if access.insider else 0)


def _pins(access: Access, versions: list[Version]) -> dict[int, list[tuple[str, Version]]]:
    rows = Inclusion.objects.filter(
        version__in=[each for each in versions if each.include_depth],
        included__entry__registry__in=registries_for(access.actor),
    )
    pins = defaultdict(list)
    for row in rows.select_related("included__entry__registry", "included__withdrawal").order_by("pk"):
        pins[row.version_id].append((row.reference, row.included))
    return pins


def _include(access: Access, reference: str, version: Version, through: Version | None) -> Include:
    today = version
    with suppress(ImprintError):
        today = includable(access, reference)
    beyond = max(numbers.caret_line(each.number)[1] for each in (version, today))
    latest = version.entry.versions.filter(pk=version.entry.latest_id or 0).defer(*_TEXTS)
    new_major = latest.filter(position__gte=beyond).first()
    return Include(reference, version, through, today if today != version else None, new_major)
