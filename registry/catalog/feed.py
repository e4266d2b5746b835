from registry.accounts.actors import Actor
from registry.catalog.access import changes_since as read  # noqa: F401
from registry.events import feed
from registry.events.feed import Page


async def wait(actor: Actor, page: Page, deadline: float) -> Page:
    return await feed.wait(page, deadline)
