"""What an entry's past decides about a new version: which numbers are free, and which would break callers."""

import hashlib
import json
from collections.abc import Iterator
from functools import partial
from typing import Any

from django.db.models import Max, QuerySet
from django.utils.functional import cached_property

from imprint_client.canonical import canonical_bytes
from imprint_client.errors import Conflict, ErrorCode
from imprint_client.input_types import constraints
from imprint_client.templates import ContentJson, placeholders, variables
from imprint_core.compare.changes import Change, changes, majors, needed_bump
from imprint_core.content.logic import Tag, unrendered_tags
from imprint_core.models import MAX_FAULTS
from registry.catalog import numbers, queries
from registry.catalog.breaking import Baseline, Proposal, distinct
from registry.catalog.models import Draft, Entry, Version

_WORDING = frozenset({"template", "messages", "instructions", "config", "includes"})


def interface_digest(content: dict[str, Any]) -> str:
    """Equal for contents that differ only in wording, config or defaults, which can break no caller."""
    kept = {key: value for key, value in content.items() if key not in _WORDING}
    kept["inputs"] = {
        name: [declared.get("type"), "default" in declared, *filter(None, [constraints(declared)])]
        for name, declared in kept.get("inputs", {}).items()
    }
    if content["type"] == "prompt":
        kept["shape"] = ["messages" in content, sorted(variables(content)), sorted(placeholders(content))]
    return hashlib.sha256(canonical_bytes(kept)).hexdigest()[:32]


def _one_of_each_interface(versions: QuerySet[Version]) -> Iterator[Version]:
    """Highest first. A long run of rewordings then costs what one version does."""
    highest = versions.order_by().values("interface").annotate(top=Max("position"))
    whole = versions.select_related("withdrawal").defer("typed")
    # One at a time, because the caller often stops at the first, and each may be megabytes.
    return (whole.get(position=top) for top in highest.order_by("-top").values_list("top", flat=True))


def mentioning(versions: QuerySet[Version], name: str) -> QuerySet[Version]:
    """Narrows to those that may have an input or a tag like this, which is cheaper than parsing each."""
    return versions.filter(canonical__contains=json.dumps(name, ensure_ascii=False)[1:-1])


