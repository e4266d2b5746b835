from typing import Any

from imprint_client.canonical import canonical_bytes, fingerprint
from imprint_client.errors import Conflict, ErrorCode
from registry.catalog.models import Version
from registry.database.batches import in_batches
from registry.database.command import DatabaseCommand


class Command(DatabaseCommand):
    help = "Recomputes every version's fingerprint, and exits 1 if any differs. Example: verify"

    def run(self, **options: Any) -> dict[str, Any]:
        total, damaged = 0, []
        for version in in_batches(Version.objects.only("canonical", "content_hash"), size=50):
            total += 1
            if not _intact(version):
                damaged.append(version.ref)
        if damaged:
            message = f"{len(damaged)} of {total} versions differ from their fingerprints. Restore a backup."
            raise Conflict(ErrorCode.FINGERPRINT_MISMATCH, message, {"versions": damaged})
        return {"verified": total}


def _intact(version: Version) -> bool:
    stored = version.canonical.encode()
    return fingerprint(stored) == version.content_hash and canonical_bytes(version.content) == stored
