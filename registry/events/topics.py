"""Names for what a change touches. An answer is kept until one of its topics comes up in the journal."""

ENTRY = "entry:"
REGISTRY = "registry:"


def entry(registry_slug: str, name: str) -> str:
    """An entry's versions, labels, withdrawals, aliases or tags."""
    return f"{ENTRY}{registry_slug}/{name}"


def registry(slug: str) -> str:
    """Whether a registry exists, and whether it is public."""
    return f"{REGISTRY}{slug}"


def key(key_id: int) -> str:
    return f"key:{key_id}"


def people(organization_id: int) -> str:
    """What an organization's people may read."""
    return f"people:{organization_id}"
