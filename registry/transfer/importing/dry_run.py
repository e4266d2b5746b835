"""A dry run rolls back each of its short transactions. `DryRun` restores what the next one builds on."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec import UNSET

from imprint_client.errors import ImprintError
from registry.catalog import aliases, labels, withdrawals
from registry.catalog.access import Access
from registry.catalog.entries import describe_entry, find_entry
from registry.catalog.publishing import Origin, publish
from registry.catalog.resolving import get_version
from registry.transfer.importing.baselines import digest
from registry.transfer.importing.jobs import Job

# A new version is numbered and checked against the last one of each interface. This many are put back.
RECENT_INTERFACES = 8


@dataclass
class _Changes:
    """What the dry run has done to one entry. Versions are given by their numbers."""

    jobs: dict[str, Job] = field(default_factory=dict)
    recent: dict[str, str] = field(default_factory=dict)
    latest: str = ""
    # By what later items ask for them: an integer, a label, or the digest of an item's content.
    known_as: dict[str | int, str] = field(default_factory=dict)
    labels: dict[str, str | None] = field(default_factory=dict)
    aliases: list[str] = field(default_factory=list)
    title: str = ""


class DryRun:
    def __init__(self, access: Access) -> None:
        self.access = access
        self._made: dict[str, _Changes] = {}
        self._families: dict[str, set[str]] = defaultdict(set)
        # The versions and labels that the open transaction holds, by entry. A blank is the entry itself.
        self._present: set[tuple[str, str]] = set()

    def keep(self, job: Job, moved: dict[str, str | None], added_aliases: list[str]) -> None:
        version, name = job.version, job.name
        assert version
        made = self._made.setdefault(name, _Changes())
        self._families[job.item.stem].add(name)
        self._present |= {(name, part) for part in ("", version.number, *moved)}
        made.labels |= moved
        made.aliases += added_aliases
        made.known_as |= dict.fromkeys(job.item.integers, version.number)
        if job.created:
            made.jobs[version.number] = job
            made.known_as[digest(job.item.content)] = version.number
            made.recent.pop(version.interface, None)
            made.recent[version.interface] = version.number
            if len(made.recent) > RECENT_INTERFACES:
                del made.recent[next(iter(made.recent))]
            if version.entry.latest_id == version.pk and not version.withdrawn:
                made.latest = version.number
            made.title = made.title or ("title" in job.changed and job.item.title) or ""

    def rolled_back(self) -> None:
        self._present.clear()

    def restore_namesakes(self, stem: str) -> None:
        for name in sorted(self._families.get(stem, ())):
            self.restore(name)

    def restore(self, name: str, *wanted: str | int) -> None:
        """The entry as the dry run left it, with the versions that have these numbers or other names."""
        if not (made := self._made.get(name)):
            return
        first = self._is_missing(name, "")
        numbers = [*made.recent.values(), made.latest] if first else []
        numbers += [made.known_as.get(each) or made.labels.get(str(each)) or str(each) for each in wanted]
        for number in numbers:
            if number in made.jobs and self._is_missing(name, number):
                self._restore_version(made.jobs[number])
        # What another writer has done meanwhile may be in the way. The preview is stale then in any case.
        with suppress(ImprintError):
            if first and (entry := find_entry(self.access, name)):
                describe_entry(self.access, name, title=made.title or None)
                for alias in made.aliases:
                    aliases.add_name(self.access, entry, alias)
            for each in wanted:
                self._restore_alias(name, made, each)

    def _is_missing(self, name: str, part: str) -> bool:
        missing = (name, part) not in self._present
        self._present.add((name, part))
        return missing

    def _restore_version(self, job: Job) -> None:
        version = job.version
        assert version
        origin = Origin(version.author, replayed=True, accepted_break=version.accepted_break)
        origin.aliases, origin.typed = job.item.integers, version.typed_content if version.typed else None
        with suppress(ImprintError):
            publish(self.access, job.name, version.content, version.number, version.note, origin=origin)
            if job.item.withdrawn is not UNSET:
                withdrawals.withdraw(self.access, job.name, version.number, job.item.withdrawn)

    def _restore_alias(self, name: str, made: _Changes, wanted: str | int) -> None:
        if isinstance(wanted, int) and wanted in made.known_as:
            version = get_version(self.access, name, made.known_as[wanted])
            aliases.add_integers(self.access, version, [wanted])
        elif isinstance(wanted, str) and wanted in made.labels and self._is_missing(name, wanted):
            if number := made.labels[wanted]:
                labels.move_label(self.access, name, wanted, number, replayed=True)
            else:
                labels.remove_label(self.access, name, wanted)
