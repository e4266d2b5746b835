"""Writes an expression again, so that all that it does is counted and a missing value is named.

A plain path, such as `doc.title`, is followed through the caller's own lists and objects, which is quick and
can change nothing. Any other use of a list or an object gets one of the sandbox's views. So minijinja holds
a list of its own for one expression at most, and none can be doubled again and again. What could still make
much from little in one step has a guard of its own.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from .parser import ABSENT, COMPARISONS, Node, TagError
from .scopes import Scopes

FILTERS = frozenset(
    """abs attr batch bool capitalize center count d default dictsort e escape file filesizeformat first float
    format groupby image indent int items join json last length lines list lower map max min pluralize pprint
    reject rejectattr replace reverse round safe select selectattr slice sort split string striptags sum title
    tojson trim truncate unique upper urlencode wordcount wordwrap""".split()
)
TESTS = frozenset(
    """boolean defined divisibleby endingwith eq equalto even false float ge greaterthan gt in int integer
    iterable le lessthan lower lt mapping ne none number odd sameas sequence startingwith string true
    undefined upper""".split()
)
MEDIA = ("image", "file")
# These are written in Python, and get the budget before their own arguments.
_COUNTED = ("center", "e", "escape", "json", "tojson", "wordcount")
# minijinja takes these arguments only by name, and Jinja2 by place too.
_BY_NAME = {
    "dictsort": ("case_sensitive", "by", "reverse"),
    "truncate": ("length", "killwords", "end", "leeway"),
    "wordwrap": ("width", "break_long_words", "wrapstring", "break_on_hyphens"),
}
_CHANGING_METHODS = frozenset({"append", "extend", "pop", "update"})
_METHODS = _CHANGING_METHODS | frozenset(
    """capitalize changed count cycle endswith find format get isalnum isalpha isascii isdigit islower
    isnumeric isspace isupper items join keys lower lstrip replace rfind rstrip split splitlines startswith
    strip title upper values""".split()
)
# For a character, these take many times the time or memory that minijinja charges.
_COSTLY = frozenset(
    """capitalize dictsort e escape groupby lines max min pprint sort split splitlines striptags title unique
    urlencode wordcount wordwrap""".split()
)
# Their arguments are used again for each item.
_REPEATING = frozenset({"map", "reject", "rejectattr", "select", "selectattr"})
_ONE_ARGUMENT = frozenset({"batch", "groupby", "slice"})
_JSON = ("json", "tojson")
_OWN_CODE = "work it out in the application, and pass the result as an input"
_DEFAULT = ("d", "default")
# Where an object has no such key, minijinja would take Python's method.
_PYTHON_NAMES = frozenset(dir(dict) + dir(list))
_FORMAT_FIELD = re.compile(r"\{\{|\}\}|\{(\w*)(?::[^{}\d]{0,4}\d{0,3}[,_]?(?:\.\d\d?)?[a-zA-Z%]?)?\}")


class Guards:
    """`shown` says that a value is on its way into the text, where a missing one is an error."""

    def __init__(self, scopes: Scopes) -> None:
        self.scopes = scopes
        self.line = 1
        self.macros: set[str] = set()
        # The names that anywhere stand for a value that the template makes.
        self.made = {"loop"}
        self.has_break = False
        self.changes_values = self.computes = False
        # The inputs that conditions around this place test, and those that are used where none does.
        self.tested: set[str] = set()
        self.printed: set[str] = set()
        self._testing = False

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

    def iterable(self, node: Node) -> str:
        """A loop pays for each item, unless a `break` ends it early."""
        self.computes = True
        return self._path(node) if self.is_callers(node) and not self.has_break else self.write(node)

    def write(self, node: Node, shown: bool = False) -> str:
        self.computes = True
        if self.is_path(node):
            path = self._path(node)
            if _is_counter(node):
                return path
            last = f"({path} if {path} is defined() else {self.missing(node)})" if shown else path
            # Only through `or`, because a filter would turn a missing value into null, and 2.0 into 2.
            other = f"{path}|{self.viewer(node)}(__budget) or {last}"
            return f"({path}|string() if {path} is string() else {path} if {path} is number() else {other})"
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
        name, arguments = node.text, _named(node)
        if name not in FILTERS:
            raise TagError(f"has the unknown filter {name}: check its spelling, or {_OWN_CODE}")
        if name in MEDIA:
            raise TagError(f"has the filter {name} inside an expression: write {{{{ url|{name} }}}}")
        if name in _ONE_ARGUMENT and len(arguments) != 1:
            raise TagError(f"has the filter {name}, which takes one argument here")
        written = self._held(arguments) if name in _REPEATING else self.arguments(arguments, shown)
        if name == "trim" or (name == "map" and arguments and arguments[0].string == "trim"):
            _check_short(name, arguments)
        _check_short(name, [each.children[0] for each in arguments if each[:2] == ("keyword", "wrapstring")])
        if name == "map":
            return self._map(value, arguments, written)
        if name in _COUNTED:
            written = f"__budget, {written}"
        return f"{_costly(value) if name in _COSTLY else value}|{name}({written})"

    def _map(self, value: str, arguments: tuple[Node, ...], written: str) -> str:
        if arguments and arguments[0].kind != "keyword":
            name = arguments[0].string
            if name not in FILTERS - _REPEATING - _ONE_ARGUMENT - {"wordwrap", *MEDIA}:
                raise TagError('has a map that does not name a filter for one value, such as map("upper")')
            value = _costly(value) if name in _COSTLY else value
            written = written.replace(arguments[0].text, f'"{name}", __budget', name in _COUNTED)
        return f'{value}|map({written})|map("__keep", __budget)'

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
                return f"{self._container(value, name)}.{name}"
            case ("item", _, (value, key)):
                return f"{self._container(value, key.string)}[{self.write(key)}]"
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
                return self.filter(
                    node, written if name in _JSON else self._unless_null(value, written), shown
                )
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
            return f"{left.text}|format({self.arguments(values, shown)})"
        if operator in ("and", "or"):
            with self._tested():
                first = self.write(left)
            return f"{first} {operator} {self._under(left, right, shown)}"
        if operator.endswith("in"):
            return f"{self.write(left)} {operator} {self._unless_null(right, self.write(right))}"
        shown &= operator not in COMPARISONS
        return f"{self.write(left, shown)} {operator} {self.write(right, shown)}"

    def _operand(self, node: Node, operator: str, shown: bool) -> str:
        """Through a test, because a filter would turn 2.0 into 2."""
        written = self.write(node, shown)
        # A repeated string has to wait for the fuel: minijinja works out constants as it compiles.
        is_safe = node.kind == "constant" and (node.string is None or operator == "+")
        if is_safe or _is_counter(node) or (node.kind, node.text) == ("binary", operator):
            return written
        return f'[{written}]|select("__operand", __budget, "{operator}")|first'

    def _choice(self, value: Node, test: Node, otherwise: Node, shown: bool) -> str:
        chosen = f"{self._under(test, value, shown)} if {self.condition(test)}"
        if otherwise is ABSENT:
            return f'{chosen} else ""' if shown else chosen
        return f"{chosen} else {self._under(test, otherwise, shown)}"

    def _under(self, test: Node, node: Node, shown: bool) -> str:
        outer, self.tested = self.tested, self.tested | names_in(test)
        written = self.write(node, shown)
        self.tested = outer
        return written

    def _test(self, value: Node, name: str, arguments: list[Node]) -> str:
        bare = name.removeprefix("not ")
        if bare not in TESTS:
            raise TagError(f"has the unknown test {bare}")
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
        if name not in _METHODS:
            raise TagError(f"calls the unknown method {name}: {_OWN_CODE}")
        if name == "format":
            _check_format(value)
        elif name.endswith("strip"):
            _check_short(name, arguments)
        self.changes_values |= name in _CHANGING_METHODS
        if value[:2] == ("name", "loop") and self.scopes.is_local("loop"):
            owner = "loop"
        elif name in _CHANGING_METHODS:
            # Not through a new view, which would have the method change a copy.
            owner = self._path(value) if self.is_path(value) else self.write(value)
        else:
            owner = self.write(value, shown and name != "get")
        if name in _COSTLY:
            owner = f"({_costly(owner)})"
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
            # An empty one would pass `__keep`, and could then be made to hold itself.
            return f"namespace({self._held(arguments) or '_=none'})"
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

    def _container(self, node: Node, key: str | None) -> str:
        """For a value that is looked into."""
        if self.is_path(node):
            return f"({self._path(node)}|{self.viewer(node)}(__budget))"
        return f"({self.write(node)}|__keep(__budget))" if key in _PYTHON_NAMES else self.write(node)

    def _path(self, node: Node, counted: bool = True) -> str:
        if node.kind == "name":
            written = node.text
            if not (self._testing or node.text in self.tested or self.scopes.is_local(node.text)):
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


def names_in(node: Node) -> set[str]:
    return {node.text} if node.kind == "name" else set().union(*map(names_in, node.children))


def _steps(node: Node) -> tuple[Node, list[str]]:
    """What stands before an expression's last attributes, and their names, last first."""
    steps = []
    while node.kind == "attribute" or (node.kind == "item" and node.children[1].string is not None):
        steps.append(node.text or node.children[1].string or "")
        node = node.children[0]
    return node, steps


