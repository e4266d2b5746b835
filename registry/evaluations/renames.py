"""Follows a decision schema's options and levels through renames."""

from itertools import pairwise
from typing import Any

from imprint_core.compare.changes import changes
from imprint_core.compare.outline import Outline
from registry.catalog.models import Draft, Entry, EntryType, Version
from registry.evaluations.models import Example


def renames_between(old: Any, new: Any) -> dict[str, str]:
    """The options or levels that were renamed, from the old name to the new."""
    found = [change for change in changes(old, new) if change["field"] in ("options", "scale")]
    return {change["from"]: change["to"] for change in found if change["change"] == "renamed"}


class Naming:
    """The names of one view: a draft, or else a version."""

    # The columns of an example that `to_store` fills. They are read and written together.
    COLUMNS = ("expected", "written_for")

    def __init__(self, entry: Entry, published: Version | None, draft: Draft | None) -> None:
        self._target = published.position if published else ""
        self._draft = draft
        self._into_draft = renames_between(published.content, draft.content) if published and draft else {}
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

    @property
    def former_names(self) -> dict[str, str]:
        """From the published names that the draft has given up, to those that it has in their place."""
        return self._into_draft

    def expected(self, example: Example) -> str:
        """What the example expects, in the view's names."""
        return self.follow(example.expected, example.written_for)

    def to_store(self, outcome: str) -> dict[str, Any]:
        """An example's `COLUMNS`, for an outcome that is given in the view's names."""
        published = {new: old for old, new in self._into_draft.items()}
        return {"expected": published.get(outcome, outcome), "written_for": self._target}

    def names_of(self, other: Version | Draft) -> dict[str, str]:
        """From the other's name of an option to its name in the view, for those that differ."""
        if isinstance(other, Draft):
            return renames_between(other.content, self._draft.content) if self._draft else {}
        outline = Outline(other.content)
        followed = {name: self.follow(name, other.position) for name in outline.options | outline.scale}
        return {old: new for old, new in followed.items() if old != new}

    def follow(self, value: str, written_for: str) -> str:
        for position, renames in self._steps:
            if written_for < position <= self._target:
                value = renames.get(value, value)
        for position, renames in reversed(self._steps):
            if self._target < position <= written_for:
                value = next((old for old, new in renames.items() if new == value), value)
        return self._into_draft.get(value, value)
