"""Text files, read the same whichever editor saved them."""

import io
from pathlib import Path

from imprint_client.errors import Invalid, TooLarge

MIB = 1024 * 1024
MAX_FILE_BYTES = 64 * MIB


def decode(data: bytes, name: str) -> str:
    """UTF-8 text with no BOM, and LF for CRLF. `name` is what an error calls the file."""
    try:
        # A lone CR ends a line only in a file that has no other line end.
        return data.decode("utf-8-sig").replace("\r\n" if b"\n" in data else "\r", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid(
            "invalid_file", f"{name} is not UTF-8 text (line {line}). Save it with the encoding UTF-8."
        ) from None


def check_size(size: int, name: str, limit: int = MAX_FILE_BYTES) -> None:
    if size > limit:
        raise TooLarge("too_large", f"{name} is larger than the limit of {limit / MIB:g} MiB.")


def read_bytes(path: Path | str, name: str | None = None, limit: int = MAX_FILE_BYTES) -> bytes:
    name = name or str(path)
    try:
        check_size(Path(path).stat().st_size, name, limit)
        return Path(path).read_bytes()
    except OSError as error:
        raise Invalid("invalid_file", f"{name} cannot be read: {error.strerror}.") from None


def read_text(path: Path | str, name: str | None = None, limit: int = MAX_FILE_BYTES) -> str:
    return decode(read_bytes(path, name, limit), name or str(path))


def unzip(data: bytes, name: str, limit: int = MAX_FILE_BYTES) -> dict[str, bytes]:
    """The files in a zip archive, by path. Together they never take more than `limit`."""
    import zipfile
    import zlib

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [each for each in archive.infolist() if not each.filename.endswith("/")]
            check_size(sum(each.file_size for each in members), f"Unpacked, {name}", limit)
            # zipfile keeps to a declared size only for these two methods, and only when asked for it.
            if any(each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in members):
                raise ValueError("it is compressed by a method other than Deflate")
            return {each.filename: archive.open(each).read(each.file_size) for each in members}
    except (zipfile.BadZipFile, zlib.error, RuntimeError, ValueError, EOFError) as error:
        raise Invalid("invalid_file", f"{name} is damaged, or is not what its name says: {error}.") from None