def _is_counter(node: Node) -> bool:
    is_of_loop = node.kind == "attribute" and node.children[0][:2] == ("name", "loop")
    return is_of_loop and node.text.startswith(("index", "revindex", "first", "last", "length"))


def _named(node: Node) -> tuple[Node, ...]:
    names, given = _BY_NAME.get(node.text, ()), node.children[1:]
    pairs = zip(names, given, strict=False)
    named = [each if each.kind == "keyword" else Node("keyword", name, (each,)) for name, each in pairs]
    return (*named, *given[len(named) :])


def _costly(value: str) -> str:
    return f'{value}|default("")|__costly(__budget)'


def _check_short(name: str, arguments: Iterable[Node]) -> None:
    """For a text that minijinja goes through, or puts in, for each character of another."""
    if not all(each.string is not None and len(each.text) <= 20 for each in arguments):
        raise TagError(f"gives {name} characters that are not written out, as a short text in quotes")


def _check_format(value: Node) -> None:
    """minijinja pads to any width, and repeats a field any number of times, before it counts."""
    pattern = value.string or "\\u"
    named = [field[1] for field in _FORMAT_FIELD.finditer(pattern) if field[1]]
    is_plain = not re.search(r"[{}]|\\[^nt\"']", _FORMAT_FIELD.sub("", pattern))
    if not is_plain or len(named) > len(set(named)):
        raise TagError('has a format that is not like "{} is {:.2f}".format(a, b), with each value used once')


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
