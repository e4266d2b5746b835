"""What publishing a draft under a number would do, for the person who decides."""

from dataclasses import dataclass
from typing import Any

from imprint_client.references import format_number, parse_number, parse_selector
from imprint_core.compare.changes import Change
from imprint_core.compare.contents import compare
from imprint_core.content.cautions import cautions
from imprint_core.jsontext import Problem
from registry.catalog import inclusions, numbers, usage
from registry.catalog.access import Access
from registry.catalog.breaking import Baseline
from registry.catalog.models import Draft, Entry
from registry.catalog.publishing import PublishCheck


@dataclass
class Range:
    selector: str
    now: str | None
    moves: bool


@dataclass
class Review:
    number: str
    fingerprint: str
    # What callers get today, which the differences are from.
    before: Baseline | None
    comparison: dict[str, Any]
    breaks: list[Change]
    cautions: list[Problem]
    # A higher version of the same line, which caret ranges will keep giving.
    hidden_by: str | None
    # A withdrawn version between `before` and this number.
    skipped: str | None
    # The newest version that was published after the draft was started, and that it may lack.
    overtaken_by: str | None
    suggested: str | None
    ranges: list[Range]
    moves: list[usage.Move]
    pins: list[inclusions.Include]
    # Those that include an earlier major, and so will not take this one.
    left_behind: inclusions.Includers | None

    @property
    def breaks_above(self) -> bool:
        """Whether the only number that ranges would reach is in a new line."""
        return numbers.caret_line(self.suggested or self.number) != numbers.caret_line(self.number)


def review(access: Access, draft: Draft, check: PublishCheck) -> Review:
    """For content that is not published yet."""
    entry, history, number, content = draft.entry, check.history, check.number, check.sealed.content
    in_line = history.served_in_line(number)
    before = in_line or history.served_below(number)
    comparison = compare(before.content if before else {}, content)
    hidden_by = history.standing_above(number).values_list("number", flat=True).first()
    lower = entry.versions.filter(position__lt=numbers.position(number)).order_by("-position")
    nearest = lower.values_list("number", flat=True).first()
    since = entry.versions.filter(published_at__gt=draft.created_at, withdrawal=None)
    return Review(
        number=number,
        fingerprint=check.sealed.content_hash,
        before=before,
        comparison=comparison,
        breaks=check.breaks,
        cautions=cautions(content),
        hidden_by=hidden_by,
        skipped=nearest if before and nearest != before.number else None,
        overtaken_by=before.number if before and since.filter(number=before.number).exists() else None,
        suggested=_better_number(check, before, comparison["bump"], hidden_by),
        ranges=_ranges(entry, number),
        moves=usage.moved_by_publish(access, entry, number),
        pins=inclusions.follow(access, check.pinned.versions.items()),
        left_behind=inclusions.includers(access, lower.values_list("pk", flat=True))
        if before and not in_line
        else None,
    )


def _better_number(
    check: PublishCheck, before: Baseline | None, bump: str, hidden_by: str | None
) -> str | None:
    history = check.history
    if check.breaks:
        return history.number_without(check.breaks, check.proposal)
    if hidden_by:
        above = history.first_free(numbers.bumped(hidden_by, "patch"))
        return history.next_major() if history.breaks(above, check.proposal) else above
    if before and bump == "minor" and parse_number(before.number)[:2] == parse_number(check.number)[:2]:
        return history.first_free(numbers.bumped(before.number, "minor"), "minor")
    return None


def _ranges(entry: Entry, number: str) -> list[Range]:
    """Where the usual selectors near this number point now, and whether they will move to it."""
    published = usage.standing_numbers(entry)
    new = parse_number(number)
    lines = [new, *[each for each in published if each < new][:1]]
    selectors = ["latest", *(f"^{major}" if major else f"^0.{minor}" for major, minor, _ in lines)]
    selectors += [f"~{major}.{minor}" for major, minor, _ in lines if major]
    ranges = []
    for text in dict.fromkeys(selectors):
        selector = parse_selector(text)
        now = next(filter(selector.matches, published), None)
        moves = selector.matches(new) and (now is None or new > now)
        ranges.append(Range(text, format_number(now) if now else None, moves))
    return ranges
