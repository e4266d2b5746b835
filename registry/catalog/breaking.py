"""The one breaking-change rule, for every move of a selector: a publish, a label, a withdrawal, a restore."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from imprint_client import templates
from imprint_client.errors import Conflict, ErrorCode
from imprint_client.references import parse_number, parse_selector
from imprint_client.templates import ContentJson
from imprint_core.compare.changes import Change, Renames, changes, describe, majors
from imprint_core.content import langfuse, litellm, protocols
from registry.catalog.access import Access
from registry.catalog.models import Protocol, Usage, Version

# The clients of other tools fill in a prompt themselves, and know nothing of defaults.
_CLIENTS: dict[str, tuple[str, Callable[[ContentJson], set[str]]]] = {
    Protocol.LANGFUSE: (langfuse.CLIENT, lambda it: {*langfuse.filled_in(it), *templates.placeholders(it)}),
    Protocol.LITELLM: (litellm.CLIENT, lambda it: set(templates.variables(it))),
}


class Baseline(NamedTuple):
    """A version that callers may have been written for."""

    number: str
    content: ContentJson
    withdrawn: bool = False
    version_id: int | None = None

    @classmethod
    def of(cls, version: Version) -> "Baseline":
        return cls(version.number, version.content, version.withdrawn, version.pk)


@dataclass
class Proposal:
    """Content that a selector would give next, and those of its callers who use another tool's client."""

    content: ContentJson
    callers: list[Usage] = field(default_factory=list)
    # The API through which the move is asked for. Whoever writes through a tool reads through it too.
    protocol: str = Protocol.IMPRINT
    # The options that have been renamed since a version, by its number. They only word the changes.
    renames_since: Callable[[str], Renames] = lambda number: {}
    # The changes from each number, so that no version is compared twice.
    _compared: dict[str, list[Change]] = field(default_factory=dict)

    def within_reach_of(self, number: str) -> "Proposal":
        """Without the callers whose range can never give this number."""

        def may_get(caller: Usage) -> bool:
            selector = parse_selector(caller.selector)
            return selector.kind != "range" or selector.matches(parse_number(number))

        return replace(self, callers=list(filter(may_get, self.callers)))

    def changes_from(self, given: Baseline) -> list[Change]:
        """The changes as these callers meet them."""
        if given.number not in self._compared:
            renames = self.renames_since(given.number)
            self._compared[given.number] = changes(given.content, self.content, renames)
        found = list(self._compared[given.number])
        for protocol, (client, filled_in) in _CLIENTS.items():
            keys = sorted({caller.key.name for caller in self.callers if caller.protocol == protocol})
            if not keys and protocol != self.protocol:
                continue
            if protocols.refusal(protocol, given.content):
                # They get nothing of this version, so they have nothing to lose.
                continue
            if cause := protocols.refusal(protocol, self.content):
                found.append(_refusal(protocol, cause, keys))
                continue
            before, after = filled_in(given.content), filled_in(self.content)
            bumps = {change["name"]: change["bump"] for change in found if change["field"] == "inputs"}
            for name in sorted(before - after - bumps.keys()):
                found.append(_input_change(name, "removed", "minor"))
            for name in sorted(after - before):
                if bumps.get(name) != "major":
                    found.append(_input_change(name, "added", "major", client=client, callers=keys))
        return found

    def breaks_from(
        self, given: Baseline, earlier: Callable[[str], Iterable[Baseline]] = lambda name: ()
    ) -> list[Change]:
        """What breaks when a selector that gave this version gives the new content instead.

        A step that is harmless in itself can still break callers of an earlier version in one way: by
        bringing back, with another type, an input that they never stopped sending. `earlier` finds the
        versions that may have an input of that name, last first.
        """
        found = self.changes_from(given)
        breaks = [_since(given, change) for change in majors(found)]
        for change in found:
            if (change["field"], change["change"], change["bump"]) == ("inputs", "added", "minor"):
                breaks += _brought_back(change["name"], given, self.content, earlier(change["name"]))
        return breaks

    def breaks_for(self, callers: list[Usage], given: Baseline) -> list[Change]:
        """For callers who are known to move from this version. Each break names their keys."""
        keys = sorted({caller.key.name for caller in callers})
        breaks = replace(self, callers=callers, protocol=Protocol.IMPRINT).breaks_from(given)
        return [{**change, "callers": keys} for change in breaks]


def require_acceptance(
    access: Access, breaks: list[Change], accepted: bool, move: str, way_out: str, **detail: Any
) -> None:
    """Refuses a move that has breaks, unless they are accepted and the registry lets them be."""
    allowed = access.registry.allow_breaking
    if not breaks or (accepted and allowed):
        return
    causes = " ".join(describe(change) for change in breaks[:5])
    otherwise = ", or accept the break" if allowed else ": this registry accepts no break"
    if callers := sorted({name for change in breaks for name in change.get("callers", ())}):
        detail["callers"] = callers
    message = f"{move} would break callers. {causes} {way_out}{otherwise}."
    raise Conflict(ErrorCode.BREAKING_CHANGE, message, {"changes": breaks, **detail})


def audit_detail(breaks: list[Change], key: str = "acceptedBreaking") -> dict[str, list[str]]:
    return {key: [describe(change) for change in breaks]} if breaks else {}


def distinct(breaks: Iterable[Change]) -> list[Change]:
    """Each change once, however many versions it was found against."""
    found: dict[str, Change] = {}
    for change in breaks:
        found.setdefault(json.dumps([change.get(key) for key in ("field", "name", "from", "to")]), change)
    return list(found.values())


def _brought_back(
    name: str, given: Baseline, new: ContentJson, earlier: Iterable[Baseline]
) -> Iterator[Change]:
    for baseline in earlier:
        broken = [each for each in majors(changes(baseline.content, new)) if each.get("name") == name]
        # Callers whom the version that they get now has broken already were written again since.
        if broken and not majors(changes(baseline.content, given.content)):
            yield _since(baseline, broken[0])
            return
        if not broken and not baseline.withdrawn and name in templates.declared_inputs(baseline.content):
            # That version was itself checked against those before it.
            return


def _since(baseline: Baseline, change: Change) -> Change:
    return {**change, "since": baseline.number, **({"withdrawn": True} if baseline.withdrawn else {})}


def _refusal(protocol: str, cause: str, keys: list[str]) -> Change:
    sides: Change = {"from": None, "to": cause}
    return {
        "field": "protocol",
        "change": "refused",
        **sides,
        "bump": "major",
        "name": protocol,
        "callers": keys,
    }


def _input_change(name: str, change: str, bump: str, **more: Any) -> Change:
    sides: Change = {"from": None, "to": {}} if change == "added" else {"from": {}, "to": None}
    return {"field": "inputs", "change": change, **sides, "bump": bump, "name": name, **more}
