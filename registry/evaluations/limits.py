"""How many examples an entry keeps and how large each may be, and refusals that say which one is meant."""

from collections.abc import Iterator
from contextlib import contextmanager

from imprint_client.canonical import canonical_bytes
from imprint_client.errors import ErrorCode, Invalid, TooLarge
from registry.evaluations.models import Example

MAX_EXAMPLES = 5000
MAX_EXAMPLE_BYTES = 256 * 1024


def refuse_too_many(count: int) -> None:
    if count > MAX_EXAMPLES:
        message = f"An entry keeps at most {MAX_EXAMPLES:,} examples; this would make {count:,}."
        raise TooLarge(ErrorCode.TOO_LARGE, message)


def refuse_too_large(example: Example) -> None:
    size = len(canonical_bytes(example.inputs)) + len((example.expected + example.checks_text).encode())
    if size > MAX_EXAMPLE_BYTES:
        message = f"An example is at most {MAX_EXAMPLE_BYTES // 1024} KiB, with what it expects."
        raise TooLarge(ErrorCode.TOO_LARGE, message)


@contextmanager
def errors_at(place: str) -> Iterator[None]:
    """Adds the case's place to the message of a refusal."""
    try:
        yield
    except (Invalid, TooLarge) as error:
        if not place:
            raise
        raise error.reworded(f"{place}: {error.message}", place=place) from None
