"""The change feed: which entries changed since a cursor, of those that the caller may read."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from registry.database.threads import in_thread
from registry.events import queries, topics
from registry.events.audit import Action
from registry.events.journal import journal

# A caller who is further behind than this is told to start afresh.
MAX_BEHIND = 5000


@dataclass
class Subscriber:
    """What a caller may hear of: the registries that it reads, and the topics of its own access."""

    readable: set[str]
    own: set[str]

    def entry_in(self, topic: str) -> str | None:
        entry = topic.removeprefix(topics.ENTRY)
        return entry if entry != topic and entry.partition("/")[0] in self.readable else None

    def may_concern(self, topic: str) -> bool:
        return topic in self.own or topic.startswith(topics.REGISTRY) or self.entry_in(topic) is not None


@dataclass
class Page:
    # Finds the subscriber afresh, because its access may change while it waits.
    identify: Callable[[], Subscriber]
    subscriber: Subscriber
    cursor: int
    # Each is `registry/name`.
    entries: list[str] = field(default_factory=list)
    # The caller's access may have changed, so nothing that it holds can be trusted.
    reset: bool = False

    @property
    def empty(self) -> bool:
        return not self.entries and not self.reset


def read(identify: Callable[[], Subscriber], after: int | None) -> Page:
    # The head comes first: access is then judged no earlier than any change that is reported.
    head = queries.last_position()
    page = Page(identify, identify(), head)
    if after is None or after == head:
        return page
    if not 0 < head - after <= MAX_BEHIND:
        page.reset = True
        return page
    entries = {}
    for topic, action in queries.topics_between(after, head):
        if entry := page.subscriber.entry_in(topic):
            entries[entry] = True
        elif topic in page.subscriber.own or action == Action.REGISTRY_CHANGED:
            page.reset = True
    page.entries = list(entries)
    return page


async def wait(page: Page, deadline: float) -> Page:
    """Waits, holding no thread, until the page has something or the loop's clock reaches the deadline."""
    while page.empty and (news := await journal.wait(page.cursor, page.subscriber.may_concern, deadline)):
        entries = [entry for topic in news.topics or () if (entry := page.subscriber.entry_in(topic))]
        if news.topics and len(entries) == len(news.topics):
            # Nobody's access changed, so a thousand waiters are answered without a query.
            return replace(page, cursor=news.position, entries=entries)
        page = await in_thread(read, page.identify, page.cursor)
    return page
