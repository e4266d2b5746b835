"""An Idempotency-Key, or a reported id, stands for one request for good.

The log says what each was used for. Where it has no record, after a failure or pruning, a `Receipt` does.
"""

import hashlib
from collections.abc import Collection
from typing import Any, NamedTuple

from imprint_client.canonical import canonical_bytes
from imprint_client.errors import Conflict, ErrorCode, Invalid
from registry.decisions import queries
from registry.decisions.log import Records, answer_json
from registry.decisions.models import Receipt, Record

MAX_KEY = 255


class Key(NamedTuple):
    """An Idempotency-Key and its request, as the fields of a record."""

    retry_key: str
    request_digest: str


def digest(value: Any) -> str:
    return hashlib.sha256(canonical_bytes(value)).hexdigest()


def parse_key(header: str, request: Any) -> Key:
    if not 0 < len(header) <= MAX_KEY:
        raise Invalid(ErrorCode.INVALID_REQUEST, f"An Idempotency-Key has 1 to {MAX_KEY} characters.")
    # The key salts the digest and is itself not kept, so the log gives no way to guess at inputs.
    return Key(digest(header), digest([header, request]))


def first_answer(organization_id: int, key: Key) -> dict[str, Any] | None:
    """None if the key is new, or its calls have all failed."""
    request_digest, answered = queries.key_use(organization_id, key.retry_key) or (key.request_digest, False)
    if request_digest != key.request_digest:
        raise Conflict(ErrorCode.IDEMPOTENCY_CONFLICT, "This Idempotency-Key was used for another request.")
    if not answered:
        return None
    # The partial index of keys is used only by a query that repeats its condition.
    keyed = Record.objects.filter(organization_id=organization_id, retry_key__gt="", retry_key=key.retry_key)
    if record := keyed.select_related("version__entry__registry").first():
        return answer_json(record, record.version)
    message = "This Idempotency-Key was answered, and the log has since been pruned. Send a new key."
    raise Conflict(ErrorCode.DECISION_PRUNED, message)


def reported_before(records: Collection[Record]) -> dict[tuple[int, str], str]:
    """For those whose id is known: the digest of what was reported, by organization and id."""
    known: dict[tuple[int, str], str] = {}
    for organization in {record.organization_id for record in records}:
        ids = {_id_name(r.public_id): r.public_id for r in records if r.organization_id == organization}
        # The log first, so that a record that is being pruned is found in one place or the other.
        logged = Record.objects.filter(organization_id=organization, public_id__in=ids.values())
        for public_id, request in logged.values_list("public_id", "request_digest"):
            known[organization, public_id] = request
        for receipt in Receipt.objects.filter(organization_id=organization, name__in=ids):
            known[organization, ids[receipt.name]] = receipt.request_digest
    return known


def keep_failed(organization_id: int, key: Key) -> None:
    """Ties the key to its request and holds no answer, so that a retry asks the provider again."""
    receipt = Receipt(organization_id=organization_id, name=key.retry_key, request_digest=key.request_digest)
    Receipt.objects.bulk_create([receipt], ignore_conflicts=True)


def keep_pruned(records: Records) -> None:
    """Call in the transaction that deletes the records."""
    keyed = records.exclude(request_digest="")
    used = keyed.values_list("organization", "public_id", "retry_key", "request_digest")
    receipts = [
        Receipt(organization_id=owner, name=key or _id_name(public_id), request_digest=request, answered=True)
        for owner, public_id, key, request in used
    ]
    unique, updated = ["organization", "name"], ["request_digest", "answered"]
    Receipt.objects.bulk_create(receipts, update_conflicts=True, unique_fields=unique, update_fields=updated)


def _id_name(public_id: str) -> str:
    """The digest of a list, so that it cannot equal a key's, which is that of a string."""
    return digest([public_id])
