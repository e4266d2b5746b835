"""Labels, withdrawals and an entry's details follow their source, unless they were changed here."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from imprint_client.errors import Conflict, ErrorCode, ImprintError
from imprint_client.references import clean_label
from registry.catalog import aliases, labels, usage, withdrawals
from registry.catalog.entries import describe_entry
from registry.catalog.models import Version
from registry.transfer.ages import Age
from registry.transfer.items import ACCEPT_BREAKING, MAX_TITLE, OVERWRITE, Item, is_by_title, is_exported
from registry.transfer.records import Changed, Record, trail, version_subject
from registry.transfer.steps import Step

DETAILS = ("title", "description", "tags")


def follow_withdrawal(step: Step, version: Version) -> None:
    item, record, subject = step.item, Record.of(version.entry, step.item), version_subject(version)
    here, there = version.withdrawal.reason if version.withdrawn else "", item.get("withdrawn", "")
    if step.created and "withdrawn" in item:
        withdrawals.withdraw(step.access, step.name, version.number, there)
    # Only an export says, by giving no reason, that a version stands.
    elif "withdrawn" in item or is_exported(item):
        actions = ("version.withdrawn", "version.restored")
        changed = _compare_served(step, record, subject, here, there, action__in=actions, target=version.ref)
        if changed is Changed.HERE and step.options.overwrite:
            changed = Changed.BOTH
        if not _yields(step, changed):
            step.suggest(OVERWRITE)
            state = "withdrawn" if here else "in use"
            _keep(step, changed, f"{version.number} stays {state}")
            return
        if changed is not Changed.NOWHERE:
            with _or_warn(step, f"It was not {'withdrawn' if there else 'restored'}"):
                if there:
                    withdrawals.withdraw(step.access, step.name, version.number, there)
                else:
                    withdrawals.restore(step.access, step.name, version.number, step.accepts_breaking)
                step.changed.append("withdrawn" if there else "restored")
                record.put(subject, there)
            return
    if step.created or (_is_trusted(step) and not is_by_title(item)):
        record.put(subject, there)


def follow_labels(step: Step, version: Version) -> dict[str, str | None]:
    """Returns where the labels that it has moved are."""
    moved: dict[str, str | None] = {}
    record = Record.of(version.entry, step.item)
    wanted: dict[str, str | None] = dict.fromkeys(step.item.get("labels", ()), version.number)
    if (listed := step.item.get("history", {}).get("labels")) is not None and not step.progress.new:
        kept = {label.strip().lower() for label in listed}
        wanted |= dict.fromkeys(label for label in record.labels() if label not in kept)
    for label, number in wanted.items():
        with _or_warn(step, f"It did not get the label {label}" if number else f"The label {label} stays"):
            if _follow_label(step, record, clean_label(label), number):
                moved[clean_label(label)] = number
    return moved


def _follow_label(step: Step, record: Record, label: str, there: str | None) -> bool:
    entry, subject = record.entry, f"label {label}"
    here = entry.labels.filter(name=label).values_list("version__number", flat=True).first()
    actions = ("label.moved", "label.removed")
    target = f"{entry.ref}@{label}"
    changed = _compare_served(step, record, subject, here, there, action__in=actions, target=target)
    # A label decides what is served, so one that differs from its source is always worth a warning.
    if changed is Changed.HERE:
        changed = Changed.BOTH
    if not _yields(step, changed):
        cause = step.progress.age.value or "it was set or moved here"
        why_removed = f"because {cause}" if step.progress.age.value else "as it was here"
        stays = f"stays on {here}, because {cause}" if here else f"stays removed, {why_removed}"
        step.warn(f"The label {label} {stays}. The source has it on {there or 'no version'}.", OVERWRITE)
        return False
    if changed is not Changed.NOWHERE:
        if there:
            labels.move_label(step.access, entry.name, label, there, accept_breaking=step.accepts_breaking)
        else:
            _remove_label(step, record, label)
        step.changed.append(f"label {label}" + (f" (from {here} to {there or 'no version'})" if here else ""))
    if changed is not Changed.NOWHERE or _is_trusted(step):
        record.put(subject, there)
    return changed is not Changed.NOWHERE


def _remove_label(step: Step, record: Record, label: str) -> None:
    asking = sorted(
        {each.key.name for each in usage.callers(step.access, record.entry) if each.selector == label}
    )
    if asking and not step.accepts_breaking:
        raise Conflict(
            ErrorCode.BREAKING_CHANGE, f"The source has removed it, but {', '.join(asking[:5])} asks for it."
        )
    labels.remove_label(step.access, step.name, label)


def details_in(item: Item) -> dict[str, Any]:
    given: dict[str, Any] = {field: item[field] for field in DETAILS if field in item}
    if "tags" in given:
        given["tags"] = list(dict.fromkeys(tag.strip() for tag in given["tags"] if tag.strip()))
    if "title" in given:
        given["title"] = given["title"].strip()[:MAX_TITLE]
    return given


def follow_details(step: Step, version: Version, given: dict[str, Any]) -> None:
    entry, record = version.entry, Record.of(version.entry, step.item)
    taken, agreed = {}, {}
    for field, there in given.items():
        here = getattr(entry, field)
        edits = {"action": "entry.described", "detail__fields__icontains": field}
        changed = _compare(step, record, field, here, there, **edits)
        # A title that only served to name the entry does not replace one that was given here.
        if field == "title" and is_by_title(step.item):
            if changed is Changed.AT_SOURCE and step.created and there != entry.name:
                taken[field] = there
        elif _yields(step, changed):
            agreed[field] = there
            taken |= {field: there} if changed is not Changed.NOWHERE else {}
        elif there or record.value(field):
            _keep(step, changed, f"The {field} {'stay' if field == 'tags' else 'stays'}")
    if taken:
        describe_entry(step.access, entry.name, **taken)
        step.changed += taken
    for field, value in agreed.items():
        record.put(field, value)


def add_aliases(step: Step, version: Version) -> list[str]:
    """Returns those that are new."""
    entry, item = version.entry, step.item
    wanted = list(item.get("aliases", ()))
    if "langfuseName" in item:
        wanted.append(item["langfuseName"])
    known = set(entry.aliases.values_list("name", flat=True)) if wanted else set()
    added = [name for name in dict.fromkeys(wanted) if name not in known]
    for name in added:
        aliases.add_name(step.access, entry, name)
    step.changed += ["aliases"] if added else []
    return added


def _compare(step: Step, record: Record, subject: str, here: Any, there: Any, **edits: Any) -> Changed:
    if step.progress.new and there and not here:
        return Changed.AT_SOURCE
    changed = record.compare(subject, here, there, **edits)
    return Changed.BOTH if step.progress.age is Age.OLDER and changed is Changed.AT_SOURCE else changed


def _compare_served(step: Step, record: Record, subject: str, here: Any, there: Any, **edits: Any) -> Changed:
    """An export of unknown age may bring a label or a withdrawal for the first time, and undoes none."""
    changed = _compare(step, record, subject, here, there, **edits)
    in_doubt = step.progress.age is Age.UNKNOWN and changed is Changed.AT_SOURCE
    return Changed.BOTH if in_doubt and trail(record.entry).filter(**edits).exists() else changed


def _is_trusted(step: Step) -> bool:
    """Whether it says how things stand at the source. An old export may agree with a change made here."""
    return step.progress.age is Age.CURRENT or step.options.overwrite


def _yields(step: Step, changed: Changed) -> bool:
    """Whether the source's value is the one to hold."""
    return changed is not Changed.HERE and (changed is not Changed.BOTH or step.options.overwrite)


def _keep(step: Step, changed: Changed, what: str) -> None:
    if changed is Changed.HERE:
        step.notes.append(f"{what}, as changed here.")
    elif step.progress.age is not Age.CURRENT:
        step.warn(f"{what}, because {step.progress.age.value}.", OVERWRITE)
    else:
        step.warn(f"{what} as changed here, in conflict with the source.", OVERWRITE)


@contextmanager
def _or_warn(step: Step, what: str) -> Iterator[None]:
    try:
        yield
    except ImprintError as error:
        step.warn(f"{what}: {error}", ACCEPT_BREAKING if error.code == ErrorCode.BREAKING_CHANGE else "")
