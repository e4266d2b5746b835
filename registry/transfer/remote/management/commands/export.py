import codecs
import json
from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from imprint_client.errors import Conflict, ErrorCode, Invalid
from imprint_client.transport import Server
from imprint_core import files, jsontext
from registry.transfer import export_format
from registry.transfer.export_format import CHANGED_AT, CHECKSUM, ENTRIES, ENTRY, MANIFEST, entry_checksum
from registry.transfer.naming import abridged
from registry.transfer.remote.command import RemoteCommand

MAX_UNPACKED_BYTES = 4096 * files.MIB
MOST_LISTED = 10
# The fields of a version that never change in a registry.
_LASTING = ("version", "contentHash", "note", "author", "publishedAt")


class Command(RemoteCommand):
    help = (
        "Writes a registry of the server at IMPRINT_URL as readable files, with the key in IMPRINT_API_KEY. "
        "Example: export support-export/ --registry support"
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", type=Path, help="A new or empty folder, or an earlier export to update.")
        parser.add_argument("--overwrite", action="store_true", help="Also replace files that were edited.")
        super().add_arguments(parser)

    def run(self, server: Server, registry_path: str, **options: Any) -> None:
        path = options["path"]
        try:
            check_target(path, registry_path.rpartition("/")[2])
            archive = server.download(f"{registry_path}/export")
            exported = files.unzip(archive, "The server's export", MAX_UNPACKED_BYTES)
            doubtful = [] if options["overwrite"] else check_unedited(path, exported)
            write_folder(path, exported)
        except OSError as error:
            raise Invalid(ErrorCode.INVALID_FILE, f"{error.filename or path}: {error.strerror}.") from None
        entries = [json.loads(data) for name, data in exported.items() if name.endswith(f"/{ENTRY}")]
        versions = sum(len(entry["versions"]) for entry in entries)
        report = {"folder": str(path), "entries": len(entries), "versions": versions}
        summary = f"Exported to {path}. Entries: {len(entries):,}. Versions: {versions:,}."
        if doubtful:
            report["replacedUnchecked"] = doubtful
            listed = abridged(doubtful, MOST_LISTED)
            summary += f"\nReplaced, with no checksum to show whether they were edited: {listed}."
        self.stdout.write(json.dumps(report) if options["json"] else summary)


def check_target(folder: Path, registry: str) -> None:
    manifest = folder / MANIFEST
    if manifest.is_file():
        earlier = jsontext.loads(files.read_text(manifest))
        if not isinstance(earlier, dict) or earlier.get("registry") != registry:
            raise Conflict(ErrorCode.FOLDER_TAKEN, f"{folder} holds the export of another registry.")
    elif folder.exists() and (folder.is_file() or any(each.name[0] != "." for each in folder.iterdir())):
        raise Conflict(ErrorCode.FOLDER_TAKEN, f"{folder} is neither an empty folder nor an earlier export.")


def check_unedited(folder: Path, exported: dict[str, bytes]) -> list[str]:
    """Refuses a folder with edited files. Returns those that differ and have no checksum to tell why."""
    verdicts = {path: _is_edited(file, exported.get(path)) for path, file in _own_files(folder)}
    if edited := [path for path, verdict in verdicts.items() if verdict]:
        message = f"In {folder}, these are not as they were exported: {abridged(edited, MOST_LISTED)}."
        raise Conflict(ErrorCode.FOLDER_EDITED, f"{message} Move them, or add --overwrite.")
    return [path for path, verdict in verdicts.items() if verdict is None]


def _is_edited(file: Path, fresh: bytes | None) -> bool | None:
    """Whether a file was edited by hand, or None if that cannot be known. `fresh` is the server's."""
    data = file.read_bytes()
    if fresh is not None and _as_text(data) == _as_text(fresh):
        return False
    # A version never changes, so a file of one that differs is somebody's own work.
    if fresh is None or file.name != ENTRY:
        return True
    exported, entry = json.loads(fresh), None
    with suppress(Invalid):
        entry = jsontext.loads(files.decode(data, ENTRY))
    if not isinstance(entry, dict):
        return True
    if (checksum := entry_checksum(entry)) == entry_checksum(exported):
        return False
    if CHECKSUM in entry:
        return entry[CHECKSUM] != checksum
    # Without a checksum, only what never changes in a registry shows an edit.
    versions, published = entry.get("versions"), list(map(_lasting, exported["versions"]))
    if not isinstance(versions, list) or entry.keys() - {*export_format.ENTRY_FIELDS, "versions", CHANGED_AT}:
        return True
    return list(map(_lasting, versions)) != published[: len(versions)] or None


def _lasting(version: Any) -> Any:
    return isinstance(version, dict) and [version.get(field) for field in _LASTING]


def write_folder(folder: Path, exported: dict[str, bytes]) -> None:
    """Touches only what changed, and removes the files of an earlier export that are no longer in it."""
    for path in exported:
        if path.startswith("/") or ".." in PurePosixPath(path).parts or "\\" in path or ":" in path:
            raise Invalid(ErrorCode.INVALID_FILE, f"The server's export holds the path {path!r}.")
    # The manifest comes first, so that an export that was cut short can be run again.
    for path in sorted(exported, key=lambda path: path != MANIFEST):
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
    found = (each for each in folder.glob(f"{ENTRIES}/*/*") if export_format.OWN_FILE.fullmatch(each.name))
    return sorted((each.relative_to(folder).as_posix(), each) for each in found)


def _as_text(data: bytes) -> bytes:
    """Git on Windows changes line ends, and that is no edit."""
    return data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
