"""A worker's bounded cache of responses, each kept until a change touches one of its topics."""

import time
from collections import OrderedDict
from dataclasses import dataclass

from registry.catalog import usage
from registry.responses import Reuse

MAX_BYTES = 32 * 2**20
# What a response costs besides its body: headers, its key, and its places in the indexes.
OVERHEAD = 2000
MAX_REMEMBERED_TOPICS = 10_000

# Path, query and Authorization header.
CacheKey = tuple[str, str, str | None]


@dataclass(slots=True, eq=False)
class CachedResponse:
    headers: list[tuple[str, str]]
    body: bytes
    etag: str
    reuse: Reuse
    size: int = 0
    hits: int = 0
    last_hit: float = 0


class ResponseCache:
    def __init__(self) -> None:
        self.responses: OrderedDict[CacheKey, CachedResponse] = OrderedDict()
        self.size = 0
        # Counts batches of changes. A request notes it before its view runs.
        self.clock = 0
        self._hit: list[CachedResponse] = []
        self._by_topic: dict[str, set[CacheKey]] = {}
        self._changed_at: dict[str, int] = {}
        self._all_changed_at = 0

    def get(self, key: CacheKey) -> CachedResponse | None:
        """Counts a hit. Call it only after catching up with the journal."""
        cached, now = self.responses.get(key), time.time()
        if cached is None or now >= cached.reuse.until:
            return None
        if not cached.hits:
            self._hit.append(cached)
            self.responses.move_to_end(key)
        cached.hits += 1
        cached.last_hit = now
        return cached

    def store(self, key: CacheKey, cached: CachedResponse, started: int) -> None:
        """Keeps a response, unless a change that it may have missed was handled while it was computed."""
        topics = cached.reuse.topics
        if started < max(self._all_changed_at, *(self._changed_at.get(topic, 0) for topic in topics)):
            return
        self._drop(key)
        cached.size = len(cached.body) + sum(len(part or "") for part in key) + OVERHEAD
        self.responses[key] = cached
        self.size += cached.size
        for topic in topics:
            self._by_topic.setdefault(topic, set()).add(key)
        while self.size > MAX_BYTES:
            self._drop(next(iter(self.responses)))

    def outdate(self, topics: set[str] | None) -> None:
        self.clock += 1
        if topics is None or len(self._changed_at) > MAX_REMEMBERED_TOPICS:
            self._changed_at.clear()
            self._all_changed_at = self.clock
        for topic in list(self._by_topic) if topics is None else topics:
            self._changed_at[topic] = self.clock
            for key in list(self._by_topic.get(topic, ())):
                self._drop(key)

    def tally(self) -> int:
        """Hands the hits since the last call to the usage count, and returns their number."""
        total = 0
        for cached in self._hit:
            usage.count(cached.reuse.use, cached.hits, cached.last_hit)
            if cached.reuse.key_id:
                usage.note_key(cached.reuse.key_id)
            total += cached.hits
            cached.hits = 0
        self._hit.clear()
        return total

    def _drop(self, key: CacheKey) -> None:
        if cached := self.responses.pop(key, None):
            self.size -= cached.size
            for topic in cached.reuse.topics:
                self._by_topic[topic].discard(key)
                if not self._by_topic[topic]:
                    del self._by_topic[topic]
