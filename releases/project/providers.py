"""providers.toml: which model each of a project's providers stands for."""

from typing import TYPE_CHECKING

from releases.project.folder import Folder

if TYPE_CHECKING:
    from imprint_core.providers import Provider

PROVIDERS = "providers.toml"


def read_providers(folder: Folder) -> dict[str, "Provider"]:
    if not folder.path(PROVIDERS).exists():
        return {}
    from imprint_core.providers.config import load_providers

    return load_providers(folder.path(PROVIDERS))


def provider_models(folder: Folder) -> dict[str, str]:
    return {name: provider.model for name, provider in read_providers(folder).items()}
