"""The rule of a separate approver: a person who neither submitted a plan nor wrote what it pins."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from imprint_client.errors import ErrorCode, Forbidden
from registry.accounts.models import ApiKey
from registry.rollouts.authors import Author, pin_authors
from registry.rollouts.models import Review

if TYPE_CHECKING:
    from registry.rollouts.store import DatabaseStore


def check_approver(store: "DatabaseStore", digest: str, agent: str) -> None:
    """`agent` is empty for a deployment."""
    if not store.organization.separate_approver:
        return
    reviews = Review.objects.filter(organization=store.organization, digest=digest, agent_name=agent)
    review = reviews.exclude(submitter="").first()
    rule = f"In {store.tenant}, a plan is approved on its page by a person other than its"
    if review is None:
        message = f"{rule} submitter. Plan with this server as the store first."
        raise Forbidden(ErrorCode.APPROVER_NOT_ALLOWED, message)
    actor, detail = store.actor, {"path": review.get_absolute_url()}
    if not actor.user or actor.identity in _with_makers(review.submitters):
        raise Forbidden(ErrorCode.APPROVER_NOT_ALLOWED, f"{rule} submitter.", detail)
    for pin, authors in review_authors(store, review).items():
        if actor.identity in _with_makers(author.identity for author in authors):
            message = f"You wrote or published what {pin} brings, or made the key that did. {rule} authors."
            raise Forbidden(ErrorCode.APPROVER_NOT_ALLOWED, message, detail | {"pin": pin})


def review_authors(store: "DatabaseStore", review: Review) -> dict[str, list[Author]]:
    """The authors of what a review brings to any of its agents, by the pin's id."""
    found: dict[str, list[Author]] = {}
    for agent, proposed in review.proposals().items():
        baseline = store.package(agent, proposed.plan.baseline_digest or "")
        for pin, authors in pin_authors(baseline, proposed.candidate).items():
            found.setdefault(pin, []).extend(authors)
    return found


def _with_makers(identities: Iterable[str]) -> set[str]:
    """These actors, and whoever made each key among them, through any number of keys."""
    found: set[str] = set()
    waiting = set(identities)
    while waiting:
        found |= waiting
        keys = [match[1] for identity in waiting if (match := re.search(r" \(key (\d{1,9})\)$", identity))]
        waiting = set(ApiKey.objects.filter(pk__in=keys).values_list("created_by", flat=True)) - found
    return found
