"""What a reader has to say about one file, kept short however large the file is."""

from collections import defaultdict

from imprint_core.tables import shorten
from registry.transfer.naming import abridged

_MOST_SENTENCES = 20
_MOST_NAMES = 8
_LONGEST = 4000


class Remarks:
    def __init__(self) -> None:
        self._sentences: dict[str, None] = {}
        self._names: dict[str, dict[str, None]] = defaultdict(dict)

    def add(self, *sentences: str) -> None:
        self._sentences |= dict.fromkeys(filter(None, sentences))

    def name(self, heading: str, *names: str) -> None:
        """Names under the same heading share one sentence."""
        for name in names:
            self._names[heading][shorten(name)] = None

    def __str__(self) -> str:
        lists = [f"{head}: {abridged(sorted(names), _MOST_NAMES)}." for head, names in self._names.items()]
        return " ".join([*list(self._sentences)[:_MOST_SENTENCES], *lists])[:_LONGEST]
