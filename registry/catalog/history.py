"""What an entry's past decides about a new version: which numbers are free, and which would break callers."""

import hashlib
import json
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

from django.db.models import Max, QuerySet

from imprint_client.canonical import canonical_bytes
from imprint_client.errors import Conflict, ErrorCode
from imprint_client.templates import placeholders, variables
from imprint_core.compare.changes import Change, Content, changes, majors, needed_bump
from registry.catalog import aliases, numbers
from registry.catalog.breaking import Audience, Baseline, changes_for, distinct, find_breaks
from registry.catalog.models import Draft, Entry, Version
from registry.database import sql

_WORDING = frozenset({"template", "messages", "instructions", "config", "includes"})

_HIGHEST = """
    SELECT number, canonical, EXISTS (SELECT 1 FROM catalog_withdrawal WHERE version_id = v.id)
    FROM catalog_version v WHERE entry_id = %s ORDER BY position DESC LIMIT 1"""

_HOLDERS = """
    SELECT NULL FROM catalog_version WHERE entry_id = %s AND position = %s
    UNION ALL SELECT revision FROM catalog_draft WHERE entry_id = %s AND number = %s"""

_TAKEN_FROM = """
    SELECT number FROM catalog_version WHERE entry_id = %s AND position >= %s
    UNION ALL SELECT number FROM catalog_draft WHERE entry_id = %s"""


def interface_digest(content: dict[str, Any]) -> str:
    """Equal for contents that differ only in wording, config or defaults, which can break no caller."""
    kept = {key: value for key, value in content.items() if key not in _WORDING}
    kept["inputs"] = {
        name: [declared.get("type"), "default" in declared]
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
    """Narrows to those that may have an input of this name, which is cheaper than parsing each."""
    return versions.filter(canonical__contains=json.dumps(name, ensure_ascii=False)[1:-1])


class History:
    """An entry's numbers and versions, as seen by a publisher who may hold a draft's number."""

    def __init__(
        self, entry: Entry | None, draft: Draft | None = None, audience: Audience | None = None
    ) -> None:
        self.entry_id = entry.pk if entry else None
        self.own_number = draft.number if draft else None
        self.audience = audience or Audience()

    @cached_property
    def highest(self) -> Baseline | None:
        found = sql.rows(_HIGHEST, self.entry_id) if self.entry_id else []
        return Baseline(found[0][0], json.loads(found[0][1]), bool(found[0][2])) if found else None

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

    def holder(self, number: str) -> str | None:
        """What has this number: a `version`, a `draft`, or nothing."""
        if self.entry_id is None:
            return None
        found = sql.rows(_HOLDERS, self.entry_id, numbers.position(number), self.entry_id, number)
        if (None,) in found:
            return "version"
        return "draft" if found and number != self.own_number else None

    def first_free(self, number: str, bump: str = "patch") -> str:
        found = (
            sql.rows(_TAKEN_FROM, self.entry_id, numbers.position(number), self.entry_id)
            if self.entry_id
            else []
        )
        taken = {each for (each,) in found} - {self.own_number}
        while number in taken:
            number = numbers.bumped(number, bump)
        return number

    def require_free(self, number: str, content: Content | None = None) -> None:
        if holder := self.holder(number):
            suggested = self.first_free(number)
            if content is not None and (breaks := self.breaks(suggested, content)):
                suggested = self.way_round(breaks, content)
            cause = "is already published" if holder == "version" else "belongs to another draft"
            message = f"Version {number} {cause}. {suggested} is free."
            raise Conflict(ErrorCode.VERSION_TAKEN, message, {"suggestedVersion": suggested})

    def next_number(self, content: Content) -> str:
        """The smallest free bump from the highest number, for the changes from what its callers get."""
        if self.highest is None:
            return self.first_free(numbers.FIRST)
        given = self.served_in_line(numbers.bumped(self.highest.number, "patch")) or self.highest
        audience = self.audience.within_reach_of(numbers.bumped(self.highest.number, "minor"))
        bump = needed_bump(changes_for(audience, given.content, content))
        candidate = self.first_free(numbers.bumped(self.highest.number, bump), bump)
        # Only an added input, or another tool's client, can break on more than these changes show.
        doubtful = bump == "minor" or (bump == "patch" and self.audience.callers)
        return self.next_major() if doubtful and self.breaks(candidate, content) else candidate

    def next_major(self) -> str:
        highest = self.highest.number if self.highest else "0.0.0"
        return self.first_free(numbers.bumped(highest, "major"), "major")

    def way_round(self, breaks: list[Change], content: Content) -> str:
        """A number under which content with these breaks has none."""
        return self.next_number(content) if all("towards" in each for each in breaks) else self.next_major()

    def breaks(self, number: str, content: Content) -> list[Change]:
        """What would break for callers on a caret range if this content stood under this number.

        Those whom a range moves to it come first. Then, marked `towards`, those who will be written for
        it and whose range already gives a higher version.
        """
        if self.highest is None:
            return []
        found = []
        if given := self.served_in_line(number):
            audience = self.audience.within_reach_of(number)
            found = find_breaks(audience, given, content, partial(self._earlier, number, given))
            found = found or self._breaks_from_another_line(number, content)
        if numbers.position(number) < numbers.position(self.highest.number):
            found += distinct(self._breaks_above(number, content, given))
        return found

    def _breaks_from_another_line(self, number: str, content: Content) -> list[Change]:
        """Whoever follows the version created last is moved by a fix to any line, with no new major."""
        followers = [caller for caller in self.audience.callers if caller.follows_last_created]
        last = (
            self._versions(pk=aliases.last_created(self.entry_id)).first()
            if followers and self.entry_id
            else None
        )
        if last is None or numbers.caret_line(last.number) == numbers.caret_line(number):
            return []
        keys = sorted({caller.key.name for caller in followers})
        breaks = find_breaks(Audience(lambda: followers), Baseline.of(last), content)
        return [{**change, "callers": keys} for change in breaks]

    def _breaks_above(self, number: str, content: Content, given: Baseline | None) -> Iterator[Change]:
        for higher in _one_of_each_interface(self.standing_above(number)):
            # A break that lies between the neighbours already was accepted when it was made.
            if not (given and not given.withdrawn and majors(changes(given.content, higher.content))):
                for change in find_breaks(Audience(), Baseline(number, content), higher.content):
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
