"""What every source is read into, and what is said of each thing in it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from imprint_client.errors import Invalid

Item = dict[str, Any]
"""One version, with what is known of its entry. `ITEM` is its JSON Schema."""

Files = Mapping[str, Callable[[], bytes]]
"""Files by their path with forward slashes, each read when it is called."""

STATUSES = ("created", "updated", "unchanged", "refused", "skipped")
MAX_TITLE = 200


def _text(description: str, longest: int) -> dict[str, Any]:
    return {"type": "string", "maxLength": longest, "description": description}


def _list(description: str, each: dict[str, Any], longest: int = 10_000) -> dict[str, Any]:
    return {"type": "array", "items": each, "maxItems": longest, "description": description}


ITEM = {
    "type": "object",
    "required": ["source", "content"],
    "additionalProperties": False,
    "anyOf": [{"required": ["name"]}, {"required": ["title"]}, {"required": ["langfuseName"]}],
    "properties": {
        "source": _text("Where it comes from, for the report.", 5000),
        "name": _text("The entry's name.", 200),
        "title": _text("The entry's title. With no name, it finds or names the entry.", 5000),
        "langfuseName": _text("With no name, it finds or names the entry, and stays its alias.", 512),
        "description": _text("The entry's description.", 10_000),
        "tags": _list("The entry's tags.", {"type": "string", "maxLength": 200}, 200),
        "aliases": _list("The entry's names in other tools.", {"type": "string"}),
        "content": {"type": "object"},
        "typed": {"type": "object", "description": "The content before its includes were written out."},
        "contentHash": _text("The fingerprint that the content must have.", 71),
        "version": _text("The number that it must get.", 100),
        "acceptBreaking": {"type": "boolean"},
        "note": _text("The version's note.", 10_000),
        "author": _text("Who published it at the source.", 200),
        "publishedAt": _text("When, in ISO 8601.", 50),
        "integers": _list("The version's integers in other tools.", {"type": "integer"}),
        "labels": _list("Labels to move to it.", {"type": "string"}, 200),
        "withdrawn": _text("The reason, if it is withdrawn.", 10_000),
        "current": {"type": "boolean", "description": "Warn if `latest` ends up on another version."},
        "remark": _text("Repeated in the report.", 5000),
    },
}


@dataclass
class Outcome:
    source: str
    status: str
    ref: str = ""
    message: str = ""
    # It went in, but not as its source has it.
    warning: bool = False

    @property
    def troubled(self) -> bool:
        return self.warning or self.status == "refused"


Found = Item | Outcome
"""What a reader gives for each thing: an item to import, or why there is none."""


def refused(source: str, cause: object) -> Outcome:
    return Outcome(source, "refused", message=str(cause))


def unreadable(message: str) -> Invalid:
    return Invalid("invalid_import", message)


def check_format(document: Any, known: int, name: str) -> None:
    stated = document.get("format") if isinstance(document, dict) else None
    if stated != known:
        raise unreadable(f"{name} has format {stated!r}, and this release of Imprint reads format {known}.")


def tally(outcomes: Iterable[Outcome]) -> dict[str, int]:
    counts = dict.fromkeys((*STATUSES, "warnings"), 0)
    for outcome in outcomes:
        counts[outcome.status] += 1
        counts["warnings"] += outcome.warning
    return counts
