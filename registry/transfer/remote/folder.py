"""Writing an export into a folder, which may hold an earlier export under version control."""

from contextlib import suppress
from pathlib import Path, PurePosixPath

from imprint_client.errors import Conflict, Invalid
from registry.content import files, jsontext
from registry.transfer import layout


def check_target(folder: Path, registry: str) -> None:
    manifest = folder / layout.MANIFEST
    if manifest.is_file():
        earlier = jsontext.loads(files.read_text(manifest))
        if not isinstance(earlier, dict) or earlier.get("registry") != registry:
            raise Conflict("folder_taken", f"{folder} holds the export of another registry.")
    elif folder.exists() and (folder.is_file() or any(each.name[0] != "." for each in folder.iterdir())):
        raise Conflict("folder_taken", f"{folder} is neither an empty folder nor an earlier export.")


def write(folder: Path, exported: dict[str, bytes]) -> None:
    """Touches only what changed, and removes the files of an earlier export that are no longer in it."""
    if strays := [path for path in exported if not _is_plain(path)]:
        raise Invalid("invalid_file", f"The server's export holds the path {strays[0]!r}.")
    # The manifest comes first, so that an export that was cut short can be run again.
    for path in sorted(exported, key=lambda path: path != layout.MANIFEST):
        target = folder / path
        if not target.is_file() or target.read_bytes() != exported[path]:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(exported[path])
    for stale in list(folder.glob(f"{layout.ENTRIES}/*/*")):
        if layout.OWN_FILE.fullmatch(stale.name) and stale.relative_to(folder).as_posix() not in exported:
            stale.unlink()
            with suppress(OSError):
                stale.parent.rmdir()


def _is_plain(path: str) -> bool:
    return not (path.startswith("/") or ".." in PurePosixPath(path).parts or "\\" in path or ":" in path)
