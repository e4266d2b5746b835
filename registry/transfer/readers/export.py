"""An Imprint export: every version, with its number, fingerprint, aliases and labels."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from imprint_client.errors import ImprintError, Invalid
from imprint_core import files, jsontext
from registry.transfer import layout
from registry.transfer.items import Files, Found, Item, as_history, check_format, refused, skipped, unreadable

_STATE = ("version", "labels", "withdrawn")


class _Files:
    """An export's files, and which of them have been read."""

    def __init__(self, found: Files) -> None:
        self.found = found
        self.read: set[str] = set()

    def text(self, folder: str, name: str) -> str:
        if (path := folder + name) not in self.found:
            raise unreadable(f"{path} is missing.")
        self.read.add(path)
        return files.decode(self.found[path](), path)

    def json(self, folder: str, name: str) -> Any:
        text = self.text(folder, name)
        try:
            return jsontext.loads(text)
        except Invalid as error:
            raise unreadable(f"{folder}{name}: {error}") from None

    def content(self, folder: str, name: str) -> Any:
        return layout.join_content(self.json(folder, name), partial(self.text, folder))


def read(found: Files, root: str) -> Iterator[Found]:
    export = _Files(found)
    manifest = export.json(root, layout.MANIFEST)
    check_format(manifest, layout.FORMAT, root + layout.MANIFEST)
    listed = manifest.get("entries")
    if not isinstance(listed, list) or not all(isinstance(name, str) for name in listed):
        raise unreadable(f"{root}{layout.MANIFEST} must list the names of its entries.")
    top = f"{root}{layout.ENTRIES}/"
    own = [path for path in found if path.startswith(root)]
    present = [
        path.removeprefix(top).removesuffix(f"/{layout.ENTRY}") for path in own if _is_entry(path, top)
    ]
    for name in dict.fromkeys(listed + present):
        try:
            yield from _entry(export, f"{top}{name}/", name, str(manifest.get("registry", "")))
        except ImprintError as error:
            yield refused(top + name, error)
    for path in own:
        if path not in export.read:
            yield skipped(
                path, "Not read: the export does not list this file. Import it by itself.", warning=True
            )


def _is_entry(path: str, top: str) -> bool:
    return path.startswith(top) and path.removeprefix(top).partition("/")[2] == layout.ENTRY


def _entry(export: _Files, folder: str, name: str, registry: str) -> Iterator[Found]:
    entry = export.json(folder, layout.ENTRY)
    versions = entry.get("versions") if isinstance(entry, dict) else None
    if not versions or not isinstance(versions, list) or not all(_is_version(each) for each in versions):
        raise unreadable(f"{folder}{layout.ENTRY} must list versions, each with its version and contentHash.")
    unknown = {*entry} - {*layout.ENTRY_FIELDS, "versions", layout.CHANGED_AT, layout.CHECKSUM}
    unknown |= {key for version in versions for key in version} - {*layout.VERSION_FIELDS}
    if unknown:
        yield skipped(folder + layout.ENTRY, f"Not read: its field {min(unknown)[:80]!r}.", warning=True)
    # An export leaves out what is empty.
    about = {"title": "", "description": "", "tags": []}
    about |= {key: entry[key] for key in layout.ENTRY_FIELDS if key in entry}
    items = []
    for version in versions:
        number = version["version"]
        item: Item = {"source": f"{folder}{number}.json", "name": name, **about}
        item |= {key: version[key] for key in layout.VERSION_FIELDS if key in version}
        try:
            item["content"] = export.content(folder, f"{number}.json")
            if f"{folder}{number}-typed.json" in export.found:
                item["typed"] = export.content(folder, f"{number}-typed.json")
            items.append(item)
        except ImprintError as error:
            yield refused(item["source"], error)
    labels = [label for version in versions for label in version.get("labels", [])]
    state = layout.checksum([[each.get(key) for key in _STATE] for each in versions])
    dated = {"changedAt": entry[layout.CHANGED_AT]} if layout.CHANGED_AT in entry else {}
    yield from as_history(items, len(versions), labels, registry=registry, state=state, **dated)


def _is_version(version: Any) -> bool:
    return (
        isinstance(version, dict)
        and all(isinstance(version.get(key), str) for key in ("version", "contentHash"))
        and isinstance(version.get("labels", []), list)
    )
