"""Follows a decision schema's options and levels through the renames that people have made.

Each version follows one other, and keeps the renames between the two. A draft is read as if it were
published now. So a name can be translated from any version or draft into any other.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

from django.db.models import QuerySet

from imprint_core.compare.changes import Renames
from registry.catalog import numbers
from registry.catalog.models import Draft, Entry, EntryType, Version, VersionRenames
from registry.catalog.option_rows import OptionRows, Row, option_names

# Marks a name that another option has taken.
ANOTHER = " (another option)"


def renamed(name: str, renames: Mapping[str, str]) -> str:
    """A name after these renames. No two names become one, so the inverse renames undo it.

    When `billing` becomes `payments`, what was called `payments` is marked as another option. A marked
    `billing` loses its mark, since that name is now free.
    """
    if name in renames:
        return renames[name]
    taken = set(renames.values())
    before = (each for each in _spellings(name) if each not in renames)
    after = (each for each in _spellings(name) if each not in taken)
    return next(new for old, new in zip(before, after, strict=False) if old == name)


def _spellings(name: str) -> Iterator[str]:
    while name.endswith(ANOTHER):
        name = name.removesuffix(ANOTHER)
    return (name + ANOTHER * marks for marks in count())


def inverse(renames: Mapping[str, str]) -> Renames:
    return {new: old for old, new in renames.items()}


def followed_by(versions: QuerySet[Version], number: str) -> Version | None:
    """The version that a new one follows: the nearest beneath it that stands, or else the nearest."""
    position, ordered = numbers.position(number), versions.order_by("position")
    beneath = ordered.filter(position__lt=position)
    return beneath.filter(withdrawal=None).last() or beneath.last() or ordered.first()


class Mention(NamedTuple):
    """An option, as a version calls it. A blank position stands for the time before any version."""

    name: str
    position: str
    # The key of its row, if it was mentioned in a draft.
    row: str = ""


class Lineage:
    """The renames of one entry's versions. They are read when they are first needed."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self._paths: dict[str, list[Renames]] = {}

    def translate(self, name: str, source: str, target: str) -> str:
        """From its name in the version at one position to its name in that at another."""
        if source != target:
            for renames in self._path(source):
                name = renamed(name, inverse(renames))
            for renames in reversed(self._path(target)):
                name = renamed(name, renames)
        return name

    @cached_property
    def has_renames(self) -> bool:
        return any(renames for _, renames, _ in self._steps.values())

    @cached_property
    def published_rows(self) -> dict[str, Mention]:
        """What each draft's row was first published as, by its key."""
        steps = reversed(self._steps.items())
        return {key: Mention(name, at) for at, (_, _, rows) in steps for key, name in rows.items()}

    @cached_property
    def _steps(self) -> dict[str, tuple[str | None, Renames, dict[str, str]]]:
        kept = VersionRenames.objects.filter(version__entry=self.entry).order_by("pk")
        columns = kept.values_list("version__position", "follows__position", "renames", "rows")
        return {position: (follows, renames, rows) for position, follows, renames, rows in columns}

    def _path(self, position: str) -> list[Renames]:
        """The renames that led to a version, last first."""
        if position not in self._paths:
            path, step = [], self._steps.get(position)
            while step:
                path.append(step[1])
                step = self._steps.get(step[0] or "")
            self._paths[position] = list(filter(None, path))
        return self._paths[position]


