"""Follows an option, or a level, through the versions that renamed it."""

from itertools import pairwise
from typing import Any

from imprint_core.compare.changes import changes
from registry.catalog.models import Entry, EntryType, Version


def renames_between(old: Any, new: Any) -> dict[str, str]:
    found = [change for change in changes(old, new) if change["field"] in ("options", "scale")]
    return {change["from"]: change["to"] for change in found if change["change"] == "renamed"}


class Renames:
    """Translates any version's decision into its name in `target`, or in a draft that follows `target`."""

    def __init__(self, entry: Entry, target: Version | None, draft: Any = None) -> None:
        self._target = target.position if target else ""
        self.into_draft = renames_between(target.content, draft) if target and draft else {}
        ordered = entry.versions.order_by("position")
        history = ordered.values_list("pk", "interface") if entry.type == EntryType.DECISION else ()
        # A rename changes the interface, so only those steps need their content read.
        steps = [(old, new) for (old, before), (new, after) in pairwise(history) if before != after]
        versions = entry.versions.in_bulk({pk for step in steps for pk in step})
        self._steps = [
            (versions[new].position, renames)
            for old, new in steps
            if (renames := renames_between(versions[old].content, versions[new].content))
        ]

    def follow(self, value: str, written_for: str) -> str:
        for position, renames in self._steps:
            if written_for < position <= self._target:
                value = renames.get(value, value)
        for position, renames in reversed(self._steps):
            if self._target < position <= written_for:
                value = next((old for old, new in renames.items() if new == value), value)
        return self.into_draft.get(value, value)
