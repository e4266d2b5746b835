"""What can be run: a version or a valid draft, and a provider that is able to."""

from typing import NamedTuple

from imprint_client.canonical import canonical_bytes
from imprint_client.templates import ContentJson
from imprint_core import providers
from imprint_core.content import validation
from imprint_core.providers import Provider
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.diffs import DRAFT
from registry.catalog.drafts import get_draft
from registry.catalog.entries import check_type
from registry.catalog.includes import pin_includes
from registry.catalog.models import Draft, Version
from registry.catalog.resolving import get_version
from registry.decisions.providers import choose_provider
from registry.evaluations.examples import PRODUCTION, Examples, examples_for, in_production, published_beside


class Candidate(NamedTuple):
    source: Version | Draft
    content: ContentJson
    # For a draft, the fingerprint that publishing would give it.
    content_hash: str

    @property
    def canonical(self) -> str:
        return canonical_bytes(self.content).decode()

    def examples(self, access: Access) -> Examples:
        """The entry's examples, in this one's names."""
        if isinstance(self.source, Draft):
            return examples_for(access, self.source)
        return Examples(access, self.source.entry, self.source, None)


def find_candidate(access: Access, name: str, selector: str) -> Candidate:
    """A selector, or `draft:ID`."""
    access.require(RegistryPermission.EDIT)
    if selector.startswith(DRAFT):
        return draft_candidate(access, get_draft(access, name, selector.removeprefix(DRAFT)))
    return version_candidate(get_version(access, name, selector))


def version_candidate(version: Version) -> Candidate:
    return Candidate(version, version.content, version.content_hash)


def draft_candidate(access: Access, draft: Draft) -> Candidate:
    """Refuses a draft that could not be published."""
    check_type(draft.entry, draft.content)
    sealed = validation.seal(pin_includes(access, draft.content).content)
    return Candidate(draft, sealed.content, sealed.content_hash)


def default_baseline(source: Version | Draft) -> str | None:
    """The selector of what callers get today: `production`, or for a draft the version that it follows."""
    live = in_production(source.entry)
    if isinstance(source, Version):
        return PRODUCTION if live and live != source else None
    if live:
        return PRODUCTION
    published = published_beside(source)
    return published.number if published else None


def provider_for(access: Access, content: ContentJson, wanted: str | None = None) -> Provider:
    provider = choose_provider(access.registry, access.registry.organization_id, wanted)
    if content["type"] == "decision":
        providers.check_decides(provider, content["kind"])
    else:
        providers.check_chats(provider)
    return provider
