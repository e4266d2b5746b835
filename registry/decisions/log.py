"""Reading the decision log: who sees which records, filters, pages and export."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Min, Q, QuerySet

from imprint_client.errors import ErrorCode, Invalid, NotFound
from imprint_client.references import parse_number, parse_selector, split_reference
from imprint_core.csv_export import csv_lines
from imprint_core.providers.answers import typed_outcome
from registry.accounts.actors import Actor, OrgPermission, access_organization
from registry.accounts.models import Organization
from registry.catalog.access import Access, RegistryPermission, access_registry, registries_for
from registry.catalog.entries import get_entry
from registry.catalog.models import Entry, Registry, Version
from registry.catalog.resolving import resolve_in
from registry.decisions import clock
from registry.decisions.models import FAILED, Record, Tally

Records = QuerySet[Record]

EXPORT_BATCH = 500
CSV_COLUMNS = (
    *("id", "time", "schema.ref", "schema.version", "schema.contentHash", "schema.requested", "kind"),
    *("decision", "failure", "confidence", "score", "probabilities", "provider", "model", "latencyMs"),
    *("source", "caller", "inputs"),
)


class Filters(NamedTuple):
    version: str | None = None
    decision: str | None = None
    # Decisions to leave out.
    without: Sequence[str] | None = None
    failed: bool | None = None
    since: datetime | None = None
    until: datetime | None = None


def observing_organization(access: Access) -> int:
    """The organization whose records the actor sees in this registry: its owner, or else a guest."""
    if guest := guest_organization(access):
        return guest.pk
    access.require(RegistryPermission.OBSERVE)
    return access.registry.organization_id


def may_observe(access: Access) -> bool:
    return access.allows(RegistryPermission.OBSERVE) or guest_organization(access) is not None


def guest_organization(access: Access) -> Organization | None:
    """The actor's organization, if they are its admin and the registry is another's public one."""
    own, registry = access.actor.organization, access.registry
    if not own or own.pk == registry.organization_id or not registry.public:
        return None
    is_guest = not access.allows(RegistryPermission.OBSERVE)
    return own if is_guest and access.actor.may(OrgPermission.ADMINISTER, own.pk) else None


def search(actor: Actor, schema: str | None, filters: Filters, organization: str | None = None) -> Records:
    """`schema` is a reference or a registry's slug. Without one, all that the actor may see."""
    if not schema:
        return _narrow(_visible(actor, organization), filters)
    if "/" not in schema:
        return in_registry(access_registry(actor, schema), None, filters)
    parts = split_reference(schema)
    access = access_registry(actor, parts.registry, RegistryPermission.READ, parts.organization)
    return in_registry(access, parts.name, filters, parts.selector)


def in_registry(access: Access, name: str | None, filters: Filters, selector: str | None = None) -> Records:
    records = Record.objects.filter(organization_id=observing_organization(access))
    if not name:
        return _narrow(records.filter(registry=access.registry), filters)
    entry = get_entry(access, name)
    chosen = [_versions(access, entry, each) for each in (selector, filters.version) if each is not None]
    records = records.filter(version__in=set.intersection(*chosen)) if chosen else records.filter(entry=entry)
    return _narrow(records, filters._replace(version=None))


def _visible(actor: Actor, slug: str | None) -> Records:
    needed = OrgPermission.ADMIT_RUNS if actor.key else OrgPermission.SEE
    organization = access_organization(actor, needed, slug)
    records = Record.objects.filter(organization=organization)
    observed = registries_for(actor, RegistryPermission.OBSERVE).filter(organization=organization)
    if not actor.may(OrgPermission.ADMINISTER, organization.pk):
        return records.filter(registry__in=list(observed.values_list("pk", flat=True)))
    # Admins also see what was decided with other organizations' public schemas.
    hidden = organization.registries.exclude(pk__in=observed)
    return records.exclude(registry__in=list(hidden.values_list("pk", flat=True)))


def _versions(access: Access, entry: Entry, selector: str) -> set[int]:
    """A range selects every version in it, withdrawn or not. Anything else selects the one that it names."""
    wanted = parse_selector(selector)
    if wanted.kind not in ("range", "exact"):
        return {resolve_in(access, entry.name, selector).version.pk}
    numbers = entry.versions.values_list("pk", "number")
    if wanted.kind == "exact":
        numbers = numbers.filter(number=wanted.text)
    return {pk for pk, number in numbers if wanted.matches(parse_number(number))}


