"""What the operator's environment decides: folders, the database, the public address, the secret."""

import os
import secrets
import zlib
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

_package = Path(__file__).resolve().parent.parent
# A wheel carries templates and static files inside the package; a checkout has them beside it.
_installed = (_package / "templates").is_dir()
ASSETS = _package if _installed else _package.parent


def data_folder() -> Path:
    default = Path.home() / ".imprint" if _installed else _package.parent / "data"
    folder = Path(os.environ.get("IMPRINT_DATA") or default).resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"Cannot use {folder} as the data folder: {error.strerror}.") from None
    return folder


def secret_key(folder: Path) -> str:
    if given := os.environ.get("IMPRINT_SECRET_KEY"):
        return given
    path = folder / "secret-key"
    if not path.exists():
        staged = folder / f"secret-key.{os.getpid()}"
        staged.touch(mode=0o600)
        staged.write_text(secrets.token_urlsafe(50))
        try:
            # A link never replaces a file, so processes that start together agree on one key.
            path.hardlink_to(staged)
        except FileExistsError:
            pass
        finally:
            staged.unlink()
    return path.read_text()


def database(folder: Path) -> dict[str, Any]:
    url = os.environ.get("DATABASE_URL", "").strip()
    if not url:
        return {
            "ENGINE": "registry.database.sqlite",
            "NAME": str(folder / "imprint.sqlite3"),
            "CONN_MAX_AGE": None,
            "OPTIONS": {
                "transaction_mode": "IMMEDIATE",
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
            },
        }
    # Imported here, so that a start on SQLite does not load the driver.
    from registry.database.postgresql.url import parse

    return {"ENGINE": "registry.database.postgresql", "CONN_MAX_AGE": None, **parse(url)}


def public_url() -> str:
    url = os.environ.get("IMPRINT_PUBLIC_URL", "").rstrip("/")
    parts = urlsplit(url)
    if url and (parts.scheme not in ("http", "https") or not parts.hostname or parts.path):
        raise ImproperlyConfigured("IMPRINT_PUBLIC_URL must look like https://prompts.example.com.")
    return url


def static_url() -> str:
    """A prefix that changes with the files' content, so that browsers may keep them for good."""
    checksum = 0
    for path in sorted((ASSETS / "static").rglob("*")):
        if path.is_file():
            checksum = zlib.crc32(path.read_bytes(), checksum)
    return f"/static/{checksum:08x}/"
