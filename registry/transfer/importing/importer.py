"""Imports a batch in short transactions. An item that is refused changes nothing and holds up no other."""

import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

import msgspec
from django.db import transaction
from django.utils import timezone
from msgspec import UNSET

from imprint_client import schemas
from imprint_client.errors import ErrorCode, ImprintError, Unavailable
from imprint_client.references import clean_label, clean_name, split_reference
from imprint_core.content import includes
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.entries import find_entry
from registry.catalog.models import Entry, Label, Version, VersionAlias
from registry.database.statistics import analyze_outgrown
from registry.database.transactions import writing
from registry.transfer import langfuse_tags
from registry.transfer.importing import baselines, examples, matching, metadata
from registry.transfer.importing.baselines import Baseline, digest, was_imported
from registry.transfer.importing.dry_run import DryRun
from registry.transfer.importing.jobs import EntryState, ImportConflict, Job
from registry.transfer.importing.previews import Preview
from registry.transfer.importing.versions import import_version
from registry.transfer.items import ITEM_SCHEMA, OVERWRITE, Found, Item, Options, Outcome, refused
from registry.transfer.models import Imported
from registry.transfer.naming import slug

# Every other write on the installation waits while a transaction is open.
TRANSACTION_SECONDS = 0.2
# More titles than this that give one name are matched with their entries between two transactions.
FEW_NAMESAKES = 20
# For how long the rest of a new entry's history may follow its start, in later requests.
RESUME_WITHIN = timedelta(hours=1)

_UNFINISHED = "unfinished"


def import_items(
    access: Access, items: list[Any], options: Options, heartbeat: Callable[[], None] = lambda: None
) -> list[Outcome]:
    """One outcome for each item. A dry run does the very same, and rolls it back.

    `heartbeat` is called between transactions, and may stop the import by raising.
    """
    access.require(RegistryPermission.PUBLISH)
    options = options._replace(label=options.label and clean_label(options.label))
    validator = schemas.validator(ITEM_SCHEMA)
    parsed = {index: _parse(validator, each, index) for index, each in enumerate(items)}
    sound = {index: each for index, each in parsed.items() if isinstance(each, Item)}
    outcomes = _Importer(access, sound, options).run(heartbeat)
    return [each if isinstance(each, Outcome) else outcomes[index] for index, each in parsed.items()]


def _parse(validator: schemas.Validator, item: Any, index: int) -> Found:
    """The schema that the API publishes decides what is malformed, and says why."""
    try:
        if not (causes := validator.errors(item)):
            return msgspec.convert(item, Item, strict=False)  # To JSON Schema, 1.0 is an integer.
    except msgspec.ValidationError as error:
        causes = [str(error)]
    source = item.get("source") if isinstance(item, dict) else None
    return refused(source if isinstance(source, str) else f"items[{index}]", f"It is malformed: {causes[0]}")


