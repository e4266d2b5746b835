"""Writes an expression again, so that all that it does is counted and a missing value is named.

A plain path, such as `doc.title`, is followed through the caller's own lists and objects, which is quick and
can change nothing. Any other use of a list or an object gets one of the sandbox's views. So minijinja holds
a list of its own for one expression at most, and none can be doubled again and again. What could still make
much from little in one step has a guard of its own.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

from . import language
from .nulls import given_if
from .parser import ABSENT, COMPARISONS, Node, TagError
from .scopes import Scopes

# These are written in Python, and get the budget before their own arguments.
_COUNTED = ("center", "e", "escape", "indent", "json", "tojson", "wordcount")
_DEFAULT = ("d", "default")
_MAKE_LISTS = ("lines", "list", "sort", "split", "splitlines")
_FREE_LOOPS = 8
_ORDERS = ("<", "<=", ">", ">=")
# Counts each item through a test, because a filter would turn 2.0 into 2, and a missing value into null.
_EACH = '|select("__counted", __budget)'
# Where an object has no such key, minijinja would take Python's method.
_PYTHON_NAMES = frozenset(dir(dict) + dir(list))


class Guards:
    """`shown` says that a value is on its way into the text, where a missing one is an error."""

    def __init__(self, scopes: Scopes) -> None:
        self.scopes = scopes
        self.line = 1
        self.macros: set[str] = set()
        # The names that anywhere stand for a value that the template makes.
        self.made = {"loop"}
        self.changes_values = self.computes = False
        # The inputs that each condition around this place has found given, and those used where none has.
        self.tested: tuple[set[str], ...] = ()
        self.printed: set[str] = set()
        self._testing = False
        self._loops = 0

    def condition(self, node: Node) -> str:
        """For a value of which only the truth is wanted."""
        with self._tested():
            if node.kind == "binary" and node.text in ("and", "or"):
                return f" {node.text} ".join([self.condition(side) for side in node.children])
            return self._counted(node) if self.is_path(node) else self.write(node)

    def whole(self, node: Node) -> str:
        """For all of a `{{ tag }}`, which has its own check for a missing value."""
        if self.is_path(node):
            return self._path(node, counted=False)
        return self.write(node, shown=node.kind not in ("attribute", "item"))

    def assigned(self, node: Node) -> str:
        """A list that minijinja makes has no `append`, so a name gets a view of it."""
        match node:
            case ("filter", name, _) | ("call", _, (("attribute", name, _), *_)) if name in _MAKE_LISTS:
                return f"{self.write(node)}|__keep(__budget)"
        return self.write(node)

    def iterable(self, node: Node, runs_once: bool) -> str:
        """The caller's own list. A loop copies items at no cost, so a test goes through them first.

        That takes time, and a few loops that run once can do without. In a text, only the test finds `last`.
        """
        path = self._path(node)
        counted = f'{path}|select("defined")'
        self._loops += 1
        is_free = runs_once and self._loops <= _FREE_LOOPS
        return f"{counted} if {path} is string() else {path}" if is_free else counted

    def write(self, node: Node, shown: bool = False) -> str:
        self.computes = True
        if self.is_path(node):
            path = self._path(node)
            if _is_counter(node):
                return path
            # A filter would turn 2.0 into 2, and a missing value into null.
            scalar = f"{path}|string() if {path} is string() else {path} if {path} is number()"
            other = f"{path}|{self.viewer(node)}(__budget) if {path} is defined()"
            return f"({scalar} else {other} else {self.missing(node) if shown else path})"
        written = self._compound(node, shown)
        self.scopes.read(node)
        if shown and node.kind in ("attribute", "item"):
            return f'([{written}]|select("defined")|list or {self.missing(node)})[0]'
        return written

    def is_path(self, node: Node) -> bool:
        """Whether it is a name and its attributes, which cost little to look up twice."""
        root, steps = _steps(node)
        # `loop.index` is minijinja's own, and so is a namespace's `ns.count`.
        on_python = steps[:-1] if self.scopes.path(root) == "" else steps
        return root.kind == "name" and _PYTHON_NAMES.isdisjoint(on_python)

    def is_callers(self, node: Node) -> bool:
        """Whether it is a path into the caller's own values, and not into any that the template made."""
        return self.is_path(node) and _steps(node)[0].text not in self.made

    def viewer(self, node: Node) -> str:
        return "__view" if self.is_callers(node) else "__keep"

    def missing(self, node: Node) -> str:
        return f"{json.dumps(_describe(node)[:200])}|__missing(__budget, {self.line})"

    def filter(self, node: Node, value: str, shown: bool = False) -> str:
        """`value` is written already."""
        name, arguments, mapped = node.text, language.filter_arguments(node), language.mapped_filter(node)
        write = self._held if name in language.REPEATING else partial(self.arguments, shown=shown)
        written = [write([each]) for each in arguments]
        for index, each in enumerate(arguments):
            keyword = f"{each.text}=" if each.kind == "keyword" else ""
            if keyword == "attribute=" or (index == 0 and name in ("rejectattr", "selectattr")):
                written[index] = f"{keyword}({written[index].removeprefix(keyword)})|__attribute(__budget)"
        if (mapped or name) in _COUNTED:
            written.insert(1 if mapped else 0, "__budget")
        if (mapped or name) in language.COSTLY:
            value = _costly(value, mapped or name)
        elif (mapped or name) == "round":
            value = f"{value}{_EACH}" if mapped else f"[{value}]{_EACH}|first"
        return f"{value}|{name}({', '.join(written)}){_EACH if name == 'map' else ''}"

    def arguments(self, nodes: Iterable[Node], shown: bool = False) -> str:
        return ", ".join(self.write(node, shown) for node in nodes)

    def _compound(self, node: Node, shown: bool) -> str:
        match node:
            case ("constant" | "absent", text, _):
                return text
            case ("group", _, (inner,)):
                return f"({self.write(inner, shown)})"
            case ("keyword", name, (value,)):
                return f"{name}={self.write(value, shown)}"
            case ("list" | "tuple" | "dict", _, _):
                return f"({self._literal(node)}|__keep(__budget))"
            case ("attribute", name, (value,)):
                return f"{self.write(value)}.{name}"
            case ("item", _, (value, key)):
                return f"{self.write(value)}[{self.write(key)}]"
            case ("slice", _, (value, *bounds)):
                return f"{self.write(value, shown)}[{':'.join(map(self.write, bounds))}]"
            case ("call", _, (("attribute", name, (value,)), *arguments)):
                return self._method(value, name, arguments, shown)
            case ("call", _, (function, *arguments)):
                return self._function(function, arguments)
            case ("filter", name, (value, *_)) if name in _DEFAULT:
                return self.filter(node, self._given(value), shown)
            case ("filter", "length" | "count", (value,)):
                measured = self._path(value) if self.is_path(value) else self.write(value)
                return self.filter(node, f'{measured}|default("", true)')
            case ("filter", name, (value, *_)):
                written = self.write(value, shown)
                given = written if name in language.JSON_FILTERS else self._unless_null(value, written)
                return self.filter(node, given, shown)
            case ("test", name, (value, *arguments)):
                return self._test(value, name, arguments)
            case ("unary", "not", (value,)):
                return f"not {self.condition(value)}"
            case ("unary", operator, (value,)):
                return f"({operator}{self.write(value, shown)})"
            case ("binary", operator, (left, right)):
                return self._binary(left, operator, right, shown)
        value, test, otherwise = node.children
        return self._choice(value, test, otherwise, shown)

    def _binary(self, left: Node, operator: str, right: Node, shown: bool) -> str:
        if operator in ("+", "*"):
            return f" {operator} ".join(self._operand(side, operator, shown) for side in (left, right))
        if operator == "%" and left.string is not None:
            values = right.children if right.kind == "tuple" else (right,)
            return f"{_costly(left.text, 'format')}|format({self.arguments(values, shown)})"
        if operator in ("and", "or"):
            # `a and b` gives `a` where that is null, so only `or` can do without it.
            with self._tested() if operator == "or" else nullcontext():
                first = self.write(left)
            return f"{first} {operator} {self.write(right, shown)}"
        if operator not in COMPARISONS:
            return f"{self.write(left, shown)} {operator} {self.write(right, shown)}"
        *checks, chain = self._comparison(left, operator, right)
        return f"({' and '.join([*checks, chain])})" if checks else chain

    def _comparison(self, left: Node, operator: str, right: Node) -> list[str]:
        """What must hold first, and then the chain. To minijinja, a missing value is less than any other."""
        is_chain = left.kind == "binary" and left.text in COMPARISONS
        if is_chain:
            *checks, chain = self._comparison(left.children[0], left.text, left.children[1])
        else:
            checks, chain = [], self.write(left)
        if operator in _ORDERS:
            sides = [side for side in (left, right) if self.is_path(side) and not _is_counter(side)]
            checks += [f"{self._path(side)}|default(none) is not none()" for side in sides]
        other = self.write(right)
        other = self._unless_null(right, other) if operator.endswith("in") else other
        return [*checks, f"{chain} {operator} {other}"]

    def _operand(self, node: Node, operator: str, shown: bool) -> str:
        """Through a test, because a filter would turn 2.0 into 2."""
        written = self.write(node, shown)
        # A repeated string has to wait for the fuel: minijinja works out constants as it compiles.
        is_safe = node.kind == "constant" and (node.string is None or operator == "+")
        if is_safe or _is_counter(node) or (node.kind, node.text) == ("binary", operator):
            return written
        return f'[{written}]|select("__operand", __budget, "{operator}")|first'

    def _choice(self, value: Node, test: Node, otherwise: Node, shown: bool) -> str:
        chosen = f"{self._under(given_if(test, True), value, shown)} if {self.condition(test)}"
        if otherwise is ABSENT:
            return f'{chosen} else ""' if shown else chosen
        return f"{chosen} else {self._under(given_if(test, False), otherwise, shown)}"

    def _under(self, tested: set[str], node: Node, shown: bool) -> str:
        outer, self.tested = self.tested, (*self.tested, tested)
        written = self.write(node, shown)
        self.tested = outer
        return written

    def _test(self, value: Node, name: str, arguments: list[Node]) -> str:
        language.check_test(bare := name.removeprefix("not "))
        written = self._given(value) if bare in ("defined", "undefined") else self.write(value)
        return f"{written} is {name}({self.arguments(arguments)})"

    def _given(self, node: Node) -> str:
        with self._tested():
            return self._unless_null(node, self.write(node))

    def _unless_null(self, node: Node, written: str) -> str:
        """A default of null is how an input is made optional, so an input that is null counts as left out."""
        is_input = node.kind == "name" and not self.scopes.is_local(node.text)
        return f"({written} if {node.text} is not none())" if is_input else written

    def _method(self, value: Node, name: str, arguments: list[Node], shown: bool) -> str:
        language.check_method(value, name, arguments)
        self.changes_values |= name in language.CHANGING_METHODS
        if value[:2] == ("name", "loop") and self.scopes.is_local("loop"):
            owner = "loop"
        elif name in language.CHANGING_METHODS:
            # Not through a new view, which would have the method change a copy.
            owner = self._path(value) if self.is_path(value) else self.write(value)
        else:
            owner = self.write(value, shown and name != "get")
        if name in language.COSTLY:
            owner = f"({_costly(owner, name)})"
        return f"{owner}.{name}({self.arguments(arguments)})"

    def _function(self, function: Node, arguments: list[Node]) -> str:
        name = function.text if function.kind == "name" else ""
        if name in self.macros or (name in ("caller", "loop") and self.scopes.is_local(name)):
            return f"{name}({self.arguments(arguments)})"
        if name == "range":
            return f"(__budget|__range({self.arguments(arguments)}))"
        if name == "dict" and len(arguments) == 1 and arguments[0].kind != "keyword":
            return f"({self._held(arguments)}|__pairs(__budget))"
        if name == "dict":
            return f"(dict({self._held(arguments)})|__keep(__budget))"
        if name == "namespace" and all(each.kind == "keyword" for each in arguments):
            return f"namespace({self._held(arguments)})"
        raise TagError(f"calls {_describe(function)[:40]}, which is not range, dict, namespace or a macro")

    def _literal(self, node: Node) -> str:
        if node.kind != "dict":
            return f"[{self._held(node.children)}]"
        pairs = (pair.children for pair in node.children)
        written = (f"{self._key(key)}: {self._held([value])}" for key, value in pairs)
        return "{" + ", ".join(written) + " }"

    def _key(self, node: Node) -> str:
        return node.text if node.kind == "constant" else f"({self.write(node)})|__key(__budget)"

    def _held(self, nodes: Iterable[Node]) -> str:
        """Values that something else will hold, each counted before the next is made."""

        def held(node: Node) -> str:
            if node.kind == "keyword":
                return f"{node.text}={held(node.children[0])}"
            if node.kind in ("constant", "list", "tuple", "dict") or self.is_path(node):
                return self.write(node)
            return f"({self.write(node)})|__keep(__budget)"

        return ", ".join(map(held, nodes))

    def _path(self, node: Node, counted: bool = True) -> str:
        if node.kind == "name":
            written = node.text
            is_tested = self._testing or any(node.text in names for names in self.tested)
            if not (is_tested or self.scopes.is_local(node.text)):
                self.printed.add(node.text)
        else:
            value, *key = node.children
            written = self._counted(value) if counted else self._path(value, counted)
            written += f"[{key[0].text}]" if key else f".{node.text}"
        self.scopes.read(node)
        return written

    def _counted(self, node: Node) -> str:
        """minijinja copies a string each time that it looks one up, and charges that only to a filter."""
        return f"({self._path(node)}|default(none))" if node.children else self._path(node)

    @contextmanager
    def _tested(self) -> Iterator[None]:
        outer, self._testing = self._testing, True
        try:
            yield
        finally:
            self._testing = outer


