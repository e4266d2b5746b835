"""A worker's bounded cache of answers, each kept until a change touches one of its topics."""

from collections import OrderedDict
from dataclasses import dataclass

from registry.catalog import usage
from registry.responses import Reuse

MAX_BYTES = 32 * 2**20
# What an answer costs besides its body: headers, its key, and its places in the indexes.
OVERHEAD = 2000
MAX_REMEMBERED_TOPICS = 10_000

# Path, query and Authorization header.
Question = tuple[str, str, str | None]


@dataclass(slots=True, eq=False)
class Answer:
    headers: list[tuple[str, str]]
    body: bytes
    etag: str
    reuse: Reuse
    size: int = 0
    hits: int = 0
    last_hit: float = 0


class AnswerCache:
    def __init__(self) -> None:
        self.answers: OrderedDict[Question, Answer] = OrderedDict()
        self.size = 0
        # Counts batches of changes. An answer notes it before it is computed.
        self.clock = 0
        self.hit: list[Answer] = []
        self._by_topic: dict[str, set[Question]] = {}
        self._changed_at: dict[str, int] = {}
        self._all_changed_at = 0

    def store(self, question: Question, answer: Answer, started: int) -> None:
        """Keeps an answer, unless a change that it may have missed was handled while it was computed."""
        topics = answer.reuse.topics
        if started < max(self._all_changed_at, *(self._changed_at.get(topic, 0) for topic in topics)):
            return
        self._drop(question)
        answer.size = len(answer.body) + sum(len(part or "") for part in question) + OVERHEAD
        self.answers[question] = answer
        self.size += answer.size
        for topic in topics:
            self._by_topic.setdefault(topic, set()).add(question)
        while self.size > MAX_BYTES:
            self._drop(next(iter(self.answers)))

    def outdate(self, topics: set[str] | None) -> None:
        self.clock += 1
        if topics is None or len(self._changed_at) > MAX_REMEMBERED_TOPICS:
            self._changed_at.clear()
            self._all_changed_at = self.clock
        for topic in list(self._by_topic) if topics is None else topics:
            self._changed_at[topic] = self.clock
            for question in list(self._by_topic.get(topic, ())):
                self._drop(question)

    def tally(self) -> int:
        """Hands the hits since the last call to the usage count, and returns their number."""
        total = 0
        for answer in self.hit:
            usage.count(answer.reuse.use, answer.hits, answer.last_hit)
            if answer.reuse.key_id:
                usage.note_key(answer.reuse.key_id)
            total += answer.hits
            answer.hits = 0
        self.hit.clear()
        return total

    def _drop(self, question: Question) -> None:
        if answer := self.answers.pop(question, None):
            self.size -= answer.size
            for topic in answer.reuse.topics:
                self._by_topic[topic].discard(question)
                if not self._by_topic[topic]:
                    del self._by_topic[topic]
