"""Keeps providers' answers for an entry's examples, so that the same request is not paid for twice."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec

from imprint_core.evaluation.calls import Answer
from registry.database.threads import in_thread
from registry.evaluations.models import Example, StoredAnswer, as_text

# The model behind a name changes now and then, so an answer does not stand for it for long.
REUSED_FOR = timedelta(days=14)
LONG_ANSWER = 10_000

Unsaved = dict[tuple[int, str], Answer]


@dataclass
class ExampleAnswers:
    """The store of one example in one run. A logged decision has none: its inputs may expire."""

    example_id: int | None
    # Known beforehand, so that a new request waits for no query.
    keys: set[str]
    # The whole run's, which saves them together with its results.
    unsaved: Unsaved

    async def get(self, key: str) -> Answer | None:
        if self.example_id is None or key not in self.keys:
            return None
        return self.unsaved.get((self.example_id, key)) or await in_thread(_read, self.example_id, key)

    def put(self, key: str, answer: Answer) -> None:
        if self.example_id is not None:
            self.keys.add(key)
            self.unsaved[self.example_id, key] = answer


def stored_keys(example_ids: Iterable[int], since: datetime) -> defaultdict[int | None, set[str]]:
    keys: defaultdict[int | None, set[str]] = defaultdict(set)
    stored = StoredAnswer.objects.filter(example__in=example_ids, created_at__gte=since)
    for example_id, key in stored.values_list("example", "key"):
        keys[example_id].add(key)
    return keys


def _read(example_id: int, key: str) -> Answer | None:
    texts = StoredAnswer.objects.filter(example=example_id, key=key).values_list("text", flat=True)
    return next((msgspec.json.decode(text, type=Answer) for text in texts), None)


def save_answers(answers: Unsaved) -> None:
    kept = set(Example.objects.filter(pk__in={pk for pk, _ in answers}).values_list("pk", flat=True))
    # In one order, so that two runs which save the same answers cannot deadlock.
    rows = [
        StoredAnswer(example_id=pk, key=key, text=as_text(answers[pk, key]))
        for pk, key in sorted(answers)
        if pk in kept
    ]
    StoredAnswer.objects.bulk_create(
        rows,
        # SQLite's cache keeps the values of a statement, and each number of rows makes another statement.
        batch_size=1 if any(len(row.text) > LONG_ANSWER for row in rows) else 200,
        update_conflicts=True,
        unique_fields=["example", "key"],
        update_fields=["text", "created_at"],
    )
