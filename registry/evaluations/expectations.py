"""What one example asks of a reply, how more is added to that, and how it reads in plain words."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import UNSET, to_builtins
from msgspec.structs import replace

from imprint_client.errors import Conflict, ErrorCode
from imprint_core.content.inputs import value_text
from imprint_core.evaluation.cases import TEXT_CHECKS, Checks, Rubric
from registry.decisions.outcomes import outcome_label
from registry.evaluations.checks import revision_of

WORDS = {
    "output": "is",
    "contains": "contains",
    "icontains": "contains",
    "not_contains": "does not contain",
    "not_icontains": "does not contain",
    "matches": "matches the pattern",
    "calls": "calls",
    "rubrics": "meets the rubric",
}
# The fields of `Checks` that hold one check, where the others hold a list.
_SINGLE = ("output", "calls")


class Check(NamedTuple):
    """One line in a list of checks: a field of `Checks`, and its value or one item of it."""

    field: str
    value: Any

    @property
    def key(self) -> str:
        return revision_of(self)

    @property
    def verb(self) -> str:
        return "calls no tool" if self == ("calls", []) else WORDS[self.field]

    @property
    def text(self) -> str:
        if isinstance(self.value, Rubric):
            return self.value.name
        return ", ".join(self.value) if self.field == "calls" else value_text(self.value)

    @property
    def remark(self) -> str:
        if isinstance(self.value, Rubric):
            judged = f", judged by {self.value.judge}" if self.value.judge else ""
            return f"with at least {self.out_of_ten} of 10{judged}"
        return "in any letter case" if self.field in ("icontains", "not_icontains") else ""

    @property
    def out_of_ten(self) -> str:
        return f"{self.value.threshold * 10:g}"

    def __str__(self) -> str:
        asks = f"({_quoted(self.value.rubric)})" if isinstance(self.value, Rubric) else ""
        return " ".join(filter(None, [self.verb, self.text and _quoted(self.text), asks, self.remark]))


def each_check(checks: Checks) -> Iterator[Check]:
    if checks.output is not UNSET:
        yield Check("output", checks.output)
    for field in TEXT_CHECKS:
        yield from (Check(field, text) for text in getattr(checks, field))
    if checks.calls is not UNSET:
        yield Check("calls", checks.calls)
    yield from (Check("rubrics", rubric) for rubric in checks.rubrics)


def with_check(checks: Checks, new: Check, replacing: str = "") -> Checks:
    """`replacing` is the key of a check that gives way to the new one. No other does."""
    listed = list(each_check(checks))
    if new.key in (keys := [check.key for check in listed]):
        return without_check(checks, replacing) if replacing != new.key else checks
    place = keys.index(replacing) if replacing in keys else len(listed)
    others = listed[:place] + listed[place + 1 :]
    if rival := next((check for check in others if check.field == new.field and _rivals(check, new)), None):
        raise _in_the_way(rival, changed=bool(replacing) and replacing not in keys)
    return _as_checks([*listed[:place], new, *listed[place + 1 :]])


def without_check(checks: Checks, key: str) -> Checks:
    return _as_checks([check for check in each_check(checks) if check.key != key])


def _rivals(one: Check, other: Check) -> bool:
    return one.text == other.text if one.field == "rubrics" else one.field in _SINGLE


def _in_the_way(rival: Check, changed: bool) -> Conflict:
    if changed:
        now = f"It now asks for {_quoted(rival.value.rubric)}, {rival.remark}."
        message = f"Someone changed this rubric since you opened the page. {now} Save again to replace that."
        return Conflict(ErrorCode.CHECKS_CHANGED, message, {"replacing": rival.key})
    if rival.field == "rubrics":
        message = f"There is a rubric {_quoted(rival.text)} already. Change that one, or choose another name."
    else:
        message = f"There is a check already that the reply {rival}. Remove that first."
    return Conflict(ErrorCode.CHECKS_CHANGED, message)


def _as_checks(listed: list[Check]) -> Checks:
    fields: dict[str, Any] = {}
    for field, value in listed:
        fields[field] = value if field in _SINGLE else [*fields.get(field, ()), value]
    return Checks(**fields)


class Expects(NamedTuple):
    # A decision in the view's names, or a prompt's whole reply, or blank.
    expected: str
    checks: Checks

    @property
    def revision(self) -> str:
        return revision_of(self)

    def updated(self, given: "Expects") -> "Expects":
        """Each part that is given replaces its like. What is not given stays."""
        old, new = self.checks, given.checks
        fields = {field: getattr(new, field) for field in to_builtins(new)}
        # A table has a column for each rubric and for each field of the output, and a blank erases none.
        fields["rubrics"] = list({each.name: each for each in (*old.rubrics, *new.rubrics)}.values())
        if isinstance(old.output, dict) and isinstance(new.output, dict):
            fields["output"] = old.output | new.output
        checks = replace(old, **fields)
        # Both say what the whole reply is, so only one can hold.
        if given.expected:
            return Expects(given.expected, replace(checks, output=UNSET))
        return Expects(self.expected if given.checks.output is UNSET else "", checks)

    @property
    def parts(self) -> dict[str, str]:
        """Each thing that it asks for in words, under a key that changes when that thing does."""
        expected = {revision_of(self.expected): _quoted(self.expected)} if self.expected else {}
        return expected | {check.key: f"a reply that {check}" for check in each_check(self.checks)}

    def beyond(self, other: "Expects") -> list[str]:
        """What it asks for and the other does not, in words."""
        others = other.parts
        return [words for key, words in self.parts.items() if key not in others]


class Change(NamedTuple):
    """An example that was there, and that was given something else to expect."""

    example_id: int
    place: str
    inputs: dict[str, Any]
    before: Expects
    after: Expects
    # Of decision; blank for a prompt.
    kind: str

    @property
    def revision(self) -> str:
        """Stands for the example as a person was asked about it."""
        return revision_of([self.example_id, self.before])

    @property
    def overwrites(self) -> bool:
        return bool(self.before.beyond(self.after))

    @property
    def words(self) -> tuple[str, str]:
        """What goes and what comes."""
        before, after = (
            each._replace(expected=outcome_label(each.expected, self.kind))
            for each in (self.before, self.after)
        )
        return _listed(before.beyond(after)), _listed(after.beyond(before))

    @property
    def question(self) -> str:
        gone, new = self.words
        return f"An example has these inputs already, and expects {gone}. Replace that with {new}?"

    def __str__(self) -> str:
        name = _quoted(" · ".join(map(value_text, self.inputs.values())))
        gone, new = self.words
        what = f"expected {gone}, and now expects {new}" if gone else f"now expects {new}"
        return f"{f'{self.place}: ' if self.place else ''}{name} {what}."


def _listed(parts: list[str]) -> str:
    return " and ".join(parts[:3]) + (f" and {len(parts) - 3} more" if parts[3:] else "") or "nothing"


def _quoted(text: str) -> str:
    short = " ".join(text[:200].split())
    return f"“{short[:60]}{'…' if short[60:] or text[200:] else ''}”"
