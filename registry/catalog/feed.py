"""The change feed: which entries changed since a cursor, of those that the caller may read."""

from dataclasses import dataclass, field

from registry.accounts.actors import Actor
from registry.accounts.keys import reauthenticate
from registry.catalog.access import readable_slugs
from registry.database import sql
from registry.database.threads import in_thread
from registry.events import topics
from registry.events.journal import journal

# A caller who is further behind than this is told to start afresh.
MAX_BEHIND = 5000

_HEAD = "SELECT coalesce(max(id), 0) FROM accounts_auditrecord"
_BETWEEN = """
    SELECT topic, action FROM accounts_auditrecord
    WHERE id > %s AND id <= %s AND topic <> '' ORDER BY id"""


class Audience:
    """What a caller may hear of."""

    def __init__(self, actor: Actor) -> None:
        self.readable = readable_slugs(actor)
        self.own = (
            {topics.key(actor.key.pk)} if actor.key else {topics.people(pk) for pk in actor.memberships}
        )

    def entry_in(self, topic: str) -> str | None:
        entry = topic.removeprefix(topics.ENTRY)
        return entry if entry != topic and entry.partition("/")[0] in self.readable else None

    def may_concern(self, topic: str) -> bool:
        return topic in self.own or topic.startswith(topics.REGISTRY) or self.entry_in(topic) is not None


@dataclass
class Page:
    audience: Audience
    cursor: int
    # Each is `registry/name`.
    entries: list[str] = field(default_factory=list)
    # The caller's access may have changed, so nothing that it holds can be trusted.
    reset: bool = False

    @property
    def empty(self) -> bool:
        return not self.entries and not self.reset


def read(actor: Actor, after: int | None) -> Page:
    # The head comes first: access is then judged no earlier than any change that is reported.
    head = sql.rows(_HEAD)[0][0]
    page = Page(Audience(reauthenticate(actor)), head)
    if after is None or after == head:
        return page
    if not 0 < head - after <= MAX_BEHIND:
        page.reset = True
        return page
    entries = {}
    for topic, action in sql.rows(_BETWEEN, after, head):
        if entry := page.audience.entry_in(topic):
            entries[entry] = True
        elif topic in page.audience.own or action == "registry.changed":
            page.reset = True
    page.entries = list(entries)
    return page


async def wait(actor: Actor, page: Page, deadline: float) -> Page:
    """Waits, holding no thread, until the page has something or the loop's clock reaches the deadline."""
    while page.empty and (news := await journal.wait(page.cursor, page.audience.may_concern, deadline)):
        entries = [entry for topic in news.topics or () if (entry := page.audience.entry_in(topic))]
        if news.topics and len(entries) == len(news.topics):
            # Nobody's access changed, so a thousand waiters are answered without a query.
            return Page(page.audience, news.position, entries)
        page = await in_thread(read, actor, page.cursor)
    return page
