"""Where packages, rollouts and runs are kept: a folder, or a server."""

from pathlib import Path

from releases.project import Project
from releases.stores.base import Store


def is_url(location: str | Path) -> bool:
    return str(location).lower().startswith(("http://", "https://"))


def store_location(project: Project) -> str | Path | None:
    store = project.manifest.release.store
    return project.path(store) if store and not is_url(store) else store


def open_store(location: str | Path, tenant: str, timeout: float = 60) -> Store:
    """Opening a store creates nothing. `timeout` is for each call to a server."""
    if is_url(location):
        from releases.stores.server import ServerStore

        return ServerStore(str(location), tenant, timeout)
    from releases.stores.folder import FolderStore

    return FolderStore(Path(location), tenant)
