"""An Imprint export: every version, with its number, fingerprint, aliases and labels."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from imprint_client.errors import ImprintError, Invalid
from registry.content import files, jsontext
from registry.transfer import layout
from registry.transfer.items import Files, Found, Item, check_format, refused, unreadable


def read(found: Files, root: str) -> Iterator[Found]:
    manifest = _json(found, root, layout.MANIFEST)
    check_format(manifest, layout.FORMAT, root + layout.MANIFEST)
    listed = manifest.get("entries")
    if not isinstance(listed, list) or not all(isinstance(name, str) for name in listed):
        raise unreadable(f"{root}{layout.MANIFEST} must list the names of its entries.")
    top = f"{root}{layout.ENTRIES}/"
    present = [path[len(top) :].partition("/")[0] for path in found if path.startswith(top)]
    for name in dict.fromkeys(listed + present):
        try:
            yield from _entry(found, f"{top}{name}/", name)
        except ImprintError as error:
            yield refused(top + name, error)


def _entry(found: Files, folder: str, name: str) -> Iterator[Found]:
    entry = _json(found, folder, layout.ENTRY)
    versions = entry.get("versions") if isinstance(entry, dict) else None
    if not versions or not isinstance(versions, list) or not all(_is_version(each) for each in versions):
        raise unreadable(f"{folder}{layout.ENTRY} must list versions, each with its version and contentHash.")
    about = {key: entry[key] for key in layout.ENTRY_FIELDS if key in entry}
    for version in versions:
        number = version["version"]
        item: Item = {"source": f"{folder}{number}.json", "name": name, **about}
        item |= {key: version[key] for key in layout.VERSION_FIELDS if key in version}
        try:
            item["content"] = _content(found, folder, f"{number}.json")
            if f"{folder}{number}-typed.json" in found:
                item["typed"] = _content(found, folder, f"{number}-typed.json")
        except ImprintError as error:
            yield refused(item["source"], error)
        else:
            yield item


def _is_version(version: Any) -> bool:
    return isinstance(version, dict) and all(
        isinstance(version.get(k), str) for k in ("version", "contentHash")
    )


def _content(found: Files, folder: str, name: str) -> Any:
    return layout.join_content(_json(found, folder, name), partial(_text, found, folder))


def _text(found: Files, folder: str, name: str) -> str:
    if folder + name not in found:
        raise unreadable(f"{folder}{name} is missing.")
    return files.decode(found[folder + name](), folder + name)


def _json(found: Files, folder: str, name: str) -> Any:
    text = _text(found, folder, name)
    try:
        return jsontext.loads(text)
    except Invalid as error:
        raise unreadable(f"{folder}{name}: {error}") from None
