"""Text files, read the same whichever editor saved them."""

import io
from pathlib import Path

from imprint_client.errors import ErrorCode, Invalid, TooLarge

MIB = 1024 * 1024
MAX_FILE_BYTES = 64 * MIB

UTF8 = "utf-8"
# What pages offer. Commands take any name that Python knows.
ENCODINGS = {
    UTF8: "UTF-8",
    "windows-1252": "Western European (Windows-1252)",
    "utf-16": "Unicode text (UTF-16)",
    "windows-1250": "Central European (Windows-1250)",
    "windows-1251": "Cyrillic (Windows-1251)",
    "mac-roman": "Western European (Mac)",
    "cp932": "Japanese (Shift JIS)",
    "gb18030": "Simplified Chinese (GB 18030)",
    "cp950": "Traditional Chinese (Big5)",
    "cp949": "Korean (Windows-949)",
}
OR_CHOOSE_ENCODING = "Or choose its encoding, such as windows-1252 or utf-16."


def decode(data: bytes, name: str, encoding: str = UTF8, advice: str = "Save it as UTF-8.") -> str:
    """Text with no BOM, and LF for CRLF. `name` is what an error calls the file."""
    try:
        if encoding != UTF8 and _would_be_garbled(data, encoding):
            remedy = "Read it as UTF-8, apart from the files that need another encoding."
            raise _invalid(f"{name} is UTF-8 text, which {encoding.upper()} would garble. {remedy}")
        text = data.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise _invalid(f"{encoding!r} is not an encoding, as windows-1252 is.") from None
    except ValueError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise _invalid(f"{name} is not {encoding.upper()} text (line {line}). {advice}") from None
    # A lone CR ends a line only in a file that has no other line end.
    return text.replace("\r\n" if "\n" in text else "\r", "\n")


def _would_be_garbled(data: bytes, encoding: str) -> bool:
    """Whether it is UTF-8 text, and reads otherwise in this encoding."""
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return False
    # UTF-16 and ISO 2022 can pass for UTF-8, but for these two characters, which no text has.
    if "\0" in text or "\x1b" in text:
        return False
    return data.decode(encoding, "replace").removeprefix("\ufeff") != text.removeprefix("\ufeff")


def check_size(size: int, name: str, limit: int = MAX_FILE_BYTES) -> None:
    if size > limit:
        raise TooLarge(ErrorCode.TOO_LARGE, f"{name} is larger than the limit of {limit / MIB:g} MiB.")


def read_bytes(path: Path | str, name: str | None = None, limit: int = MAX_FILE_BYTES) -> bytes:
    name = name or str(path)
    try:
        check_size(Path(path).stat().st_size, name, limit)
        return Path(path).read_bytes()
    except OSError as error:
        raise _invalid(f"{name} cannot be read: {error.strerror}.") from None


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
        raise _invalid(f"{name} is damaged, or is not what its name says: {error}.") from None


def _invalid(message: str) -> Invalid:
    return Invalid(ErrorCode.INVALID_FILE, message)
