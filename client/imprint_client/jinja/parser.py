"""Reads the expressions in one tag, by minijinja's grammar."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

# Past some thousands, minijinja overflows its stack and takes the process with it.
MAX_OPERATIONS = 100
MAX_BRACKETS = 12
MAX_NAME = 200

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in", "not in")
_CONSTANTS = ("true", "false", "none", "True", "False", "None")
# Loosest first. `not` stands between `and` and the comparisons.
_LEVELS = (("or",), ("and",), (), COMPARISONS, ("+", "-"), ("~",), ("*", "/", "//", "%"), ("**",))
_LEVEL_OF = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators}
_NOT_LEVEL = 2
_NOT_AN_ARGUMENT = ("and", "or", "if", "else", "is", "recursive")

Kind = (
    Literal["constant", "name", "attribute", "item", "slice", "call", "keyword", "filter", "test"]
    | Literal["group", "tuple", "list", "dict", "pair", "unary", "binary", "if", "absent"]
)


class TagError(Exception):
    """Its message reads on from "Line 3"."""


class Node(NamedTuple):
    kind: Kind
    # The constant as it is written, the name, or the operator.
    text: str = ""
    # For what follows a value, that value comes first.
    children: tuple["Node", ...] = ()

    @property
    def string(self) -> str | None:
        """A constant string's text, with its escapes unread."""
        return self.text[1:-1] if self.kind == "constant" and self.text[0] in "\"'" else None


ABSENT = Node("absent")


class Parser:
    def __init__(self, tokens: Sequence[str]) -> None:
        self._tokens = ["", *reversed(tokens)]
        self._operations = self._brackets = 0

    @property
    def next(self) -> str:
        """The next token, or "" at the end of the tag."""
        return self._tokens[-1]

    def ends_with(self, token: str) -> bool:
        return self._tokens[1:2] == [token]

    def skip(self, token: str) -> bool:
        return self.next == token and bool(self._tokens.pop())

    def expect(self, token: str) -> None:
        if self.next != token:
            raise self._unexpected(f"“{token}”" if token else "the end of the tag")
        if token:
            self._tokens.pop()

    def name(self) -> str:
        if not self.next.isidentifier():
            raise self._unexpected("a name")
        if len(self.next) > MAX_NAME:
            raise TagError(f"has a name past the limit of {MAX_NAME} characters")
        return self._tokens.pop()

    def expression(self) -> Node:
        node = self.condition()
        while self.skip("if"):
            self._count()
            test = self.condition()
            node = Node("if", "", (node, test, self.expression() if self.skip("else") else ABSENT))
        return node

    def condition(self, lowest: int = 0) -> Node:
        """An expression with no `if` of its own, and no operator that is looser than `lowest`."""
        if lowest <= _NOT_LEVEL and self.skip("not"):
            self._count()
            node = Node("unary", "not", (self.condition(_NOT_LEVEL),))
        else:
            node = self.filters(self._operand())
        while _LEVEL_OF.get(operator := "not in" if self.next == "not" else self.next, -1) >= lowest:
            self._count()
            for word in operator.split():
                self.expect(word)
            node = Node("binary", operator, (node, self.condition(_LEVEL_OF[operator] + 1)))
        return node

    def filters(self, node: Node) -> Node:
        while self.next in ("|", "is"):
            node = self.filter(node) if self._tokens.pop() == "|" else self._test(node)
        return node

    def filter(self, node: Node) -> Node:
        self._count()
        return Node("filter", self.name(), (node, *(self.arguments() if self.skip("(") else ())))

    def arguments(self) -> tuple[Node, ...]:
        """Those after an opening parenthesis."""
        return self._listed(self._argument, ")")

    def _test(self, node: Node) -> Node:
        self._count()
        negation = "not " if self.skip("not") else ""
        name, first = negation + self.name(), self.next[:1]
        if self.skip("("):
            return Node("test", name, (node, *self.arguments()))
        has_argument = first.isalnum() or first in tuple("_\"'[{")
        has_argument &= self.next not in _NOT_AN_ARGUMENT
        return Node("test", name, (node, self._operand()) if has_argument else (node,))

    def _operand(self) -> Node:
        if self.skip("-"):
            self._count()
            return Node("unary", "-", (self._operand(),))
        node = self._primary()
        while self.next in (".", "[", "("):
            self._count()
            if self.skip("("):
                node = Node("call", "", (node, *self.arguments()))
            elif self.skip("["):
                node = self._subscript(node)
            elif self.skip(".") and self.next.isdecimal():
                node = Node("item", "", (node, self._primary()))
            else:
                node = Node("attribute", self.name(), (node,))
        return node

    def _primary(self) -> Node:
        if self.skip("("):
            return self._group()
        if self.skip("["):
            return Node("list", "", self._listed(self.expression, "]"))
        if self.skip("{"):
            return Node("dict", "", self._listed(self._pair, "}"))
        if self.next in _CONSTANTS or "0" <= self.next[:1] <= "9":
            return Node("constant", self._tokens.pop())
        strings = []
        while self.next.startswith(("'", '"')):
            strings.append(self._tokens.pop())
        if strings:
            return Node("constant", " ".join(strings))
        if not self.next.isidentifier():
            raise self._unexpected("a value")
        return Node("name", self.name())

    def _group(self) -> Node:
        if self.skip(")"):
            return Node("tuple")
        self._enter()
        first = self.expression()
        if not self.skip(","):
            self._leave(")")
            return Node("group", "", (first,))
        self._brackets -= 1
        return Node("tuple", "", (first, *self._listed(self.expression, ")")))

    def _subscript(self, node: Node) -> Node:
        self._enter()
        bounds = [ABSENT if self.next == ":" else self.expression()]
        while len(bounds) < 3 and self.skip(":"):
            bounds.append(ABSENT if self.next in (":", "]") else self.expression())
        self._leave("]")
        return Node("item" if len(bounds) == 1 else "slice", "", (node, *bounds))

    def _argument(self) -> Node:
        node = self.expression()
        if node.kind == "name" and self.skip("="):
            return Node("keyword", node.text, (self.expression(),))
        return node

    def _pair(self) -> Node:
        key = self.expression()
        self.expect(":")
        return Node("pair", "", (key, self.expression()))

    def _listed(self, item: Callable[[], Node], closing: str) -> tuple[Node, ...]:
        self._enter()
        items = []
        while self.next != closing:
            items.append(item())
            if not self.skip(","):
                break
        self._leave(closing)
        return tuple(items)

    def _enter(self) -> None:
        self._brackets += 1
        if self._brackets > MAX_BRACKETS:
            raise TagError(f"nests brackets deeper than the limit of {MAX_BRACKETS}")

    def _leave(self, closing: str) -> None:
        self.expect(closing)
        self._brackets -= 1

    def _count(self) -> None:
        self._operations += 1
        if self._operations > MAX_OPERATIONS:
            raise TagError(f"has a tag past the limit of {MAX_OPERATIONS} operations")

    def _unexpected(self, wanted: str) -> TagError:
        if not self.next:
            return TagError(f"has a tag that ends where {wanted} should be")
        return TagError(f"has “{self.next[:40]}” where {wanted} should be")
