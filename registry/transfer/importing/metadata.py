"""Updates labels, withdrawals, aliases and an entry's details from the source, unless they changed here."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db.models import Q
from msgspec import UNSET

from imprint_client.errors import Conflict, ErrorCode, ImprintError
from imprint_client.references import clean_label
from registry.catalog import aliases, labels, usage, withdrawals
from registry.catalog.entries import describe_entry
from registry.catalog.models import Entry, Version
from registry.events.audit import Action
from registry.transfer.importing import baselines
from registry.transfer.importing.baselines import Age, Baseline, Changed, trail, version_subject
from registry.transfer.importing.jobs import Job
from registry.transfer.items import ACCEPT_BREAKING, MAX_TITLE, OVERWRITE, Item


def sync_withdrawal(job: Job, version: Version) -> None:
    item, baseline, subject = job.item, Baseline(version.entry, job.item), version_subject(version)
    here, there = version.withdrawal.reason if version.withdrawn else "", item.withdrawn or ""
    changed = Changed.NOWHERE
    if job.created and item.is_withdrawn:
        withdrawals.withdraw(job.access, job.name, version.number, there)
    # Only an export says, by giving no reason, that a version stands.
    elif item.is_withdrawn or item.is_exported:
        edits = Q(action__in=baselines.WITHDRAWAL_ACTIONS, target=version.ref)
        changed = _compare_served(job, baseline, subject, here, there, edits)
    if changed is Changed.NOWHERE:
        if job.created or (_is_trusted(job) and not item.is_by_title):
            baseline.put(subject, there)
    elif changed is Changed.AT_SOURCE or job.options.overwrite:
        with or_warn(job, f"It was not {'withdrawn' if there else 'restored'}"):
            if there:
                withdrawals.withdraw(job.access, job.name, version.number, there)
            else:
                withdrawals.restore(job.access, job.name, version.number, job.accepts_breaking)
            job.changed.append("withdrawn" if there else "restored")
            baseline.put(subject, there)
    else:
        job.suggest(OVERWRITE)
        _report_kept(job, changed, f"{version.number} stays {'withdrawn' if here else 'in use'}")


def sync_labels(job: Job, version: Version) -> dict[str, str | None]:
    """Returns the labels that it has moved, each with its version's number, or None if it was removed."""
    moved: dict[str, str | None] = {}
    baseline, history = Baseline(version.entry, job.item), job.item.history
    wanted: dict[str, str | None] = dict.fromkeys(job.item.labels, version.number)
    if history and history.labels is not UNSET and not job.state.new:
        kept = {label.strip().lower() for label in history.labels}
        wanted |= dict.fromkeys(label for label in baseline.labels() if label not in kept)
    for label, number in wanted.items():
        with or_warn(job, f"It did not get the label {label}" if number else f"The label {label} stays"):
            if _sync_label(job, baseline, clean_label(label), number):
                moved[clean_label(label)] = number
    if (label := job.options.label) and (job.item.current or not history):
        with or_warn(job, f"It did not get the label {label}"):
            if _sync_label(job, baseline, label, version.number, asked=True):
                moved[label] = version.number
    return moved


def _sync_label(job: Job, baseline: Baseline, label: str, there: str | None, asked: bool = False) -> bool:
    """A label that the import `asked` for goes to any new version, but otherwise undoes no move made here."""
    entry, subject = baseline.entry, f"{'asked ' * asked}label {label}"
    here = entry.labels.filter(name=label).values_list("version__number", flat=True).first()
    edits = Q(action__in=baselines.LABEL_ACTIONS, target=f"{entry.ref}@{label}")
    changed = _compare_served(job, baseline, subject, here, there, edits)
    if changed is Changed.NOWHERE:
        if _is_trusted(job):
            baseline.put(subject, there)
        return False
    if changed is not Changed.AT_SOURCE and not job.options.overwrite and not (asked and job.created):
        # A label decides what is served, so one that differs from its source is always worth a warning.
        cause = job.state.age.value or "it was set or moved here"
        why_removed = f"because {cause}" if job.state.age.value else "as it was here"
        stays = f"stays on {here}, because {cause}" if here else f"stays removed, {why_removed}"
        job.warn(f"The label {label} {stays}. The source has it on {there or 'no version'}.", OVERWRITE)
        return False
    if there:
        labels.move_label(job.access, entry.name, label, there, accept_breaking=job.accepts_breaking)
    else:
        _remove_label(job, entry, label)
    job.changed.append(f"label {label}" + (f" (from {here} to {there or 'no version'})" if here else ""))
    baseline.put(subject, there)
    return True


