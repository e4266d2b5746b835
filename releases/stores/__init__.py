"""Where packages, rollouts and runs are kept: a folder, or a server."""

from pathlib import Path

from releases.stores.base import Store


def is_url(location: str | Path) -> bool:
    return str(location).lower().startswith(("http://", "https://"))


def open_store(location: str | Path, tenant: str) -> Store:
    """Opening a store creates nothing."""
    if is_url(location):
        from releases.stores.server import ServerStore

        return ServerStore(str(location), tenant)
    from releases.stores.folder import FolderStore

    return FolderStore(Path(location), tenant)
