"""Reads a file, a folder or an upload: each file goes to the reader for its suffix."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from django.utils.module_loading import import_string

from imprint_client.errors import ImprintError
from imprint_core import files
from registry.transfer.export_format import MANIFEST
from registry.transfer.items import Found, Item, Outcome, refused, unreadable
from registry.transfer.readers import export
from registry.transfer.readers.base import Files, Folder, NotAPrompt, Reader

# By suffix, a `Reader` in this package. It is imported on first use, so that commands start quickly.
READERS = {
    **dict.fromkeys([".md", ".markdown", ".txt"], "text_files.read"),
    **dict.fromkeys([".j2", ".jinja", ".jinja2"], "text_files.read_jinja"),
    **dict.fromkeys([".csv", ".tsv", ".xlsx"], "spreadsheets.read"),
    ".xls": "spreadsheets.read",  # Refuses it, and says how to convert it.
    ".prompt": "dotprompt.read",
    ".prompty": "prompty.read",
    **dict.fromkeys([".json", ".yaml", ".yml"], "documents.read"),
}
# Those that help texts and messages name.
SUFFIXES = [suffix for suffix in READERS if suffix not in (".markdown", ".jinja", ".jinja2", ".xls", ".yml")]

# What Windows, Excel and macOS leave in folders. Names that start with a dot are passed over too.
_HIDDEN = ("~$", "__MACOSX", ".")
# Only as files: an export has a folder for each entry, which may have such a name.
_LITTER_FILES = ("Thumbs.db", "desktop.ini")


def read_path(path: Path, encoding: str = files.UTF8, syntax: str = "") -> Iterator[Found]:
    if path.name == MANIFEST and path.is_file():
        path = path.parent
    if path.is_dir():
        return read_files(dict(_walk(path)), encoding=encoding, syntax=syntax)
    data = files.read_bytes(path)
    neighbours = path.parent.glob("_*.prompt") if path.suffix.lower() == ".prompt" else ()
    partials = {each.name: partial(_read_within, path.parent, each, each.name) for each in neighbours}
    return read_files({path.name: lambda: data}, partials, encoding, syntax)


def read_files(
    given: Files, beside: Files | None = None, encoding: str = files.UTF8, syntax: str = ""
) -> Iterator[Found]:
    """`beside` are files that are not imported, in which Dotprompt partials may be found.

    `encoding` and `syntax` are those of text files and tables. An export is always UTF-8.
    """
    if len(given) == 1 and (name := next(iter(given))).lower().endswith(".zip"):
        given = _unzip(given[name](), name)
    found = {path: given[path] for path in sorted(given) if not _is_litter(path)}
    if not found:
        raise unreadable("There are no files to import.")
    exports = tuple(path.removesuffix(MANIFEST) for path in found if PurePosixPath(path).name == MANIFEST)
    for root in exports:
        yield from export.read(found, root)
    folder = Folder({**(beside or {}), **found}, encoding, syntax)
    for path in found:
        if not path.startswith(exports):
            yield from _read_file(folder, path, alone=len(found) == 1)


def takes_syntax(path: str) -> bool:
    """Whether the file may be, or hold, a text file or a table."""
    suffix = os.path.splitext(path)[1].lower()
    return suffix == ".zip" or READERS.get(suffix) in ("text_files.read", "spreadsheets.read")


def _read_file(folder: Folder, path: str, alone: bool) -> Iterator[Found]:
    suffix = os.path.splitext(path)[1].lower()
    try:
        if suffix not in READERS:
            raise NotAPrompt(f"Not a {', '.join(SUFFIXES[:-1])} or {SUFFIXES[-1]} file.")
        read: Reader = import_string(f"{__package__}.{READERS[suffix]}")
        for each in read(folder, path):
            # Langfuse is one source, through its API and through each of its dated exports.
            if isinstance(each, Item) and not each.is_from_langfuse:
                each.file = PurePosixPath(path).name
            yield each
    except NotAPrompt as cause:
        yield Outcome(path, "refused" if alone else "skipped", message=str(cause))
    except ImprintError as error:
        yield refused(path, error)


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
            yield shown, partial(_read_within, root, path, shown)


def _read_within(root: Path, path: Path, name: str) -> bytes:
    """In a folder that someone else has filled, a link could otherwise publish any file of this machine."""
    if path.is_symlink():
        target = Path(os.path.relpath(os.path.realpath(path), root.resolve()))
        # `..` starts with a dot, as hidden names do.
        if _is_litter(target.as_posix()):
            raise unreadable(f"{name} is a link to a file outside the import. Put a copy in its place.")
    return files.read_bytes(path, name)


def _unzip(data: bytes, name: str) -> Files:
    unpacked = {path.replace("\\", "/"): content for path, content in files.unzip(data, name).items()}
    kept = {path: content for path, content in unpacked.items() if not _is_litter(path)}
    # Zipping a folder puts its name before every path, where it would become part of each prompt's name.
    tops = {path.partition("/")[0] + "/" for path in kept}
    top = tops.pop() if len(tops) == 1 else ""
    return {path.removeprefix(top): partial(bytes, content) for path, content in kept.items()}
