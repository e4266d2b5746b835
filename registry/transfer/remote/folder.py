"""Writing an export into a folder, which may hold an earlier export under version control."""

import codecs
import json
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from imprint_client.errors import Conflict, ErrorCode, Invalid
from imprint_core import files, jsontext
from registry.transfer import layout

_LASTING = ("version", "contentHash", "note", "author", "publishedAt")


def check_target(folder: Path, registry: str) -> None:
    manifest = folder / layout.MANIFEST
    if manifest.is_file():
        earlier = jsontext.loads(files.read_text(manifest))
        if not isinstance(earlier, dict) or earlier.get("registry") != registry:
            raise Conflict(ErrorCode.FOLDER_TAKEN, f"{folder} holds the export of another registry.")
    elif folder.exists() and (folder.is_file() or any(each.name[0] != "." for each in folder.iterdir())):
        raise Conflict(ErrorCode.FOLDER_TAKEN, f"{folder} is neither an empty folder nor an earlier export.")


def check_unedited(folder: Path, exported: dict[str, bytes]) -> list[str]:
    """Returns the files that are out of date or edited, with no checksum to tell which."""
    edited, doubtful = [], []
    for path, file in _own_files(folder):
        data = file.read_bytes()
        if path not in exported:
            verdict: bool | None = True
        elif _as_text(data) == _as_text(exported[path]):
            verdict = False
        else:
            # A version never changes, so a file of one that differs is somebody's own work.
            verdict = file.name != layout.ENTRY or _is_edited(data, json.loads(exported[path]))
        edited += [path] if verdict else []
        doubtful += [path] if verdict is None else []
    if edited:
        message = f"In {folder}, these are not as they were exported: {listed(edited)}."
        raise Conflict(ErrorCode.FOLDER_EDITED, f"{message} Move them, or add --overwrite.")
    return doubtful


def listed(paths: list[str]) -> str:
    return ", ".join(paths[:10]) + (f" and {len(paths) - 10:,} more" if paths[10:] else "")


def _is_edited(data: bytes, exported: dict[str, Any]) -> bool | None:
    """Of an `entry.json`. None if there is no telling."""
    try:
        entry = jsontext.loads(files.decode(data, layout.ENTRY))
    except Invalid:
        return True
    if not isinstance(entry, dict):
        return True
    if (checksum := layout.entry_checksum(entry)) == layout.entry_checksum(exported):
        return False
    if layout.CHECKSUM in entry:
        return entry[layout.CHECKSUM] != checksum
    # Without a checksum, only what never changes in a registry shows an edit.
    versions, published = entry.get("versions"), list(map(_lasting, exported["versions"]))
    if not isinstance(versions, list) or entry.keys() - {*layout.ENTRY_FIELDS, "versions", layout.CHANGED_AT}:
        return True
    return list(map(_lasting, versions)) != published[: len(versions)] or None


def _lasting(version: Any) -> Any:
    return isinstance(version, dict) and [version.get(field) for field in _LASTING]


def write(folder: Path, exported: dict[str, bytes]) -> None:
    """Touches only what changed, and removes the files of an earlier export that are no longer in it."""
    if strays := [path for path in exported if not _is_plain(path)]:
        raise Invalid(ErrorCode.INVALID_FILE, f"The server's export holds the path {strays[0]!r}.")
    # The manifest comes first, so that an export that was cut short can be run again.
    for path in sorted(exported, key=lambda path: path != layout.MANIFEST):
        target = folder / path
        if not target.is_file() or target.read_bytes() != exported[path]:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(exported[path])
    for path, stale in _own_files(folder):
        if path not in exported:
            stale.unlink()
            with suppress(OSError):
                stale.parent.rmdir()


def _own_files(folder: Path) -> list[tuple[str, Path]]:
    found = (each for each in folder.glob(f"{layout.ENTRIES}/*/*") if layout.OWN_FILE.fullmatch(each.name))
    return sorted((each.relative_to(folder).as_posix(), each) for each in found)


def _as_text(data: bytes) -> bytes:
    """Git on Windows changes line ends, and that is no edit."""
    return data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def _is_plain(path: str) -> bool:
    return not (path.startswith("/") or ".." in PurePosixPath(path).parts or "\\" in path or ":" in path)
