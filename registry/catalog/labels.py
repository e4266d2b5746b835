"""Labels: movable names for versions."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from types import EllipsisType

from django.db.models import F, QuerySet

from imprint_client.errors import Conflict, ErrorCode, Forbidden, NotFound
from imprint_client.references import clean_label, parse_selector
from imprint_core.compare.changes import Change
from registry.catalog import numbers, queries, usage
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.breaking import Baseline, Proposal, audit_detail, require_acceptance
from registry.catalog.entries import get_entry
from registry.catalog.history import mentioning
from registry.catalog.lineage import Names
from registry.catalog.models import Entry, EntryType, Label, Protocol, Version
from registry.catalog.resolving import get_version
from registry.database.transactions import writing
from registry.events import topics
from registry.events.audit import Action
from registry.events.models import AuditRecord
from registry.events.queries import details_of

_MOVES = (Action.LABEL_MOVED, Action.LABEL_REMOVED)
# The number that the caller saw the label on, None if it saw no label, or ... for "wherever it is".
Expectation = str | None | EllipsisType


@dataclass
class MoveCheck:
    """What pointing a label at a version would do to those who ask for it."""

    breaks: list[Change] = field(default_factory=list)
    # Going back to where the label last was needs no acceptance, because it is the way out of a bad move.
    goes_back: bool = False


@dataclass
class Moved:
    label: Label
    breaks: list[Change]


def list_labels(access: Access, name: str) -> QuerySet[Label]:
    labels = get_entry(access, name).labels.select_related("version")
    return labels.defer("version__canonical", "version__typed")


def move_label(
    access: Access,
    name: str,
    label: str,
    selector: str,
    expected: Expectation = ...,
    accept_breaking: bool = False,
    *,
    protocol: str = Protocol.IMPRINT,
    replayed: bool = False,
) -> Moved:
    """`replayed` is for a label that an import brings, and that no caller here can have asked for."""
    label = _movable(access, label)
    with writing():
        version = get_version(access, name, selector)
        entry = version.entry
        before = _current(entry, label, expected)
        if version.withdrawn:
            message = f"{version.ref} is withdrawn. Restore it before labelling it."
            raise Conflict(ErrorCode.VERSION_WITHDRAWN, message)
        if before == version:
            return Moved(entry.labels.select_related("version").get(name=label), [])
        check = MoveCheck() if replayed else _check(label, before, version, protocol)
        if not check.goes_back:
            move, way_out = f"Moving {label} to {version.number}", "Give that version a new label"
            require_acceptance(access, check.breaks, accept_breaking, move, way_out)
        detail = {
            "label": label,
            "from": before.number if before else None,
            "to": version.number,
            **audit_detail(check.breaks, "wentBackOver" if check.goes_back else "acceptedBreaking"),
        }
        moved = Label(entry=entry, name=label, version=version)
        queries.save_label(moved)
        access.record(Action.LABEL_MOVED, f"{entry.ref}@{label}", detail)
    return Moved(moved, check.breaks)


def check_move(access: Access, label: str, version: Version) -> MoveCheck:
    """What `move_label` would find. It writes nothing."""
    access.require(RegistryPermission.OBSERVE)
    return _check(label, _current(version.entry, label, ...), version)


def remove_label(access: Access, name: str, label: str, expected: Expectation = ...) -> None:
    label = _movable(access, label)
    with writing():
        entry = get_entry(access, name)
        before = _current(entry, label, expected)
        if before is None:
            raise NotFound(ErrorCode.VERSION_NOT_FOUND, f"{entry.ref} has no label {label}.")
        entry.labels.filter(name=label).delete()
        detail = {"label": label, "from": before.number, "to": None}
        access.record(Action.LABEL_REMOVED, f"{entry.ref}@{label}", detail)


def label_history(access: Access, name: str) -> QuerySet[AuditRecord]:
    """Newest first; each `detail` has label, from and to. Show `actor_name`: `actor` holds an address."""
    access.require(RegistryPermission.OBSERVE)
    topic = topics.entry(access.registry.slug, get_entry(access, name).name)
    # By an expression, or PostgreSQL walks the whole trail backwards in the hope of meeting a page of them.
    return AuditRecord.objects.filter(topic=topic, action__in=_MOVES).order_by((F("id") + 0).desc())


def _check(
    label: str, current: Version | None, version: Version, protocol: str = Protocol.IMPRINT
) -> MoveCheck:
    entry = version.entry

    @cache
    def places() -> list[str]:
        """Where the label has been before, last first."""
        topic = topics.entry(entry.registry.slug, entry.name)
        return [each["from"] for each in details_of(topic, f"{entry.ref}@{label}", _MOVES) if each["from"]]

    if not (current or places()):
        return MoveCheck()
    # Callers outlive a label's removal, so setting it again is a move from where it was.
    given = current or entry.versions.get(number=places()[0])

    def elsewhere() -> list[str]:
        return [each for each in dict.fromkeys(places()) if each != given.number]

    def earlier(name: str) -> Iterator[Baseline]:
        candidates = mentioning(entry.versions.select_related("withdrawal"), name)
        wanted = set(candidates.values_list("number", flat=True))
        return (Baseline.of(candidates.get(number=each)) for each in elsewhere() if each in wanted)

    proposal = Proposal(version.content, usage.tool_callers(entry, label), protocol)
    if entry.type == EntryType.DECISION:
        proposal.renames_since = Names.of(version).renames_since
    breaks = proposal.breaks_from(Baseline(given.number, given.content), earlier)
    return MoveCheck(breaks, goes_back=bool(breaks) and elsewhere()[:1] == [version.number])


def _movable(access: Access, label: str) -> str:
    access.require(RegistryPermission.PUBLISH)
    label = clean_label(label)
    if label in access.registry.protected_labels and not access.allows(RegistryPermission.ADMINISTER):
        message = f"The label {label} is protected: only the registry's admin moves it."
        raise Forbidden(ErrorCode.FORBIDDEN, message)
    return label


def _current(entry: Entry, label: str, expected: Expectation) -> Version | None:
    """The version that the label is on."""
    registry, selector = entry.registry, parse_selector(label)
    current = queries.find_version(registry.organization_id, registry.slug, entry.name, selector, registry)
    at = current.number if current else None
    if expected is not ... and at != (expected and numbers.clean_number(expected)):
        now = f"is on {at}" if at else "does not exist"
        then = f"on {expected}" if expected else "not to exist"
        message = f"The label {label} {now}, and you expected it {then}. Someone may have changed it since."
        raise Conflict(ErrorCode.STALE_LABEL, message, {"version": at})
    return current
