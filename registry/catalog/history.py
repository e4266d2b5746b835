"""What an entry's past decides about a new version: which numbers are free, and which would break callers."""

import hashlib
import json
from functools import cached_property
from typing import Any

from imprint_client.canonical import canonical_bytes
from imprint_client.errors import Conflict
from imprint_client.templates import placeholders, variables
from registry.catalog import numbers
from registry.catalog.models import Draft, Entry
from registry.content.changes import changes, needed_bump
from registry.database import sql

Change = dict[str, Any]

_WORDING = frozenset({"template", "messages", "instructions", "config", "includes"})

_HIGHEST_BELOW = """
    SELECT number, canonical FROM catalog_version WHERE entry_id = %s AND position < %s
    ORDER BY position DESC LIMIT 1"""

# One version for each interface in a caret line, so that a long run of rewordings costs nothing.
# An accepted break ends the search only while a range can reach it, or a version after it.
_BASELINES = """
    SELECT number, canonical FROM catalog_version WHERE entry_id = %s AND position IN (
        SELECT max(position) FROM catalog_version
        WHERE entry_id = %s AND (interface < %s OR interface > %s) AND position < %s
        AND position >= coalesce(
            (SELECT max(position) FROM catalog_version
             WHERE entry_id = %s AND accepted_break AND position >= %s AND position <= (
                SELECT position FROM catalog_version v WHERE entry_id = %s AND position < %s
                AND NOT EXISTS (SELECT 1 FROM catalog_withdrawal WHERE version_id = v.id)
                ORDER BY position DESC LIMIT 1)), %s)
        GROUP BY interface)
    ORDER BY position DESC"""

_HOLDERS = """
    SELECT NULL FROM catalog_version WHERE entry_id = %s AND position = %s
    UNION ALL SELECT revision FROM catalog_draft WHERE entry_id = %s AND number = %s"""

_TAKEN_FROM = """
    SELECT number FROM catalog_version WHERE entry_id = %s AND position >= %s
    UNION ALL SELECT number FROM catalog_draft WHERE entry_id = %s"""


def interface_digest(content: dict[str, Any]) -> str:
    """Equal for contents that differ only in wording or config, which can break no caller."""
    kept = {key: value for key, value in content.items() if key not in _WORDING}
    if content["type"] == "prompt":
        kept["shape"] = ["messages" in content, sorted(variables(content)), sorted(placeholders(content))]
    return hashlib.sha256(canonical_bytes(kept)).hexdigest()[:32]


class History:
    """An entry's numbers and versions, as seen by a publisher who may hold a draft's number."""

    def __init__(self, entry: Entry | None, draft: Draft | None = None) -> None:
        self.entry_id = entry.pk if entry else None
        self.own_number = draft.number if draft else None

    @cached_property
    def highest(self) -> tuple[str, dict[str, Any]] | None:
        return self.below(numbers.BEYOND)

    def below(self, position: str) -> tuple[str, dict[str, Any]] | None:
        """The number and content of the highest version under a position."""
        found = sql.rows(_HIGHEST_BELOW, self.entry_id, position) if self.entry_id else []
        return (found[0][0], json.loads(found[0][1])) if found else None

    def holder(self, number: str) -> str | None:
        """What has this number: a `version`, a `draft`, or nothing."""
        if self.entry_id is None:
            return None
        found = sql.rows(_HOLDERS, self.entry_id, numbers.position(number), self.entry_id, number)
        if (None,) in found:
            return "version"
        return "draft" if found and number != self.own_number else None

    def first_free(self, number: str, bump: str = "patch") -> str:
        found = (
            sql.rows(_TAKEN_FROM, self.entry_id, numbers.position(number), self.entry_id)
            if self.entry_id
            else []
        )
        taken = {each for (each,) in found} - {self.own_number}
        while number in taken:
            number = numbers.bumped(number, bump)
        return number

    def require_free(self, number: str, content: dict[str, Any] | None = None) -> None:
        if holder := self.holder(number):
            suggested = self.first_free(number)
            if content is not None and self.breaks(suggested, content):
                suggested = self.next_major()
            cause = "is already published" if holder == "version" else "belongs to another draft"
            message = f"Version {number} {cause}. {suggested} is free."
            raise Conflict("version_taken", message, {"suggestedVersion": suggested})

    def next_number(self, content: dict[str, Any]) -> str:
        """The smallest free bump from the highest version that this content needs."""
        if self.highest is None:
            return self.first_free(numbers.FIRST)
        number, before = self.highest
        bump = needed_bump(changes(before, content))
        candidate = self.first_free(numbers.bumped(number, bump), bump)
        return self.next_major() if bump != "major" and self.breaks(candidate, content) else candidate

    def next_major(self) -> str:
        return self.first_free(numbers.bumped(self.highest[0] if self.highest else "0.0.0", "major"), "major")

    def breaks(self, number: str, content: dict[str, Any]) -> list[Change]:
        """The changes that would break callers whom a caret range moves to this number."""
        if self.entry_id is None:
            return []
        entry, interface = self.entry_id, interface_digest(content)
        start, end = numbers.position(numbers.caret_line_start(number)), numbers.position(number)
        found: dict[str, Change] = {}
        for since, canonical in sql.rows(
            _BASELINES, entry, entry, interface, interface, end, entry, start, entry, end, start
        ):
            for change in changes(json.loads(canonical), content):
                if change["bump"] == "major":
                    found.setdefault(json.dumps(change, sort_keys=True), {**change, "since": since})
        return list(found.values())
