"""Labels: movable names for versions."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum

from django.db.models import F, QuerySet
from django.utils import timezone

from imprint_client.errors import Conflict, ErrorCode, Forbidden, NotFound
from imprint_client.references import clean_label
from imprint_core.compare.changes import Change
from registry.catalog import numbers, usage
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.breaking import Baseline, audit_detail, find_breaks, require_acceptance
from registry.catalog.entries import get_entry, record_change
from registry.catalog.history import mentioning
from registry.catalog.models import Entry, Label, Protocol, Version
from registry.catalog.resolving import get_version
from registry.database.transactions import writing
from registry.events import topics
from registry.events.audit import Action
from registry.events.models import AuditRecord


class Unchecked(Enum):
    """Stands for "wherever it is now". An expectation of None means that the label must not exist."""

    ANYWHERE = 0


Expectation = str | None | Unchecked


@dataclass
class Step:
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
    expected: Expectation = Unchecked.ANYWHERE,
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
            raise Conflict(
                ErrorCode.VERSION_WITHDRAWN, f"{version.ref} is withdrawn. Restore it before labelling it."
            )
        if before and before.version_id == version.pk:
            return Moved(before, [])
        step = Step() if replayed else _judge(access, label, before, version, protocol)
        if not step.goes_back:
            move, way_out = f"Moving {label} to {version.number}", "Give that version a new label"
            require_acceptance(access, step.breaks, accept_breaking, move, way_out)
        detail = {
            "label": label,
            "from": before.version.number if before else None,
            "to": version.number,
            **audit_detail(step.breaks, "wentBackOver" if step.goes_back else "acceptedBreaking"),
        }
        moved = before or Label(entry=entry, name=label)
        moved.version, moved.moved_at = version, timezone.now()
        moved.save()
        record_change(access, entry, Action.LABEL_MOVED, f"{entry.ref}@{label}", detail)
    return Moved(moved, step.breaks)


def judge_move(access: Access, label: str, version: Version) -> Step:
    """What `move_label` would find. It writes nothing."""
    return _judge(access, label, _current(version.entry, label, Unchecked.ANYWHERE), version)


def remove_label(access: Access, name: str, label: str, expected: Expectation = Unchecked.ANYWHERE) -> None:
    label = _movable(access, label)
    with writing():
        entry = get_entry(access, name)
        before = _current(entry, label, expected)
        if before is None:
            raise NotFound(ErrorCode.VERSION_NOT_FOUND, f"{entry.ref} has no label {label}.")
        before.delete()
        detail = {"label": label, "from": before.version.number, "to": None}
        record_change(access, entry, Action.LABEL_REMOVED, f"{entry.ref}@{label}", detail)


def label_history(access: Access, name: str) -> QuerySet[AuditRecord]:
    """Newest first; each `detail` has label, from and to. Show `actor_name`: `actor` holds an address."""
    access.require(RegistryPermission.OBSERVE)
    return _moves(get_entry(access, name))


def _moves(
    entry: Entry, actions: tuple[Action, ...] = (Action.LABEL_MOVED, Action.LABEL_REMOVED)
) -> QuerySet[AuditRecord]:
    moves = AuditRecord.objects.filter(
        topic=topics.entry(entry.registry.slug, entry.name), action__in=actions
    )
    # By an expression, or PostgreSQL walks the whole trail backwards in the hope of meeting a page of them.
    return moves.order_by((F("id") + 0).desc())


def _judge(
    access: Access, label: str, current: Label | None, version: Version, protocol: str = Protocol.IMPRINT
) -> Step:
    entry = version.entry
    target = f"{entry.ref}@{label}"
    if current:
        given = current.version
    # Callers outlive a label's removal, so setting it again is a move from where it was.
    elif removal := _moves(entry, (Action.LABEL_REMOVED,)).filter(target=target).first():
        given = entry.versions.get(number=removal.detail["from"])
    else:
        return Step()

    def places() -> Iterator[str]:
        """Where the label has been before, last first."""
        details = _moves(entry).filter(target=target).values_list("detail", flat=True)
        return (each["from"] for each in details if each["from"] not in (None, given.number))

    def earlier(name: str) -> Iterator[Baseline]:
        candidates = mentioning(entry.versions.select_related("withdrawal"), name)
        wanted = set(candidates.values_list("number", flat=True))
        return (
            Baseline.of(candidates.get(number=each)) for each in dict.fromkeys(places()) if each in wanted
        )

    audience = usage.audience(access, entry, protocol, label)
    breaks = find_breaks(audience, Baseline(given.number, given.content), version.content, earlier)
    return Step(breaks, goes_back=bool(breaks) and next(places(), None) == version.number)


def _movable(access: Access, label: str) -> str:
    access.require(RegistryPermission.PUBLISH)
    label = clean_label(label)
    if label in access.registry.protected_labels and not access.allows(RegistryPermission.ADMINISTER):
        raise Forbidden(
            ErrorCode.FORBIDDEN, f"The label {label} is protected: only the registry's admin moves it."
        )
    return label


def _current(entry: Entry, label: str, expected: Expectation) -> Label | None:
    current = entry.labels.select_related("version").filter(name=label).first()
    at = current.version.number if current else None
    if not isinstance(expected, Unchecked) and at != (expected and numbers.clean_number(expected)):
        now, then = (
            f"is on {at}" if at else "does not exist",
            f"on {expected}" if expected else "not to exist",
        )
        message = f"The label {label} {now}, and you expected it {then}. Someone may have changed it since."
        raise Conflict(ErrorCode.STALE_LABEL, message, {"version": at})
    return current
