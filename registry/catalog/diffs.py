"""Compares any two versions or drafts of an entry."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from imprint_client.errors import ImprintError
from imprint_core.compare.contents import compare
from registry.catalog.access import Access
from registry.catalog.drafts import get_draft
from registry.catalog.includes import pin_includes
from registry.catalog.lineage import renames_between
from registry.catalog.models import Draft, Version
from registry.catalog.resolving import get_version

DRAFT = "draft:"


@dataclass
class Side:
    source: Version | Draft
    content: dict[str, Any]

    @property
    def selector(self) -> str:
        return selector_of(self.source)


def selector_of(source: Version | Draft) -> str:
    return f"{DRAFT}{source.pk}" if isinstance(source, Draft) else source.number


def find_side(access: Access, name: str, selector: str) -> Side:
    """A selector, or `draft:ID`. A draft's includes are written out, as publishing would."""
    if not selector.startswith(DRAFT):
        version = get_version(access, name, selector)
        return Side(version, version.content)
    draft = get_draft(access, name, selector.removeprefix(DRAFT))
    content = draft.content
    with suppress(ImprintError):
        content = pin_includes(access, content).content
    return Side(draft, content)


def compare_sides(old: Side, new: Side) -> dict[str, Any]:
    comparison = compare(old.content, new.content, renames_between(old.source, new.source))
    return {"from": old.selector, "to": new.selector, **comparison}
