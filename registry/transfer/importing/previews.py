"""A dry run gives a token. An import that sends it back stops at any entry that has changed since."""

import re
import secrets
from collections.abc import Iterable

from imprint_client.errors import Conflict, ErrorCode, Invalid
from registry.catalog.access import Access
from registry.catalog.entries import find_entry
from registry.events.models import AuditRecord
from registry.transfer.importing.baselines import Baseline, trail
from registry.transfer.naming import abridged

# Where the audit trail ended, and what tells this preview from another of the same moment.
_TOKEN = re.compile(r"([0-9]{1,18})-[0-9a-f]{8}")
_APPLIED = "preview"


def new_preview() -> str:
    position = AuditRecord.objects.order_by("-pk").values_list("pk", flat=True).first()
    return f"{position or 0}-{secrets.token_hex(4)}"


class Preview:
    def __init__(self, access: Access, token: str) -> None:
        if not (match := _TOKEN.fullmatch(token)):
            message = "preview must be as a dry run gave it."
            raise Invalid(ErrorCode.INVALID_REQUEST, message, {"field": "preview"})
        self.access, self.token, self.position = access, token, int(match[1])

    def require_fresh(self, names: Iterable[str]) -> None:
        if stale := sorted(name for name in set(names) if self._has_changed(name)):
            message = f"Since the preview, someone has changed {abridged(stale, 5)}."
            raise Conflict(ErrorCode.STALE_PREVIEW, message, {"entries": stale[:100]})

    def applied_to(self, names: Iterable[str]) -> None:
        """Call before the transaction that changed these entries ends, so that it does not outdate itself."""
        for name in names:
            if entry := find_entry(self.access, name):
                Baseline(entry).put(_APPLIED, self.token)

    def _has_changed(self, name: str) -> bool:
        if not (entry := find_entry(self.access, name)):
            return False
        applied = Baseline(entry).get(_APPLIED)
        since = applied.position if applied and applied.value == self.token else self.position
        return trail(entry).filter(pk__gt=since).exists()
