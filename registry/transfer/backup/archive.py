"""A backup file: gzipped JSON Lines.

The first line is the header. Each table is a line that names it and its columns, then lines that are
lists of rows. The last line holds the SHA-256 of all lines before it.
"""

import gzip
import hashlib
import json
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from imprint_client.errors import Conflict, ErrorCode, Invalid
from registry.transfer.items import check_format

FORMAT = 1
_START = b'{"imprint":"backup",'


def write(path: Path, header: dict[str, Any], lines: Iterable[Any]) -> None:
    """Leaves a whole backup that only its owner can read, or else what was there before."""
    if path.exists() and not _is_backup(path):
        raise Conflict(ErrorCode.FILE_EXISTS, f"{path} exists and is not a backup. Name another file.")
    digest = hashlib.sha256()
    try:
        descriptor, staged = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        try:
            with open(descriptor, "wb") as file:
                with gzip.GzipFile("", "wb", 1, file) as stream:
                    for value in chain([{"imprint": "backup", "format": FORMAT, **header}], lines):
                        digest.update(line := _line(value))
                        stream.write(line)
                    stream.write(_line({"sha256": digest.hexdigest()}))
                file.flush()
                os.fsync(descriptor)
            os.replace(staged, path)
        finally:
            Path(staged).unlink(missing_ok=True)
    except OSError as error:
        raise Invalid(ErrorCode.INVALID_FILE, f"{path} cannot be written: {error.strerror}.") from None


def verify(path: Path) -> dict[str, Any]:
    """Reads the whole file, and returns its header if nothing in it has changed."""
    lines = _checked_lines(path)
    first = next(lines, b"")
    for _ in lines:
        pass
    header = json.loads(first)
    check_format(header, FORMAT, str(path))
    return header


def read(path: Path) -> Iterator[Any]:
    """The lines between the header and the digest."""
    return map(json.loads, islice(_checked_lines(path), 1, None))


def damaged(path: Path, cause: object) -> Invalid:
    return Invalid(ErrorCode.DAMAGED_BACKUP, f"{path} is damaged: {cause}. Nothing was restored.")


def _line(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":"), check_circular=False).encode() + b"\n"


def _is_backup(path: Path) -> bool:
    try:
        with gzip.open(path) as stream:
            return stream.read(len(_START)) == _START
    except (OSError, EOFError, zlib.error):
        return False


def _checked_lines(path: Path) -> Iterator[bytes]:
    digest = hashlib.sha256()
    try:
        with gzip.open(path) as stream:
            if stream.read(len(_START)) != _START:
                raise Invalid(ErrorCode.DAMAGED_BACKUP, f"{path} is not an Imprint backup.")
            line = _START + stream.readline()
            for following in stream:
                digest.update(line)
                yield line
                line = following
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise damaged(path, error) from None
    except OSError as error:
        raise Invalid(ErrorCode.INVALID_FILE, f"{path} cannot be read: {error.strerror}.") from None
    if line != _line({"sha256": digest.hexdigest()}):
        raise damaged(path, "it does not match its checksum")
