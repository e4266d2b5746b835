"""A preview is of one moment. An import that names it applies nothing to an entry that has changed since."""

import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass

from imprint_client.errors import Conflict, ErrorCode, Invalid
from registry.accounts.models import AuditRecord
from registry.catalog.access import Access
from registry.catalog.entries import find_entry
from registry.transfer.records import Record, trail

# Where the audit trail ended, and what tells this preview from another of the same moment.
_TOKEN = re.compile(r"([0-9]{1,18})-[0-9a-f]{8}")
_APPLIED = "preview"


def new_preview() -> str:
    position = AuditRecord.objects.order_by("-pk").values_list("pk", flat=True).first()
    return f"{position or 0}-{secrets.token_hex(4)}"


@dataclass
class Preview:
    access: Access
    token: str

    def __post_init__(self) -> None:
        if not (match := _TOKEN.fullmatch(self.token)):
            raise Invalid(
                ErrorCode.INVALID_REQUEST, "preview must be as a dry run gave it.", {"field": "preview"}
            )
        self.position = int(match[1])

    def require_fresh(self, names: Iterable[str]) -> None:
        if stale := sorted(name for name in set(names) if self._has_changed(name)):
            listed = ", ".join(stale[:5]) + (f" and {len(stale) - 5:,} more" if stale[5:] else "")
            message = f"Since the preview, someone has changed {listed}."
            raise Conflict(ErrorCode.STALE_PREVIEW, message, {"entries": stale[:100]})

    def applied_to(self, names: Iterable[str]) -> None:
        """Call before the transaction that changed these entries ends, so that it does not outdate itself."""
        for name in names:
            if entry := find_entry(self.access, name):
                Record(entry).put(_APPLIED, self.token)

    def _has_changed(self, name: str) -> bool:
        entry = find_entry(self.access, name)
        if entry is None:
            return False
        applied = Record(entry).get(_APPLIED)
        since = applied.position if applied and applied.value == self.token else self.position
        return trail(entry).filter(pk__gt=since).exists()