def _remove_label(job: Job, entry: Entry, label: str) -> None:
    asking = sorted({each.key.name for each in usage.callers(job.access, entry) if each.selector == label})
    if asking and not job.accepts_breaking:
        message = f"The source has removed it, but {', '.join(asking[:5])} asks for it."
        raise Conflict(ErrorCode.BREAKING_CHANGE, message)
    labels.remove_label(job.access, job.name, label)


def details_in(item: Item) -> dict[str, Any]:
    title = item.entry_title or item.title
    title = title and title.strip()[:MAX_TITLE]
    tags = item.tags and list(dict.fromkeys(tag.strip() for tag in item.tags if tag.strip()))
    details = {"title": title, "description": item.description, "tags": tags}
    return {field: value for field, value in details.items() if value is not UNSET}


def sync_details(job: Job, entry: Entry, details: dict[str, Any]) -> None:
    baseline, taken, agreed = Baseline(entry, job.item), {}, {}
    for field, there in details.items():
        edits = Q(action=Action.ENTRY_DESCRIBED, detail__fields__icontains=field)
        changed = _compare(job, baseline, field, getattr(entry, field), there, edits)
        named_after = (
            job.item.called.strip()[:MAX_TITLE] if field == "title" and job.item.is_by_title else None
        )
        if job.item.entry_title and entry.title == named_after != there and not baseline.value(field):
            changed = Changed.AT_SOURCE
        # A title that only served to name the entry does not replace one that was given here.
        if named_after is not None and not job.item.entry_title:
            if changed is Changed.AT_SOURCE and job.created and there != entry.name:
                taken[field] = there
        elif changed is Changed.NOWHERE:
            agreed[field] = there
        elif changed is Changed.AT_SOURCE or (changed is Changed.BOTH and job.options.overwrite):
            agreed[field] = taken[field] = there
        elif there or baseline.value(field):
            _report_kept(job, changed, f"The {field} {'stay' if field == 'tags' else 'stays'}")
    if taken:
        describe_entry(job.access, entry.name, **taken)
        job.changed += taken
    for field, value in agreed.items():
        baseline.put(field, value)


def add_aliases(job: Job, entry: Entry) -> list[str]:
    """Returns those that are new."""
    wanted = [name for name in (*job.item.aliases, job.item.langfuse_name) if name is not UNSET]
    known = set(entry.aliases.values_list("name", flat=True)) if wanted else set()
    added = [name for name in dict.fromkeys(wanted) if name not in known]
    for name in added:
        aliases.add_name(job.access, entry, name)
    job.changed += ["aliases"] if added else []
    return added


def _compare(job: Job, baseline: Baseline, subject: str, here: Any, there: Any, edits: Q) -> Changed:
    if job.state.new and there and not here:
        return Changed.AT_SOURCE
    changed = baseline.compare(subject, here, there, edits)
    return Changed.BOTH if job.state.age is Age.OLDER and changed is Changed.AT_SOURCE else changed


def _compare_served(job: Job, baseline: Baseline, subject: str, here: Any, there: Any, edits: Q) -> Changed:
    """An export of unknown age may set a label or a withdrawal for the first time, but undoes none."""
    changed = _compare(job, baseline, subject, here, there, edits)
    in_doubt = job.state.age is Age.UNKNOWN and changed is Changed.AT_SOURCE
    return Changed.BOTH if in_doubt and trail(baseline.entry).filter(edits).exists() else changed


def _is_trusted(job: Job) -> bool:
    """Whether the item may set a baseline. An old export may agree by chance with a change made here."""
    return job.state.age is Age.CURRENT or job.options.overwrite


def _report_kept(job: Job, changed: Changed, what: str) -> None:
    if changed is Changed.HERE:
        job.notes.append(f"{what}, as changed here.")
    elif job.state.age is not Age.CURRENT:
        job.warn(f"{what}, because {job.state.age.value}.", OVERWRITE)
    else:
        job.warn(f"{what} as changed here, in conflict with the source.", OVERWRITE)


@contextmanager
def or_warn(job: Job, what: str) -> Iterator[None]:
    try:
        yield
    except ImprintError as error:
        job.warn(f"{what}: {error}", ACCEPT_BREAKING if error.code == ErrorCode.BREAKING_CHANGE else "")
