"""SQL for the lookup with which every call with a key begins."""

from registry.accounts.models import ApiKey
from registry.database import sql

_KEY = f"SELECT {sql.columns(ApiKey, 'k')} FROM accounts_apikey k WHERE k.digest = %s"


def find_key(digest: str) -> ApiKey | None:
    found = sql.rows(_KEY, digest)
    return sql.load(ApiKey, found[0]) if found else None
