"""What a path means at one place in a template."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, count

from registry.transfer.readers.handlebars.inputs import Inputs
from registry.transfer.readers.handlebars.tags import Path
from registry.transfer.readers.handlebars.values import NOTHING, ROOT, Unconvertible, Value, is_variable

_PLURALS = (("ies", "y"), ("sses", "ss"), ("ches", "ch"), ("shes", "sh"), ("xes", "x"), ("s", ""))
_LAST_NAME = re.compile(r"\b\w++$")
_LOOP_FIELDS = {"index": "index0", "first": "first", "last": "last"}


@dataclass
class Loop:
    over: Value
    item: str
    key: str
    # What an inner loop calls this one.
    alias: str
    # Which of those two its body turns out to read.
    uses_key: bool = False
    uses_alias: bool = False


@dataclass(frozen=True)
class Scope:
    inputs: Inputs
    # `this` is the last, and `../` the one before.
    contexts: tuple[Value, ...] = (ROOT,)
    loops: tuple[Loop, ...] = ()
    # The names in `as |item index|`. An index stands here as its loop.
    aliases: Mapping[str, Value | Loop] = field(default_factory=dict)
    # The code of each value that a block around this place has found to be there.
    found: frozenset[str] = frozenset()
    in_block: bool = False
    partials: int = 0

    def given(self, value: Value) -> "Scope":
        return replace(self, found=self.found | value.lineage, in_block=True)

    def within(self, value: Value) -> "Scope":
        is_same = value.code == self.contexts[-1].code
        return self if is_same else replace(self, contexts=(*self.contexts, value))

    def looping(self, over: Value, item: str = "", key: str = "") -> "Scope":
        """The scope of a loop's body. Its names are those asked for, if they hide no other."""
        item = self._free(item, _singular(over.code), "value" if over.kind == "object" else "item")
        key = "" if over.kind == "array" else self._free(key, "key", taken=item)
        loop = Loop(over, item, key, self._free(f"{item}_loop", taken=key))
        return replace(
            self.given(over), contexts=(*self.contexts, over.item(item)), loops=(*self.loops, loop)
        )

    def resolve(self, path: Path) -> Value:
        names = path.names
        if path.special and names:
            value, names = self._special(names[0], path.up), names[1:]
        elif not path.explicit and names and names[0] in self.aliases:
            meant, names = self.aliases[names[0]], names[1:]
            value = self._position(meant) if isinstance(meant, Loop) else meant
        else:
            value = self.contexts[-1 - path.up] if path.up < len(self.contexts) else NOTHING
            if path == Path(("length",)) and value.code and not value.kind and not value.constant:
                # By itself, that is an attribute more often than a count.
                return self.follow(value.member("length"))
        return self.follow(value, *names)

    def follow(self, value: Value, *names: str) -> Value:
        for name in names:
            while value.arguments and value.owner and name not in value.arguments:
                value = value.owner
            if value is ROOT:
                value = self.inputs.value(name)
            else:
                value = value.arguments.get(name) or self.follow(value).attribute(name)
        return replace(value, sure=True) if not value.sure and value.code in self.found else value

    def _special(self, name: str, up: int) -> Value:
        if name == "root":
            return ROOT
        if name == "metadata":
            raise Unconvertible("reads what Dotprompt knows of the call. Pass it as an input.")
        if name not in (*_LOOP_FIELDS, "key"):
            return self.inputs.value(name, from_context=True)
        if up >= len(self.loops):
            return NOTHING
        loop = self.loops[-1 - up]
        if name == "key" and loop.over.kind != "array":
            loop.uses_key = True
            return Value(loop.key, {"type": "string"}, sure=True)
        return self._counter(loop, _LOOP_FIELDS.get(name, "index0"))

    def _position(self, loop: Loop) -> Value:
        if loop.over.kind == "object":
            return Value(loop.key, {"type": "string"}, sure=True)
        return self._counter(loop, "index0")

    def _counter(self, loop: Loop, name: str) -> Value:
        is_outer = loop is not self.loops[-1]
        loop.uses_alias |= is_outer
        kind = "integer" if name == "index0" else "boolean"
        return Value(f"{loop.alias if is_outer else 'loop'}.{name}", {"type": kind}, sure=True)

    def _free(self, *wishes: str, taken: str = "") -> str:
        local = {taken, *(name for loop in self.loops for name in (loop.item, loop.key, loop.alias))}
        names = filter(is_variable, chain(wishes, (f"{wishes[-1]}{number}" for number in count(2))))
        return next(name for name in names if name not in local and name not in self.inputs)


def _singular(code: str) -> str:
    name = "".join(_LAST_NAME.findall(code))
    if name.endswith(("ss", "us", "is")):
        return ""
    return next((name.removesuffix(many) + one for many, one in _PLURALS if name.endswith(many)), "")
