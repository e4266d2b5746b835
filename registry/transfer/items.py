"""What every source is read into, and what is said of each thing in it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from imprint_client.errors import ErrorCode, Invalid
from imprint_core import files

Item = dict[str, Any]
"""One version, with what is known of its entry. `ITEM` is its JSON Schema."""

Files = Mapping[str, Callable[[], bytes]]
"""Files by their path with forward slashes, each read when it is called."""

STATUSES = ("created", "updated", "unchanged", "conflict", "refused", "skipped")
CHANGES = ("new", "changed", "breaking")
# The options that overrule what an import holds back.
OVERWRITE, ACCEPT_BREAKING = "overwrite", "acceptBreaking"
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
        "file": _text("The name of its file, with no folder. It tells two sources of one title apart.", 5000),
        "langfuseName": _text("With no name, it finds or names the entry, and stays its alias.", 512),
        "description": _text("The entry's description.", 10_000),
        "tags": _list("The entry's tags.", {"type": "string", "maxLength": 200}, 200),
        "aliases": _list("The entry's names in other tools.", {"type": "string"}),
        "content": {"type": "object"},
        "typed": {"type": "object", "description": "The content before its includes were written out."},
        "contentHash": _text("The fingerprint that the content must have.", 71),
        "version": _text("The number that it must get.", 100),
        "acceptBreaking": {"type": "boolean"},
        "mustache": {"type": "boolean", "description": "Whether its tags are for Langfuse's SDKs to run."},
        "note": _text("The version's note.", 10_000),
        "author": _text("Who published it at the source.", 200),
        "publishedAt": _text("When, in ISO 8601.", 50),
        "integers": _list("The version's integers in other tools.", {"type": "integer"}),
        "labels": _list("Labels to move to it.", {"type": "string"}, 200),
        "withdrawn": _text("The reason, if it is withdrawn.", 10_000),
        "current": {"type": "boolean", "description": "Warn if `latest` ends up on another version."},
        "remark": _text("Repeated in the report.", 5000),
        "history": {
            "type": "object",
            "description": "Given when the item is one of all the versions that its source has of the entry.",
            "required": ["length"],
            "additionalProperties": False,
            "properties": {
                "length": {"type": "integer", "description": "How many there are."},
                "last": {"type": "boolean", "description": "No other follows."},
                "labels": _list("On the last: all the labels that the entry has there.", {"type": "string"}),
                "changedAt": _text("When its labels, withdrawals or details last changed, in ISO 8601.", 50),
                "state": _text("Differs between exports whose versions, labels or withdrawals differ.", 64),
                "registry": _text("The slug by which its includes name their own registry.", 100),
            },
        },
    },
}


def is_by_title(item: Item) -> bool:
    return "name" not in item and "langfuseName" not in item


def is_text_alone(item: Item) -> bool:
    """A text file or a cell says nothing of config, inputs or tools."""
    return is_by_title(item) and item["content"].keys() in ({"type", "template"}, {"type", "messages"})


def is_exported(item: Item) -> bool:
    return "contentHash" in item and "history" in item


def time_in(fields: dict[str, Any], name: str) -> datetime | None:
    if name not in fields:
        return None
    try:
        when = datetime.fromisoformat(fields[name])
        return when.astimezone(UTC) if when.tzinfo else when.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise unreadable(f"{name} is not a time such as 2030-01-31T09:00:00Z.") from None


def as_history(items: list[Item], length: int, labels: list[str] | None, **more: str) -> list[Item]:
    """Marks the items as all that could be read of one entry's versions. `labels` is None if unknown."""
    for item in items:
        item["history"] = {"length": length, **more}
    for item in items[-1:]:
        item["history"] |= {"last": True} if labels is None else {"last": True, "labels": labels}
    return items


@dataclass(frozen=True)
class Options:
    dry_run: bool = False
    overwrite: bool = False
    accept_breaking: bool = False
    # A dry run's token, if the import is to do only what that showed.
    preview: str = ""


@dataclass
class Outcome:
    source: str
    status: str
    ref: str = ""
    message: str = ""
    # It went in, but not as its source has it.
    warning: bool = False
    # One of CHANGES, if it has or would have a new version.
    change: str = ""
    # What `compare` gives, and the number that it is from.
    differences: dict[str, Any] | None = None
    remedies: list[str] = field(default_factory=list)

    @property
    def troubled(self) -> bool:
        return self.warning or self.status in ("conflict", "refused")


Found = Item | Outcome
"""What a reader gives for each thing: an item to import, or why there is none."""


def refused(source: str, cause: object) -> Outcome:
    return Outcome(source, "refused", message=str(cause))


def skipped(source: str, cause: str, warning: bool = False) -> Outcome:
    return Outcome(source, "skipped", message=cause, warning=warning)


def unreadable(message: str) -> Invalid:
    return Invalid(ErrorCode.INVALID_IMPORT, message)


def read_text(found: Files, path: str, encoding: str) -> str:
    return files.decode(found[path](), path, encoding, f"Save it as UTF-8. {files.OR_CHOOSE_ENCODING}")


def check_format(document: Any, known: int, name: str) -> None:
    stated = document.get("format") if isinstance(document, dict) else None
    if stated != known:
        raise unreadable(f"{name} has format {stated!r}, and this release of Imprint reads format {known}.")


def tally(outcomes: Iterable[Outcome]) -> dict[str, int]:
    counts = dict.fromkeys((*STATUSES, *CHANGES, "warnings"), 0)
    for outcome in outcomes:
        counts[outcome.status] += 1
        if outcome.status == "created":
            counts[outcome.change] += 1
        counts["warnings"] += outcome.warning
    return counts
