"""Decisions that a gateway made with its own model, and reports afterwards."""

from typing import Any, cast

from django.db import transaction

from imprint_client.errors import Conflict, ErrorCode, ImprintError, Invalid
from imprint_core.content.models import DecisionSchema
from imprint_core.providers.answers import outcome_text, typed_outcome
from registry.accounts.actors import Actor
from registry.catalog.access import RegistryPermission
from registry.catalog.resolving import Resolved, resolve
from registry.decisions import clock, idempotency, recording
from registry.decisions.deciding import calling_organization, require_schema
from registry.decisions.models import Record

MAX_REPORTS = 1000
# How far a gateway's clock may run ahead of ours.
CLOCK_SKEW_MINUTES = 5


def report(actor: Actor, decisions: list[dict[str, Any]]) -> dict[str, int]:
    """Logs all of them or none. One that was logged before counts once, even if it was pruned."""
    resolved: dict[str, Resolved] = {}
    records = []
    for place, decision in enumerate(decisions):
        reference = decision["schema"]["ref"]
        try:
            if reference not in resolved:
                resolved[reference] = resolve(actor, reference, RegistryPermission.DECIDE)
            records.append(_record(resolved[reference], decision))
        except ImprintError as error:
            if error.status == 403:
                raise
            raise _at(place, error) from None
    with transaction.atomic():
        known = idempotency.reported_before(records)
        recording.append(each for each in records if (each.organization_id, each.public_id) not in known)
        repeated = {place: record for place, record in enumerate(records) if record.pk is None}
        # Read again, because an id may be repeated within this report, or in one that has just committed.
        known = idempotency.reported_before(repeated.values())
        for place, record in repeated.items():
            if known.get((record.organization_id, record.public_id)) != record.request_digest:
                message = f"The id {record.public_id} was used for another decision."
                raise _at(place, Conflict(ErrorCode.IDEMPOTENCY_CONFLICT, message))
    return {"accepted": len(records) - len(repeated), "duplicates": len(repeated)}


def _record(resolved: Resolved, decision: dict[str, Any]) -> Record:
    version, schema, value = resolved.version, decision["schema"], decision["decision"]
    require_schema(version.entry)
    if schema["contentHash"] != version.content_hash:
        message = f"{version.ref} has another contentHash. Report the exact ref and hash that were resolved."
        raise Invalid(ErrorCode.CONTENT_MISMATCH, message)
    parsed = cast(DecisionSchema, version.parsed)
    allowed = [typed_outcome(parsed.kind, outcome) for outcome in parsed.outcomes]
    if not isinstance(value, str | bool) or value not in allowed:
        message = f"{version.ref} does not allow that decision."
        raise Invalid(ErrorCode.INVALID_DECISION, message, {"allowed": allowed})
    given = {"time": clock.milliseconds(decision["time"])} if decision.get("time") else {}
    if given and not 0 <= given["time"] <= clock.now() + CLOCK_SKEW_MINUTES * 60_000:
        message = f"The time is before 1970, or over {CLOCK_SKEW_MINUTES} minutes ahead."
        raise Invalid(ErrorCode.INVALID_TIME, message)
    return recording.new_record(
        calling_organization(resolved.access),
        version,
        public_id=decision["id"],
        requested=schema.get("requested") or schema["ref"],
        outcome=outcome_text(value),
        confidence=decision.get("confidence"),
        model=decision.get("model") or "",
        latency_ms=decision.get("latencyMs"),
        caller=resolved.access.actor.name,
        request_digest=idempotency.digest([version.ref, value, given]),
        **given,
    )


def _at(place: int, error: ImprintError) -> ImprintError:
    path = f"decisions[{place}]"
    return error.reworded(f"{path}: {error.message} Nothing was logged.", path=path)
