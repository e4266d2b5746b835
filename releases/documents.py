"""Reading, writing and identifying the files of a release."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from msgspec import Meta, UnsetType, convert
from msgspec.json import format as format_json

from imprint_client.canonical import canonical_bytes
from imprint_client.errors import ErrorCode, ImprintError, Invalid
from imprint_core import files, jsontext
from imprint_core.models import Model, Must, to_json

T = TypeVar("T")
FORMAT = 1
# What a user or a provider defines: a schema, a model's parameters, a registry entry's content.
JsonObject = dict[str, Any]
Format = Annotated[Annotated[int, Meta(ge=1, le=1)] | Annotated[float, Meta(ge=1, le=1)], Must("be 1")]


class Document(Model):
    """A model that is stored, printed or sent as a whole."""

    @classmethod
    def from_json(cls, document: Any) -> Self:
        """For what we wrote ourselves. Anything else goes through `parse`, which words its faults."""
        return convert(document, cls)

    def as_json(self) -> JsonObject:
        return to_json(self)


def given(value: T | UnsetType) -> T | None:
    return None if isinstance(value, UnsetType) else value


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest(value: Any) -> str:
    return sha256(canonical_bytes(to_json(value)))


def same(one: Any, other: Any) -> bool:
    # Not ==, which overlooks the order of a schema's properties and takes 1 for true.
    return canonical_bytes(to_json(one)) == canonical_bytes(to_json(other))


def check_digest(stated: Any, value: Any, source: str) -> None:
    if stated != digest(value):
        raise digest_mismatch(source)


def digest_mismatch(source: str) -> Invalid:
    return Invalid(ErrorCode.DIGEST_MISMATCH, f"{source} does not match its digest.", {"file": source})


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


def as_json(value: Document | JsonObject) -> JsonObject:
    return value.as_json() if isinstance(value, Document) else to_json(value)


def json_text(value: Document | JsonObject) -> str:
    # Keys are never sorted: the order of a schema's properties is part of its meaning.
    compact = json.dumps(as_json(value), ensure_ascii=False).encode(errors="surrogatepass")
    # The standard library indents in Python, at several times the cost.
    return format_json(compact, indent=2).decode(errors="surrogatepass") + "\n"


def write_json(path: str | Path, value: Document, durable: bool = False) -> None:
    write_atomically(path, json_text(value).encode(), durable)


def write_atomically(path: str | Path, data: bytes, durable: bool = False) -> None:
    """Leave the old file or the new one, whenever the writer dies. `durable` also outlasts a power cut."""
    _write(Path(path), data, durable, os.replace)


def create_once(path: Path, value: Document | JsonObject) -> bool:
    """Write a whole file for good, unless it exists. Of writers that race, exactly one gets True."""
    return _write(path, json_text(value).encode(), True, os.link)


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
