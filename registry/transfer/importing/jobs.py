"""The import of one item: what it has done so far, and the outcome that reports that."""

from dataclasses import dataclass, field
from typing import Any

from imprint_client.errors import ImprintError
from imprint_core.compare.changes import changes, describe, majors
from imprint_core.compare.contents import compare
from registry.catalog.access import Access
from registry.catalog.models import Version
from registry.transfer.importing.baselines import Age
from registry.transfer.items import ACCEPT_BREAKING, Item, Options, Outcome


@dataclass
class EntryState:
    """What the items of one entry share within a request."""

    # Nothing was published here before this history began, so no caller can be moved by it.
    new: bool
    age: Age = Age.CURRENT
    # The numbers of the versions that the source has too.
    shared: set[str] = field(default_factory=set)
    # Whether an item has updated the entry's details.
    described: bool = False
    # The highest of Langfuse's integers that has come in, once it was looked up.
    highest_integer: int | None = None


class ImportConflict(Exception):
    """The item would replace work that was done here. Its text says which."""


def credited(version: Version) -> str:
    return f"{version.number} by {version.author}"


@dataclass
class Job:
    access: Access
    options: Options
    item: Item
    name: str
    state: EntryState

    version: Version | None = None
    created: bool = False
    # The version that the new content follows, if the entry was here before, and that content.
    before: Version | None = None
    after: dict[str, Any] | None = None
    # The names of what else it has changed, such as "tags".
    changed: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    remedies: list[str] = field(default_factory=list)
    failure: ImportConflict | ImprintError | None = None

    @property
    def accepts_breaking(self) -> bool:
        return self.options.accept_breaking and self.access.registry.allow_breaking

    def warn(self, message: str, remedy: str = "") -> None:
        self.warnings.append(message)
        self.suggest(remedy)

    def suggest(self, remedy: str) -> None:
        usable = remedy != ACCEPT_BREAKING or self.access.registry.allow_breaking
        if remedy and usable and remedy not in self.remedies:
            self.remedies.append(remedy)

    def conflict(self, cause: str) -> None:
        """Raises ImportConflict, unless the import says to overwrite."""
        if not self.options.overwrite:
            raise ImportConflict(cause)
        if self.before:
            self.notes.append(f"It overwrites {credited(self.before)}.")

    def outcome(self) -> Outcome:
        """Comparing long texts takes a while, so call this outside a transaction."""
        outcome = Outcome(self.item.source, self._status(), remedies=self.remedies)
        change = self._compare(outcome)
        if self.failure:
            said = [str(self.failure), change if isinstance(self.failure, ImportConflict) else ""]
        else:
            assert self.version
            outcome.ref, outcome.warning = self.version.ref, bool(self.warnings)
            all_new = self.created and self.state.new
            heading = "Also changed" if self.created else "Changed"
            updated = f"{heading}: {', '.join(self.changed)}." if self.changed and not all_new else ""
            said = [*self.warnings, change, updated, *self.notes]
        outcome.message = " ".join(filter(None, [*said, self.item.remark]))
        return outcome

    def _status(self) -> str:
        if self.failure:
            return "conflict" if isinstance(self.failure, ImportConflict) else "refused"
        return "created" if self.created else "updated" if self.changed else "unchanged"

    def _compare(self, outcome: Outcome) -> str:
        if not (self.before and self.after):
            outcome.change = "new" if outcome.status == "created" else ""
            return ""
        breaks = majors(changes(self.before.content, self.after, self.item.renames))
        refused_as_breaking = self.failure and ACCEPT_BREAKING in self.remedies
        outcome.change = "breaking" if breaks or refused_as_breaking else "changed"
        if self.options.dry_run or self.failure:
            compared = compare(self.before.content, self.after, self.item.renames)
            compared["text"] = [section for section in compared["text"] if section["changed"]]
            outcome.differences = {"from": self.before.number, **compared}
        if breaks:
            return f"A breaking change from {self.before.number}: {' '.join(map(describe, breaks[:5]))}"
        return f"Changed from {self.before.number}."
