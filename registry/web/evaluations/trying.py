"""The editor's Try tab."""

import asyncio
import json
import time
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST

from registry.catalog.access import Access, RegistryPermission
from registry.catalog.drafts import get_draft
from registry.catalog.models import Draft, Version
from registry.catalog.resolving import get_version
from registry.evaluations import trying
from registry.evaluations.candidates import PRODUCTION, default_baseline
from registry.evaluations.examples import written_out
from registry.responses import EventStream
from registry.web.evaluations.inputs import input_fields, posted_inputs, unshared_inputs
from registry.web.evaluations.keeping import render_offer
from registry.web.shortcuts import in_registry

# Text is gathered for this long and sent as one piece.
PAUSE_SECONDS = 0.05
# A proxy closes a connection that stays silent, and a model may think for minutes before it writes.
QUIET_SECONDS = 15

_with_draft = in_registry(RegistryPermission.EDIT, find=get_draft)


@dataclass
class Card:
    """The place on the page where one side's reply appears."""

    id: str
    title: str
    attempt: trying.Attempt
    pieces: list[str] = field(default_factory=list)
    sent: int = 0

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def unsent_text(self) -> str:
        start, self.sent = self.sent, len(self.pieces)
        return "".join(self.pieces[start:])


@_with_draft
@require_POST
def fields(request: HttpRequest, access: Access, draft: Draft) -> HttpResponse:
    """Called after each save. Answers 204 unless the inputs changed."""
    context = tab_context(request, access, draft)
    if context["shape"] == request.POST.get("shape"):
        return HttpResponse(status=204)
    return HttpResponse(_render("fields", context))


def tab_context(request: HttpRequest, access: Access, draft: Draft) -> dict[str, Any]:
    """The draft's fields, and then those that only the other side needs."""
    inputs = input_fields(written_out(access, draft), request.POST)
    baseline, title = _baseline(access, draft)
    if baseline:
        own = {each["name"] for each in inputs}
        others = input_fields(baseline.content, request.POST)
        inputs += [each | {"only_for": title} for each in others if each["name"] not in own]
    return {"inputs": inputs, "shape": json.dumps([each | {"value": ""} for each in inputs])}


@_with_draft
@require_POST
def try_once(request: HttpRequest, access: Access, draft: Draft) -> EventStream:
    baseline, title = _baseline(access, draft)
    attempts = trying.set_up(access, draft, baseline, request.POST.get("provider"))
    needed = unshared_inputs(attempts[0].candidate.content, baseline.content) if baseline else set()
    for attempt in attempts:
        attempt.take(lambda content: posted_inputs(content, request.POST, needed))
    cards = [*map(Card, ["tried-draft", "tried-baseline"], [f"Draft {draft.number}", title], attempts)]
    return EventStream(_events(draft, cards))


async def _events(draft: Draft, cards: list[Card]) -> AsyncGenerator[dict[str, str] | None, None]:
    """Each event replaces an element's `html`, or adds `text` to the reply in it.

    Nothing queues for a slow reader: it gets, in one piece, whatever was written since it last read.
    """
    running = {asyncio.create_task(card.attempt.run(card.pieces.append)): card for card in cards}
    try:
        yield {"id": "tried", "html": _render("tried", {"cards": cards})}
        last_sign = time.monotonic()
        while running:
            await asyncio.wait(running, timeout=PAUSE_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            for task, card in [*running.items()]:
                if task.done():
                    del running[task]
                    task.result()
                    yield {"id": card.id, "html": _render("tried_side", {"card": card, "side": card.attempt})}
                elif text := card.unsent_text():
                    yield {"id": card.id, "text": text}
            if time.monotonic() - last_sign > QUIET_SECONDS:
                last_sign = time.monotonic()
                yield None
        yield {"id": "keep", "html": render_offer(draft, [card.attempt for card in cards])}
    finally:
        for task in running:
            task.cancel()


def _baseline(access: Access, draft: Draft) -> tuple[Version | None, str]:
    """What an evaluation of the draft would be run beside, and its title."""
    selector = default_baseline(draft)
    if selector is None:
        return None, ""
    version = get_version(access, draft.entry.name, selector)
    return version, f"{'Production' if selector == PRODUCTION else 'Published'} {version.number}"


def _render(name: str, context: dict[str, Any]) -> str:
    return render_to_string(f"evaluations/parts/{name}.html", context)
