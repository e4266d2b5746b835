"""A file, a folder or an upload, as items: each file goes to the reader of its kind."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from imprint_client.errors import ImprintError
from imprint_core import files, tables
from registry.transfer import layout
from registry.transfer.items import Files, Found, Outcome, read_text, refused, unreadable
from registry.transfer.readers import dotprompt, export, spreadsheets

TEXT_SUFFIXES = (".md", ".markdown", ".txt")
# What Windows, Excel and macOS leave in folders. Names that start with a dot are passed over too.
_HIDDEN = ("~$", "__MACOSX", ".")
# Only as files: an export has a folder for each entry, which may have such a name.
_LITTER_FILES = ("Thumbs.db", "desktop.ini")


def read_path(path: Path, encoding: str = files.UTF8) -> Iterator[Found]:
    if path.name == layout.MANIFEST and path.is_file():
        path = path.parent
    if path.is_dir():
        return read_files(dict(_walk(path)), encoding=encoding)
    data = files.read_bytes(path)
    partials = {each.name: partial(files.read_bytes, each) for each in path.parent.glob("_*.prompt")}
    return read_files({path.name: lambda: data}, partials, encoding)


def read_files(given: Files, beside: Files | None = None, encoding: str = files.UTF8) -> Iterator[Found]:
    """`beside` are files that are not imported, in which Dotprompt partials may be found.

    `encoding` is that of text files and tables. An export is always UTF-8.
    """
    if len(given) == 1 and (name := next(iter(given))).lower().endswith(".zip"):
        given = _unzip(given[name](), name)
    found = {path: given[path] for path in sorted(given) if not _is_litter(path)}
    if not found:
        raise unreadable("There are no files to import.")
    exports = tuple(
        path.removesuffix(layout.MANIFEST) for path in found if PurePosixPath(path).name == layout.MANIFEST
    )
    for root in exports:
        yield from export.read(found, root)
    partials = dotprompt.Partials({**(beside or {}), **found}, encoding)
    for path in found:
        if not path.startswith(exports):
            try:
                for each in _read_file(path, found, partials, encoding, alone=len(found) == 1):
                    yield each if isinstance(each, Outcome) else each | {"file": PurePosixPath(path).name}
            except ImprintError as error:
                yield refused(path, error)


def _read_file(
    path: str, found: Files, partials: dotprompt.Partials, encoding: str, alone: bool
) -> Iterator[Found]:
    title, suffix = os.path.splitext(path)
    if suffix.lower() in TEXT_SUFFIXES:
        content = {"type": "prompt", "template": read_text(found, path, encoding)}
        yield {"source": path, "title": title, "content": content, "current": True}
    elif suffix.lower() in (*tables.SUFFIXES, ".xls"):
        yield from spreadsheets.read(found[path](), path, encoding)
    elif suffix.lower() == ".prompt":
        yield dotprompt.read(read_text(found, path, encoding), path, partials)
    else:
        message = "Not a .md, .txt, .csv, .tsv, .xlsx or .prompt file."
        yield Outcome(path, "refused" if alone else "skipped", message=message)


def _is_litter(path: str) -> bool:
    parts = path.split("/")
    return parts[-1] in _LITTER_FILES or any(part.startswith(_HIDDEN) for part in parts)


def _walk(root: Path) -> Iterator[tuple[str, partial[bytes]]]:
    def fail(error: OSError) -> None:
        raise unreadable(f"{error.filename} cannot be read: {error.strerror}.")

    for folder, subfolders, names in os.walk(root, onerror=fail):
        subfolders[:] = [name for name in subfolders if not name.startswith(_HIDDEN)]
        # A link to a folder is not followed, but listed, so that the report shows it as skipped.
        links = [name for name in subfolders if Path(folder, name).is_symlink()]
        for name in names + links:
            path = Path(folder, name)
            shown = os.fsencode(path.relative_to(root).as_posix()).decode(errors="replace")
            yield shown, partial(files.read_bytes, path, shown)


def _unzip(data: bytes, name: str) -> Files:
    unpacked = {path.replace("\\", "/"): content for path, content in files.unzip(data, name).items()}
    kept = {path: content for path, content in unpacked.items() if not _is_litter(path)}
    # Zipping a folder puts its name before every path, where it would become part of each prompt's name.
    tops = {path.partition("/")[0] + "/" for path in kept}
    top = tops.pop() if len(tops) == 1 else ""
    return {path.removeprefix(top): partial(bytes, content) for path, content in kept.items()}
