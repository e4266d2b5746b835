"""What publishing a draft under a number would do, for the person who decides."""

from dataclasses import dataclass

from imprint_client.references import format_number, parse_number, parse_selector
from imprint_core.compare.contents import compare
from imprint_core.content.cautions import cautions
from registry.catalog import includes, numbers, usage
from registry.catalog.access import Access
from registry.catalog.breaking import Proposal
from registry.catalog.history import History
from registry.catalog.models import Draft, Entry
from registry.catalog.publishing import Publication


@dataclass
class Range:
    selector: str
    now: str | None
    moves: bool


class Review:
    """For content that is not published yet."""

    def __init__(self, access: Access, draft: Draft, new: Publication) -> None:
        entry, history, number, content = draft.entry, new.history, new.number, new.sealed.content
        self.number, self.fingerprint, self.breaks = number, new.sealed.content_hash, new.breaks
        in_line = history.served_in_line(number)
        # What callers get today, which the differences are from.
        self.before = before = in_line or history.served_below(number)
        renames = new.proposal.renames_since(before.number) if before else {}
        self.comparison = compare(before.content if before else {}, content, renames)
        self.cautions = cautions(content)
        # A higher version of the same line, which caret ranges will keep giving.
        self.hidden_by = history.standing_above(number).values_list("number", flat=True).first()
        lower = entry.versions.filter(position__lt=numbers.position(number)).order_by("-position")
        nearest = lower.values_list("number", flat=True).first()
        # A withdrawn version between `before` and this number.
        self.skipped = nearest if before and nearest != before.number else None
        since = entry.versions.filter(published_at__gt=draft.created_at, withdrawal=None)
        # The newest version that was published after the draft was started, and that it may lack.
        self.overtaken_by = before.number if before and since.filter(number=before.number).exists() else None
        self.suggested = self._better_number(history, new.proposal)
        self.ranges = _ranges(entry, number)
        self.moves = usage.moved_by_publish(access, entry, number)
        self.pins = includes.follow(access, new.pinned.versions.items())
        # Those that include an earlier major, and so will not take this one.
        earlier = lower.values_list("pk", flat=True)
        self.left_behind = includes.includers(access, earlier) if before and not in_line else None

    @property
    def breaks_above(self) -> bool:
        """Whether the only number that ranges would reach is in a new line."""
        return numbers.caret_line(self.suggested or self.number) != numbers.caret_line(self.number)

    def _better_number(self, history: History, proposal: Proposal) -> str | None:
        if self.breaks:
            return history.number_without(self.breaks, proposal)
        if self.hidden_by:
            above = history.first_free(numbers.bumped(self.hidden_by, "patch"))
            return history.next_major() if history.breaks(above, proposal) else above
        before, minor = self.before, self.comparison["bump"] == "minor"
        if before and minor and parse_number(before.number)[:2] == parse_number(self.number)[:2]:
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
