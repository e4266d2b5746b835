"""Items, which every source is read into, and outcomes, which report what became of them."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple, TypeAlias, TypeVar

import msgspec
from msgspec import UNSET, Meta, UnsetType

from imprint_client.errors import ErrorCode, Invalid
from imprint_core.models import Model
from registry.transfer.naming import slug

STATUSES = ("created", "updated", "unchanged", "conflict", "refused", "skipped")
CHANGES = ("new", "changed", "breaking")
# The options that overrule what an import holds back.
OVERWRITE, ACCEPT_BREAKING = "overwrite", "acceptBreaking"
# How text files and cells may be read, with the names that the page shows.
SYNTAXES = {"plain": "Plain", "jinja": "Jinja", "mustache": "Mustache", "f-string": "Python f-string"}
# Where a report says this, the command and the page add how.
CHOOSE_SYNTAX = "Choose its syntax"
MAX_TITLE = 200

T = TypeVar("T")
Maybe: TypeAlias = T | UnsetType


def _doc(description: str, longest: int | None = None) -> Meta:
    return Meta(description=description, max_length=longest)


class History(Model, rename="camel", omit_defaults=True):
    """Given when the item is one of all the versions that its source has of the entry."""

    length: Annotated[int, _doc("How many there are.")]
    last: Annotated[bool, _doc("No other follows.")] = False
    labels: Maybe[
        Annotated[list[str], _doc("On the last: all the labels that the entry has there.", 10_000)]
    ] = UNSET
    changed_at: Maybe[
        Annotated[str, _doc("When its labels, withdrawals or details last changed, in ISO 8601.", 50)]
    ] = UNSET
    state: Annotated[str, _doc("Differs when its versions, labels or withdrawals do.", 64)] = ""
    registry: Maybe[Annotated[str, _doc("The slug by which its includes name their registry.", 100)]] = UNSET


class Example(Model, omit_defaults=True):
    """A case to try the entry on."""

    inputs: dict[str, Any]
    expected: Annotated[str, _doc("The exact reply, if one is expected.")] = ""
    expect: Maybe[Annotated[dict[str, Any], _doc("Its own checks, as for any example.")]] = UNSET


class Item(Model, rename="camel", omit_defaults=True):
    """One version, with what is known of its entry. It has a name, a langfuseName or a title."""

    source: Annotated[str, _doc("Where it comes from, for the report.", 5000)]
    name: Maybe[Annotated[str, _doc("The entry's name.", 200)]] = UNSET
    title: Maybe[
        Annotated[str, _doc("The entry's title. With no name, it finds or names the entry.", 5000)]
    ] = UNSET
    entry_title: Maybe[Annotated[str, _doc("The entry's title, if `title` is only to name it.", 5000)]] = (
        UNSET
    )
    file: Maybe[
        Annotated[str, _doc("Its file's name, with no folder. It tells sources of one title apart.", 5000)]
    ] = UNSET
    langfuse_name: Maybe[
        Annotated[str, _doc("With no name, it finds or names the entry, and stays its alias.", 512)]
    ] = UNSET
    description: Maybe[Annotated[str, _doc("The entry's description.", 10_000)]] = UNSET
    tags: Maybe[Annotated[list[Annotated[str, Meta(max_length=200)]], _doc("The entry's tags.", 200)]] = UNSET
    aliases: Annotated[list[str], _doc("The entry's names in other tools.", 10_000)] = []
    content: dict[str, Any]
    syntax_unknown: Annotated[bool, _doc("Its source names no syntax, so an entry in Jinja stays so.")] = (
        False
    )
    first_line: Annotated[int, _doc("The line of its file on which its template starts.")] = 1
    typed: Maybe[Annotated[dict[str, Any], _doc("The content before its includes were written out.")]] = UNSET
    content_hash: Maybe[Annotated[str, _doc("The fingerprint that the content must have.", 71)]] = UNSET
    version: Maybe[Annotated[str, _doc("The number that it must get.", 100)]] = UNSET
    accept_breaking: bool = False
    accept_literal: Annotated[bool, _doc("Tags that other engines would run are meant as text.")] = False
    mustache: Maybe[Annotated[bool, _doc("Whether its tags are for Langfuse's SDKs to run.")]] = UNSET
    renames: Annotated[dict[str, str], _doc("The options renamed since the version beneath it.")] = {}
    note: Maybe[Annotated[str, _doc("The version's note.", 10_000)]] = UNSET
    author: Annotated[str, _doc("Who published it at the source.", 200)] = ""
    published_at: Maybe[Annotated[str, _doc("When, in ISO 8601.", 50)]] = UNSET
    integers: Annotated[list[int], _doc("The version's integers in other tools.", 10_000)] = []
    labels: Annotated[list[str], _doc("Labels to move to it.", 200)] = []
    withdrawn: Maybe[Annotated[str, _doc("The reason, if it is withdrawn.", 10_000)]] = UNSET
    current: Annotated[bool, _doc("It is its source's latest. Warn if it is not here.")] = False
    remark: Annotated[str, _doc("Repeated in the report.", 5000)] = ""
    history: Maybe[History] = UNSET
    examples: Annotated[list[Example], _doc("To add to the entry's examples.", 5000)] = []
    checks: Maybe[Annotated[dict[str, Any], _doc("The checks for all of the entry's examples.")]] = UNSET

    @property
    def called(self) -> str:
        """What the source calls the entry."""
        return next(each for each in (self.name, self.langfuse_name, self.title) if each is not UNSET)

    @property
    def stem(self) -> str:
        """Items that may end up in the same entry have the same stem."""
        return slug(self.called)

    @property
    def is_by_title(self) -> bool:
        return self.name is UNSET and self.langfuse_name is UNSET

    @property
    def is_text_alone(self) -> bool:
        """Whether it is a text file or a cell, which says nothing of config, inputs or tools."""
        implied = {"syntax", "literal", "inputs"} if has_no_declarations(self.content) else set()
        keys = self.content.keys() - implied
        return self.is_by_title and keys in ({"type", "template"}, {"type", "messages"})

    @property
    def is_from_langfuse(self) -> bool:
        return self.langfuse_name is not UNSET

    @property
    def is_exported(self) -> bool:
        return self.content_hash is not UNSET and self.history is not UNSET

    @property
    def is_withdrawn(self) -> bool:
        return self.withdrawn is not UNSET


# `Item` as one JSON Schema, which the API publishes.
_SCHEMAS = msgspec.json.schema_components([Item])[1]
ITEM_SCHEMA = _SCHEMAS["Item"] | {"anyOf": [{"required": [key]} for key in ("name", "title", "langfuseName")]}
ITEM_SCHEMA["properties"]["history"] = _SCHEMAS["History"]
ITEM_SCHEMA["properties"]["examples"]["items"] = _SCHEMAS["Example"]


class Options(NamedTuple):
    dry_run: bool = False
    overwrite: bool = False
    accept_breaking: bool = False
    # A dry run's token, if the import is to do only what that showed.
    preview: str = ""
    # A label for the version that each source has as its latest.
    label: str = ""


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
"""What a reader gives for each prompt: an item to import, or why there is none."""


def has_no_declarations(content: dict[str, Any]) -> bool:
    """Whether its `inputs` say no more than which of a Jinja text's inputs may be left out."""
    inputs = content.get("inputs") or {}
    is_jinja = content.get("syntax") == "jinja"
    return isinstance(inputs, dict) and all(
        is_jinja and each == {"default": None} for each in inputs.values()
    )


def refused(source: str, cause: object) -> Outcome:
    return Outcome(source, "refused", message=str(cause))


def skipped(source: str, cause: str, warning: bool = False) -> Outcome:
    return Outcome(source, "skipped", message=cause, warning=warning)


def unreadable(message: str) -> Invalid:
    return Invalid(ErrorCode.INVALID_IMPORT, message)


def parse_time(text: Maybe[str], field: str) -> datetime | None:
    if text is UNSET:
        return None
    try:
        when = datetime.fromisoformat(text)
        return when.astimezone(UTC) if when.tzinfo else when.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise unreadable(f"{field} is not a time such as 2030-01-31T09:00:00Z.") from None


def check_format(document: Any, known: int, name: str) -> None:
    stated = document.get("format") if isinstance(document, dict) else None
    if stated != known:
        raise unreadable(f"{name} has format {stated!r}, and this release of Imprint reads format {known}.")