def _steps(node: Node) -> tuple[Node, list[str]]:
    """What stands before an expression's last attributes, and their names, last first."""
    steps = []
    while node.kind == "attribute" or (node.kind == "item" and _is_plain_key(node.children[1])):
        steps.append(node.text or node.children[1].string or "")
        node = node.children[0]
    return node, steps


def _is_plain_key(node: Node) -> bool:
    """With an escape, or in two pieces, it could spell the name of a method."""
    return node.string is not None and set(node.string).isdisjoint("\\\"'")


def _is_counter(node: Node) -> bool:
    is_of_loop = node.kind == "attribute" and node.children[0][:2] == ("name", "loop")
    return is_of_loop and node.text.startswith(("index", "revindex", "first", "last", "length"))


def _costly(value: str, name: str) -> str:
    return f'{value}|default("")|__costly(__budget, "{name}")'


def _describe(node: Node) -> str:
    """An expression, near enough to how it was written to be found again."""
    match node:
        case ("attribute", name, (value,)):
            return f"{_describe(value)}.{name}"
        case ("item", _, (value, key)):
            return f"{_describe(value)}[{_describe(key)}]"
        case ("filter", name, (value, *_)):
            return f"{_describe(value)}|{name}"
        case ("group", _, (value,)):
            return f"({_describe(value)})"
        case ("unary", "-", (value,)):
            return f"-{_describe(value)}"
        case ("call", _, (function, *_)):
            return f"{_describe(function)}(…)"
        case ("name" | "constant", text, _):
            return text
    return "a value"
