"""Who wrote the pinned versions that a plan brings in. None of them is a separate approver."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from registry.catalog.models import Version
from registry.events import topics
from registry.events.audit import Action
from registry.events.models import AuditRecord
from releases.packages import PackageFile
from releases.project.lock import Pin


class Author(NamedTuple):
    name: str
    # As the audit trail has it. Empty for the name that an imported version brought with it.
    identity: str


def pin_authors(baseline: PackageFile | None, candidate: PackageFile) -> dict[str, list[Author]]:
    """The authors of each pin that is new to the agent, by the pin's id."""
    before = baseline.pins if baseline else []
    known = {(pin.id, pin.archive_sha256) for pin in before}
    newly_used = _used(candidate) - (_used(baseline) if baseline else set())
    return {
        pin.id: list(dict.fromkeys(_authors(pin, [old for old in before if old.name == pin.name])))
        for pin in candidate.pins
        if pin.id in newly_used or (pin.id, pin.archive_sha256) not in known
    }


def names_of(authors: Iterable[Author]) -> list[str]:
    return list(dict.fromkeys(author.name for author in authors))


def _used(file: PackageFile) -> set[str]:
    """The pins whose text reaches a model: those of the nodes' prompts, and all that they include."""
    includes = {pin.id: pin.dependencies for pin in file.pins}
    used, waiting = set(), {pin for node in file.package.nodes.values() for pin in node.sources("package")}
    while waiting:
        used |= waiting
        waiting = {included for pin in waiting for included in includes[pin]} - used
    return used


def _authors(pin: Pin, replaced: list[Pin]) -> Iterator[Author]:
    """A pin that skips versions brings their changes too, so their authors count."""
    slug, _, name = pin.name.partition("/")
    versions = Version.objects.filter(entry__registry__slug=slug, entry__name=name)
    hashes = [f"sha256:{each.archive_sha256}" for each in (pin, *replaced)]
    positions = dict(versions.filter(content_hash__in=hashes).values_list("content_hash", "position"))
    if not (last := positions.get(hashes[0])):
        return
    start = max((position for position in positions.values() if position < last), default=None)
    brought = (
        versions.filter(position__gt=start, position__lte=last) if start else versions.filter(position=last)
    )
    signed = {f"{pin.name}@{number}": author for number, author in brought.values_list("number", "author")}
    yield from (Author(author, "") for author in signed.values())
    records = AuditRecord.objects.filter(
        topic__in=["", topics.entry(slug, name)],
        action__in=[Action.VERSION_PUBLISHED, Action.DRAFT_PUBLISHED],
        target__startswith=f"{pin.name}@",
    )
    for record in records.order_by("pk"):
        if record.target in signed:
            yield Author(record.actor_name, record.actor)
            yield from (Author(each["name"], each["identity"]) for each in record.detail.get("writers", []))
