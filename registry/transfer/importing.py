"""Importing a batch of items. One that is refused changes nothing and holds up no other."""

import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import cache
from typing import Any

from django.db import transaction
from django.utils import timezone

from imprint_client.errors import ErrorCode, ImprintError, Unavailable
from imprint_client.references import clean_name, split_reference
from imprint_core.content import includes, schemas
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.entries import find_entry
from registry.catalog.models import Entry, Label, Version, VersionAlias
from registry.database.statistics import analyze_outgrown
from registry.database.transactions import writing
from registry.transfer import ages, composed, following, placing
from registry.transfer.items import ITEM, OVERWRITE, Item, Options, Outcome, is_by_title, is_exported, refused
from registry.transfer.models import Imported
from registry.transfer.naming import stem_of
from registry.transfer.previews import Preview
from registry.transfer.records import Record, digest, was_imported
from registry.transfer.rehearsal import Rehearsal
from registry.transfer.steps import Clash, Progress, Step
from registry.transfer.versions import bring_version

# Every other write on the installation waits while a transaction is open.
TRANSACTION_SECONDS = 0.2
# More titles than this that give one name are matched with their entries between two transactions.
FEW_NAMESAKES = 20
# For how long the rest of a new entry's history may follow its start, in later requests.
RESUME_WITHIN = timedelta(hours=1)

_UNFINISHED = "unfinished"


def import_items(
    access: Access, items: list[Any], options: Options | None = None, pulse: Callable[[], None] = lambda: None
) -> list[Outcome]:
    """One outcome for each item. A dry run does the very same, and rolls it back.

    `pulse` is called between transactions, and may stop the import by raising.
    """
    access.require(RegistryPermission.PUBLISH)
    outcomes = {index: fault for index, item in enumerate(items) if (fault := _malformed(item, index))}
    sound = {index: item for index, item in enumerate(items) if index not in outcomes}
    outcomes |= _Import(access, sound, options or Options()).run(pulse)
    return [outcomes[index] for index in range(len(items))]


@cache
def _item_validator() -> Any:
    return schemas.validator(ITEM)


def _malformed(item: Any, index: int) -> Outcome | None:
    if _item_validator().is_valid(item):
        return None
    source = item.get("source") if isinstance(item, dict) else None
    cause = _item_validator().errors(item)[0]
    return refused(source if isinstance(source, str) else f"items[{index}]", f"It is malformed: {cause}")


