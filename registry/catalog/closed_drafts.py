from registry.catalog.drafts import list_closed, list_discarded  # noqa: F401
