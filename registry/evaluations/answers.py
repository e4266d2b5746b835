"""Keeps providers' answers for an entry's examples, so that the same request is not paid for twice."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

import msgspec

from imprint_core.evaluation.calls import Answer
from registry.database.threads import in_thread
from registry.evaluations.models import Example, StoredAnswer, as_text

# The model behind a name changes now and then, so an answer does not stand for it for long.
REUSED_FOR = timedelta(days=14)

Unsaved = dict[tuple[int, str], Answer]


@dataclass
class ExampleAnswers:
    """The store of one example in one run. A logged decision has none: its inputs may expire."""

    example_id: int | None
    since: datetime
    # The whole run's, which saves them together with its results.
    unsaved: Unsaved = field(default_factory=dict)

    async def get(self, key: str) -> Answer | None:
        if self.example_id is None:
            return None
        return self.unsaved.get((self.example_id, key)) or await in_thread(self._read, self.example_id, key)

    def put(self, key: str, answer: Answer) -> None:
        if self.example_id is not None:
            self.unsaved[self.example_id, key] = answer

    def _read(self, example_id: int, key: str) -> Answer | None:
        stored = StoredAnswer.objects.filter(example=example_id, key=key, created_at__gte=self.since)
        texts = stored.values_list("text", flat=True)
        return next((msgspec.json.decode(text, type=Answer) for text in texts), None)


def save_answers(answers: Unsaved) -> None:
    kept = set(Example.objects.filter(pk__in={pk for pk, _ in answers}).values_list("pk", flat=True))
    StoredAnswer.objects.bulk_create(
        # In one order, so that two runs which save the same answers cannot deadlock.
        [
            StoredAnswer(example_id=pk, key=key, text=as_text(answers[pk, key]))
            for pk, key in sorted(answers)
            if pk in kept
        ],
        batch_size=200,
        update_conflicts=True,
        unique_fields=["example", "key"],
        update_fields=["text", "created_at"],
    )