class Names:
    """What one version or draft calls each option. A draft's are its `rows`, on top of `version`."""

    def __init__(
        self,
        lineage: Lineage,
        version: Version | None,
        rows: OptionRows | None = None,
        base: Version | None = None,
    ) -> None:
        self.lineage, self.version, self._base = lineage, version, base
        self._position = version.position if version else ""
        self.rows = rows or OptionRows()
        self.options = list(self.rows.named) if rows else option_names(version.content if version else {})

    @classmethod
    def of(cls, source: Version | Draft, lineage: Lineage | None = None) -> "Names":
        lineage = lineage or Lineage(source.entry)
        if isinstance(source, Version):
            return cls(lineage, source)
        rows = OptionRows.load(source.rows) if source.rows else OptionRows().saved(source.content)
        return cls(lineage, followed_by(source.entry.versions.all(), source.number), rows, source.base)

    def name_of(self, mention: Mention) -> str:
        if mention.row in self._row_names:
            return self._row_names[mention.row]
        name, position, _ = self.lineage.published_rows.get(mention.row, mention) if mention.row else mention
        return renamed(self.lineage.translate(name, position, self._position), self.renames)

    def mention(self, name: str) -> Mention:
        """It outlives the draft, because it has the version's name for the option too."""
        row = self.rows.named.get(name)
        return Mention(renamed(name, inverse(self.renames)), self._position, row.key if row else "")

    def names_of(self, other: "Names") -> Renames:
        """From the other's name of an option to its name here, for those that differ."""
        mentions = {name: other.mention(name) for name in other.options}
        names = {name: self.name_of(mention) for name, mention in mentions.items()}
        # Two drafts may share a row, and one of them have another under the name that it has here.
        shared = {name for name, mention in mentions.items() if mention.row in self._row_names}
        taken = {names[name] for name in shared}
        names |= {old: new + ANOTHER for old, new in names.items() if new in taken and old not in shared}
        return {old: new for old, new in names.items() if old != new}

    def renames_from(self, other: "Names") -> Renames:
        """The options that both have, under different names."""
        options = set(self.options)
        return {old: new for old, new in self.names_of(other).items() if new in options}

    def renames_since(self, number: str) -> Renames:
        return self.renames_from(Names(self.lineage, self.lineage.entry.versions.get(number=number)))

    @cached_property
    def renames(self) -> Renames:
        """From the version's names to the draft's."""
        return {old: new for old, new in self._links.items() if old != new}

    def record(self, published: Version, from_draft: bool) -> None:
        """Keeps these names as those of the version that they have become."""
        rows = self._row_names if from_draft else {}
        VersionRenames.objects.create(
            version=published, follows=self.version, renames=self.renames, rows=rows
        )

    @cached_property
    def _links(self) -> Renames:
        """From the version's name of an option to that of its row. The surest claim on a name comes first."""
        in_base = set(option_names(self._base.content)) if self._base else set()

        def doubt(row: Row) -> tuple[bool, int]:
            return row.removed, 0 if row.was in in_base else 1 if self._first_published(row) else 2

        links: Renames = {}
        linked: set[str] = set()
        for row in sorted(self.rows.all, key=doubt):
            # Removing a row changes no name, unless it had been renamed.
            if not row.name or row.name in linked or (row.removed and row.name == row.was):
                continue
            if old := next((each for each in self._earlier_names(row, in_base) if each not in links), None):
                links[old] = row.name
                linked.add(row.name)
        return links

    def _first_published(self, row: Row) -> Mention | None:
        """A row is in two drafts when one was forked from the other, which may have been published since."""
        return self.lineage.published_rows.get(row.key)

    def _earlier_names(self, row: Row, in_base: set[str]) -> Iterator[str]:
        """What the version may call this row's option."""
        if row.was not in in_base and (published := self._first_published(row)):
            yield self.lineage.translate(published.name, published.position, self._position)
        elif row.was is not None:
            name = self.lineage.translate(row.was, self._base.position if self._base else "", self._position)
            # A program's new option is the one that has been published under that name meanwhile.
            if row.was not in in_base and name.endswith(ANOTHER):
                yield row.was
            yield name

    @cached_property
    def _row_names(self) -> dict[str, str]:
        """By key. It has the removed rows that no version's name leads to."""
        names = {row.key: name for name, row in self.rows.named.items()}
        taken = set(self._links.values())
        for row in self.rows.removed:
            if row.name and row.was is None and not self._first_published(row):
                names[row.key] = row.name + ANOTHER if row.name in taken else row.name
        return names


def renames_between(old: Version | Draft, new: Version | Draft) -> Renames:
    """The options and levels that people have renamed between any two versions or drafts of an entry."""
    if new.entry.type != EntryType.DECISION:
        return {}
    names = Names.of(new)
    return names.renames_from(Names.of(old, names.lineage))


def stated(content: Mapping[str, Any], renames: Mapping[str, str], base: Version | None) -> OptionRows:
    """The rows of content that a program sends whole, with what it has renamed since `base`."""
    return OptionRows().saved(content).with_origins(renames, base.content if base else {})
