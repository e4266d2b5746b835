"""Reads the operator's providers.toml, and chooses the provider for a call."""

from functools import lru_cache
from pathlib import Path

from django.conf import settings

from imprint_client.errors import Conflict, ErrorCode, Invalid
from imprint_core.providers import Provider, load_providers
from registry.accounts.models import Organization
from registry.catalog.models import Registry
from registry.decisions import queries


def providers_file() -> Path:
    return Path(settings.DATA_FOLDER, "providers.toml")


def listed_providers() -> dict[str, Provider]:
    """Read again whenever the file changes, so that adding a provider needs no restart."""
    path = providers_file()
    try:
        status = path.stat()
    except FileNotFoundError:
        return {}
    return _load(path, status.st_ino, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=1)
def _load(path: Path, *stamp: int) -> dict[str, Provider]:
    try:
        return load_providers(path)
    except Invalid as error:
        # The operator's mistake, not the caller's.
        message = f"The server's providers cannot be read. {error.message}"
        raise Conflict(ErrorCode.INVALID_PROVIDERS, message) from None


def providers_for(organization: Organization) -> dict[str, Provider]:
    """The providers that an organization may use. The first is its default."""
    return _serving(organization.slug)


def choose_provider(registry: Registry, organization_id: int, wanted: str | None = None) -> Provider:
    """The one asked for, or else the registry's if it is the organization's own, or else the default."""
    allowed = _serving(queries.organization_slug(organization_id))
    if not allowed:
        message = "No model provider is set up. The operator lists one in providers.toml in the data folder"
        local = "starts Imprint with ./run --local for a model that needs no account"
        raise Conflict(ErrorCode.NO_PROVIDER, f"{message}, or {local}.")
    if wanted:
        if wanted not in allowed:
            message = f"There is no provider '{wanted}'. Use {' or '.join(allowed)}."
            raise Invalid(ErrorCode.UNKNOWN_PROVIDER, message, {"providers": list(allowed)})
        return allowed[wanted]
    picked = registry.provider if registry.organization_id == organization_id else ""
    if picked and picked not in allowed:
        # Falling back would send the inputs to a model that the admin did not choose.
        message = f"The provider '{picked}' is no longer listed. {registry.slug}'s admin must pick another."
        raise Conflict(ErrorCode.NO_PROVIDER, message)
    return allowed[picked or next(iter(allowed))]


def _serving(slug: str) -> dict[str, Provider]:
    return {name: provider for name, provider in listed_providers().items() if provider.serves(slug)}
