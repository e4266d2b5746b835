"""An Imprint export: every version, with its number, fingerprint, aliases and labels."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import UNSET

from imprint_client.errors import ImprintError, Invalid
from imprint_client.references import parse_number
from imprint_core import files, jsontext
from registry.transfer import export_format
from registry.transfer.export_format import CHANGED_AT, ENTRY, ENTRY_FIELDS, MANIFEST, VERSION_FIELDS
from registry.transfer.items import Found, History, Item, check_format, refused, skipped, unreadable
from registry.transfer.readers.base import Files, mark_history

# The fields of a version that `History.state` covers.
_STATE = ("version", "labels", "withdrawn")
# By its name in JSON, each attribute of an item.
_ATTRIBUTES = dict(zip(Item.__struct_encode_fields__, Item.__struct_fields__, strict=True))


class _Export:
    """An export's files, and which of them have been read."""

    def __init__(self, found: Files) -> None:
        self.found = found
        self.read: set[str] = set()

    def text(self, path: str) -> str:
        if path not in self.found:
            raise unreadable(f"{path} is missing.")
        self.read.add(path)
        return files.decode(self.found[path](), path)

    def json(self, path: str) -> Any:
        text = self.text(path)
        try:
            return jsontext.loads(text)
        except Invalid as error:
            raise unreadable(f"{path}: {error}") from None

    def content(self, folder: str, path: str) -> Any:
        return export_format.join_content(self.json(path), lambda name: self.text(folder + name))


def read(found: Files, root: str) -> Iterator[Found]:
    export = _Export(found)
    manifest = export.json(root + MANIFEST)
    check_format(manifest, export_format.FORMAT, root + MANIFEST)
    listed = manifest.get("entries")
    if not isinstance(listed, list) or not all(isinstance(name, str) for name in listed):
        raise unreadable(f"{root}{MANIFEST} must list the names of its entries.")
    top = f"{root}{export_format.ENTRIES}/"
    own = [path for path in found if path.startswith(root)]
    within = (path.removeprefix(top).partition("/") for path in own if path.startswith(top))
    present = [name for name, _, file in within if file == ENTRY]
    for name in dict.fromkeys(listed + present):
        try:
            yield from _entry(export, f"{top}{name}/", name, str(manifest.get("registry", "")))
        except ImprintError as error:
            yield refused(top + name, error)
    for path in own:
        if path not in export.read:
            cause = "Not read: the export does not list this file. Import it by itself."
            yield skipped(path, cause, warning=True)


def _entry(export: _Export, folder: str, name: str, registry: str) -> Iterator[Found]:
    entry = export.json(folder + ENTRY)
    versions = entry.get("versions") if isinstance(entry, dict) else None
    if not versions or not isinstance(versions, list) or not all(_is_version(each) for each in versions):
        raise unreadable(f"{folder}{ENTRY} must list versions, each with its version and contentHash.")
    unknown = {*entry} - {*ENTRY_FIELDS, "versions", CHANGED_AT, export_format.CHECKSUM}
    unknown |= {key for version in versions for key in version} - {*VERSION_FIELDS}
    if unknown:
        yield skipped(folder + ENTRY, f"Not read: its field {min(unknown)[:80]!r}.", warning=True)
    # An export leaves out what is empty.
    about: dict[str, Any] = {"title": "", "description": "", "tags": []}
    about |= {key: entry[key] for key in ENTRY_FIELDS if key in entry}
    items = []
    for version in versions:
        source, typed = (f"{folder}{version['version']}{ending}.json" for ending in ("", "-typed"))
        fields = about | {_ATTRIBUTES[key]: version[key] for key in VERSION_FIELDS if key in version}
        try:
            fields["content"] = export.content(folder, source)
            if typed in export.found:
                fields["typed"] = export.content(folder, typed)
            items.append(Item(source=source, name=name, **fields))
        except ImprintError as error:
            yield refused(source, error)
    state = export_format.checksum([[each.get(key) for key in _STATE] for each in versions])
    changed_at = entry.get(CHANGED_AT, UNSET)
    history = History(length=len(versions), changed_at=changed_at, state=state, registry=registry)
    mark_history(items, history, [label for version in versions for label in version.get("labels", [])])
    in_use = [item for item in items if not item.is_withdrawn]
    with suppress(Invalid, ValueError):
        max(in_use, key=lambda item: parse_number(str(item.version))).current = True
    yield from items


def _is_version(version: Any) -> bool:
    if not isinstance(version, dict) or not isinstance(version.get("labels", []), list):
        return False
    return all(isinstance(version.get(key), str) for key in ("version", "contentHash"))
