from registry.catalog.includes import includers, includes_of  # noqa: F401
