"""What examples expect, in the names that one version or draft has for the options."""

from functools import cached_property
from typing import Any

from registry.catalog.lineage import Lineage, Mention, Names
from registry.catalog.models import Draft, Entry, EntryType, Version
from registry.evaluations.models import Example


class Naming:
    """The names of one view: a draft, or else a version. A prompt's replies are never renamed."""

    # The columns of an example that `to_store` fills. They are read and written together.
    COLUMNS = ("expected", "written_for", "option_row")

    def __init__(self, entry: Entry, published: Version | None, draft: Draft | None) -> None:
        view = draft or published
        self._names = Names.of(view, Lineage(entry)) if view and entry.type == EntryType.DECISION else None
        self._known: dict[Mention, str] = {}

    @cached_property
    def former_names(self) -> dict[str, str]:
        """From the published names that the draft has given up, to those that it has in their place."""
        if not self._names or not self._names.version:
            return {}
        renames = self._names.renames_from(Names.of(self._names.version, self._names.lineage))
        return {old: new for old, new in renames.items() if old not in self._names.options}

    def expected(self, example: Example) -> str:
        """What the example expects, in the view's names."""
        if not (self._names and example.expected):
            return example.expected
        mention = Mention(example.expected, example.written_for, example.option_row)
        if mention not in self._known:
            self._known[mention] = self._names.name_of(mention)
        return self._known[mention]

    def to_store(self, outcome: str) -> dict[str, Any]:
        """An example's `COLUMNS`, for an outcome that is given in the view's names."""
        mention = self._names.mention(outcome) if self._names and outcome else Mention(outcome, "")
        return dict(zip(self.COLUMNS, mention, strict=True))

    def names_of(self, other: Version | Draft) -> dict[str, str]:
        """From the other's name of an option to its name in the view, for those that differ.

        A name that means another option there than here becomes one that is no option of the view.
        """
        return self._names.names_of(Names.of(other, self._names.lineage)) if self._names else {}
