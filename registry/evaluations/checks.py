"""The checks that hold for all of an entry's examples, and the rules for any checks that are stored."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import UNSET

from imprint_client.errors import Conflict, ErrorCode, Invalid, TooLarge
from imprint_core import jsontext, providers
from imprint_core.evaluation.cases import MOST_RUBRICS, Checks
from imprint_core.models import ModelError, parse
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.entries import get_entry
from registry.catalog.models import Entry, EntryType
from registry.database.transactions import writing
from registry.decisions.providers import providers_for
from registry.evaluations.models import EntryChecks, as_text, digest_of
from registry.events.audit import Action

MAX_CHECKS_BYTES = 256 * 1024


def entry_checks(entry: Entry) -> Checks:
    return (EntryChecks.objects.filter(entry=entry).first() or EntryChecks()).checks


def checks_of(access: Access, name: str) -> Checks:
    access.require(RegistryPermission.EDIT)
    return entry_checks(get_entry(access, name, drafts=True))


def change_checks(access: Access, name: str, change: Callable[[Checks], Checks]) -> Checks:
    """`change` gets the checks as they are under the lock, so it undoes nobody's work unseen."""
    access.require(RegistryPermission.EDIT)
    with writing():
        entry = get_entry(access, name, drafts=True)
        before = entry_checks(entry)
        checks = change(before)
        if revision_of(checks) == revision_of(before):
            return before
        if entry.type == EntryType.DECISION and checks.output is not UNSET:
            message = "Each example says which decision it expects, so `output` cannot be set for all."
            raise Invalid(ErrorCode.INVALID_CHECKS, message)
        if len(as_text(checks).encode()) > MAX_CHECKS_BYTES:
            raise TooLarge(ErrorCode.TOO_LARGE, f"Checks are at most {MAX_CHECKS_BYTES // 1024} KiB.")
        refuse_unfit(access, entry, checks, before)
        stored = EntryChecks(entry=entry)
        stored.checks = checks
        stored.save()
        # As for examples, the trail holds none of the text.
        access.record(Action.CHECKS_CHANGED, entry.ref)
    return checks


def replace_checks(access: Access, name: str, checks: Checks, revision: str | None) -> Checks:
    """Checks that are there give way only to someone who names their revision."""

    def replace(now: Checks) -> Checks:
        unseen = revision != revision_of(now) if revision else not now.blank
        if unseen and revision_of(checks) != revision_of(now):
            cause = "The checks have changed since you read them" if revision else "This entry has checks"
            message = f"{cause}. Read them, and send their `revision` to replace them."
            raise Conflict(ErrorCode.CHECKS_CHANGED, message)
        return checks

    return change_checks(access, name, replace)


def revision_of(value: Any) -> str:
    return digest_of(value)[:16]


def read_checks(value: Any, path: str = "expect") -> Checks:
    """Checks from JSON. A refusal names each fault with its path."""
    try:
        return parse(Checks, value)
    except ModelError as error:
        faults = [fault._replace(steps=(path, *fault.steps)) for fault in error.faults]
        message = f"{ModelError(faults[:5])}."
        raise Invalid(
            ErrorCode.INVALID_CHECKS, message, {"errors": [fault.problem() for fault in faults]}
        ) from None


def refuse_unfit(access: Access, entry: Entry, checks: Checks, before: Checks | None = None) -> None:
    """A judge that is named in `before` may stay, so that a provider's removal blocks no other edit."""
    if checks.blank:
        return
    if faults := jsontext.faults(msgspec.to_builtins(checks)):
        raise Invalid(ErrorCode.INVALID_CHECKS, f"A check {faults[0]['message']}.")
    if entry.type == EntryType.DECISION and checks.calls is not UNSET:
        raise Invalid(ErrorCode.INVALID_CHECKS, "A decision calls no tools, so `calls` cannot be checked.")
    if len(checks.rubrics) > MOST_RUBRICS:
        raise Invalid(ErrorCode.INVALID_CHECKS, f"There can be at most {MOST_RUBRICS} rubrics.")
    named = {rubric.judge for rubric in checks.rubrics} - {""}
    named -= {rubric.judge for rubric in before.rubrics} if before else set()
    if named and (unknown := named.difference(listed := judges_for(access))):
        choice = f"Use one of: {', '.join(listed)}." if listed else "This server lists none."
        message = f"The judge '{min(unknown)[:60]}' is no provider that can judge. {choice}"
        raise Invalid(ErrorCode.INVALID_CHECKS, message)


def judges_for(access: Access) -> list[str]:
    """The providers that can grade a reply."""
    able = []
    for name, provider in providers_for(access.registry.organization).items():
        with suppress(Conflict):
            providers.check_chats(provider)
            able.append(name)
    return able
