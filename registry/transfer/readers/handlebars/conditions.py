"""The conditions of Handlebars' blocks, in Jinja."""

from dataclasses import replace
from typing import NamedTuple

from registry.transfer.readers.handlebars.scopes import Scope
from registry.transfer.readers.handlebars.values import Value


class Condition(NamedTuple):
    """It and its opposite, each with its branch's scope. One that is known already is a bool."""

    holds: str | bool
    fails: str | bool
    then: Scope
    otherwise: Scope

    def negated(self) -> "Condition":
        return Condition(self.fails, self.holds, self.otherwise, self.then)

    def entering(self, value: Value, aliases: list[str]) -> "Condition":
        """Where it holds, the value is `this`."""
        named = {**self.then.aliases, **dict.fromkeys(aliases[:1], value)}
        return self._replace(then=replace(self.then.within(value), aliases=named))


def known(holds: bool, scope: Scope) -> Condition:
    return Condition(holds, not holds, scope, scope)


def truth(value: Value, scope: Scope, zero_too: bool = False) -> Condition:
    """Handlebars takes an empty object for true, and an empty list for false."""
    if value.constant:
        return known(bool(value.constant.value) or (zero_too and value.code == "0"), scope)
    if not value.code or (value.kind == "object" and not value.schema.get("required")):
        return presence(value, scope)
    if zero_too and value.kind in ("", "number"):
        return _about(value, f"({value.operand} or {value.operand} is sameas(0))", scope)
    return _about(value, (value.owner if value.is_length and value.owner else value).operand, scope)


def presence(value: Value, scope: Scope) -> Condition:
    return _about(value, value.is_there(), scope) if value.code else known(True, scope)


def equality(left: Value, right: Value, scope: Scope) -> Condition:
    if left.constant and right.constant:
        return known(left.code == right.code, scope)
    # Jinja's == takes true for 1, and tells a missing value from null.
    if {left.kind, right.kind} == {"boolean", "number"}:
        return known(False, scope)
    left, right = (right, left) if left.constant else (left, right)
    inside = replace(scope, in_block=True)
    if right.code in ("true", "false", "none"):
        subject = f"{left.operand}|default(none)" if right.code == "none" else left.operand
        return Condition(f"{subject} is {right.code}", f"{subject} is not {right.code}", inside, inside)
    then = scope.given(left) if right.sure else inside
    return Condition(f"{left.operand} == {right.operand}", f"{left.operand} != {right.operand}", then, inside)


def _about(value: Value, code: str, scope: Scope) -> Condition:
    return Condition(code, f"not {code}", scope.given(value), replace(scope, in_block=True))
