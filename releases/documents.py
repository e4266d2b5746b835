"""Reading, writing and identifying the files of a release."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from imprint_client.canonical import canonical_bytes
from imprint_client.errors import ErrorCode, ImprintError, Invalid
from imprint_core import files, jsontext

FORMAT = 1
Document = dict[str, Any]


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest(value: Any) -> str:
    return sha256(canonical_bytes(value))


def same(one: Any, other: Any) -> bool:
    # Not ==, which overlooks the order of a schema's properties and takes 1 for true.
    return canonical_bytes(one) == canonical_bytes(other)


def check_digest(stated: Any, value: Any, source: str) -> None:
    if stated != digest(value):
        raise Invalid(ErrorCode.DIGEST_MISMATCH, f"{source} does not match its digest.", {"file": source})


def unreadable(name: str | Path, cause: str, code: ErrorCode = ErrorCode.FILE_UNREADABLE) -> Invalid:
    cause = cause.rstrip(".")
    message = f"{cause}." if cause.startswith(str(name)) else f"{name}: {cause}."
    return Invalid(code, message, {"file": str(name)})


def read_text(path: str | Path, name: str | None = None) -> str:
    """`name` is what diagnostics call the file."""
    try:
        return files.read_text(path, name)
    except ImprintError as error:
        raise unreadable(name or path, error.message) from None


def read_json(path: str | Path, name: str | None = None) -> Any:
    text = read_text(path, name)
    try:
        return jsontext.loads(text)
    except ImprintError as error:
        raise unreadable(name or path, error.message) from None


def to_json(value: Any) -> str:
    # Keys are never sorted: the order of a schema's properties is part of its meaning.
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def write_json(path: str | Path, value: Any) -> None:
    write_atomically(path, to_json(value).encode())


def write_atomically(path: str | Path, data: bytes, durable: bool = False) -> None:
    """Leave the old file or the new one, whenever the writer dies. `durable` also outlasts a power cut."""
    _write(Path(path), data, durable, os.replace)


def create_once(path: Path, value: Any) -> bool:
    """Write a whole file for good, unless it exists. Of writers that race, exactly one gets True."""
    return _write(path, to_json(value).encode(), True, os.link)


def _write(path: Path, data: bytes, durable: bool, put: Callable[[Path, Path], None]) -> bool:
    temporary = path.parent / f".{os.urandom(8).hex()}.tmp"
    try:
        _make_folder(path.parent, durable)
        try:
            with temporary.open("xb") as file:
                file.write(data)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            put(temporary, path)
        except FileExistsError:
            return False
        finally:
            temporary.unlink(missing_ok=True)
        if durable:
            _sync_folder(path.parent)
    except OSError as error:
        raise unreadable(path, f"cannot be written: {error.strerror}", ErrorCode.FILE_UNWRITABLE) from None
    return True


def _make_folder(folder: Path, durable: bool) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent, durable)
        folder.mkdir(exist_ok=True)
        if durable:
            _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
