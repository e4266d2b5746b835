"""From a reference and inputs to a logged decision."""

import json
import time
from dataclasses import dataclass
from typing import Any

from imprint_client.errors import Conflict, ErrorCode, Invalid
from imprint_client.references import split_reference
from imprint_core import providers
from imprint_core.content.inputs import check_inputs
from imprint_core.providers.answers import Answer, outcome_text
from registry.accounts.actors import Actor
from registry.catalog import usage
from registry.catalog.access import Access, RegistryPermission, access_registry
from registry.catalog.models import Entry, EntryType, Version
from registry.catalog.resolving import resolve_in
from registry.database import sql
from registry.database.threads import in_thread
from registry.decisions import receipts, recording
from registry.decisions.choosing import choose_provider
from registry.decisions.log import answer_json, schemas_of
from registry.decisions.models import Record
from registry.decisions.receipts import digest

MAX_RETRY_KEY = 255

_BY_RETRY_KEY = f"""
    SELECT {sql.columns(Record, "r")} FROM decisions_record r
    WHERE r.organization_id = %s AND r.retry_key = %s AND r.retry_key > ''"""


@dataclass
class Call:
    """A request that has passed every check, and only waits for its provider."""

    version: Version
    inputs: dict[str, Any]
    provider: providers.Provider
    organization_id: int
    # What the record holds whatever the provider says.
    fields: dict[str, Any]
    retry: dict[str, str]


def calling_organization(access: Access) -> int:
    key = access.actor.key
    return key.organization_id if key else access.registry.organization_id


def require_schema(entry: Entry) -> None:
    if entry.type != EntryType.DECISION:
        raise Invalid(ErrorCode.NOT_A_DECISION, f"{entry.ref} is a prompt, not a decision schema.")


def prepare(
    actor: Actor, reference: str, inputs: Any, provider: str | None = None, retry_key: str | None = None
) -> Call | dict[str, Any]:
    """Makes every check that needs no model. A retry gets the first answer in place of a call."""
    parts = split_reference(reference)
    access = access_registry(actor, parts.registry, RegistryPermission.DECIDE, parts.organization)
    organization_id = calling_organization(access)
    retry = _retry_fields(retry_key, [reference, inputs, provider])
    if retry and (first := _first_answer(organization_id, retry)):
        return first
    resolved = resolve_in(access, parts.name, parts.selector)
    version = resolved.version
    require_schema(version.entry)
    inputs = check_inputs(version.content, inputs)
    chosen = choose_provider(access.registry, organization_id, provider)
    providers.check_decides(chosen, version.content["kind"])
    usage.count(usage.use_of(resolved))
    fields = {"requested": reference.strip(), "caller": actor.name, "provider": chosen.name}
    if access.registry.keep_inputs_days and access.registry.organization_id == organization_id:
        fields["inputs"] = json.dumps(inputs, ensure_ascii=False)
    return Call(version, inputs, chosen, organization_id, fields, retry)


async def decide(call: Call) -> dict[str, Any]:
    """Asks the provider. The answer or the failure is in the log before this returns or raises."""
    started = time.perf_counter()

    async def log(**fields: Any) -> Record:
        latency = round((time.perf_counter() - started) * 1000)
        record = recording.new_record(
            call.organization_id, call.version, latency_ms=latency, **call.fields, **fields
        )
        await recording.commit(record)
        return record

    try:
        answer = await providers.decide(call.provider, call.version.content, call.inputs)
    except providers.ProviderFailure as failure:
        if call.retry:
            # The key is tied to this request and holds no answer, so that a retry asks again.
            await in_thread(receipts.keep_failed, call.organization_id, call.retry)
        logged = answer_json(await log(failure=failure.code), call.version)
        failure.detail |= {"id": logged["id"], "schema": logged["schema"]}
        raise
    record = await log(**_answer_fields(answer), **call.retry)
    if record.pk is None:
        # A request with the same key overtook this one.
        first = await in_thread(_first_answer, call.organization_id, call.retry)
        assert first
        return first
    return answer_json(record, call.version)


def _answer_fields(answer: Answer) -> dict[str, Any]:
    return {
        "outcome": outcome_text(answer.decision),
        "probabilities": json.dumps(answer.probabilities, ensure_ascii=False) if answer.probabilities else "",
        "confidence": answer.confidence,
        "score": answer.score,
        "model": answer.model or "",
    }


def _retry_fields(key: str | None, request: Any) -> dict[str, str]:
    if key is None:
        return {}
    if not 0 < len(key) <= MAX_RETRY_KEY:
        raise Invalid(ErrorCode.INVALID_REQUEST, f"An Idempotency-Key has 1 to {MAX_RETRY_KEY} characters.")
    # The key salts the digest and is itself not kept, so the log gives no way to guess at inputs.
    return {"retry_key": digest(key), "request_digest": digest([key, request])}


def _first_answer(organization_id: int, retry: dict[str, str]) -> dict[str, Any] | None:
    found = sql.rows(_BY_RETRY_KEY, organization_id, retry["retry_key"])
    first = sql.load(Record, found[0]) if found else receipts.of_key(organization_id, retry["retry_key"])
    if first and first.request_digest != retry["request_digest"]:
        raise Conflict(ErrorCode.IDEMPOTENCY_CONFLICT, "This Idempotency-Key was used for another request.")
    if isinstance(first, Record):
        return answer_json(first, schemas_of([first])[first.version_id])
    if first and first.answered:
        message = "This Idempotency-Key was answered, and the log has since been pruned. Send a new key."
        raise Conflict(ErrorCode.DECISION_PRUNED, message)
    return None
