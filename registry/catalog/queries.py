"""SQL for resolving, publishing and counting usage, where an ORM query costs more to build than to run."""

from registry.catalog.models import Registry
from registry.database import sql

_REGISTRIES = f"SELECT {sql.columns(Registry, 'r')} FROM catalog_registry r"


def find_registry(slug: str) -> Registry | None:
    found = sql.rows(f"{_REGISTRIES} WHERE slug = %s", slug)
    return sql.load(Registry, found[0]) if found else None


def own_or_public_registries(organization_id: int) -> list[Registry]:
    found = sql.rows(f"{_REGISTRIES} WHERE organization_id = %s OR visibility = 'public'", organization_id)
    return [sql.load(Registry, row) for row in found]
