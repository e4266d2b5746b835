"""The rule of a separate approver: a person who neither submitted a plan nor wrote what it pins."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from django.db.models import Q

from imprint_client.errors import ErrorCode, Forbidden
from registry.accounts.models import ApiKey
from registry.catalog.models import Version
from registry.events import topics
from registry.events.audit import Action
from registry.events.models import AuditRecord
from registry.rollouts.models import Review
from releases.packages import PackageFile
from releases.project.lock import Pin

if TYPE_CHECKING:
    from registry.rollouts.store import DatabaseStore


class Author(NamedTuple):
    name: str
    # As the audit trail has it. Empty for the name that an imported version brought with it.
    identity: str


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


def pin_authors(baseline: PackageFile | None, candidate: PackageFile) -> dict[str, list[Author]]:
    """The authors of each pin that is new to the agent, by the pin's id."""
    before = baseline.pins if baseline else []
    known = {(pin.id, pin.archive_sha256) for pin in before}
    newly_used = _used(candidate) - (_used(baseline) if baseline else set())
    return {
        pin.id: list(dict.fromkeys(_authors(pin, [old for old in before if old.name == pin.name])))
        for pin in candidate.pins
        if pin.id in newly_used or (pin.id, pin.archive_sha256) not in known
    }


def names_of(authors: Iterable[Author]) -> list[str]:
    return list(dict.fromkeys(author.name for author in authors))


def _used(file: PackageFile) -> set[str]:
    """The pins whose text reaches a model: those of the nodes' prompts, and all that they include."""
    includes = {pin.id: pin.dependencies for pin in file.pins}
    used, waiting = set(), {pin for node in file.package.nodes.values() for pin in node.sources("package")}
    while waiting:
        used |= waiting
        waiting = {included for pin in waiting for included in includes[pin]} - used
    return used


def _authors(pin: Pin, replaced: list[Pin]) -> Iterator[Author]:
    """A pin that skips versions brings their changes too, so their authors count."""
    slug, _, name = pin.name.partition("/")
    versions = Version.objects.filter(entry__registry__slug=slug, entry__name=name)
    hashes = [f"sha256:{each.archive_sha256}" for each in (pin, *replaced)]
    positions = dict(versions.filter(content_hash__in=hashes).values_list("content_hash", "position"))
    if not (last := positions.get(hashes[0])):
        return
    start = max((position for position in positions.values() if position < last), default=None)
    brought = versions.filter(Q(position__gt=start, position__lte=last) if start else Q(position=last))
    signed = {f"{pin.name}@{number}": author for number, author in brought.values_list("number", "author")}
    yield from (Author(author, "") for author in signed.values())
    records = AuditRecord.objects.filter(
        topic__in=["", topics.entry(slug, name)],
        action__in=[Action.VERSION_PUBLISHED, Action.DRAFT_PUBLISHED],
        target__startswith=f"{pin.name}@",
    )
    for record in records.order_by("pk"):
        if record.target in signed:
            yield Author(record.actor_name, record.actor)
            yield from (Author(each["name"], each["identity"]) for each in record.detail.get("writers", []))