class History:
    """An entry's numbers and versions, as seen by a publisher who may hold a draft's number."""

    def __init__(self, summary: queries.Summary, draft: Draft | None = None) -> None:
        self.summary = summary
        self.entry_id = summary.entry.pk if summary.entry else 0
        self.own_number = draft.number if draft else None

    @classmethod
    def of(cls, entry: Entry | None, draft: Draft | None = None) -> "History":
        return cls(queries.summarize(entry.registry, entry.name) if entry else queries.Summary(), draft)

    @cached_property
    def highest(self) -> Baseline | None:
        _, pk, number, canonical, withdrawn, *_ = self.summary
        return Baseline(number, json.loads(canonical), bool(withdrawn), pk) if number else None

    def served_below(self, number: str, start: str = "") -> Baseline | None:
        """What a range from `start` up to this number gives. If all is withdrawn, the highest of that."""
        end = numbers.position(number)
        if self.highest is None:
            return None
        if not self.highest.withdrawn and numbers.position(self.highest.number) < end:
            return self.highest if numbers.position(self.highest.number) >= start else None
        below = self._versions(position__gte=start, position__lt=end).select_related("withdrawal")
        version = below.filter(withdrawal=None).first() or below.first()
        return Baseline.of(version) if version else None

    def served_in_line(self, number: str) -> Baseline | None:
        """The version from which a caret range would move to this number."""
        start, end = numbers.caret_line(number)
        below = self.served_below(number, start)
        if (below and not below.withdrawn) or self.highest is None:
            return below
        if numbers.position(self.highest.number) < start or self.standing_above(number).exists():
            return below
        # The whole line is withdrawn, and its callers last got the version that went last.
        last = self._versions(position__gte=start, position__lt=end).order_by("-withdrawal__time").first()
        return Baseline.of(last) if last else None

    def standing_above(self, number: str) -> QuerySet[Version]:
        """The versions that a caret range from this number prefers to it, highest first."""
        end = numbers.caret_line(number)[1]
        return self._versions(position__gt=numbers.position(number), position__lt=end, withdrawal=None)

    def first_free(self, number: str, bump: str = "patch") -> str:
        taken = self._holders(number, numbers.BEYOND)
        while number in taken:
            number = numbers.bumped(number, bump)
        return number

    def require_free(self, number: str, proposal: Proposal | None = None) -> None:
        if cause := self._holders(number, numbers.position(number)).get(number):
            suggested = self.first_free(number)
            if proposal and (breaks := self.breaks(suggested, proposal)):
                suggested = self.number_without(breaks, proposal)
            message = f"Version {number} {cause}. {suggested} is free."
            raise Conflict(ErrorCode.VERSION_TAKEN, message, {"suggestedVersion": suggested})

    def next_number(self, proposal: Proposal) -> str:
        """The smallest free bump from the highest number, for the changes from what its callers get."""
        if self.highest is None:
            return self.first_free(numbers.FIRST)
        top = self.highest.number
        given = self.served_in_line(numbers.bumped(top, "patch")) or self.highest
        bump = needed_bump(proposal.within_reach_of(numbers.bumped(top, "minor")).changes_from(given))
        number = self.first_free(numbers.bumped(top, bump), bump)
        # Only an added input, or another tool's client, can break on more than these changes show.
        doubtful = bump == "minor" or (bump == "patch" and proposal.callers)
        return self.next_major() if doubtful and self.breaks(number, proposal) else number

    def next_major(self) -> str:
        highest = self.highest.number if self.highest else "0.0.0"
        return self.first_free(numbers.bumped(highest, "major"), "major")

    def number_without(self, breaks: list[Change], proposal: Proposal) -> str:
        """A number under which content with these breaks has none."""
        return self.next_number(proposal) if all("towards" in each for each in breaks) else self.next_major()

    def breaks(self, number: str, proposal: Proposal) -> list[Change]:
        """What would break for callers on a caret range if this content stood under this number.

        Those whom a range moves to it come first. Then, marked `towards`, those who will be written for
        it and whose range already gives a higher version.
        """
        if self.highest is None:
            return []
        found = []
        if given := self.served_in_line(number):
            earlier = partial(self._earlier, number, given)
            found = proposal.within_reach_of(number).breaks_from(given, earlier)
            found = found or self._breaks_for_last_created(number, proposal)
        if numbers.position(number) < numbers.position(self.highest.number):
            found += distinct(self._breaks_above(number, proposal.content, given))
        return found

    def new_tags(self, content: ContentJson) -> list[Tag]:
        """The logic in a plain prompt that no plain version of the entry has as text already."""
        found, known = unrendered_tags(content), set[str]()
        if not found or self.highest is None:
            return found
        plain = self._versions().exclude(canonical__contains='"syntax":"jinja"').defer("typed")
        known.update(each["tag"] for each in unrendered_tags(self.highest.content))
        for tag in list(dict.fromkeys(each["tag"] for each in found if each["tag"] not in known))[
            :MAX_FAULTS
        ]:
            if tag not in known and (version := mentioning(plain, tag).first()):
                known.update(each["tag"] for each in unrendered_tags(version.content))
        return [each for each in found if each["tag"] not in known]

    def _holders(self, number: str, last: str) -> dict[str, str]:
        """Why a number is taken: for every draft, and for the versions from this one to `last`."""
        holders: dict[str, str] = {}
        if self.summary.has_drafts:
            drafts = Draft.objects.filter(entry=self.entry_id).values_list("number", flat=True)
            holders = {each: "belongs to another draft" for each in drafts if each != self.own_number}
        if self.summary.number and numbers.position(number) <= numbers.position(self.summary.number):
            versions = self._versions(position__range=(numbers.position(number), last))
            holders |= dict.fromkeys(versions.values_list("number", flat=True), "is already published")
        return holders

    def _breaks_for_last_created(self, number: str, proposal: Proposal) -> list[Change]:
        """Whoever follows the version created last is moved by a fix to any line, with no new major."""
        followers = [caller for caller in proposal.callers if caller.follows_last_created]
        last = queries.last_created(self.entry_id) if followers else None
        if last is None or numbers.caret_line(last.number) == numbers.caret_line(number):
            return []
        return proposal.breaks_for(followers, Baseline(last.number, last.content))

    def _breaks_above(self, number: str, content: ContentJson, given: Baseline | None) -> Iterator[Change]:
        for higher in _one_of_each_interface(self.standing_above(number)):
            # A break that lies between the neighbours already was accepted when it was made.
            if not (given and not given.withdrawn and majors(changes(given.content, higher.content))):
                for change in Proposal(higher.content).breaks_from(Baseline(number, content)):
                    yield {**change, "towards": higher.number}

    def _earlier(self, number: str, given: Baseline, name: str) -> Iterator[Baseline]:
        """The line's other versions with this input, but those whose callers an accepted break cut off."""
        start, end = numbers.caret_line(number)
        line = self._versions(position__gte=start, position__lt=end).exclude(number=number)
        # Callers of a higher version come down to this number only if theirs is withdrawn.
        reached = line.exclude(position__gt=numbers.position(number), withdrawal=None)
        for version in _one_of_each_interface(mentioning(reached, name)):
            between = line.filter(position__gt=version.position, position__lt=numbers.position(given.number))
            crossed = between.filter(
                accepted_break=True, withdrawal=None, pk__lt=line.filter(number=given.number).values("pk")
            )
            if not any(majors(changes(version.content, each.content)) for each in crossed):
                yield Baseline.of(version)

    def _versions(self, **filters: Any) -> QuerySet[Version]:
        return Version.objects.filter(entry=self.entry_id, **filters).order_by("-position")
