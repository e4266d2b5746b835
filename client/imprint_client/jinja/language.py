"""The filters, tests and methods that a template may use, and the forms of them that minijinja counts."""

import re
from collections.abc import Iterable

from .parser import Node, TagError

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
JSON_FILTERS = ("json", "tojson")
CHANGING_METHODS = frozenset({"append", "extend", "pop", "update"})
METHODS = CHANGING_METHODS | frozenset(
    """capitalize changed count cycle endswith find format get isalnum isalpha isascii isdigit islower
    isnumeric isspace isupper items join keys lower lstrip replace rfind rstrip split splitlines startswith
    strip title upper values""".split()
)
# For a character, these take many times the time or memory that minijinja charges.
COSTLY = frozenset(
    """capitalize dictsort e escape format groupby lines max min pprint sort split splitlines striptags title
    unique urlencode wordcount wordwrap""".split()
)
# Their arguments are used again for each item.
REPEATING = frozenset({"map", "reject", "rejectattr", "select", "selectattr"})
_ONE_ARGUMENT = frozenset({"batch", "groupby", "slice"})
# The most arguments that these may have in a `map`, where the later ones would have no guard.
_MOST_MAPPED = {"join": 1, "sum": 0}
# Jinja2 takes these arguments by place too. minijinja, or a guard, needs their names.
_BY_NAME = {
    "dictsort": ("case_sensitive", "by", "reverse"),
    "groupby": ("attribute",),
    "join": ("d", "attribute"),
    "sort": ("reverse", "case_sensitive", "attribute"),
    "sum": ("attribute", "start"),
    "truncate": ("length", "killwords", "end", "leeway"),
    "wordwrap": ("width", "break_long_words", "wrapstring", "break_on_hyphens"),
}
_OWN_CODE = "work it out in the application, and pass the result as an input"
_FORMAT_FIELD = re.compile(r"\{\{|\}\}|\{(\w*)(?::[^{}\d]{0,4}\d{0,3}[,_]?(?:\.\d\d?)?[a-zA-Z]?)?\}")


def filter_arguments(node: Node) -> tuple[Node, ...]:
    """Checks a filter, and gives its arguments as minijinja takes them."""
    name, given = node.text, node.children[1:]
    if name not in FILTERS:
        raise TagError(f"has the unknown filter {name}: check its spelling, or {_OWN_CODE}")
    if name in MEDIA:
        raise TagError(f"has the filter {name} inside an expression: write {{{{ url|{name} }}}}")
    if name in _ONE_ARGUMENT and len(given) != 1:
        raise TagError(f"has the filter {name}, which takes one argument here")
    mapped = mapped_filter(node)
    if mapped is not None and mapped not in FILTERS - REPEATING - _ONE_ARGUMENT - {"wordwrap", *MEDIA}:
        raise TagError('has a map that does not name a filter for one value, such as map("upper")')
    keywords = [each for each in given if each.kind == "keyword"]
    # minijinja would drop an argument that has a name.
    if mapped and (keywords or len(given) - 1 > _MOST_MAPPED.get(mapped, len(given))):
        raise TagError(f"gives {mapped} an argument that map cannot pass on: write a loop")
    if name == "format" and keywords:
        # As an object, whose every use is counted.
        fields = (Node("pair", "", (Node("constant", f'"{it.text}"'), *it.children)) for it in keywords)
        return (*(each for each in given if each.kind != "keyword"), Node("dict", "", tuple(fields)))
    if "trim" in (name, mapped):
        _check_short("trim", given)
    pairs = zip(_BY_NAME.get(name, ()), given, strict=False)
    named = [each if each.kind == "keyword" else Node("keyword", key, (each,)) for key, each in pairs]
    arguments = (*named, *given[len(named) :])
    _check_short(name, [each.children[0] for each in arguments if each[:2] == ("keyword", "wrapstring")])
    # A sum of lists or texts is copied again for each item.
    if any(
        each[:2] == ("keyword", "start") and not each.children[0].text[:1].isdigit() for each in arguments
    ):
        raise TagError(f"gives {name} a start that is not a number, written out")
    return arguments


def mapped_filter(node: Node) -> str | None:
    """The filter that a `map` applies. It is empty if its name is not written out."""
    first = node.children[1:2]
    return first[0].string or "" if node.text == "map" and first and first[0].kind != "keyword" else None


def check_test(name: str) -> None:
    if name not in TESTS:
        raise TagError(f"has the unknown test {name}")


def check_method(value: Node, name: str, arguments: Iterable[Node]) -> None:
    if name not in METHODS:
        raise TagError(f"calls the unknown method {name}: {_OWN_CODE}")
    if name == "format":
        _check_format(value)
    elif name.endswith("strip"):
        _check_short(name, arguments)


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
