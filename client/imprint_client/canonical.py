"""The one byte form of a JSON value, and its fingerprint."""

import hashlib
from collections.abc import Callable
from json.encoder import encode_basestring
from typing import Any

MAX_INTEGER = 2**53


def canonical_bytes(value: Any) -> bytes:
    """RFC 8785, except that an object under a key named `properties` keeps its order.

    Models answer in the order of a schema's properties, so that order is content.
    Raises ValueError for what JSON cannot carry exactly.
    """
    pieces: list[str] = []
    _write(value, pieces.append, keep_order=False)
    return "".join(pieces).encode()


def fingerprint(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def _write(value: Any, emit: Callable[[str], None], keep_order: bool) -> None:
    if isinstance(value, str):
        emit(encode_basestring(value))
    elif isinstance(value, dict):
        emit("{")
        for index, key in enumerate(value if keep_order else sorted(value, key=_utf16)):
            emit(f"{',' if index else ''}{encode_basestring(key)}:")
            _write(value[key], emit, keep_order=key == "properties")
        emit("}")
    elif isinstance(value, list | tuple):
        emit("[")
        for index, item in enumerate(value):
            if index:
                emit(",")
            _write(item, emit, keep_order=False)
        emit("]")
    elif value is None:
        emit("null")
    elif isinstance(value, bool):
        emit("true" if value else "false")
    elif isinstance(value, int) and abs(value) <= MAX_INTEGER:
        emit(str(value))
    else:
        import rfc8785

        emit(rfc8785.dumps(value).decode())


def _utf16(key: Any) -> bytes:
    if not isinstance(key, str):
        raise ValueError(f"The key {key!r} is not a string.")
    return key.encode("utf-16be")
