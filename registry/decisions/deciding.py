"""Makes a decision: `prepare` checks the request on a thread, and `decide` awaits the provider."""

import json
import time
from typing import Any, NamedTuple, cast

from imprint_client.errors import ErrorCode, Invalid
from imprint_client.references import split_reference
from imprint_core import providers
from imprint_core.content.inputs import check_inputs
from imprint_core.content.models import DecisionSchema
from imprint_core.providers.answers import outcome_text
from registry.accounts.actors import Actor
from registry.catalog import usage
from registry.catalog.access import Access, RegistryPermission, access_registry
from registry.catalog.models import Entry, EntryType, Version
from registry.catalog.resolving import resolve_in
from registry.database.threads import in_thread
from registry.decisions import idempotency, recording
from registry.decisions.log import answer_json
from registry.decisions.models import Record
from registry.decisions.providers import choose_provider


class Call(NamedTuple):
    """A request that has passed every check, and only waits for its provider."""

    version: Version
    schema: DecisionSchema
    inputs: dict[str, Any]
    provider: providers.Provider
    organization_id: int
    # What the record holds whatever the provider says.
    fields: dict[str, Any]
    key: idempotency.Key | None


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
    key = None if retry_key is None else idempotency.parse_key(retry_key, [reference, inputs, provider])
    if key and (first := idempotency.first_answer(organization_id, key)):
        return first
    resolved = resolve_in(access, parts.name, parts.selector)
    version = resolved.version
    require_schema(version.entry)
    schema = cast(DecisionSchema, version.parsed)
    inputs = check_inputs(version.content, inputs)
    chosen = choose_provider(access.registry, organization_id, provider)
    providers.check_decides(chosen, schema.kind)
    usage.count(usage.use_of(resolved))
    fields = {"requested": reference.strip(), "caller": actor.name, "provider": chosen.name}
    if access.registry.keep_inputs_days and access.registry.organization_id == organization_id:
        fields["inputs"] = json.dumps(inputs, ensure_ascii=False)
    return Call(version, schema, inputs, chosen, organization_id, fields, key)


async def decide(call: Call) -> dict[str, Any]:
    """Asks the provider. The answer or the failure is in the log before this returns or raises."""
    started = time.perf_counter()

    async def log(**fields: Any) -> Record:
        fields |= {"latency_ms": round((time.perf_counter() - started) * 1000), **call.fields}
        record = recording.new_record(call.organization_id, call.version, **fields)
        await recording.commit(record)
        return record

    try:
        answer = await providers.decide(call.provider, call.schema, call.inputs)
    except providers.ProviderFailure as failure:
        if call.key:
            await in_thread(idempotency.keep_failed, call.organization_id, call.key)
        logged = answer_json(await log(failure=failure.code), call.version)
        failure.detail |= {"id": logged["id"], "schema": logged["schema"]}
        raise
    record = await log(
        outcome=outcome_text(answer.decision),
        probabilities=json.dumps(answer.probabilities, ensure_ascii=False) if answer.probabilities else "",
        confidence=answer.confidence,
        score=answer.score,
        model=answer.model or "",
        **(call.key._asdict() if call.key else {}),
    )
    # A record is left out of the log if a request with the same key has overtaken this one.
    if record.pk is None and call.key:
        first = await in_thread(idempotency.first_answer, call.organization_id, call.key)
        assert first
        return first
    return answer_json(record, call.version)
