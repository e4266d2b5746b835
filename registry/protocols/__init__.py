"""The rules of other tools' prompt APIs, on top of the catalog. Their views are in `registry.api`."""