def _narrow(records: Records, filters: Filters) -> Records:
    if filters.version:
        wanted = parse_selector(filters.version)
        if wanted.kind != "exact":
            message = "Give a whole version number. A range or a label needs a schema's name too."
            raise Invalid(ErrorCode.INVALID_REFERENCE, message)
        records = records.filter(version__number=wanted.text)
    if filters.decision:
        # Pages show true and false as Yes and No, so people ask for them by those words.
        answer = {"yes": "true", "no": "false"}.get(filters.decision.strip().lower())
        named = Q(outcome=filters.decision)
        records = records.filter(named | Q(kind="yes_no", outcome=answer) if answer else named)
    elif filters.without:
        records = records.exclude(outcome__in=filters.without)
    if filters.failed is not None:
        records = records.filter(outcome=FAILED) if filters.failed else records.exclude(outcome=FAILED)
    if filters.since:
        records = records.filter(time__gte=clock.bound(filters.since))
    if filters.until:
        records = records.filter(time__lt=clock.bound(filters.until))
    return records


def pruned_before(access: Access, entry: Entry) -> datetime | None:
    """The end of the last day that statistics count and the log has no records of, if there is one."""
    scope = {"entry": entry, "organization_id": observing_organization(access)}
    oldest = Record.objects.filter(**scope).aggregate(time=Min("time", default=clock.now()))["time"]
    days = Tally.objects.filter(**scope, span=clock.DAY, start__lt=clock.floor(oldest, clock.DAY))
    last = days.order_by("-start").values_list("start", flat=True).first()
    return None if last is None else clock.moment(last + clock.DAY)


def page(records: Records, cursor: str | None, limit: int) -> tuple[list[dict[str, Any]], str | None]:
    """Newest first, with the cursor of the page after."""
    if cursor:
        last = re.fullmatch(r"([0-9]{1,15})-([0-9]{1,18})", cursor)
        if not last:
            raise Invalid(ErrorCode.INVALID_CURSOR, "That is not a cursor of this list.")
        records = records.filter(time__lte=last[1]).exclude(time=last[1], pk__gte=last[2])
    found = list(records.order_by("-time", "-pk")[: limit + 1])
    shown = found[:limit]
    versions = schemas_of(shown)
    following = f"{shown[-1].time}-{shown[-1].pk}" if len(found) > limit else None
    return [record_json(record, versions[record.version_id]) for record in shown], following


def find_record(access: Access, entry: Entry, public_id: str) -> Record:
    found = Record.objects.filter(organization_id=observing_organization(access), public_id=public_id).first()
    if found is None or found.entry_id != entry.pk:
        raise NotFound(ErrorCode.DECISION_NOT_FOUND, f"The log of {entry.ref} has no such decision.")
    return found


def export(records: Records, form: str) -> Iterator[str]:
    """Lines of CSV or JSON Lines. Each batch is a query of its own, so a slow download holds no snapshot."""
    if form == "jsonl":
        return (json.dumps(record, ensure_ascii=False) + "\n" for record in _every(records))
    flat = (record | {f"schema.{k}": v for k, v in record["schema"].items()} for record in _every(records))
    return csv_lines(CSV_COLUMNS, ([record.get(column) for column in CSV_COLUMNS] for record in flat))


def _every(records: Records) -> Iterator[dict[str, Any]]:
    cursor: str | None = ""
    while cursor is not None:
        found, cursor = page(records, cursor, EXPORT_BATCH)
        yield from found


def schemas_of(records: Iterable[Record]) -> dict[int, Version]:
    versions = Version.objects.filter(pk__in={record.version_id for record in records})
    return {each.pk: each for each in versions.select_related("entry__registry").defer("canonical", "typed")}


def kept_since(registry: Registry) -> int | None:
    """The time from which inputs are still kept, or None if none are."""
    return clock.now() - registry.keep_inputs_days * clock.DAY if registry.keep_inputs_days else None


def kept_inputs(record: Record, registry: Registry) -> dict[str, Any] | None:
    """None once they have expired, even if they are not erased yet."""
    since = kept_since(registry) if record.inputs else None
    return json.loads(record.inputs) if since is not None and record.time >= since else None


def answer_json(record: Record, version: Version) -> dict[str, Any]:
    schema = {"ref": version.ref, "version": version.number, "contentHash": version.content_hash}
    return {
        "id": record.public_id,
        "kind": record.kind,
        "decision": None if record.outcome == FAILED else typed_outcome(record.kind, record.outcome),
        **({"score": record.score} if record.kind == "score" else {}),
        "probabilities": json.loads(record.probabilities) if record.probabilities else None,
        "confidence": record.confidence,
        "schema": schema | {"requested": record.requested},
        "provider": record.provider or None,
        "model": record.model or None,
        "latencyMs": record.latency_ms,
        "time": clock.iso(record.time),
    }


def record_json(record: Record, version: Version) -> dict[str, Any]:
    return answer_json(record, version) | {
        "failure": record.failure or None,
        "source": "decided" if record.provider else "reported",
        "caller": record.caller,
        "inputs": kept_inputs(record, version.entry.registry),
    }