class _Import:
    def __init__(self, access: Access, items: dict[int, Item], options: Options) -> None:
        self.access, self.items, self.options = access, items, options
        self.preview = Preview(access, options.preview) if options.preview else None
        self.rehearsal = Rehearsal(access)
        self.waiting = deque(items)
        self.put_off: set[int] = set()
        self.progress: dict[str, Progress] = {}
        self.names: dict[int, str] = {}
        self.rivals: dict[str, list[int]] = defaultdict(list)
        # Each version of a history repeats its entry's details. The last one's are the ones that count.
        self.details: dict[Any, dict[str, Any]] = defaultdict(dict)
        for index, item in items.items():
            if is_by_title(item):
                self.rivals[stem_of(item)].append(index)
            self.details[self._owner(index)] |= following.details_in(item)

    def run(self, pulse: Callable[[], None]) -> dict[int, Outcome]:
        if self.preview:
            self.preview.require_fresh(name for index in self.items for name in self._concerned(index))
            # Titles are placed again in turn, as each may take a name that a later one would get.
            self.names.clear()
        outcomes: dict[int, Outcome] = {}
        while self.waiting:
            if self._is_slow_to_place(self.waiting[0]):
                self._name(self.waiting[0])
            outcomes |= {index: step.outcome() for index, step in self._transaction().items()}
            if not self.options.dry_run:
                analyze_outgrown(Entry, Version, VersionAlias, Imported)
            pulse()
        return outcomes

    def _transaction(self) -> dict[int, Step]:
        steps: dict[int, Step] = {}
        checked: set[str] = set()
        with writing():
            deadline = time.monotonic() + TRANSACTION_SECONDS
            while self.waiting and not self._is_slow_to_place(self.waiting[0]):
                index = self.waiting.popleft()
                if step := self._take(index, checked):
                    steps[index] = step
                if time.monotonic() > deadline:
                    break
            if self.preview:
                self.preview.applied_to({each.name for each in steps.values() if not each.failure})
            transaction.set_rollback(self.options.dry_run)
        self.rehearsal.rolled_back()
        return steps

    def _take(self, index: int, checked: set[str]) -> Step | None:
        """None if the item must wait for those after it."""
        item = self.items[index]
        step = Step(self.access, self.options, item, "", Progress(new=False))
        try:
            if index not in self.names:
                self.rehearsal.restore_namesakes(item)
            step.name = self._name(index)
            self._restore_for(step)
            if self.preview and not self.options.dry_run:
                unchecked = self._concerned(index) - checked
                self.preview.require_fresh(unchecked)
                checked |= unchecked
            entry = find_entry(self.access, step.name)
            entry = entry if entry and entry.published_at else None
            step.progress = self._progress(step, entry)
            if self._awaits_labels(index, step, entry):
                return None
            with transaction.atomic():
                self._bring(index, step, entry)
        except Unavailable:
            raise
        except Clash as clash:
            step.failure = clash
            step.suggest(OVERWRITE)
        except ImprintError as error:
            step.failure = error
            if error.code != ErrorCode.BREAKING_CHANGE:
                step.after = None
        self._note_progress(step)
        return step

    def _bring(self, index: int, step: Step, entry: Entry | None) -> None:
        exported = is_exported(step.item)
        changed_at = ages.changed_at(entry) if entry and exported else ""
        version = step.version = bring_version(step, entry, self._locate)
        added = following.add_aliases(step, version)
        following.follow_withdrawal(step, version)
        if is_by_title(step.item) or not step.progress.described:
            following.follow_details(step, version, self.details[self._owner(index)])
        moved = following.follow_labels(step, version)
        if exported and not step.progress.described:
            ages.remember(version.entry, step.item, step.progress.age, self.options.overwrite)
        if exported and (step.changed or (step.created and "withdrawn" in step.item)):
            ages.inherit(version.entry, step.item, changed_at, self.options.overwrite)
        step.progress.described = True
        step.progress.shared.add(version.number)
        if self.options.dry_run:
            self.rehearsal.keep(step, moved, added)

    def _owner(self, index: int) -> Any:
        """What the items of one history have in common."""
        item = self.items[index]
        return index if is_by_title(item) else (item.get("name"), item.get("langfuseName"))

    def _name(self, index: int) -> str:
        item = self.items[index]
        if "name" in item:
            return clean_name(item["name"])
        if "langfuseName" in item:
            return placing.name_for(self.access, item["langfuseName"])
        if index not in self.names:
            together = self.rivals[stem_of(item)]
            placed = placing.names_for_titles(self.access, [self.items[each] for each in together])
            self.names.update(zip(together, placed, strict=True))
        return self.names[index]

    def _is_slow_to_place(self, index: int) -> bool:
        item = self.items[index]
        return (
            index not in self.names and is_by_title(item) and len(self.rivals[stem_of(item)]) > FEW_NAMESAKES
        )

    def _locate(self, langfuse_name: str, selector: str | int) -> str:
        self.rehearsal.restore_namesakes({"langfuseName": langfuse_name})
        name = placing.name_for(self.access, langfuse_name)
        self.rehearsal.restore(name, selector)
        return name

    def _included(self, item: Item) -> list[tuple[str, str]]:
        """The name and selector of what the item includes from this registry."""
        found = map(split_reference, includes.references(item["content"]))
        return [
            (each.name, each.selector or "") for each in found if each.registry == self.access.registry.slug
        ]

    def _restore_for(self, step: Step) -> None:
        if self.options.dry_run:
            self.rehearsal.restore(step.name, digest(step.item["content"]))
            for name, selector in self._included(step.item):
                self.rehearsal.restore(name, selector)

    def _concerned(self, index: int) -> set[str]:
        """The entries on which the item's outcome depends."""
        item = self.items[index]
        names = {stem_of(item), *(name for name, _ in self._included(item))}
        if "langfuseName" in item:
            names |= {placing.name_for(self.access, name) for name, _, _ in composed.tags(item["content"])}
        with suppress(ImprintError):
            names.add(self._name(index))
        return names

    def _progress(self, step: Step, entry: Entry | None) -> Progress:
        if step.name not in self.progress:
            progress = Progress(new=entry is None)
            if entry and "history" in step.item:
                progress.new = bool(Record.of(entry, step.item).value(_UNFINISHED)) and _is_unused(entry)
            if entry and is_exported(step.item):
                progress.age = ages.age_of(entry, step.item)
            self.progress[step.name] = progress
        return self.progress[step.name]

    def _note_progress(self, step: Step) -> None:
        """Keeps what the next request, or the next import, must know of a history."""
        history = step.item.get("history")
        if not history or not (history.get("last") or (step.created and len(step.progress.shared) == 1)):
            return
        if step.name and (entry := find_entry(self.access, step.name)):
            Record.of(entry, step.item).put(_UNFINISHED, step.progress.new and not history.get("last"))

    def _awaits_labels(self, index: int, step: Step, entry: Entry | None) -> bool:
        """A labelled version cannot be withdrawn until the items after it have taken its labels away."""
        if entry is None or "withdrawn" not in step.item or step.progress.new:
            return False
        held = Label.objects.filter(entry=entry, version__number=step.item.get("version"))
        names = list(held.values_list("name", flat=True))
        self.rehearsal.restore(step.name, *names)
        if not names or index in self.put_off:
            return False
        step.progress.shared.add(step.item["version"])
        self.put_off.add(index)
        self.waiting.append(index)
        return True


def _is_unused(entry: Entry) -> bool:
    recent = timezone.now() - entry.created_at < RESUME_WITHIN
    return recent and not entry.usage.exists() and (entry.latest is None or was_imported(entry.latest))
