"""The one breaking-change rule, for every move of a selector: a publish, a label, a withdrawal, a restore."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from imprint_client import templates
from imprint_client.errors import Conflict, ErrorCode
from imprint_client.references import parse_number, parse_selector
from imprint_core.compare.changes import Change, Content, changes, describe, majors
from imprint_core.content import langfuse
from registry.catalog.access import Access
from registry.catalog.models import Protocol, Usage, Version

# The clients of other tools fill in a prompt themselves, and know nothing of defaults.
_FILLED_IN: dict[str, Callable[[Content], set[str]]] = {
    Protocol.LANGFUSE: lambda content: {*langfuse.filled_in(content), *templates.placeholders(content)},
    Protocol.LITELLM: lambda content: set(templates.variables(content)),
}
_CLIENTS: dict[str, str] = {Protocol.LANGFUSE: "Langfuse’s SDK", Protocol.LITELLM: "LiteLLM"}


class Baseline(NamedTuple):
    """A version that callers may have been written for."""

    number: str
    content: Content
    withdrawn: bool = False

    @classmethod
    def of(cls, version: Version) -> "Baseline":
        return cls(version.number, version.content, version.withdrawn)


@dataclass
class Audience:
    """The callers whom a move concerns, as far as they use another tool's client."""

    find_callers: Callable[[], Iterable[Usage]] = tuple
    # The API through which the move is asked for. Whoever writes through a tool reads through it too.
    protocol: str = Protocol.IMPRINT

    @cached_property
    def callers(self) -> list[Usage]:
        return list(self.find_callers())

    @cached_property
    def keys_by_protocol(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {self.protocol: set()}
        for caller in self.callers:
            found.setdefault(caller.protocol, set()).add(caller.key.name)
        return found

    def within_reach_of(self, number: str) -> "Audience":
        """Without those whose range can never give this number."""

        def may_get(caller: Usage) -> bool:
            selector = parse_selector(caller.selector)
            return selector.kind != "range" or selector.matches(parse_number(number))

        return Audience(lambda: filter(may_get, self.callers), self.protocol)


def changes_for(audience: Audience, old: Content, new: Content) -> list[Change]:
    """The changes as this audience meets them."""
    found = changes(old, new)
    for protocol, filled_in in _FILLED_IN.items():
        if protocol not in audience.keys_by_protocol:
            continue
        before, after = filled_in(old), filled_in(new)
        inputs = {change["name"]: change for change in found if change["field"] == "inputs"}
        for name in sorted(before - after - inputs.keys()):
            found.append(_input_change(name, "removed", "minor"))
        for name in sorted(after - before):
            known = inputs.get(name)
            if known is None or known["bump"] != "major":
                callers = sorted(audience.keys_by_protocol[protocol])
                found.append(
                    _input_change(name, "added", "major", client=_CLIENTS[protocol], callers=callers)
                )
    return found


def find_breaks(
    audience: Audience,
    given: Baseline,
    new: Content,
    earlier: Callable[[str], Iterable[Baseline]] = lambda name: (),
) -> list[Change]:
    """What breaks when a selector that gave one version gives this content instead.

    A step that is harmless in itself can still break callers of an earlier version in one way: by bringing
    back, with another type, an input that they never stopped sending. `earlier` finds the versions that
    may have an input of that name, last first.
    """
    found = changes_for(audience, given.content, new)
    breaks = [_since(given, change) for change in majors(found)]
    for change in found:
        if (change["field"], change["change"], change["bump"]) == ("inputs", "added", "minor"):
            breaks += _brought_back(change["name"], given, new, earlier(change["name"]))
    return breaks


def require_acceptance(
    access: Access, breaks: list[Change], accepted: bool, move: str, way_out: str, **detail: Any
) -> None:
    """Refuses a move that has breaks, unless they are accepted and the registry lets them be."""
    if not breaks or (accepted and access.registry.allow_breaking):
        return
    causes = " ".join(describe(change) for change in breaks[:5])
    otherwise = (
        ", or accept the break" if access.registry.allow_breaking else ": this registry accepts no break"
    )
    if callers := sorted({name for change in breaks for name in change.get("callers", ())}):
        detail["callers"] = callers
    raise Conflict(
        ErrorCode.BREAKING_CHANGE,
        f"{move} would break callers. {causes} {way_out}{otherwise}.",
        {"changes": breaks, **detail},
    )


def audit_detail(breaks: list[Change], key: str = "acceptedBreaking") -> dict[str, list[str]]:
    return {key: [describe(change) for change in breaks]} if breaks else {}


def distinct(breaks: Iterable[Change]) -> list[Change]:
    """Each change once, however many versions it was found against."""
    found: dict[str, Change] = {}
    for change in breaks:
        found.setdefault(json.dumps([change.get(key) for key in ("field", "name", "from", "to")]), change)
    return list(found.values())


def _brought_back(name: str, given: Baseline, new: Content, earlier: Iterable[Baseline]) -> Iterator[Change]:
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


def _input_change(name: str, change: str, bump: str, **more: Any) -> Change:
    sides: Change = {"from": None, "to": {}} if change == "added" else {"from": {}, "to": None}
    return {"field": "inputs", "change": change, **sides, "bump": bump, "name": name, **more}