class _Importer:
    def __init__(self, access: Access, items: dict[int, Item], options: Options) -> None:
        self.access, self.items, self.options = access, items, options
        self.preview = Preview(access, options.preview) if options.preview else None
        self.dry_run = DryRun(access)
        self.waiting = deque(items)
        self.deferred: set[int] = set()
        self.states: dict[str, EntryState] = {}
        # For the items that have only a title: the names found so far, and their indexes by stem.
        self.names: dict[int, str] = {}
        self.namesakes: dict[str, list[int]] = defaultdict(list)
        # Each version of a history repeats its entry's details. The last one's are the ones that count.
        self.details: dict[Any, dict[str, Any]] = defaultdict(dict)
        for index, item in items.items():
            if item.is_by_title:
                self.namesakes[item.stem].append(index)
            self.details[self._history_key(index)] |= metadata.details_in(item)

    def run(self, heartbeat: Callable[[], None]) -> dict[int, Outcome]:
        if self.preview:
            self.preview.require_fresh(name for index in self.items for name in self._entries_involved(index))
            # Titles are matched again in turn, as each may take a name that a later one would get.
            self.names.clear()
        outcomes: dict[int, Outcome] = {}
        while self.waiting:
            if self._is_slow_to_match(self.waiting[0]):
                self._name(self.waiting[0])
            outcomes |= {index: job.outcome() for index, job in self._transaction().items()}
            if not self.options.dry_run:
                analyze_outgrown(Entry, Version, VersionAlias, Imported)
            heartbeat()
        return outcomes

    def _transaction(self) -> dict[int, Job]:
        jobs: dict[int, Job] = {}
        checked: set[str] = set()
        with writing():
            deadline = time.monotonic() + TRANSACTION_SECONDS
            while self.waiting and not self._is_slow_to_match(self.waiting[0]):
                index = self.waiting.popleft()
                if job := self._import_item(index, checked):
                    jobs[index] = job
                if time.monotonic() > deadline:
                    break
            if self.preview:
                self.preview.applied_to({each.name for each in jobs.values() if not each.failure})
            transaction.set_rollback(self.options.dry_run)
        self.dry_run.rolled_back()
        return jobs

    def _import_item(self, index: int, checked: set[str]) -> Job | None:
        """None if the item must wait for those after it."""
        item = self.items[index]
        job = Job(self.access, self.options, item, "", EntryState(new=False))
        try:
            if index not in self.names:
                self.dry_run.restore_namesakes(item.stem)
            job.name = self._name(index)
            if self.options.dry_run:
                for name, selector in [(job.name, digest(item.content)), *self._included(item)]:
                    self.dry_run.restore(name, selector)
            if self.preview and not self.options.dry_run:
                unchecked = self._entries_involved(index) - checked
                self.preview.require_fresh(unchecked)
                checked |= unchecked
            entry = find_entry(self.access, job.name)
            entry = entry if entry and entry.published_at else None
            job.state = self._state_of(job, entry)
            if self._awaits_labels(index, job, entry):
                return None
            with transaction.atomic():
                self._apply(index, job, entry)
        except Unavailable:
            raise
        except ImportConflict as conflict:
            job.failure = conflict
            job.suggest(OVERWRITE)
        except ImprintError as error:
            job.failure = error
            if error.code != ErrorCode.BREAKING_CHANGE:
                job.after = None
        self._mark_unfinished(job)
        return job

    def _apply(self, index: int, job: Job, entry: Entry | None) -> None:
        exported = job.item.is_exported
        changed_at = baselines.changed_at(entry) if entry and exported else ""
        version = job.version = import_version(job, entry, self._locate)
        added = metadata.add_aliases(job, version.entry)
        metadata.sync_withdrawal(job, version)
        if job.item.is_by_title or not job.state.described:
            metadata.sync_details(job, version.entry, self.details[self._history_key(index)])
        moved = metadata.sync_labels(job, version)
        examples.add_examples(job, version.entry)
        examples.sync_checks(job, version.entry)
        if exported and not job.state.described:
            baselines.remember_export(version.entry, job.item, job.state.age, self.options.overwrite)
        if exported and (job.changed or (job.created and job.item.is_withdrawn)):
            baselines.inherit_time(version.entry, job.item, changed_at, self.options.overwrite)
        job.state.described = True
        job.state.shared.add(version.number)
        if self.options.dry_run:
            self.dry_run.keep(job, moved, added)

    def _history_key(self, index: int) -> Any:
        """What the items of one history have in common."""
        item = self.items[index]
        return index if item.is_by_title else (item.name, item.langfuse_name)

    def _name(self, index: int) -> str:
        item = self.items[index]
        if item.name is not UNSET:
            return clean_name(item.name)
        if item.langfuse_name is not UNSET:
            return matching.name_for(self.access, item.langfuse_name)
        if index not in self.names:
            together = self.namesakes[item.stem]
            names = matching.names_for_titles(self.access, [self.items[each] for each in together])
            self.names.update(zip(together, names, strict=True))
        return self.names[index]

    def _is_slow_to_match(self, index: int) -> bool:
        item = self.items[index]
        return index not in self.names and item.is_by_title and len(self.namesakes[item.stem]) > FEW_NAMESAKES

    def _locate(self, langfuse_name: str, selector: str | int) -> str:
        """The name of the entry that a composed prompt includes."""
        self.dry_run.restore_namesakes(slug(langfuse_name))
        name = matching.name_for(self.access, langfuse_name)
        self.dry_run.restore(name, selector)
        return name

    def _included(self, item: Item) -> list[tuple[str, str]]:
        """The name and selector of what the item includes from this registry."""
        found, here = map(split_reference, includes.references(item.content)), self.access.registry.slug
        return [(each.name, each.selector or "") for each in found if each.registry == here]

    def _entries_involved(self, index: int) -> set[str]:
        """The entries on which the item's outcome depends."""
        item = self.items[index]
        names = {item.stem, *(name for name, _ in self._included(item))}
        if item.is_from_langfuse:
            names |= {matching.name_for(self.access, name) for name, _, _ in langfuse_tags.find(item.content)}
        with suppress(ImprintError):
            names.add(self._name(index))
        return names

    def _state_of(self, job: Job, entry: Entry | None) -> EntryState:
        if job.name not in self.states:
            state = EntryState(new=entry is None)
            if entry and job.item.history:
                state.new = bool(Baseline(entry, job.item).value(_UNFINISHED)) and _is_unused(entry)
            if entry and job.item.is_exported:
                state.age = baselines.age_of(entry, job.item)
            self.states[job.name] = state
        return self.states[job.name]

    def _mark_unfinished(self, job: Job) -> None:
        """Tells the next request, or the next import, whether a new entry's history is still arriving."""
        history = job.item.history
        if not history or not (history.last or (job.created and len(job.state.shared) == 1)):
            return
        if job.name and (entry := find_entry(self.access, job.name)):
            Baseline(entry, job.item).put(_UNFINISHED, job.state.new and not history.last)

    def _awaits_labels(self, index: int, job: Job, entry: Entry | None) -> bool:
        """A labelled version cannot be withdrawn until the items after it have taken its labels away."""
        if entry is None or not job.item.is_withdrawn or job.state.new:
            return False
        number = job.item.version or ""
        held = Label.objects.filter(entry=entry, version__number=number)
        names = list(held.values_list("name", flat=True))
        self.dry_run.restore(job.name, *names)
        if not names or index in self.deferred:
            return False
        job.state.shared.add(number)
        self.deferred.add(index)
        self.waiting.append(index)
        return True


def _is_unused(entry: Entry) -> bool:
    recent = timezone.now() - entry.created_at < RESUME_WITHIN
    return recent and not entry.usage.exists() and (entry.latest is None or was_imported(entry.latest))
