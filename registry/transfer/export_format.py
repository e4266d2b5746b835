"""The files of an export. Texts are files of their own, so that they read and diff well."""

import copy
import hashlib
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

FORMAT = 1
MANIFEST = "imprint-export.json"
ENTRIES = "entries"
ENTRY = "entry.json"
OWN_FILE = re.compile(r"entry\.json|\d+\.\d+\.\d+(-[\w-]+)?\.(json|md)")

ENTRY_FIELDS = ("title", "description", "tags", "aliases")
# What an export says of the file itself.
CHANGED_AT, CHECKSUM = "changedAt", "checksum"
VERSION_FIELDS = (
    *("version", "contentHash", "note", "author", "publishedAt"),
    *("integers", "labels", "withdrawn", "acceptBreaking", "mustache", "renames"),
)


def document(value: Any) -> str:
    # Keys are never sorted: the order of a schema's properties is part of its fingerprint.
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def checksum(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def entry_checksum(entry: dict[str, Any]) -> str:
    """It tells an `entry.json` that was edited from one that is only out of date."""
    return checksum({key: value for key, value in entry.items() if key not in (CHANGED_AT, CHECKSUM)})


def split_content(content: dict[str, Any], stem: str) -> dict[str, str]:
    """The files for one content, by name: `STEM.json`, and the texts that it points to."""
    content, written = copy.deepcopy(content), {}
    for holder, key, suffix in _texts(content):
        text = holder[key]
        # Reading a text file drops a BOM and turns CRLF into LF, so such a text stays in the JSON.
        if text and "\r" not in text and not text.startswith("\ufeff"):
            written[stem + suffix] = text
            holder[key] = {"file": stem + suffix}
    return {f"{stem}.json": document(content), **written}


def join_content(content: Any, read_text: Callable[[str], str]) -> Any:
    """Puts the texts back into what `STEM.json` holds."""
    for holder, key, _ in _texts(content) if isinstance(content, dict) else ():
        if isinstance(holder[key], dict) and isinstance(holder[key].get("file"), str):
            holder[key] = read_text(holder[key]["file"])
    return content


def _texts(content: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str, str]]:
    for key in ("template", "instructions"):
        if key in content:
            yield content, key, ".md"
    messages = content.get("messages")
    for number, message in enumerate(messages if isinstance(messages, list) else (), 1):
        if not isinstance(message, dict) or "content" not in message:
            continue
        held, suffix = message["content"], f"-{number}-{message.get('role')}"
        if not isinstance(held, list):
            yield message, "content", f"{suffix}.md"
        for place, part in enumerate(held if isinstance(held, list) else (), 1):
            if isinstance(part, dict) and "text" in part:
                yield part, "text", f"{suffix}-{place}.md"
